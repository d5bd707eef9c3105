"""Gains in the average over several tasks, with intervals that allow for shared plants."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from da3d_bench.results.leaderboard import wording
from da3d_bench.results.leaderboard.against import duel_columns, duels
from da3d_bench.results.leaderboard.board import Ranking
from da3d_bench.results.leaderboard.columns import Column, pick, tabulate
from da3d_bench.results.leaderboard.groups import BASELINE, grouped
from da3d_bench.results.leaderboard.paired import Comparison, Contrast, Rivals, Units
from da3d_bench.results.leaderboard.standings import Standing, add_gains, add_gaps
from da3d_bench.results.leaderboard.verdicts import Gain, tested
from da3d_bench.results.table import Table

_NOTE = (
    f"Points over {BASELINE}, and against the backbone's best method, ± half the 95% interval. "
    "Each {specimen} that several tasks test counts once, and only the seeds that all tasks have "
    "count."
)


class Tasks(Comparison):
    """Compares lines, each of which has a group in every ranking and goes by its first."""

    def __init__(self, rankings: list[Ranking], lines: list[Sequence[Standing]]) -> None:
        self._groups = {line[0].group: [row.group for row in line] for line in lines}
        self._plants = [ranking.plants for ranking in rankings if ranking.plants]
        each = [plants.units for plants in self._plants]
        names = np.concatenate([units.plants for units in each])
        classes = [units.classes * len(each) + task for task, units in enumerate(each)]
        self._order = np.argsort(names, kind="stable")
        self.units = Units(
            names[self._order],
            np.concatenate(classes)[self._order],
            min(filter(None, (units.scans_per_plant for units in each)), default=None),
        )

    def contrast(self, rivals: list[Rivals]) -> Contrast:
        """A run is one seed's runs of all tasks, so only the rounds that all of them have count."""
        each = [
            plants.contrast([(self._groups[a][task], self._groups[b][task]) for a, b in rivals])
            for task, plants in enumerate(self._plants)
        ]
        by_run = [
            list(map(fmean, zip(*of_tasks, strict=False)))
            for of_tasks in zip(*(contrast.by_run for contrast in each), strict=True)
        ]
        runs = np.array(list(map(len, by_run)))
        shared = np.arange(runs.max()) < runs[:, None]
        values, weights = (
            np.concatenate([array[:, : runs.max()] for array in arrays], axis=2)[..., self._order]
            for arrays in ([c.values for c in each], [c.weights for c in each])
        )
        return Contrast(values, weights * shared[..., None] / len(each), by_run)


def average_rows(tasks: Tasks, lines: list[Sequence[Standing]]) -> list[Standing]:
    """Each line's mean score, with its gain in that mean."""
    rows = [Standing(line[0].group, fmean(row.group.score for row in line)) for line in lines]
    add_gains(rows, BASELINE, tasks)
    add_gaps(rows)
    return rows


def gains_table(rankings: list[Ranking], lines: list[Sequence[Standing]], terms: str) -> Table:
    """`lines` have a complete round in every ranking, and come best first."""
    tasks = Tasks(rankings, lines)
    rows = average_rows(tasks, lines)
    ordered: list[Standing] = []
    behind: dict[Standing, Gain] = {}
    sections = {}
    for backbone, block in grouped(rows, lambda row: row.group.backbone).items():
        sections[len(ordered)] = backbone
        ordered += block
        behind |= _behind_best([row for row in block if not row.group.reference], tasks)
    chosen = [
        Column("method", lambda row: wording.marked_label(row.group), is_text=True),
        Column("average", lambda row: row.score, wording.percent),
        *pick(rankings[0], "gain", "verdict", "gap_closed"),
        Column("against the best", behind.get, wording.gain),
    ]
    note = _NOTE.format(specimen=wording.specimen_of(rankings))
    if rival := rankings[0].against:
        chosen += duel_columns(duels(rows, rival, tasks), rival)
    table = tabulate(f"Gains in the average: {terms}", ordered, chosen, note)
    return replace(table, sections=sections)


def _behind_best(ranked: list[Standing], tasks: Tasks) -> dict[Standing, Gain]:
    differences = tasks.differences([(row.group, ranked[0].group) for row in ranked[1:]])
    return dict(zip(ranked[1:], tested(differences), strict=True))
