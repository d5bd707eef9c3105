"""The curve along the middle of a leaf or a stem, and where that organ ends."""

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, floyd_warshall, minimum_spanning_tree
from scipy.spatial.distance import cdist
from scipy.special import poch

from da3d_bench.ops.cpu.sampling import farthest_point_order

_NODES, _NEIGHBOURS = 96, 8
_STATIONS = 65
_DOUBT = 4
"""A bend within two standard errors of none is left out."""
# A piece is left out if it is this far from the rest, as a share of the organ's size, and holds
# less than this share of its points.
_FRAGMENT_GAP, _FRAGMENT_SHARE = 0.2, 0.1


class Mesh:
    """A few evenly spread points of an organ, and the distances between them along its surface."""

    def __init__(self, points: np.ndarray) -> None:
        nodes = points[np.unique(farthest_point_order(points, min(_NODES, len(points))))]
        straight, local = cdist(nodes, nodes), nodes - nodes[0]
        nearness = (points - nodes[0]) @ local.T
        nearness -= np.square(local).sum(axis=1) / 2
        node_of = nearness.argmax(axis=1)
        tree = minimum_spanning_tree(csr_array(straight)).toarray()
        reach = np.sort(straight, axis=1)[:, min(_NEIGHBOURS, len(nodes) - 1)]
        self.reach = float(np.median(reach))
        """How far apart two points of an unbroken surface may be."""
        joined = tree * (tree < max(_FRAGMENT_GAP * straight.max(), 2 * self.reach))
        piece = connected_components(csr_array(joined), directed=False)[1]
        sizes = np.bincount(piece[node_of])
        kept = sizes[piece] >= min(_FRAGMENT_SHARE * len(points), sizes.max())
        # The tree bridges what the scanner missed.
        edges = np.where(straight <= 1.6 * self.reach, straight, tree)
        paths = floyd_warshall(csr_array(edges), directed=False)
        self.nodes, self.paths = nodes[kept], paths[kept][:, kept]
        self.points = points[kept[node_of]]
        self.node_of = (np.cumsum(kept) - 1)[node_of[kept[node_of]]]

    def apart(self, order: np.ndarray) -> np.ndarray:
        """Whether each point, in this order, is on another branch than the point before it."""
        nodes = self.node_of[order]
        straight = np.linalg.norm(np.diff(self.nodes[nodes], axis=0), axis=1)
        return np.r_[False, self.paths[nodes[:-1], nodes[1:]] > 1.5 * straight + 2 * self.reach]

    def progress(self, start: int, stop: int) -> np.ndarray:
        """Roughly how far along each point is, from one node to another."""
        return (self.paths[start] - self.paths[stop])[self.node_of] / 2


class Midline:
    """A polynomial through points, given roughly how far `along` it each one is.

    Its own `along` is exact: the length of the curve up to the point.
    """

    def __init__(self, points: np.ndarray, along: np.ndarray) -> None:
        self._points, self.along, self._degree = points, along, 2
        for _ in range(3):
            self._fit()
            places, tangents = self.at(self._at)
            offsets = points - places
            self.along = self._at + np.einsum("ij,ij->i", offsets, tangents)
            spread = np.linalg.norm(offsets) / np.sqrt(len(points))
            # A curve that is free to bend within a leaf's width would wander across it.
            slenderness = self._lengths[-1] / max(spread, 1e-3 * self._lengths[-1])
            self._degree = int(np.clip(min(slenderness / 6, len(points) / 10) + 1.5, 2, 7))

    def _fit(self, lifts: np.ndarray | None = None) -> None:
        share = (self.along - self.along.min()) / np.ptp(self.along) * 2 - 1
        terms, stations = legvander(share, self._degree), np.linspace(-1, 1, _STATIONS)
        if lifts is not None:
            terms = np.c_[terms, terms[:, :2] * lifts[:, None]]
        weights = _evident_fit(terms, self._points)
        self._curve = legvander(stations, self._degree) @ weights[: self._degree + 1]
        steps = np.diff(self._curve, axis=0)
        lengths = np.linalg.norm(steps, axis=1)
        self._lengths, self._tangents = np.r_[0, lengths.cumsum()], steps / lengths[:, None]
        self._at = np.interp(share, stations, self._lengths)

    def settle(self, from_middle: np.ndarray) -> None:
        """Move the curve onto the midrib, which in a folded blade lies below the points' mean."""
        self._fit(from_middle / self._lengths[-1])
        self.along = self._at

    def at(self, along: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The curve's places and directions. It goes on straight past its ends."""
        step = (
            np.interp(along, self._lengths, np.arange(_STATIONS)).astype(int).clip(0, _STATIONS - 2)
        )
        tangents = self._tangents.take(step, axis=0)
        beyond = (along - self._lengths[step])[:, None]
        return self._curve.take(step, axis=0) + beyond * tangents, tangents


def _evident_fit(terms: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Least squares, without the bends that the points' scatter could have made by chance."""
    basis, triangle = np.linalg.qr(terms)
    fitted = basis.T @ points
    residuals = points - basis @ fitted
    variances, axes = np.linalg.eigh(residuals.T @ residuals / len(points))
    # Nor may a midrib swerve within its blade, which many points would always show it to do.
    variances[-1] *= max(1, len(points) / 15)
    bends = fitted[2:] @ axes
    fitted[2:] = (bends * (1 - _DOUBT * variances / (bends**2 + 1e-300)).clip(0, 1)) @ axes.T
    return np.linalg.lstsq(triangle, fitted)[0]


def ends(values: np.ndarray, noise: float, tapers: tuple[float, float]) -> tuple[float, float]:
    """Where the range ends that the values were drawn from.

    The outermost of a few points falls short of the end, and that of many noisy points lies past
    it. So each end is extrapolated from points deeper than the noise. The number of points within
    a distance of an end is taken to grow as its power `taper`: 1 if blunt, and 2 if pointed.
    """
    ordered, count = np.sort(values), len(values)

    def start(rising: np.ndarray, taper: float) -> float:
        outer = max(1, min(int(np.searchsorted(rising, rising[0] + 2.5 * noise)), count // 16))
        inner = max(4 * outer, min(32, count // 2))
        if inner > count / 2:
            return float(rising[0])
        share = 1 / (poch(inner, 1 / taper) / poch(outer, 1 / taper) - 1)
        return float(rising[outer - 1] - share * (rising[inner - 1] - rising[outer - 1]))

    return start(ordered, tapers[0]), -start(-ordered[::-1], tapers[1])
