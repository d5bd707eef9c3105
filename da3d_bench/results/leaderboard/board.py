"""The leaderboard: one table for each task, data and budget."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from da3d_bench.errors import unknown_name
from da3d_bench.results.leaderboard import selection
from da3d_bench.results.leaderboard.cells import (
    grouped,
    make_cells,
    newest_code,
    reference_cells,
    table_key,
)
from da3d_bench.results.leaderboard.plants import Plants
from da3d_bench.results.leaderboard.rows import Row, score_cells
from da3d_bench.results.load import Run
from da3d_bench.results.record import Record
from da3d_bench.results.unlabelled import Recommendation, recommend
from da3d_bench.wording import counted

MOST_RUN_NOTES = 5


@dataclass
class Table:
    sample: Record
    """Any one of its records: they share the task, the data and the budget."""
    notes: list[str]
    rows: list[Row] = field(default_factory=list)
    plants: Plants | None = None
    regrets: list[selection.Regret] = field(default_factory=list)
    recommendation: Recommendation | None = None
    """Takes the place of the rows where the target gives no test score."""
    distinction: str = ""
    """What tells it from other tables of the same task."""

    @property
    def name(self) -> str:
        task = self.sample.task
        return f"{task} ({self.distinction})" if self.distinction else task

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
    tables: list[Table]
    selector: str | None
    notes: list[str]


def build_board(
    runs: Iterable[Run], selector: str | None = None, problems: Sequence[str] = ()
) -> Board:
    """Without a selector, each run stands with the checkpoint that it reported."""
    by_id = {run.record.id: run for run in runs}
    every = [by_id[id].record for id in sorted(by_id)]
    records = [record for record in every if record.config.holdout]
    if selector and selector not in (known := selection.selector_names(records)):
        raise unknown_name("stored selector", selector, known)
    notes = list(problems)
    if deployed := len(every) - len(records):
        notes.append(f"Left out: {counted(deployed, 'deployment run')}, trained on all the data.")
    tables = [
        _table(members, by_id, selector)
        for _, members in sorted(grouped(records, table_key).items())
    ]
    _tell_apart(tables)
    return Board(tables, selector, notes)


def _table(records: list[Record], runs: dict[str, Run], selector: str | None) -> Table:
    records, notes = newest_code(records)
    from_runs = sorted({note for record in records for note in record.notes})
    table = Table(records[0], notes + from_runs[:MOST_RUN_NOTES])
    if (more := len(from_runs) - MOST_RUN_NOTES) > 0:
        table.notes.append(f"The records hold {counted(more, 'further note')}.")
    done = [record for record in records if record.status == "done"]
    unscored = {record.id for record in done if not record.metrics["target_test"]}
    if done and len(unscored) == len(done):
        table.recommendation = recommend([runs[record.id] for record in done], selector)
        table.notes += [_failure(record) for record in records if record.status == "failed"]
        return table
    table.notes += [f"Left out: run {id}, which has no test score." for id in sorted(unscored)]
    records = [record for record in records if record.id not in unscored]

    cells = make_cells(records)
    if repeats := len(records) - sum(len(cell.entries) + len(cell.failed) for cell in cells):
        table.notes.append(f"Set aside: {counted(repeats, 'run')} repeating another's seed.")
    table.regrets = selection.regrets(cells)
    if selector:
        cells, silent = selection.select(cells, selector)
        if any(entry.is_subset for cell in cells for entry in cell.entries):
            table.notes.append("Checkpoints are scored on a fixed subset of the test scans.")
        if silent:
            table.notes.append(
                f"{selector} gave no score to {counted(silent, 'run')}: the last checkpoint stands."
            )
    table.rows, table.plants = score_cells(cells + reference_cells(records))
    return table


def _failure(record: Record) -> str:
    return f"Failed: {record.method} on {record.backbone}, seed {record.seed}: {record.error}"


def _tell_apart(tables: list[Table]) -> None:
    describers = (
        lambda table: table.sample.config.budget,
        lambda table: f"{table.sample.config.steps:,} steps",
        lambda table: table.budget,
        lambda table: f"data {table.sample.data.source[:4]}-{table.sample.data.target[:4]}",
    )
    for namesakes in grouped(tables, lambda table: table.sample.task).values():
        if len(namesakes) == 1:
            continue
        options = [[describe(table) for table in namesakes] for describe in describers]
        options.append([f"{text}, {data}" for text, data in zip(*options[-2:], strict=True)])
        options.append([f"{text}, no. {n}" for n, text in enumerate(options[2], 1)])
        telling = next(texts for texts in options if len(set(texts)) == len(texts))
        for table, text in zip(namesakes, telling, strict=True):
            table.distinction = text
