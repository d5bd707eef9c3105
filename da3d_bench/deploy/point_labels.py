"""From a segmenter's answers on the prepared points to an organ for every point of the scan."""

from collections.abc import Sequence

import numpy as np

from da3d_bench.data.organ_values import BUILT_IN_ORGANS
from da3d_bench.data.preparation import Prepared, above_soil, up_axis
from da3d_bench.data.strays import strays
from da3d_bench.wording import folded

NO_ORGAN = -1
_SOIL, _DROPPED = -2, -1


def numbered_organs(classes: Sequence[str]) -> tuple[str, ...]:
    """The built-in organs keep their numbers, whichever of them a model has."""
    return (*BUILT_IN_ORGANS, *(name for name in classes if folded(name) not in BUILT_IN_ORGANS))


def nearest_prepared(points: np.ndarray, prepared: Prepared, up: str | None) -> np.ndarray:
    """For each point of the scan, the position of the prepared point that answers for it."""
    from scipy.spatial import KDTree

    points = np.asarray(points, np.float64)
    nearest = np.full(len(points), _DROPPED, np.int32)
    rows = np.flatnonzero(np.isfinite(points).all(axis=1))
    if prepared.strays:
        rows = np.delete(rows, strays(points[rows]))
    if prepared.soil_was_cut:
        nearest[rows] = _SOIL
        rows = rows[above_soil(points[rows], up_axis(up or "z"))]
    nearest[rows] = KDTree(points[prepared.indices]).query(points[rows])[1]
    # Of two prepared points in one place, the tree would give both the same answer.
    nearest[prepared.indices] = np.arange(len(prepared.indices))
    return nearest


def organs_of_points(
    predicted: np.ndarray, nearest: np.ndarray, classes: Sequence[str]
) -> np.ndarray:
    """Positions among `numbered_organs`, given each prepared point's among `classes`."""
    organs = numbered_organs(classes)
    numbers = np.array([organs.index(name if name in organs else folded(name)) for name in classes])
    # `_SOIL` and `_DROPPED` index the last two.
    return np.append(numbers[predicted], [organs.index("ground"), NO_ORGAN]).astype(np.int32)[
        nearest
    ]
