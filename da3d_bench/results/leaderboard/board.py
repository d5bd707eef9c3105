"""The leaderboard: one ranking for each task, data and budget."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from da3d_bench.errors import unknown_name
from da3d_bench.results.leaderboard import selection
from da3d_bench.results.leaderboard.groups import (
    comparable,
    describe_failure,
    grouped,
    make_groups,
    newest_code,
    reference_groups,
)
from da3d_bench.results.leaderboard.plants import Plants
from da3d_bench.results.leaderboard.standings import Standing, score_groups
from da3d_bench.results.load import Run
from da3d_bench.results.protocol import reselected
from da3d_bench.results.record import Record
from da3d_bench.results.skips import Skip
from da3d_bench.results.unlabelled import Recommendation, recommend
from da3d_bench.wording import counted

MOST_RUN_NOTES = 5


@dataclass(eq=False)
class Ranking:
    """The runs that can be compared with each other, and what they show."""

    sample: Record
    """Any one of its records: they share the task, the data and the budget."""
    notes: list[str]
    rows: list[Standing] = field(default_factory=list)
    plants: Plants | None = None
    regrets: list[selection.Regret] = field(default_factory=list)
    recommendation: Recommendation | None = None
    """Takes the place of the rows where the target gives no test score."""
    distinction: str = ""
    """What tells it from other rankings of the same task."""
    run_notes: Sequence[str] = ()
    """Those of its notes that only repeat the records'."""
    against: str = ""
    """A method that the tables compare every row with, beside the baseline."""

    @property
    def name(self) -> str:
        task = self.sample.task
        return f"{task} ({self.distinction})" if self.distinction else task

    @property
    def segments(self) -> bool:
        return self.sample.task_info.objective == "segmentation"

    @property
    def topic(self) -> str:
        work = "Segmenting" if self.segments else "Classifying"
        return f"{work} {self.sample.task_info.specimen}s"

    @property
    def footing(self) -> tuple[str, str, str]:
        """Scores of another budget, protocol, objective or metric cannot be averaged with these."""
        info = self.sample.task_info
        terms = f"{info.protocol} protocol" if info.protocol else self.budget
        return terms, info.objective, info.metric

    @property
    def caveats(self) -> list[str]:
        info = self.sample.task_info
        possible = (
            info.caveat,
            "development task" if info.development and "develop" not in info.caveat else "",
            f"{info.protocol} protocol" if info.protocol else "",
            "" if info.setting == "closed" else f"{info.setting}-set",
            f"{info.label_noise:.0%} label noise"
            if info.label_noise and "label" not in info.caveat
            else "",
        )
        return [caveat for caveat in possible if caveat]

    @property
    def title(self) -> str:
        return f"{self.name} ({'; '.join(self.caveats)})" if self.caveats else self.name

    @property
    def budget(self) -> str:
        config = self.sample.config
        return f"{config.steps:,} steps, {config.points:,} points, batch {config.batch_size}"


@dataclass(frozen=True)
class Board:
    rankings: list[Ranking]
    selector: str | None
    notes: list[str]
    thinned: list[Ranking] = field(default_factory=list)
    """The rankings that are shown together in the skew tables, and so are not in `rankings`."""

    @property
    def every_ranking(self) -> list[Ranking]:
        return self.rankings + self.thinned


def build_board(
    runs: Iterable[Run],
    selector: str | None = None,
    problems: Sequence[str] = (),
    skips: Iterable[Skip] = (),
) -> Board:
    """Without a selector, each run stands with the checkpoint that it reported."""
    by_id = {run.record.id: run for run in runs}
    every = [by_id[id].record for id in sorted(by_id)]
    records = [reselected(record, selector) for record in every if record.config.holdout]
    if selector and selector not in (known := selection.selector_names(records)):
        raise unknown_name("stored selector", selector, known)
    notes = list(problems)
    if deployed := len(every) - len(records):
        notes.append(f"Left out: {counted(deployed, 'deployment run')}, trained on all the data.")
    rankings = [_ranking(members, by_id, selector) for members in comparable(records)]
    _tell_apart(rankings)
    # A thinned task that is alone on the board is shown in full.
    several = len({record.task for record in records}) > 1
    thinned = [r for r in rankings if several and r.sample.task_info.target_shares and r.rows]
    rankings = [ranking for ranking in rankings if ranking not in thinned]
    for ranking in thinned:
        failures = [describe_failure(r) for row in ranking.rows for r in row.group.failed[:1]]
        own = [note for note in ranking.notes if note not in ranking.run_notes]
        notes += [f"{ranking.name}: {note}" for note in own + failures]
    ran = {(record.task, record.backbone, record.method) for record in every}
    by_task = grouped(rankings, lambda ranking: ranking.sample.task)
    for skip in skips:
        if (skip.task, skip.backbone, skip.method) not in ran:
            note = f"Skipped on {skip.task}: {skip.method} with {skip.backbone}: {skip.reason}"
            for beside in [ranking.notes for ranking in by_task[skip.task]] or [notes]:
                beside.append(note)
    return Board(rankings, selector, notes, thinned)


def chosen_options(board: Board) -> list[dict[str, Any]]:
    """What a selector chose for each seed of the methods that ran with several sets of options."""
    return [
        {key: getattr(run.record, key) for key in ("task", "backbone", "method", "seed", "id")}
        | {"options": run.record.overrides}
        for ranking in board.every_ranking
        for row in ranking.rows
        if row.group.option_sets > 1
        for run in row.group.runs
    ]


def _ranking(records: list[Record], runs: dict[str, Run], selector: str | None) -> Ranking:
    records, notes = newest_code(records)
    from_runs = sorted({note for record in records for note in record.notes})
    if (more := len(from_runs) - MOST_RUN_NOTES) > 0:
        from_runs[MOST_RUN_NOTES:] = [f"The records hold {counted(more, 'further note')}."]
    ranking = Ranking(records[0], notes + from_runs, run_notes=from_runs)
    done = [record for record in records if record.status == "done"]
    unscored = {record.id for record in done if not record.metrics["target_test"]}
    if done and len(unscored) == len(done):
        ranking.recommendation = recommend([runs[record.id] for record in done], selector)
        ranking.notes += [describe_failure(r) for r in records if r.status == "failed"]
        return ranking
    ranking.notes += [f"Left out: run {id}, which has no test score." for id in sorted(unscored)]
    records = [record for record in records if record.id not in unscored]

    groups = make_groups(records)
    if repeats := len(records) - sum(len(group.runs) + len(group.failed) for group in groups):
        ranking.notes.append(f"Set aside: {counted(repeats, 'run')} repeating another's seed.")
    ranking.regrets = selection.regrets(groups)
    if selector:
        tried = Counter((group.method, group.terms) for group in groups)
        groups, silent = selection.select(groups, selector)
        if selector != selection.LAST:
            groups = [replace(g, option_sets=tried[g.method, g.terms]) for g in groups]
        if any(run.is_subset for group in groups for run in group.runs):
            scored = "test scans' points" if ranking.segments else "test scans"
            ranking.notes.append(f"Checkpoints are scored on a fixed subset of the {scored}.")
        if silent:
            ranking.notes.append(
                f"{selector} gave no score to {counted(silent, 'run')}: the last checkpoint stands."
            )
    ranking.rows, ranking.plants = score_groups(groups + reference_groups(records))
    return ranking


def _tell_apart(rankings: list[Ranking]) -> None:
    describers = (
        lambda ranking: ranking.sample.config.budget,
        lambda ranking: f"{ranking.sample.config.steps:,} steps",
        lambda ranking: ranking.budget,
        lambda ranking: f"data {ranking.sample.data.source[:4]}-{ranking.sample.data.target[:4]}",
    )
    for namesakes in grouped(rankings, lambda ranking: ranking.sample.task).values():
        if len(namesakes) == 1:
            continue
        options = [[describe(ranking) for ranking in namesakes] for describe in describers]
        options.append([f"{text}, {data}" for text, data in zip(*options[-2:], strict=True)])
        options.append([f"{text}, no. {n}" for n, text in enumerate(options[2], 1)])
        telling = next(texts for texts in options if len(set(texts)) == len(texts))
        for ranking, text in zip(namesakes, telling, strict=True):
            ranking.distinction = text
