"""Differences between two groups, paired by plant."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, partial
from statistics import fmean
from typing import NamedTuple

import numpy as np

from da3d_bench.results.leaderboard.groups import RunGroup, ScoredRun, complete_rounds, grouped
from da3d_bench.results.statistics import Uncertainty, uncertainty

ROWS_AT_ONCE = 256

Pair = tuple[ScoredRun, ScoredRun]
Rivals = tuple[RunGroup, RunGroup]


@dataclass(frozen=True)
class Units:
    """A unit is one plant's scans of one class, or for an IoU the plant. A plant's are adjacent."""

    plants: np.ndarray
    classes: np.ndarray
    scans_per_plant: float | None
    """`None` for an IoU."""

    @cached_property
    def plant_starts(self) -> np.ndarray:
        return np.unique(self.plants, return_index=True)[1]

    def spread(self, values: np.ndarray, weights: np.ndarray) -> Uncertainty:
        return uncertainty(values, weights, self.classes, self.plant_starts, self.scans_per_plant)


class Contrast(NamedTuple):
    """Differences by unit and their weights, as (rows, runs, units), and in score by run."""

    values: np.ndarray
    weights: np.ndarray
    by_run: list[list[float]]


@dataclass(frozen=True)
class Difference:
    """One group less another. The margin and the p-values are NaN where there is no estimate."""

    mean: float
    margin: float
    p_value: float
    least_p_value: float
    """The p of the largest difference that there can be."""
    unanimous: float
    """The chance that every plant moves the same way by luck alone. It is 0 for an IoU, where the
    size of each plant's difference is evidence too."""
    by_run: list[float]
    specimen: str
    """What the task calls each thing that was scanned."""


class Comparison(ABC):
    """The plants that groups are compared on: those of one task, or of several."""

    units: Units

    @abstractmethod
    def contrast(self, rivals: list[Rivals]) -> Contrast: ...

    def differences(self, rivals: list[Rivals]) -> list[Difference]:
        """Each first group less the second. They must have runs that can be `paired`."""
        found = []
        for start in range(0, len(rivals), ROWS_AT_ONCE):
            specimen = rivals[start][0].runs[0].record.task_info.specimen
            found += self._summarised(self.contrast(rivals[start : start + ROWS_AT_ONCE]), specimen)
        return found

    def _summarised(self, contrast: Contrast, specimen: str) -> list[Difference]:
        values, weights, by_run = contrast
        spread = self.units.spread(values, weights)
        means = np.array(list(map(fmean, by_run)))
        by_plant = np.add.reduceat(weights.sum(axis=1), self.units.plant_starts, axis=1)
        luck = 2.0 ** (1 - (by_plant > 0).sum(axis=1)) * (self.units.scans_per_plant is not None)
        columns = (means, spread.margins(), spread.p_values(means), spread.least_p_values(), luck)
        figures = (column.tolist() for column in columns)
        return list(map(partial(Difference, specimen=specimen), *figures, by_run))


def paired(ours: RunGroup, theirs: RunGroup) -> list[Pair]:
    """Runs that tested the same plants, of one seed where both have it, in complete rounds."""
    by_seed = {run.record.seed: run for run in theirs.runs}
    pairs = [(e, by_seed.pop(e.record.seed)) for e in ours.runs if e.record.seed in by_seed]
    if by_seed and len(pairs) < len(ours.runs):
        taken = {run for run, _ in pairs}
        spare = grouped(by_seed.values(), lambda run: run.record.fold)
        for run in ours.runs:
            if run not in taken and spare[run.record.fold]:
                pairs.append((run, spare[run.record.fold].pop(0)))
    return complete_rounds(pairs, lambda pair: pair[0].record.fold) or pairs
