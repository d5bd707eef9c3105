"""Thins and searches large clouds through a grid of cubes, in time linear in their points."""

import numpy as np

EXACT_POINTS = 100_000
FINEST_GRID = 256
_BLOCK = 1 << 15


def representatives(points: np.ndarray, cells: int) -> tuple[np.ndarray, np.ndarray]:
    """The row of one point in each occupied cube, and each point's position among those rows.

    There are `cells` cubes along the cloud's longest side.
    """
    low, high = np.array([(axis.min(), axis.max()) for axis in points.T]).T
    scale = (cells - 0.5) / ((high - low).max() or 1)
    shape = ((high - low) * scale).astype(int) + 1
    strides = np.array([shape[1] * shape[2], shape[2], 1.0])
    keys = np.empty(len(points), np.int32)
    for start in range(0, len(points), _BLOCK):
        block = np.subtract(points[start : start + _BLOCK].T, low[:, None], order="C")
        keys[start : start + _BLOCK] = strides @ np.floor(block * scale)
    table, numbers = np.empty(shape.prod(), np.int32), np.arange(len(points), dtype=np.int32)
    table[keys] = numbers
    rows = np.flatnonzero(table[keys] == numbers)
    table[keys[rows]] = numbers[: len(rows)]
    return rows, table[keys]


def nearest(anchors: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Each point's nearest anchor. In a large cloud, the points of one small cube share theirs."""
    from scipy.spatial import KDTree

    tree = KDTree(anchors)
    if len(points) <= EXACT_POINTS:
        return np.asarray(tree.query(points)[1], np.int32)
    rows, positions = representatives(points, FINEST_GRID)
    return np.asarray(tree.query(points[rows], workers=-1)[1], np.int32)[positions]
