"""Choosing among checkpoints and options after the fact, and what each way of choosing costs."""

from collections.abc import Iterable
from dataclasses import replace
from statistics import fmean

from msgspec import Struct

from da3d_bench.results.leaderboard.groups import RunGroup, ScoredRun, grouped
from da3d_bench.results.record import Checkpoint, Record

LAST = "last"


class Regret(Struct):
    """How far a selector's choice scores below the best choice, averaged over runs."""

    selector: str
    runs: int
    mean: float
    worst: float
    with_options: float | None
    """The same for a choice among options and checkpoints, where methods ran with several."""


def selector_names(records: Iterable[Record]) -> list[str]:
    found: set[str] = set()
    for record in records:
        found.update(*(checkpoint.selectors for checkpoint in record.checkpoints))
    return [LAST, *sorted(found - {LAST})]


def best_checkpoint(record: Record, selector: str) -> tuple[float, int] | None:
    """The selector's highest score and its checkpoint's position. A tie goes to the later one."""
    if selector == LAST:
        return (0.0, len(record.checkpoints) - 1) if record.checkpoints else None
    scored = [
        (score, position)
        for position, checkpoint in enumerate(record.checkpoints)
        if (score := checkpoint.selectors.get(selector)) is not None
    ]
    return max(scored, default=None)


def select(groups: list[RunGroup], selector: str) -> tuple[list[RunGroup], int]:
    """The groups under a selector, and the number of runs that it could not score.

    A method's sets of options become one group, in which each seed has its best-scored choice.
    """
    option_sets = [[group] for group in groups] if selector == LAST else _option_sets(groups)
    selected, unscored = [], 0
    for option_set in option_sets:
        runs = []
        for rivals in _by_seed(option_set):
            chosen = _choose(rivals, selector)
            unscored += chosen is None
            chosen = chosen or _choose(rivals, LAST)
            if chosen and chosen[1].metrics.get("target_test"):
                runs.append(ScoredRun(chosen[0], chosen[1].metrics, chosen[1].step))
            else:
                runs.append(rivals[0])
        options = (
            f"chosen from {len(option_set)} option sets"
            if len(option_set) > 1
            else option_set[0].options
        )
        failed = [record for group in option_set for record in group.failed]
        selected.append(replace(option_set[0], options=options, runs=runs, failed=failed))
    return selected, unscored


def oracle(run: ScoredRun) -> float:
    """The best test score along the run. It is chosen on test labels, so it never ranks."""
    return max([run.score, *_curve(run.record)])


def regrets(groups: list[RunGroup]) -> list[Regret]:
    """Of every stored selector, least first. Reference rows take no part."""
    groups = [group for group in groups if not group.reference]
    runs = [run for group in groups for run in group.runs]
    curves = {run: curve for run in runs if (curve := _curve(run.record))}
    contests = [
        rivals
        for option_set in _option_sets(groups)
        for rivals in _by_seed(option_set)
        if len(rivals) > 1 and all(run in curves for run in rivals)
    ]
    found = []
    for selector in selector_names(run.record for run in curves):
        picks = {e: pick for e in curves if (pick := best_checkpoint(e.record, selector))}
        alone = [max(curves[e]) - curves[e][position] for e, (_, position) in picks.items()]
        among = []
        for rivals in contests:
            if scored := [run for run in rivals if run in picks]:
                winner = max(scored, key=lambda run: picks[run])
                best = max(max(curves[run]) for run in rivals)
                among.append(best - curves[winner][picks[winner][1]])
        if alone:
            with_options = fmean(among) if among else None
            found.append(Regret(selector, len(alone), fmean(alone), max(alone), with_options))
    return sorted(found, key=lambda regret: (round(regret.mean, 6), regret.selector))


def _option_sets(groups: list[RunGroup]) -> list[list[RunGroup]]:
    return list(grouped(groups, lambda group: (group.method, group.terms)).values())


def _by_seed(groups: list[RunGroup]) -> list[list[ScoredRun]]:
    by_seed = grouped((e for group in groups for e in group.runs), lambda e: e.record.seed)
    return [by_seed[seed] for seed in sorted(by_seed)]


def _choose(rivals: list[ScoredRun], selector: str) -> tuple[Record, Checkpoint] | None:
    """Of rivals that tie, the first wins: it is the one nearest to the default options."""
    picks = [(pick, e.record) for e in rivals if (pick := best_checkpoint(e.record, selector))]
    if not picks:
        return None
    (_, position), record = max(picks, key=lambda pick: pick[0])
    return record, record.checkpoints[position]


def _curve(record: Record) -> list[float]:
    """Each checkpoint's test score, or nothing if one lacks it."""
    along = [checkpoint.metrics.get("target_test") for checkpoint in record.checkpoints]
    curve = [getattr(scores, record.task_info.metric) for scores in along if scores]
    return curve if len(curve) == len(along) else []
