"""Differences between two cells, paired by plant."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

import numpy as np

from da3d_bench.results.leaderboard.cells import Cell, Entry, complete_rounds, grouped
from da3d_bench.results.statistics import Uncertainty, plant_means, uncertainty

ROWS_AT_ONCE = 256

Pair = tuple[Entry, Entry]
Rivals = tuple[Cell, Cell]


@dataclass(frozen=True)
class Units:
    """A unit is one plant's scans of one class. A plant's units are adjacent."""

    plants: np.ndarray
    classes: np.ndarray
    scans_per_plant: float

    @cached_property
    def plant_starts(self) -> np.ndarray:
        return np.unique(self.plants, return_index=True)[1]

    def spread(self, values: np.ndarray, weights: np.ndarray) -> Uncertainty:
        return uncertainty(values, weights, self.classes, self.plant_starts, self.scans_per_plant)


class Contrast(NamedTuple):
    """Differences in accuracy and their weights, as (rows, runs, units), and in score by run."""

    values: np.ndarray
    weights: np.ndarray
    by_run: list[list[float]]


@dataclass(frozen=True)
class Difference:
    """One cell less another. The margin and the p-values are NaN where there is no estimate."""

    mean: float
    margin: float
    p_value: float
    least_p_value: float
    """The p of the largest difference that there can be."""
    by_plant: np.ndarray
    """Each tested plant's difference in accuracy, averaged over its seeds."""
    by_run: list[float]


class Comparison(ABC):
    """The plants that cells are compared on: those of one task, or of several."""

    units: Units

    @abstractmethod
    def contrast(self, rivals: list[Rivals]) -> Contrast: ...

    def differences(self, rivals: list[Rivals]) -> list[Difference]:
        """Each first cell less the second. They must have runs that can be `paired`."""
        found = []
        for start in range(0, len(rivals), ROWS_AT_ONCE):
            found += self._summarised(self.contrast(rivals[start : start + ROWS_AT_ONCE]))
        return found

    def _summarised(self, contrast: Contrast) -> list[Difference]:
        values, weights, by_run = contrast
        spread = self.units.spread(values, weights)
        means = np.array(list(map(fmean, by_run)))
        by_plant = plant_means(values, weights, self.units.plant_starts)
        columns = (means, spread.margins(), spread.p_values(means), spread.least_p_values())
        return list(map(Difference, *(column.tolist() for column in columns), by_plant, by_run))


def paired(ours: Cell, theirs: Cell) -> list[Pair]:
    """Runs that tested the same plants, of one seed where both have it, in complete rounds."""
    by_seed = {entry.record.seed: entry for entry in theirs.entries}
    pairs = [(e, by_seed.pop(e.record.seed)) for e in ours.entries if e.record.seed in by_seed]
    if by_seed and len(pairs) < len(ours.entries):
        taken = {entry for entry, _ in pairs}
        spare = grouped(by_seed.values(), lambda entry: entry.record.fold)
        for entry in ours.entries:
            if entry not in taken and spare[entry.record.fold]:
                pairs.append((entry, spare[entry.record.fold].pop(0)))
    return complete_rounds(pairs, lambda pair: pair[0].record.fold) or pairs
