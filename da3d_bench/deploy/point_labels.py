"""From a segmenter's answers on the prepared points to an organ for every point of the scan."""

from collections.abc import Sequence

import numpy as np

from da3d_bench.data.organ_values import BUILT_IN_ORGANS
from da3d_bench.data.preparation import Prepared
from da3d_bench.data.voxels import nearest
from da3d_bench.wording import folded

NO_ORGAN = -1


def numbered_organs(classes: Sequence[str]) -> tuple[str, ...]:
    """The built-in organs keep their numbers, whichever of them a model has."""
    return (*BUILT_IN_ORGANS, *(name for name in classes if folded(name) not in BUILT_IN_ORGANS))


def nearest_prepared(points: np.ndarray, prepared: Prepared) -> np.ndarray:
    """For each point of the scan, the position of the prepared point that answers for it.

    A point that preparation set aside has its negative mark instead, `DROPPED` or `GROUND`.
    """
    assert prepared.set_aside is not None
    points, positions = np.asarray(points, np.float64), prepared.set_aside.astype(np.int32)
    is_kept = prepared.set_aside == 0
    kept = points if is_kept.all() else points.compress(is_kept, axis=0)
    positions[is_kept] = nearest(points[prepared.indices], kept)
    # Of two prepared points in one place, both would get the same answer.
    positions[prepared.indices] = np.arange(len(prepared.indices))
    return positions


def organs_of_points(
    predicted: np.ndarray, nearest: np.ndarray, classes: Sequence[str]
) -> np.ndarray:
    """Positions among `numbered_organs`, given each prepared point's among `classes`."""
    organs = numbered_organs(classes)
    numbers = np.array([organs.index(name if name in organs else folded(name)) for name in classes])
    # `GROUND` and `DROPPED` index the last two.
    return np.append(numbers[predicted], [organs.index("ground"), NO_ORGAN]).astype(np.int32)[
        nearest
    ]
