"""Which selector to trust: what each one loses against the oracle, on one task or on several."""

from statistics import fmean

from da3d_bench.results.leaderboard.board import Ranking
from da3d_bench.results.leaderboard.groups import grouped
from da3d_bench.results.leaderboard.selection import LAST
from da3d_bench.results.leaderboard.wording import percent
from da3d_bench.results.table import Table

SMALLEST_SAVING = 0.01
_MEANING = (
    "A selector picks a run's checkpoint without target labels. Its regret is the points that it "
    "loses against the oracle, which picks with the test labels."
)


def regret_tables(rankings: list[Ranking]) -> list[Table]:
    """Of the selectors that every task has. Tasks weigh the same, and development tasks count
    only where there are no others."""
    scored = [ranking for ranking in rankings if ranking.regrets[1:]]
    scored = [r for r in scored if not r.sample.task_info.development] or scored
    every = grouped((regret for r in scored for regret in r.regrets), lambda r: r.selector)
    shared = {name: own for name, own in every.items() if len(own) == len(scored)}
    if len(shared) < 2:
        return []
    means = {name: fmean(regret.mean for regret in own) for name, own in shared.items()}
    wins = {
        name: sum(ours.mean < last.mean for ours, last in zip(own, shared[LAST], strict=True))
        for name, own in shared.items()
    }
    names = sorted(shared, key=lambda name: (round(means[name], 6), name))
    columns = {
        "selector": names,
        "mean regret": [percent(means[name]) for name in names],
        "worst run": [percent(max(regret.worst for regret in shared[name])) for name in names],
        "runs": [f"{sum(regret.runs for regret in shared[name]):,}" for name in names],
    }
    if scored[1:]:
        columns[f"beats {LAST} on"] = [f"{wins[n]} of {len(scored)}" * (n != LAST) for n in names]
    among = [[r.with_options for r in shared[n] if r.with_options is not None] for n in names]
    if any(among):
        columns["choosing options too"] = [percent(fmean(own) if own else None) for own in among]

    best, saving = names[0], means[LAST] - means[names[0]]
    advice = "Keep the last checkpoint: no selector saves a whole point over it."
    if saving >= SMALLEST_SAVING:
        often = f", and less on {wins[best]} of {len(scored)} tasks" * bool(scored[1:])
        advice = (
            f"Try {best}: it loses {percent(saving)} points less than keeping the last checkpoint"
            f"{' on average' * bool(often)}{often}. No test backs this difference."
        )
    over = f": {scored[0].topic.lower()}, over {len(scored)} tasks" * bool(scored[1:])
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return [Table(f"Which selector to trust{over}", list(columns), rows, [advice, _MEANING])]
