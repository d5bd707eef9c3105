"""Tells soil, pots and tables from the plant that stands on them, by shape alone, in any unit."""

import numpy as np

from da3d_bench.data.outlines import connected_parts
from da3d_bench.data.supports import Sheet, Wall, sheets, spread, wall_through, walls
from da3d_bench.data.voxels import nearest, representatives

LEAST_PLANT_POINTS = 10
_LAYERS = 4
"""As in a floor, a tray, a pot and its soil."""
_SAMPLE, _EVEN = 30_000, 3_000
_MAP = 48


def find_ground(points: np.ndarray) -> np.ndarray:
    """Marks the ground among finite points with z up. It is peeled off from the outside in."""
    rows, rest = np.arange(len(points)), points
    peeled, reach = [], 0.0
    for _ in range(_LAYERS):
        even, origin, spacing = _evened(rest)
        if not spacing:
            break
        sheet, wall = _support((even - origin) / spacing)
        if not wall:
            break
        is_off = _on_support((rest - origin) / spacing, sheet, wall)
        if (~is_off).sum() < LEAST_PLANT_POINTS or not is_off.any():
            break
        peeled.append(rest[_drawn(np.flatnonzero(is_off))])
        reach = 0.25 * wall.outline.radius * spacing
        rows, rest = rows[~is_off], rest.compress(~is_off, axis=0)
        if sheet and np.median(sheet.points[:, 2]) > wall.levels[0] + wall.outline.radius / 2:
            break  # That was a pot's soil.
    is_ground = np.ones(len(points), bool)
    is_ground[rows] = _crumbs(rest, np.concatenate(peeled), reach) if peeled else False
    return is_ground


def _drawn(rows: np.ndarray) -> np.ndarray:
    return rows[np.random.default_rng(0).choice(len(rows), min(len(rows), _SAMPLE), replace=False)]


def _evened(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Some points at an even density, their middle, and how far apart they lie (0 if too few)."""
    from scipy.spatial import KDTree

    sample, cells = points[_drawn(np.arange(len(points)))], 48
    for _ in range(3):
        even = sample[representatives(sample, cells)[0]]
        cells = int(np.clip(cells * np.sqrt(min(_EVEN, 0.6 * len(sample)) / len(even)), 8, 256))
    if len(even) < 40:
        return even, even[0], 0.0
    gaps = KDTree(even).query(even[::4], [7])[0]
    return even, even.mean(axis=0), float(np.quantile(gaps, 0.7) * np.sqrt(np.pi / 6))


def _support(cloud: np.ndarray) -> tuple[Sheet | None, Wall | None]:
    """The outermost: a sheet with any rim that it has, or a pot with any soil that shows."""
    sheet = next((each for each in sheets(cloud) if each.bears(cloud)), None)
    pot = next((each for each in walls(cloud) if each.bears(cloud)), None)
    if sheet and (not pot or sheet.outline.radius > 1.3 * pot.outline.radius):
        return sheet, wall_through(cloud, sheet.outline, float(np.median(sheet.points[:, 2])))
    if not pot:
        return None, None
    radius = pot.outline.radius
    within = cloud[
        (pot.outside(cloud) < -pot.thickness) & (cloud[:, 2] < pot.levels[-1] + radius / 3)
    ]
    for soil in sheets(within):
        if (pot.outside(soil.points) > -pot.thickness - 2).sum() > radius:
            return soil, pot
    return None, pot


def _on_support(points: np.ndarray, sheet: Sheet | None, wall: Wall) -> np.ndarray:
    top = max(wall.levels[-1], sheet.points[:, 2].max() if sheet else -np.inf) + 3
    is_low = points[:, 2] < top
    low = points.compress(is_low, axis=0)
    outside = wall.outside(low)
    is_on = np.zeros(len(low), bool)
    if sheet:
        is_on = (outside < wall.thickness + 1) & _under_surface(low, sheet, outside)
    elif wall.outline.radius < 7:  # So few points cannot show the soil, so take the pot as full.
        is_on = (outside < 0) & (low[:, 2] < wall.levels[-1] + 1)
    if not sheet or wall.levels[-1] - wall.levels[0] > 2 * sheet.thickness:
        is_on |= wall.holds(low, outside)
    is_low[is_low] = is_on
    return is_low


def _under_surface(points: np.ndarray, sheet: Sheet, outside: np.ndarray) -> np.ndarray:
    """Follows the sheet's bumps, so that a seedling loses as little of its stem as can be."""
    from scipy.spatial import KDTree

    heights = sheet.heights(points)
    corner = sheet.outline.corners.min(axis=0)
    cell = np.ptp(sheet.outline.corners, axis=0).max() / _MAP
    nodes = corner + cell * (np.indices((_MAP, _MAP)).reshape(2, -1).T + 0.5)
    count = min(len(sheet.points), round(9 * min(sheet.thickness, 3) ** 2))
    around = KDTree(sheet.points[:, :2]).query(nodes, count)[1]
    surface = np.median(sheet.heights(sheet.points)[around], axis=1)
    x, y = (((points[:, at] - corner[at]) / cell).clip(0, _MAP - 1).astype(int) for at in (0, 1))
    heights -= surface[x * _MAP + y]
    own = _drawn(np.flatnonzero((np.abs(heights) < sheet.thickness) & (outside < 0)))
    return heights < max(3.5 * spread(heights[own]), 0.1)


def _crumbs(rest: np.ndarray, ground: np.ndarray, reach: float) -> np.ndarray:
    """Marks the loose pieces that stay close to the ground: clods, bits of rim, and noise."""
    from scipy.spatial import KDTree

    even, _, spacing = _evened(rest)
    if not spacing:
        return np.zeros(len(rest), bool)
    ground = ground[representatives(ground, 96)[0]]
    distances = KDTree(ground).query(even, distance_upper_bound=4 * reach)[0]
    numbers, farthest = connected_parts(even, 2 * spacing), np.zeros(len(even))
    np.maximum.at(farthest, numbers, distances)
    is_crumb = farthest[numbers] < min(reach, distances.max() / 4)
    is_low = rest[:, 2] < even[is_crumb, 2].max(initial=-np.inf) + spacing
    if is_low.any():
        is_low[is_low] = is_crumb[nearest(even, rest.compress(is_low, axis=0))]
    return is_low
