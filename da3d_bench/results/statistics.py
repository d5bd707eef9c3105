"""Uncertainty of a mean over runs whose test scans come from a few plants, shared between seeds.

Arrays have the shape (rows, runs, units). A unit is one plant's scans of one class, or for an IoU
one plant. A weight is a unit's share in its run's score, and is zero for plants that the run did
not test and for padding.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

ALPHA = 0.05
NEGLIGIBLE = 0.03
"""A difference whose interval lies within this of zero is called no effect."""
IOU_SPAN = 0.5
"""From a plant that fails wholly to one that is right: calling it all leaf scores nearly a half."""
IOU_DEVIATION = 0.06
"""The least standard deviation between plants that an IoU is credited with. Real paired differences
have 2 to 12 points, and a sample that missed the few plants that fail would show far too little."""
_TINY = 1e-12


@dataclass(frozen=True)
class Uncertainty:
    """For each row, two standard errors with their degrees of freedom, of which the wider counts.

    The first is estimated. The second is a floor, since a few plants that agree do not show that
    all plants would. Both are NaN where one run, or one plant in each class, gives no estimate.
    """

    errors: np.ndarray
    degrees: np.ndarray
    span: float
    """What a plant's score gains by going from wholly wrong to wholly right."""

    def margins(self) -> np.ndarray:
        """Half the width of each difference's 95% interval."""
        return self._margins().max(axis=0)

    def intervals(self, scores: np.ndarray) -> np.ndarray:
        """Each score's 95% interval, as (2, rows). Wilson's form leans away from 0 and 1."""
        margin, floor = self._margins()
        spread = np.maximum(scores * (1 - scores), 1e-6)
        pull = margin**2 / spread
        centre = (scores + pull / 2) / (1 + pull)
        half = np.sqrt(pull * spread + pull**2 / 4) / (1 + pull)
        ends = np.minimum(centre - half, scores - floor), np.maximum(centre + half, scores + floor)
        return np.clip(ends, 0, 1)

    def p_values(self, differences: np.ndarray) -> np.ndarray:
        """Of the two-sided t test that agrees with the interval."""
        return 2 * stdtr(self.degrees, -np.abs(differences) / self.errors).max(axis=0)

    def least_p_values(self) -> np.ndarray:
        """What so many plants would give if all of them went from wholly wrong to wholly right."""
        return 2 * stdtr(self.degrees[1], -self.span / self.errors[1])

    def _margins(self) -> np.ndarray:
        return stdtrit(self.degrees, 1 - ALPHA / 2) * self.errors


def uncertainty(
    values: np.ndarray,
    weights: np.ndarray,
    classes: np.ndarray,
    plant_starts: np.ndarray,
    scans_per_plant: float | None,
) -> Uncertainty:
    """A two-way cluster-robust error, by plant (within class) and by run.

    `values` are accuracies or IoUs, or differences of them. `classes` gives each unit's class. A
    plant's units are adjacent, and `plant_starts` gives the first of each plant. `scans_per_plant`
    is `None` for IoUs, where a scan is not simply right or wrong.
    """
    runs = (weights > 0).any(axis=2).sum(axis=1)
    weights = weights / np.maximum(runs, 1)[:, None, None]
    unit_weights = weights.sum(axis=1)
    membership = (classes[:, None] == np.unique(classes)).astype(float)
    class_weights = np.maximum(unit_weights @ membership @ membership.T, _TINY)
    class_means = (weights * values).sum(axis=1) @ membership @ membership.T / class_weights
    residuals = weights * (values - class_means[:, None])

    # A plant pulls its class's mean toward itself. One that is alone in its class leaves no
    # residual at all, and is taken to vary as the others do.
    freedom = 1 - unit_weights / class_weights
    informative = freedom > 1e-9
    squares = unit_weights**2
    unseen = squares.sum(axis=1) / np.maximum((squares * informative).sum(axis=1), _TINY)
    scale = np.sqrt(unseen[:, None] * informative / np.maximum(freedom, _TINY))
    corrected = residuals * scale[:, None]

    by_plant = (np.add.reduceat(corrected.sum(axis=1), plant_starts, axis=1) ** 2).sum(axis=1)
    by_both = (np.add.reduceat(corrected, plant_starts, axis=2) ** 2).sum(axis=(1, 2))
    run_degrees = np.where(runs > 1, runs - 1, np.nan)
    by_run = (residuals.sum(axis=2) ** 2).sum(axis=1) * runs / run_degrees
    variance = by_plant + np.maximum(by_run - by_both, 0) + _TINY

    plants = (np.add.reduceat(unit_weights, plant_starts, axis=1) > 0).sum(axis=1)
    # Tasks that test the same plants bring more classes, whose means cost no more plants.
    distinct_classes = np.linalg.matrix_rank(np.add.reduceat(membership, plant_starts))
    spare = plants - np.minimum((unit_weights @ membership > 0).sum(axis=1), distinct_classes)
    plant_degrees = np.where(spare > 0, spare, np.nan)
    beyond_runs = np.maximum(variance - by_run, 0)
    satterthwaite = variance**2 / (beyond_runs**2 / plant_degrees + by_run**2 / run_degrees)
    degrees = np.clip(satterthwaite, 1, np.minimum(plant_degrees, runs + 1))
    # The floor is the error if one plant had moved by half of the span, and by at least a scan.
    plants = np.maximum(plants, 1)
    if scans_per_plant is None:
        span, floor = IOU_SPAN, np.maximum(IOU_SPAN / 2 / plants, IOU_DEVIATION / np.sqrt(plants))
    else:
        span, floor = 1.0, max(0.5, 1 / scans_per_plant) / plants
    return Uncertainty(
        np.stack([np.sqrt(variance), floor]), np.stack([degrees, plant_degrees]), span
    )


def negligible(differences: ArrayLike, margins: ArrayLike) -> np.ndarray:
    """Whether each interval lies within `NEGLIGIBLE` of zero. One that is NaN does not."""
    return np.abs(differences) + np.asarray(margins) < NEGLIGIBLE


def holm(p_values: Sequence[float] | np.ndarray) -> np.ndarray:
    """Holm's adjusted p-values. A NaN is no test, and stays NaN."""
    p_values = np.asarray(p_values, dtype=float)
    order = np.argsort(p_values, kind="stable")
    remaining = np.isfinite(p_values).sum() - np.arange(len(p_values))
    adjusted = np.empty_like(p_values)
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * remaining), 1)
    return adjusted
