"""The outline of a patch of points that lie about 1 apart, as seen from above."""

from dataclasses import dataclass

import numpy as np

_BLOCK = 1 << 13


@dataclass(frozen=True)
class Outline:
    """A convex polygon. Its `radius` is that of a circle with the same area."""

    corners: np.ndarray
    edges: np.ndarray
    """For each edge its outward normal and its offset."""
    centre: np.ndarray
    radius: float
    aspect: float
    """Its width over its length."""

    @classmethod
    def around(cls, points: np.ndarray) -> "Outline | None":
        """`None` for a patch that is tiny, or a mere strip as a blade or a leaning stem is."""
        from scipy.spatial import ConvexHull

        if len(points) < 12:
            return None
        narrow, wide = np.linalg.eigvalsh(np.cov(points[:, :2].T))
        if narrow <= 0.04 * wide:
            return None
        hull = ConvexHull(points[:, :2])
        corners = hull.points[hull.vertices]
        centre = (corners.min(axis=0) + corners.max(axis=0)) / 2
        radius = float(np.sqrt(hull.volume / np.pi))
        aspect = float(np.sqrt(narrow / wide))
        return cls(corners, hull.equations, centre, radius, aspect) if radius > 3 else None

    def distances(self, points: np.ndarray) -> np.ndarray:
        """How far outside each point lies. It is negative within."""
        distances = np.empty(len(points))
        for start in range(0, len(points), _BLOCK):
            beyond = self.edges[:, :2] @ points[start : start + _BLOCK, :2].T
            beyond += self.edges[:, 2:]
            beyond.max(axis=0, out=distances[start : start + _BLOCK])
        return distances

    def sectors(self, points: np.ndarray, count: int) -> np.ndarray:
        x, y = (points[:, :2] - self.centre).T
        return np.asarray((np.arctan2(y, x) / (2 * np.pi) + 1) * count, int) % count

    def traced(self, points: np.ndarray, within: float) -> float:
        """The share of the outline's length that has a point nearby."""
        from scipy.spatial import KDTree

        loop = np.vstack([self.corners, self.corners[0]])
        along = np.append(0, np.hypot(*np.diff(loop, axis=0).T).cumsum())
        steps = np.linspace(0, along[-1], 64, endpoint=False)
        probes = np.column_stack([np.interp(steps, along, axis) for axis in loop.T])
        return float((KDTree(points[:, :2]).query(probes)[0] < within).mean())

    def filled(self, points: np.ndarray) -> float:
        """The share of the area that has a point nearby, in the best three quarters of a turn.

        A plant or a pot casts one shadow, while a rosette has a gap between every two leaves.
        """
        from scipy.spatial import KDTree

        axes = np.linspace(self.corners.min(axis=0), self.corners.max(axis=0), 32).T
        probes = np.stack(np.meshgrid(*axes), axis=2).reshape(-1, 2)
        depths = -self.distances(probes) / self.radius
        probes = probes[(depths > 0) & (depths < 0.55)]
        is_near = KDTree(points[:, :2]).query(probes)[0] < 1
        counted = (self.sectors(probes, 12) - np.arange(12)[:, None]) % 12 < 9
        return float(((counted & is_near).sum(axis=1) / counted.sum(axis=1).clip(1)).max())


def connected_parts(points: np.ndarray, gap: float) -> np.ndarray:
    """Numbers the connected pieces of a thinned cloud, in two or three dimensions."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    pairs = KDTree(points).query_pairs(gap, output_type="ndarray")
    links = coo_array((np.ones(len(pairs)), tuple(pairs.T)), (len(points),) * 2)
    return np.asarray(connected_components(links, directed=False)[1])


def largest_piece(points: np.ndarray, gap: float) -> np.ndarray:
    """The points of the largest piece that hangs together when seen from above."""
    if not len(points):
        return points
    numbers = connected_parts(points[:, :2], gap)
    return points[numbers == np.bincount(numbers).argmax()]
