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
    # An overflow gives an infinite distance, which is rightly never near.
    with np.errstate(over="ignore", invalid="ignore"):
        sample = _sample(points, _SAMPLE)
        median = np.sort(sample.T)[:, len(sample) // 2]
        keys = np.sort(sums := sample @ _OFF_CENTRE)
        run = len(sample) // 8
        if (repeated := keys[run:][keys[run:] == keys[:-run]]).size:
            x, y, z = sample[(sums == repeated[0]).argmax()]
            same = (points[:, 0] == x) & (points[:, 1] == y) & (points[:, 2] == z)
            if same.sum() > run:
                return _with_repeats(points, same)
        centre = _centre(sample, median, len(points))
        radii = _radii(points, centre)
        outer = _outer_radii(radii)
        last = outer[-1 - int(REMOTE_SHARE * len(points)) :]
        if not (jumps := np.flatnonzero(last[1:] > REMOTE * last[:-1])).size:
            return _cut_off(points, centre, radii, outer)
    is_stray = radii > last[jumps[0]]
    rest = np.flatnonzero(~is_stray)
    is_stray[rest[strays(points[rest])]] = True
    return np.flatnonzero(is_stray)


def _with_repeats(points: np.ndarray, same: np.ndarray) -> np.ndarray:
    """Judges a point by its first repeat, since it may outnumber the scan's real points."""
    first = same.argmax()
    judged = np.flatnonzero(~same | (np.arange(len(points)) == first))
    is_stray = np.zeros(len(points), bool)
    is_stray[judged[strays(points[judged])]] = True
    return np.flatnonzero(is_stray | (same & is_stray[first]))


def _cut_off(
    points: np.ndarray, centre: np.ndarray, radii: np.ndarray, outer: np.ndarray
) -> np.ndarray:
    """Those of the outermost few that no chain of short steps joins to the rest."""
    few = _few(len(points))
    if len(outer) <= few:
        return np.empty(0, np.intp)
    radius = outer[-1 - few]
    gap = 2 * radius * max(GAP, SPARSE_GAP / math.sqrt(len(points)))
    suspects = np.flatnonzero(radii > radius)
    _, firsts, repeats = np.unique(radii[suspects], return_index=True, return_inverse=True)
    places = (points[suspects[firsts]] - centre) / gap
    apart = np.ones(len(places), bool)

    def join(anchors: np.ndarray) -> None:
        while len(anchors) and apart.any():
            squares = places[apart] @ (-2 * anchors.T) + (anchors * anchors).sum(axis=1)
            near = squares.min(axis=1) + (places[apart] ** 2).sum(axis=1) <= 1
            anchors = places[apart][near]
            apart[apart] = ~near

    # A small sample of the rest nearly always joins them all.
    join((_sample(points, _SAMPLE)[_sample(radii, _SAMPLE) <= radius] - centre) / gap)
    if apart.any():
        for least in (0, outer[-min(len(outer), _LARGE_SAMPLE)]):
            rest = np.flatnonzero((radii >= least) & (radii <= radius))
            join((points[_sample(rest, _LARGE_SAMPLE)] - centre) / gap)
    return suspects[apart[repeats]]


def _few(count: int) -> int:
    return math.ceil(math.sqrt(count) / 2)


def _centre(sample: np.ndarray, median: np.ndarray, count: int) -> np.ndarray:
    """The middle of the scan's extent without its strays. The median may lie in dense soil."""
    radii = _radii(sample, median)
    axes = np.sort(sample[radii <= REMOTE * np.sort(radii)[len(sample) * 3 // 4]].T)
    trim = 1 + math.ceil(_few(count) * len(sample) / count)
    low, extent = axes[:, trim], axes[:, -1 - trim] - axes[:, trim]
    return low + extent / 2 + _OFF_CENTRE * extent.max()


def _outer_radii(radii: np.ndarray) -> np.ndarray:
    """The distinct radii of about the outer quarter, in rising order."""
    sample = np.sort(_sample(radii, _SAMPLE))
    outer = np.sort(radii.compress(radii >= sample[len(sample) * 2 // 3]))
    return np.concatenate([outer[:1], outer[1:][outer[1:] > outer[:-1]]])


def _radii(points: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Works along each axis in blocks that fit the cache, which is several times faster."""
    squares = np.empty(len(points))
    for start in range(0, len(points), _BLOCK):
        offsets = np.subtract(points[start : start + _BLOCK].T, centre[:, None], order="C")
        offsets *= offsets
        offsets.sum(axis=0, out=squares[start : start + _BLOCK])
    return np.sqrt(squares, out=squares)


def _sample(values: np.ndarray, count: int) -> np.ndarray:
    """Spread by the golden ratio, because a fixed step could pick one column of a depth image."""
    if len(values) <= count:
        return values
    steps = np.arange(count) * (len(values) * (math.sqrt(5) - 1) / 2)
    return values[steps.astype(np.intp) % len(values)]
