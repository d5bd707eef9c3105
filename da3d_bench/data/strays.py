"""Finds the few points that lie far from the rest of a scan, in any unit and pose."""

import math

import numpy as np

GAP = 0.3
"""A stray is further than this share of the scan's size from the rest."""
SPARSE_GAP = 4.0
"""In a small scan the gap is at least this over the root of the number of points."""
REMOTE, REMOTE_SHARE = 8.0, 0.05
"""Up to this share of the points goes if it lies this many times as far out as all the others."""
_LEAST_POINTS = 16
_SAMPLE, _LARGE_SAMPLE = 128, 4096
_BLOCK = 8192
# Moves the centre off every axis of symmetry, so that only repeats of a point share a radius.
_OFF_CENTRE = np.sqrt([2, 3, 5]) / 1000


def strays(points: np.ndarray) -> np.ndarray:
    """The sorted indices of the far, isolated points among finite float64 points, N × 3.

    Only the outermost few points can be strays, and the repeats of a point count as one.
    """
    if len(points) < _LEAST_POINTS:
        return np.empty(0, np.intp)
    picks = _spread(len(points), _SAMPLE)
    sample = points.take(picks, axis=0)
    # An overflow gives an infinite distance, which is rightly never near.
    with np.errstate(over="ignore", invalid="ignore"):
        if (repeats := _common_repeats(points, sample)).size:
            is_stray = _strays_without(points, repeats[1:])
            is_stray[repeats] = is_stray[repeats[0]]
            return np.flatnonzero(is_stray)
        centre = _centre(sample, len(points))
        radii = _radii(points, centre)
        outer = _outer_radii(radii)
        last = outer[-1 - int(REMOTE_SHARE * len(points)) :]
        if (jumps := np.flatnonzero(last[1:] > REMOTE * last[:-1])).size:
            return np.flatnonzero(_strays_without(points, np.flatnonzero(radii > last[jumps[0]])))
        return _cut_off(points, picks, centre, radii, outer)


def _strays_without(points: np.ndarray, left_out: np.ndarray) -> np.ndarray:
    """A mask of the points left out, and of the strays among the others."""
    is_stray = np.zeros(len(points), bool)
    is_stray[left_out] = True
    rest = np.flatnonzero(~is_stray)
    is_stray[rest[strays(points.take(rest, axis=0))]] = True
    return is_stray


def _common_repeats(points: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """The indices of a point that fills an eighth of the sample, and so would pass for the scan."""
    keys = sample @ _OFF_CENTRE
    ordered, run = np.sort(keys), len(sample) // 8
    for key in ordered[run:][ordered[run:] == ordered[:-run]][:1]:
        x, y, z = sample[(keys == key).argmax()]
        same = np.flatnonzero((points[:, 0] == x) & (points[:, 1] == y) & (points[:, 2] == z))
        if len(same) > run:
            return same
    return np.empty(0, np.intp)


def _cut_off(
    points: np.ndarray, picks: np.ndarray, centre: np.ndarray, radii: np.ndarray, outer: np.ndarray
) -> np.ndarray:
    """Those of the outermost few that no chain of short steps joins to the rest."""
    few = _few(len(points))
    if len(outer) <= few:
        return np.empty(0, np.intp)
    radius = outer[-1 - few]
    gap = 2 * radius * max(GAP, SPARSE_GAP / math.sqrt(len(points)))
    suspects = np.flatnonzero(radii > radius)
    ranks = np.searchsorted(outer[-few:], radii[suspects])
    distinct = np.empty(few, np.intp)
    distinct[ranks] = suspects
    places = (points.take(distinct, axis=0) - centre) / gap

    def is_apart(rest: np.ndarray) -> np.ndarray:
        anchors = (points.take(rest, axis=0) - centre) / gap
        apart = np.ones(few, bool)
        while len(anchors) and apart.any():
            squares = (places @ (-2 * anchors.T) + np.vecdot(anchors, anchors)).min(axis=1)
            near = apart & (squares + np.vecdot(places, places) <= 1)
            anchors, apart = places[near], apart & ~near
        return apart

    # A small sample of the rest nearly always joins them all.
    apart = is_apart(picks[radii[picks] <= radius])
    if apart.any():
        for least in (0, outer[-1 - min(len(outer) - 1, 4 * few)]):
            rest = np.flatnonzero((radii >= least) & (radii <= radius))
            apart &= is_apart(rest[_spread(len(rest), _LARGE_SAMPLE)])
    return suspects[apart[ranks]]


def _few(count: int) -> int:
    return math.ceil(math.sqrt(count) / 2)


def _centre(sample: np.ndarray, count: int) -> np.ndarray:
    """The middle of the scan's extent without its strays. The median may lie in dense soil."""
    offsets = sample - np.sort(sample.T)[:, len(sample) // 2]
    squares = np.vecdot(offsets, offsets)
    axes = np.sort(sample[squares <= REMOTE**2 * np.sort(squares)[len(sample) * 3 // 4]].T)
    trim = 1 + math.ceil(_few(count) * len(sample) / count)
    low, extent = axes[:, trim], axes[:, -1 - trim] - axes[:, trim]
    return low + extent / 2 + _OFF_CENTRE * extent.max()


def _outer_radii(radii: np.ndarray) -> np.ndarray:
    """The largest distinct radii, rising: more than a few, and all of them if some are remote."""
    few = _few(len(radii))
    some = _distinct(radii[:: 1 + len(radii) // (64 * few)])
    if len(some) <= few or radii.max() > REMOTE * some[len(some) // 2]:
        return _distinct(radii)
    return _distinct(radii[radii >= some[-1 - few]])


def _distinct(values: np.ndarray) -> np.ndarray:
    """As `np.unique`, which takes several times as long."""
    ordered = np.sort(values)
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] > ordered[:-1]]])


def _radii(points: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Works along each axis in blocks that fit the cache, which is several times faster."""
    radii = np.empty(len(points))
    for start in range(0, len(points), _BLOCK):
        block = slice(start, start + _BLOCK)
        offsets = np.subtract(points[block].T, centre[:, None], order="C")
        np.sqrt(np.einsum("ij,ij->j", offsets, offsets), out=radii[block])
    return radii


def _spread(total: int, count: int) -> np.ndarray:
    """Indices spread by the golden ratio. A fixed step could pick one column of a depth image."""
    if total <= count:
        return np.arange(total)
    return (np.arange(count) * (total * (math.sqrt(5) - 1) / 2)).astype(np.intp) % total
