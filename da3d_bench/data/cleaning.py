"""Finds soil and stray points by geometry alone, in any unit."""

import numpy as np

# Lengths are shares of the soil's radius, which is 60 mm in Pheno4D.
SLAB = 10 / 60
LAYER = 1.5 / 60
MARGIN = 2 / 60
LEAST_SOIL_SHARE = 0.04
SECTORS = 12
# Shares of the height that are searched in turn. The soil in a pot lies high.
SOIL_REACHES = (0.3, 0.5)
FLOOR_LAYERS = (0.0025, 0.01)
LEAST_PLANT_POINTS = 10

OUTLIER_NEIGHBOUR = 8
OUTLIER_DISTANCE = 4.0


def soil_top(points: np.ndarray) -> float | None:
    """The height below which an upright cloud is soil or pot, or `None` if it has no soil.

    It is also `None` if next to nothing would be left, as when a tilted plant lies in its soil.
    """
    top = _bed_top(points)
    if top is None:
        top = _floor_top(points)
    return None if top is None or (points[:, 2] > top).sum() < LEAST_PLANT_POINTS else top


def _bed_top(points: np.ndarray) -> float | None:
    """Soil is the fullest slab low in the cloud, if it is round and little lies just above it."""
    heights = points[:, 2]
    bottom, top = np.quantile(heights, [0.001, 0.999])
    for reach in SOIL_REACHES:
        low = points[(heights >= bottom) & (heights <= bottom + reach * (top - bottom))]
        if len(low) < max(SECTORS, LEAST_SOIL_SHARE * len(points)):
            continue
        low = slab = low[low[:, 2].argsort(kind="stable")]
        # The first radius may be the leaves'; the later ones are the slab's own.
        for _ in range(3):
            slab = _fullest_slab(low, SLAB * _radius(slab))
        is_soil = len(slab) >= LEAST_SOIL_SHARE * len(points) and _is_round(slab)
        if is_soil and (surface := _surface(heights, slab)) is not None:
            return surface
    return None


def _floor_top(points: np.ndarray) -> float | None:
    """A flat sheet at the very bottom is soil too, even if it is sparse or not round."""
    heights = points[:, 2] - (bottom := np.quantile(points[:, 2], 0.001))
    for share in FLOOR_LAYERS:
        thickness = share * _radius(points[heights <= share * _radius(points)])
        sheet = points[np.abs(heights) <= thickness]
        just_above = ((heights > thickness) & (heights <= 2 * thickness)).sum()
        if len(sheet) < max(SECTORS, LEAST_SOIL_SHARE * len(points), 4 * just_above):
            continue
        # The cut end of a stem is small, and the edge of a leaf is narrow.
        narrow, wide = np.linalg.eigvalsh(np.cov(sheet[:, :2].T))
        if narrow > max(0.03 * wide, (0.02 * heights.max()) ** 2):
            return float(bottom + 2 * thickness)
    return None


def outliers(points: np.ndarray) -> np.ndarray:
    """Marks the points whose neighbours are far further away than those of most points."""
    from scipy.spatial import KDTree

    # Repeated points would make the usual distance zero.
    distinct, positions = np.unique(points, axis=0, return_inverse=True)
    if len(distinct) <= OUTLIER_NEIGHBOUR:
        return np.zeros(len(points), bool)
    distances = KDTree(distinct).query(distinct, [OUTLIER_NEIGHBOUR + 1])[0][:, 0]
    is_near = distances <= OUTLIER_DISTANCE * np.quantile(distances, 0.75)
    return ~is_near[positions.ravel()]


def _offsets(points: np.ndarray) -> np.ndarray:
    return points[:, :2] - np.median(points[:, :2], axis=0)


def _radius(points: np.ndarray) -> float:
    return float(np.quantile(np.hypot(*_offsets(points).T), 0.95))


def _surface(heights: np.ndarray, slab: np.ndarray) -> float | None:
    """Soil may be smooth, rough or tilted, so this climbs while the layers keep thinning."""
    radius = _radius(slab)
    edges = np.median(slab[:, 2]) + LAYER * radius * np.arange(-0.5, 12)
    layers = np.histogram(heights, edges)[0]
    fullest = np.maximum.accumulate(layers)[:-1]
    levels_off = (layers[:-1] < 0.3 * fullest) & (layers[1:] > 0.8 * layers[:-1])
    ends = levels_off | (layers[:-1] < 0.02 * fullest)
    return float(edges[ends.argmax()] + MARGIN * radius) if ends.any() else None


def _fullest_slab(ordered: np.ndarray, thickness: float) -> np.ndarray:
    ends = np.searchsorted(ordered[:, 2], ordered[:, 2] + thickness, side="right")
    start = (ends - np.arange(len(ordered))).argmax()
    return ordered[start : ends[start]]


def _is_round(slab: np.ndarray) -> bool:
    """Whether the slab's outer half lies in most directions, as soil does and leaves do not."""
    x, y = _offsets(slab).T
    distances = np.hypot(x, y)
    angles = np.arctan2(y, x)[distances > np.median(distances)]
    counts = np.histogram(angles, SECTORS, (-np.pi, np.pi))[0]
    return bool((counts > 0.2 * counts.mean()).mean() >= 0.75)
