"""From raw points to a prepared cloud, the same way for every dataset and for `predict`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from xxhash import xxh3_128_hexdigest

from da3d_bench.data.cleaning import outliers, soil_top
from da3d_bench.data.duplicates import signature
from da3d_bench.data.ground import find_ground
from da3d_bench.data.strays import strays
from da3d_bench.errors import Da3dError, unknown_name
from da3d_bench.plugin.task import Preparation
from da3d_bench.wording import folded

PREPARATION_VERSION = 1
"""Part of every fingerprint. Raise it when sampling picks other points."""
THINNED_POINTS = 65_536
TIE_BREAK = 2e-3
DROPPED, GROUND = -1, -2

# Rotations, never mirrors: the old axes that become x, y and z, and their signs.
UP_AXES = {
    "x": ((2, 1, 0), (-1, 1, 1)),
    "y": ((0, 2, 1), (1, -1, 1)),
    "z": ((0, 1, 2), (1, 1, 1)),
    "-x": ((2, 1, 0), (1, 1, -1)),
    "-y": ((0, 2, 1), (1, 1, -1)),
    "-z": ((0, 1, 2), (1, -1, -1)),
}


@dataclass(frozen=True)
class Prepared:
    """One scan's prepared cloud. `content`, `signature` and `size` need `identified`."""

    cloud: np.ndarray
    indices: np.ndarray
    """Each point's row in the scan as it was read, by which anything else about it is gathered."""
    strays: int
    """How many far, isolated points were dropped."""
    soil_was_cut: bool
    content: str = ""
    """A digest of the cleaned points that is the same on every machine."""
    signature: np.ndarray = field(default_factory=lambda: np.empty(0))
    """For `duplicate_pairs`. Its first figure is the scan's number of points."""
    size: np.ndarray = field(default_factory=lambda: np.empty(0))
    """The scan's extents along x, y and z once upright, in its own unit."""
    organs: np.ndarray = field(default_factory=lambda: np.empty(0, np.int16))
    leaves: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))
    """This and `organs` are those of `LabelledPoints` for the cloud's points, in segmentation."""
    labelling: str = ""
    """A digest of the scan's labels. It is kept apart from `content`, which orders a target."""
    set_aside: np.ndarray | None = None
    """For each row of the scan `DROPPED` (not finite, or a stray), `GROUND`, or else 0."""


def prepare(points: np.ndarray, preparation: Preparation) -> np.ndarray:
    """A float32 cloud in the unit sphere with z up, in a fixed shuffled order."""
    return prepare_scan(points, preparation).cloud


def prepare_scan(
    points: np.ndarray, preparation: Preparation, identified: bool = False
) -> Prepared:
    """The prepared cloud, and which of the scan's points it holds."""
    up = up_axis(preparation.up or "z")
    scan, rows = _finite(points)
    set_aside = np.full(len(points), DROPPED, np.int8)
    far = strays(scan) if preparation.drop_strays else ()
    if len(far):
        scan, rows = np.delete(scan, far, axis=0), np.delete(_listed(rows, scan), far)
    # The whole scan is cut, because after thinning a seedling in a wide bed has few points left.
    above = _above_ground(scan, up, preparation)
    marks = np.full(len(scan), 0 if above is None else GROUND, np.int8)
    if above is not None:
        marks[above] = 0
    set_aside[slice(None) if rows is None else rows] = marks
    kept = _thinned(len(scan)) if above is None else above[_thinned(len(above))]
    upright = turn_up(scan.take(kept, axis=0), up)
    if preparation.remove_outliers:
        is_near = ~outliers(upright)
        upright, kept = upright[is_near], kept[is_near]
    cleaned = _in_unit_sphere(upright)
    sampled = _farthest(cleaned, preparation.points)
    cloud = _in_unit_sphere(cleaned[sampled]).astype(np.float32)
    kept = kept[sampled] if rows is None else rows[kept[sampled]]
    prepared = Prepared(cloud, kept, len(far), above is not None, set_aside=set_aside)
    if not identified:
        return prepared
    return replace(
        prepared,
        # Taken before sampling and coarsely, because processors differ in the last bits.
        content=xxh3_128_hexdigest(np.rint(cleaned * 4096).astype("<i2").tobytes()),
        signature=signature(scan),
        size=np.array([np.ptp(scan[:, axis]) for axis in UP_AXES[up][0]]),
    )


def for_segmenter(given: Preparation, organs: Sequence[str]) -> Preparation:
    """How a user's scans are prepared for a segmenter, which must not call their ground a plant."""
    knows_ground = {"ground", "soil", "pot"} & set(map(folded, organs))
    if given.remove_soil or (given.find_ground is None and not knows_ground):
        return replace(given, remove_soil=False, find_ground=True)
    return given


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


def _finite(points: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """The finite points, and their rows unless those are all of them."""
    points, rows = np.asarray(points, np.float64), None
    if points.ndim != 2 or points.shape[1] != 3:
        raise Da3dError(f"The points have the shape {points.shape}. Give an N × 3 array.")
    if not (finite := np.isfinite(points)).all():
        rows = np.flatnonzero(finite.all(axis=1))
        points = points[rows]
    if not len(points):
        raise Da3dError("The scan has no finite points. Export it again.")
    return points, rows


def _listed(rows: np.ndarray | None, points: np.ndarray) -> np.ndarray:
    return np.arange(len(points)) if rows is None else rows


def _above_ground(points: np.ndarray, up: str, preparation: Preparation) -> np.ndarray | None:
    """The rows to keep, or `None` where no ground is sought or found, or nothing stands on it."""
    if preparation.find_ground:
        above = np.flatnonzero(~find_ground(points if up == "z" else turn_up(points, up)))
    elif not preparation.remove_soil or (
        (top := soil_top(turn_up(points[_thinned(len(points))], up))) is None
    ):
        return None
    else:
        axes, signs = UP_AXES[up]
        above = np.flatnonzero(points[:, axes[2]] * signs[2] > top)
    return above if 1 < len(above) < len(points) else None


def _thinned(count: int) -> np.ndarray:
    return np.random.default_rng(0).choice(count, min(count, THINNED_POINTS), replace=False)


def _farthest(cleaned: np.ndarray, count: int) -> np.ndarray | slice:
    """Farthest-point sampling. The order stays, so a near tie moves one point and not them all."""
    if len(cleaned) <= count:
        return slice(None)
    from da3d_bench.ops.cpu.sampling import farthest_point_order

    # On a gridded scan rounding would break the ties, differently in each unit and format.
    nudges = np.random.default_rng(0).uniform(-TIE_BREAK, TIE_BREAK, cleaned.shape)
    return np.unique(farthest_point_order(cleaned + nudges, count))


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
