"""Each method's accuracy as the target's class shares grow uneven, with its worst case."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean
from typing import NamedTuple

from da3d_bench.data.shares import largest_share
from da3d_bench.results.leaderboard import wording
from da3d_bench.results.leaderboard.against import duels
from da3d_bench.results.leaderboard.averages import Tasks
from da3d_bench.results.leaderboard.board import Board, Ranking
from da3d_bench.results.leaderboard.groups import BASELINE, grouped
from da3d_bench.results.leaderboard.standings import Standing
from da3d_bench.results.leaderboard.verdicts import Gain
from da3d_bench.results.table import Table, as_csv

SKEW_CSV_START = "tasks,budget,backbone,method,shares,"
MEAN, WORST = "mean", "worst"

Line = tuple[str, str]
"""A backbone and a method's label."""


class Cell(NamedTuple):
    accuracy: float
    change: Gain | None
    marks: str


@dataclass(frozen=True)
class Study:
    """Some tasks, each thinned to the same shares and run under the same budget."""

    rankings: list[Ranking]
    cells: dict[Line, dict[str, Cell]]
    """By shares, then `MEAN` and `WORST`. The lines are in the order that they are shown."""
    worst_task: dict[Line, str]
    """Where each line has its worst change."""

    @property
    def tasks(self) -> str:
        return ", ".join(sorted({r.sample.task_info.thinned_from for r in self.rankings}))


def skew_tables(board: Board) -> list[Table]:
    return [table for study in _studies(board) for table in _tables(study, board)]


def skew_csv(board: Board) -> str:
    """One line for each cell, with figures from 0 to 1."""
    rows = []
    for study in _studies(board):
        for line, cells in study.cells.items():
            for shares, (accuracy, change, _) in cells.items():
                figures = (accuracy, change and change.mean, change and change.margin)
                texts = ["" if figure is None else f"{figure:z.4f}" for figure in figures]
                rows.append([study.tasks, study.rankings[0].budget, *line, shares, *texts])
    return as_csv(Table("", f"{SKEW_CSV_START}accuracy,change,margin".split(","), rows))


def _studies(board: Board) -> Iterator[Study]:
    by_task = grouped(
        board.thinned, lambda r: (r.sample.task_info.thinned_from, r.sample.data, r.budget)
    )
    alike = grouped(
        by_task.values(),
        lambda own: (own[0].sample.task_info.development, own[0].budget, *map(_shares, own)),
    )
    for tasks in alike.values():
        rankings = [ranking for own in tasks for ranking in own]
        rankings.sort(key=lambda ranking: largest_share(_shares(ranking)))
        yield _study(rankings, rankings[0].against or BASELINE)


def _shares(ranking: Ranking) -> str:
    return ranking.sample.task_info.target_shares


def _study(rankings: list[Ranking], rival: str) -> Study:
    cells_of = partial(_cells, rival=rival)
    columns = {name: cells_of(own) for name, own in grouped(rankings, _shares).items()}
    columns[MEAN] = cells_of(rankings)
    singles = {ranking.name: cells_of([ranking]) for ranking in rankings}
    columns[WORST], worst_task = {}, {}
    for line, mean in columns[MEAN].items():
        own = {task: cells[line] for task, cells in singles.items()}
        changes = {task: cell.change for task, cell in own.items() if cell.change}
        worst = None
        if mean.change:
            worst_task[line], worst = min(changes.items(), key=lambda pair: pair[1].mean)
        columns[WORST][line] = Cell(min(cell.accuracy for cell in own.values()), worst, "")

    groups = {_line(row): row.group for ranking in rankings for row in ranking.rows}
    means = {line: cell.accuracy for line, cell in columns[MEAN].items()}
    order = sorted(groups, key=lambda n: (not n[0], n[0], groups[n].reference, -means.get(n, -1)))
    cells = {n: {name: own[n] for name, own in columns.items() if n in own} for n in order}
    return Study(rankings, cells, worst_task)


def _line(row: Standing) -> Line:
    return row.group.backbone, wording.label(row.group)


def _cells(rankings: list[Ranking], rival: str) -> dict[Line, Cell]:
    """The mean over these rankings, for each line that has a score of one code in all."""
    scored = grouped((row for ranking in rankings for row in ranking.rows if row.group.runs), _line)
    lines = {
        line: rows
        for line, rows in scored.items()
        if len(rows) == len(rankings)
        and len({row.group.runs[0].record.code for row in rows if row.group.backbone}) < 2
    }
    complete = [rows for rows in lines.values() if all(row.group.rounds for row in rows)]
    found = {}
    if complete:
        found = duels([rows[0] for rows in complete], rival, Tasks(rankings, [*complete]))
    return {
        line: Cell(
            fmean(row.group.score for row in rows),
            found[rows[0]].gain if rows[0] in found else None,
            "†" * (rows not in complete) + "‡" * any(row.group.failed for row in rows),
        )
        for line, rows in lines.items()
    }


def _tables(study: Study, board: Board) -> Iterator[Table]:
    first = study.rankings[0]
    rival = first.against or BASELINE
    columns = [*dict.fromkeys(map(_shares, study.rankings)), MEAN, WORST]
    accuracies, changes = {}, {}
    for line, cells in study.cells.items():
        own = [cells.get(column) for column in columns]
        accuracies[line] = [wording.percent(c.accuracy) + c.marks if c else "" for c in own]
        if any(texts := [wording.gain(cell and cell.change) for cell in own]):
            changes[line] = [*texts, study.worst_task.get(line, "")]

    groups = [row.group for ranking in study.rankings for row in ranking.rows if row.group.runs]
    seeds = {len(group.counted) for group in groups}
    kind = "development " * first.sample.task_info.development
    notes = [
        f"Each column of class shares is the mean over these {kind}tasks: {study.tasks}. The worst "
        "case is the lowest of any one task at any shares. A blank means that a task has no score, "
        "or ran other code.",
        f"Seeds: {' or '.join(map(str, sorted(seeds)))}; {first.budget}.",
    ]
    if with_ids := sorted({group.method for group in groups if group.uses_plant_ids}):
        notes.append(
            f"These methods use {first.sample.task_info.specimen} ids: {', '.join(with_ids)}."
        )
    if board.selector:
        notes.append(f"Checkpoints and options are chosen by {board.selector}.")
    marks = {"†": "† No complete round of three folds.", "‡": "‡ Some seeds failed."}
    notes += [note for mark, note in marks.items() if mark in str([*accuracies.values()])]
    yield _table("Accuracy (%) under skew", columns, accuracies, notes)
    if changes:
        note = f"Points over {rival} on {study.tasks}, paired, ± half the 95% interval."
        table = _table(f"Change against {rival} under skew", columns, changes, [note])
        yield replace(table, header=[*table.header, "worst on"])


def _table(title: str, columns: list[str], texts: dict[Line, list[str]], notes: list[str]) -> Table:
    backbones = [backbone for backbone, _ in texts]
    sections = {backbones.index(name): name or "no network" for name in dict.fromkeys(backbones)}
    rows = [[method, *own] for (_, method), own in texts.items()]
    return Table(title, ["method", *columns], rows, notes, sections=sections)
