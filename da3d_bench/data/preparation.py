"""From raw points to a prepared cloud, the same way for every dataset and for `predict`."""

import numpy as np

from da3d_bench.data.cleaning import soil_top, without_outliers
from da3d_bench.errors import Da3dError, unknown_name
from da3d_bench.plugin.task import Preparation

PREPARATION_VERSION = 1
"""Part of every fingerprint. Raise it when `sample` picks other points."""
THINNED_POINTS = 65_536
TIE_BREAK = 2e-3

# Rotations, never mirrors: the old axes that become x, y and z, and their signs.
UP_AXES = {
    "x": ((2, 1, 0), (-1, 1, 1)),
    "y": ((0, 2, 1), (1, -1, 1)),
    "z": ((0, 1, 2), (1, 1, 1)),
    "-x": ((2, 1, 0), (1, 1, -1)),
    "-y": ((0, 2, 1), (1, 1, -1)),
    "-z": ((0, 1, 2), (1, -1, -1)),
}


def prepare(points: np.ndarray, preparation: Preparation) -> np.ndarray:
    """A float32 cloud in the unit sphere with z up, in a fixed shuffled order."""
    points = above_soil(finite_points(points), preparation)
    return sample(clean(points, preparation), preparation.points)


def up_axis(given: str) -> str:
    """The axis as `UP_AXES` spells it."""
    axis = given.strip().lower().removeprefix("+")
    if axis not in UP_AXES:
        raise unknown_name("up axis", given, UP_AXES)
    return axis


def turn_up(points: np.ndarray, up: str) -> np.ndarray:
    """The points, rotated so that the axis `up` becomes z."""
    axes, signs = UP_AXES[up_axis(up)]
    return points[:, axes] * signs


def finite_points(points: np.ndarray) -> np.ndarray:
    points = np.asarray(points, np.float64)
    if points.ndim != 2 or points.shape[1] != 3:
        raise Da3dError(f"The points have the shape {points.shape}. Give an N × 3 array.")
    finite = np.isfinite(points)
    if not finite.all():
        points = points[finite.all(axis=1)]
    if not len(points):
        raise Da3dError("The scan has no finite points. Export it again.")
    return points


def above_soil(points: np.ndarray, preparation: Preparation) -> np.ndarray:
    """Cuts the whole scan, because after thinning a seedling in a wide bed has few points left."""
    up = up_axis(preparation.up or "z")
    if not preparation.remove_soil or (top := soil_top(turn_up(_thin(points), up))) is None:
        return points
    axes, signs = UP_AXES[up]
    above = points.compress(points[:, axes[2]] * signs[2] > top, axis=0)
    if len(above) < 2:
        raise Da3dError("Nothing is left above the soil. Check the up axis with `data show`.")
    return above


def clean(points: np.ndarray, preparation: Preparation) -> np.ndarray:
    """The points thinned and shuffled, upright, without strays, and in the unit sphere."""
    thinned = turn_up(_thin(points), preparation.up or "z")
    if preparation.remove_outliers:
        thinned = without_outliers(thinned)
    return _in_unit_sphere(thinned)


def sample(cleaned: np.ndarray, count: int) -> np.ndarray:
    """Farthest-point sampling. The order stays, so a near tie moves one point and not them all."""
    if len(cleaned) > count:
        from da3d_bench.ops.cpu.sampling import farthest_point_order

        # On a gridded scan rounding would break the ties, differently in each unit and format.
        nudges = np.random.default_rng(0).uniform(-TIE_BREAK, TIE_BREAK, cleaned.shape)
        cleaned = cleaned[np.unique(farthest_point_order(cleaned + nudges, count))]
    return _in_unit_sphere(cleaned).astype(np.float32)


def _thin(points: np.ndarray) -> np.ndarray:
    count = min(len(points), THINNED_POINTS)
    return points[np.random.default_rng(0).choice(len(points), count, replace=False)]


def _in_unit_sphere(points: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):
        centred = points - points[0]
        centred -= centred.mean(axis=0)
        radius = np.sqrt(np.einsum("ij,ij->i", centred, centred).max())
    if radius == 0:
        raise Da3dError("All of the scan's points lie in one place. Export it again.")
    if not np.isfinite(radius):
        raise Da3dError("The scan has coordinates too large to be real. Export it again.")
    return centred / radius
