"""A paper's layout: methods × tasks with an average, as mean ± standard deviation over seeds."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import fsum, inf, sqrt
from statistics import fmean
from typing import NamedTuple

from da3d_bench.errors import Da3dError, unknown_name
from da3d_bench.results.leaderboard import wording
from da3d_bench.results.leaderboard.averages import gains_table
from da3d_bench.results.leaderboard.board import Board, Ranking
from da3d_bench.results.leaderboard.cited import Cited, column_name
from da3d_bench.results.leaderboard.groups import grouped
from da3d_bench.results.leaderboard.standings import Standing
from da3d_bench.results.scores import ALL_METRICS
from da3d_bench.results.table import Table

_MARKS = {
    "†": "† No complete round of three folds, so it enters no average.",
    "‡": "‡ Some seeds failed or collapsed.",
}


@dataclass(frozen=True)
class Layout:
    metric: str | None = None
    """By default, the one that the tasks rank by."""
    split: str = "target_test"
    cited: Sequence[Cited] = ()

    def __post_init__(self) -> None:
        if self.metric and self.metric not in ALL_METRICS:
            raise unknown_name("metric", self.metric, ALL_METRICS)


class _Line(NamedTuple):
    """Lines sort into the order that they are shown in."""

    reference: bool
    shortfall: float
    """One less the average, or infinite without one."""
    texts: list[str]
    averaged: Sequence[Standing] = ()
    """The rows that make its average."""

    @property
    def ranked(self) -> bool:
        return not self.reference and self.shortfall < inf


def paper_tables(board: Board, layout: Layout) -> list[Table]:
    """Scores, and then paired gains, for each set of tasks that can be averaged."""
    rankings = [ranking for ranking in board.rankings if ranking.rows]
    if layout.metric == "miou" and not (rankings := [r for r in rankings if r.segments]):
        raise Da3dError("No task here is a scored segmentation, so leave out --metric miou.")
    tasks = {column_name(ranking.sample.task) for ranking in rankings}
    if layout.cited and not any(tasks & row.figures.keys() for row in layout.cited):
        raise Da3dError(
            f"No cited column is named after a task here: {', '.join(sorted(tasks))}. Rename them."
        )
    return [
        table
        for (terms, *_), members in grouped(rankings, lambda ranking: ranking.footing).items()
        for name, some in _averages(members)
        for table in _tables(some, f"{name}{terms}", layout, board)
    ]


def _averages(rankings: list[Ranking]) -> list[tuple[str, list[Ranking]]]:
    """Each family of tasks on its own, since few methods run on every task, and then all."""
    reported = [rankings[column] for column in _averaged_columns(rankings)]
    families = grouped(reported, _family).values()
    return [
        (f"{', '.join(ranking.name for ranking in family)}; ", family)
        for family in families
        if 1 < len(family) < len(reported)
    ] + [("", rankings)]


def _family(ranking: Ranking) -> tuple[str, str, str, float]:
    info = ranking.sample.task_info
    return info.source.dataset, info.target.dataset, info.setting, info.label_noise


def _averaged_columns(rankings: list[Ranking]) -> list[int]:
    columns = list(range(len(rankings)))
    return [n for n in columns if not rankings[n].sample.task_info.development] or columns


def _tables(rankings: list[Ranking], terms: str, layout: Layout, board: Board) -> list[Table]:
    ranked_by = rankings[0].sample.task_info.metric
    metric = layout.metric or ranked_by
    averaged = _averaged_columns(rankings)
    lines: dict[tuple[str, str], list[Standing | None]] = defaultdict(
        lambda: [None] * len(rankings)
    )
    for column, ranking in enumerate(rankings):
        for row in ranking.rows:
            lines[row.group.backbone, wording.label(row.group)][column] = row
    found = sorted(_line(rows, averaged, metric, layout.split) for rows in lines.values())
    title = f"{wording.heading(metric, rankings[0])} (%) on {layout.split}: {terms}"
    tables = [_scores_table(title, rankings, averaged, found, layout.cited, board.selector)]
    complete = [
        line.averaged for line in found if line.averaged and line.averaged[0].group.backbone
    ]
    if averaged[1:] and complete[1:] and (metric, layout.split) == (ranked_by, "target_test"):
        tables.append(gains_table([rankings[column] for column in averaged], complete, terms))
    return tables


def _scores_table(
    title: str,
    rankings: list[Ranking],
    averaged: list[int],
    found: list[_Line],
    cited: Sequence[Cited],
    selector: str | None,
) -> Table:
    ranked = [line.shortfall for line in found if line.ranked]
    body = [
        [str(bisect_left(ranked, line.shortfall) + 1) if line.ranked else "", *line.texts]
        for line in found
    ]

    sections = {}
    if (contenders := sum(not line.reference for line in found)) < len(found):
        sections[contenders] = "References"
    if cited_rows := _cited_rows(cited, rankings, averaged):
        sections[len(body)] = "Cited, not measured here"
    notes = [
        "Mean ± standard deviation over seeds. A row that lacks a task has no average or rank."
    ]
    notes += [note for mark, note in _MARKS.items() if any(mark in "".join(r[3:]) for r in body)]
    if len(averaged) < len(rankings):
        notes.append("The average leaves out development tasks.")
    measured = {column_name(ranking.sample.task) for ranking in rankings}
    if cited_rows and (unused := {task for row in cited for task in row.figures} - measured):
        notes.append(f"Cited columns that match no task here: {', '.join(sorted(unused))}.")
    if selector:
        notes.append(f"Checkpoints and options are chosen by {selector}.")
    header = ["#", "backbone", "method", *(ranking.title for ranking in rankings), "average"]
    return Table(title, header, body + cited_rows, notes, 3, sections)


def _line(rows: list[Standing | None], averaged: list[int], metric: str, split: str) -> _Line:
    """One method on one backbone, given its row in each task that has one."""
    group = max((row.group for row in rows if row), key=lambda group: bool(group.runs))
    texts = [_over_seeds(row, row.values(metric, split)) if row else "" for row in rows]
    texts = [group.backbone, wording.marked_label(group), *texts]
    complete = [row for n in averaged if (row := rows[n]) and row.group.rounds]
    means = [mean for row in complete if (mean := row.mean(metric, split)) is not None]
    if len(means) < len(averaged):
        return _Line(group.reference, inf, [*texts, ""])
    if group.backbone and len({row.group.runs[0].record.code for row in complete}) > 1:
        return _Line(group.reference, inf, [*texts, "code differs"])
    average = fmean(means)
    return _Line(
        group.reference, round(1 - average, 6), [*texts, wording.percent(average)], complete
    )


def _over_seeds(row: Standing, values: list[float]) -> str:
    if not values:
        return "" if row.group.runs else "failed"
    mean, deviation = fmean(values), None
    if len(values) > 1:
        deviation = sqrt(fsum((value - mean) ** 2 for value in values) / (len(values) - 1))
    marks = "†" * (not row.group.rounds) + "‡" * bool(row.group.failed or row.collapsed)
    return _figure(mean, deviation) + marks


def _figure(mean: float, deviation: float | None) -> str:
    return " ± ".join(wording.percent(value) for value in (mean, deviation) if value is not None)


def _cited_rows(
    cited: Sequence[Cited], rankings: list[Ranking], averaged: list[int]
) -> list[list[str]]:
    rows = []
    for row in cited:
        figures = [row.figures.get(column_name(ranking.sample.task)) for ranking in rankings]
        means = [figure[0] for column in averaged if (figure := figures[column])]
        average = fmean(means) if len(means) == len(averaged) else None
        texts = [_figure(*figure) if figure else "" for figure in figures]
        if any(texts):
            name = f"{row.method} ({row.citation})"
            rows.append(["", row.backbone, name, *texts, wording.percent(average)])
    return rows
