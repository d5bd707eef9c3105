"""Gains in the average over several tasks, with intervals that allow for shared plants."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from da3d_bench.results.leaderboard import wording
from da3d_bench.results.leaderboard.board import Table
from da3d_bench.results.leaderboard.cells import BASELINE, grouped
from da3d_bench.results.leaderboard.paired import Comparison, Contrast, Rivals, Units
from da3d_bench.results.leaderboard.rows import Row, add_gains, add_gaps
from da3d_bench.results.leaderboard.sheets import Sheet
from da3d_bench.results.leaderboard.verdicts import Gain, tested

_NOTE = (
    f"Points over {BASELINE}, and against the backbone's best method, ± half the 95% interval. "
    "A plant that several tasks test counts once, and only the seeds that all tasks have count."
)


class Tasks(Comparison):
    """Compares lines, each of which has a cell in every table and goes by its first."""

    def __init__(self, tables: list[Table], lines: list[Sequence[Row]]) -> None:
        self._cells = {line[0].cell: [row.cell for row in line] for line in lines}
        self._plants = [table.plants for table in tables if table.plants]
        each = [plants.units for plants in self._plants]
        names = np.concatenate([units.plants for units in each])
        classes = [units.classes * len(each) + task for task, units in enumerate(each)]
        self._order = np.argsort(names, kind="stable")
        self.units = Units(
            names[self._order],
            np.concatenate(classes)[self._order],
            min(units.scans_per_plant for units in each),
        )

    def contrast(self, rivals: list[Rivals]) -> Contrast:
        """A run is one seed's runs of all tasks, so only the rounds that all of them have count."""
        each = [
            plants.contrast([(self._cells[a][task], self._cells[b][task]) for a, b in rivals])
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


def gains_sheet(tables: list[Table], lines: list[Sequence[Row]], terms: str) -> Sheet:
    """`lines` have a complete round in every table, and come best first."""
    tasks = Tasks(tables, lines)
    rows = [Row(line[0].cell, fmean(row.cell.score for row in line)) for line in lines]
    add_gains(rows, BASELINE, tasks)
    add_gaps(rows)
    body: list[list[str]] = []
    sections = {}
    for backbone, block in grouped(rows, lambda row: row.cell.backbone).items():
        sections[len(body)] = backbone
        behind = _behind_best([row for row in block if not row.cell.reference], tasks)
        body += [
            [
                wording.marked_label(row.cell),
                wording.percent(row.score),
                wording.gain(row.gains.get(BASELINE)),
                wording.verdict(row),
                wording.share(row.gap_closed),
                wording.gain(behind.get(row)),
            ]
            for row in block
        ]
    header = ["method", "average", "gain", "verdict", "gap closed", "against the best"]
    return Sheet(f"Gains in the average: {terms}", header, body, [_NOTE], sections=sections)


def _behind_best(ranked: list[Row], tasks: Tasks) -> dict[Row, Gain]:
    differences = tasks.differences([(row.cell, ranked[0].cell) for row in ranked[1:]])
    return dict(zip(ranked[1:], tested(differences), strict=True))
