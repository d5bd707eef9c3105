"""One leaf's size, from cross-sections along its midrib."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from da3d_bench.phenotype.midline import Mesh, Midline, ends

_MOST_SECTIONS, _LEAST_PER_SECTION = 32, 10
_GROUPS, _STEP_SHARES = 5, np.array([1.5, 1, 1, 1.5])
_MOST_STRETCH = 3
_TAPER = 1.2, 1.6
"""Of the base and the tip, as `ends` takes them."""
_BLUNTEST = 0.8, 0.5
"""The most width that the base and the tip keep of the section beside them."""


@dataclass(frozen=True)
class Blade:
    area: float
    length: float
    width: float
    inclination: float
    base: np.ndarray
    noise: float
    """The points' standard deviation about the surface."""


def measure_blade(mesh: Mesh, stem: KDTree) -> Blade | None:
    """`None` if the points lie on a line."""
    # A leaf may brush the stem anywhere, but it is attached at an end.
    base = int((stem.query(mesh.nodes)[0] - mesh.paths.max(axis=1) / 2).argmin())
    midline = Midline(mesh.points, mesh.progress(base, int(mesh.paths[base].argmax())))
    along = midline.along
    section = _sections(along)
    across, lift = _in_section(mesh.points - midline.at(along)[0], section)
    widths, from_middle, noise = _widths(across, lift, section, mesh)
    counts = np.bincount(section)
    places = np.bincount(section, along) / counts
    area = _area(places, widths, *ends(along, noise, _TAPER))
    if area < 1e-6 * np.ptp(along) ** 2:
        return None
    midline.settle(from_middle)
    start, stop = ends(midline.along, noise, _TAPER)
    foot, middle = midline.at(np.array([start, (start + stop) / 2]))[0]
    inclination = np.degrees(np.arctan2(middle[2] - foot[2], np.hypot(*(middle - foot)[:2])))
    # The widest of many rough sections would be too wide.
    ranks = counts.cumsum() - counts / 2
    near = np.exp(-np.square(ranks - ranks[:, None]) / (2 * len(along)))
    width = (near @ widths / near.sum(axis=1)).max()
    return Blade(area, stop - start, float(width), float(inclination), foot, noise)


def _sections(along: np.ndarray) -> np.ndarray:
    """Each point's section. They are equally long, but longer where points are scarce."""
    ordered, step, cuts = np.sort(along), np.ptp(along) / _MOST_SECTIONS, [0]
    while True:
        cut = max(cuts[-1] + _LEAST_PER_SECTION, np.searchsorted(ordered, ordered[cuts[-1]] + step))
        if cut > len(along) - _LEAST_PER_SECTION / 2:
            return np.searchsorted(cuts, along.argsort().argsort(), "right") - 1
        cuts.append(int(cut))


def _in_section(offsets: np.ndarray, section: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's place across the blade and above it, which both turn as the leaf twists."""
    products = (offsets[:, :, None] * offsets[:, None]).reshape(-1, 9)
    own = np.stack([np.bincount(section, product) for product in products.T], axis=1)
    padded = np.pad(own, ((1, 1), (0, 0)))
    axes = np.linalg.eigh((padded[:-2] + 2 * own + padded[2:]).reshape(-1, 3, 3))[1][section]
    _, lift, across = np.einsum("ij,ijk->ki", offsets, axes)
    return across, lift


def _widths(
    across: np.ndarray, lift: np.ndarray, section: np.ndarray, mesh: Mesh
) -> tuple[np.ndarray, np.ndarray, float]:
    """Each section's width, each point's distance from its section's middle, and the noise.

    The straight distance between the edges is stretched as much as a line through the means of a
    few equal groups is. So a fold counts in full, and a thick or two-sided blade once.
    """
    order = np.lexsort((across, section))
    section, lift, counts = section[order], lift[order], np.bincount(section)
    gaps = np.diff(across[order], prepend=0) * ~mesh.apart(order)
    across, noise = gaps.cumsum(), _roughness(gaps[1:], lift, section)
    from_median = np.arange(len(section)) - (counts.cumsum() - (counts + 1) / 2)[section]
    group = np.rint(from_median * _GROUPS / counts[section]).astype(int) + _GROUPS // 2
    group += section * _GROUPS
    sizes = np.bincount(group).reshape(-1, _GROUPS)
    places, lifts = (np.bincount(group, of).reshape(sizes.shape) / sizes for of in (across, lift))
    runs, by_chance = np.diff(places), noise**2 * (1 / sizes[:, 1:] + 1 / sizes[:, :-1])
    steps = np.sqrt(runs**2 + (np.diff(lifts) ** 2 - by_chance).clip(0))
    # The outer steps also stand for the rims beyond them.
    stretch = (steps @ _STEP_SHARES) / (runs @ _STEP_SHARES).clip(1e-300)
    widths = _edge_to_edge(across, counts, noise) * np.minimum(stretch, _MOST_STRETCH)
    return widths, np.abs(across - places[section, _GROUPS // 2])[order.argsort()], noise


def _edge_to_edge(across: np.ndarray, counts: np.ndarray, noise: float) -> np.ndarray:
    """Each edge is extrapolated from two points near it, which lie deeper than the noise."""
    after = counts.cumsum()
    before = after - counts - 1

    def span(depth: np.ndarray | int) -> np.ndarray:
        return across[after - depth] - across[before + depth]

    depth = (counts * (2 * noise / span(1).clip(1e-300)).clip(0.04, 0.14)).round().clip(1)
    widths = 1.5 * span(depth.astype(int)) - 0.5 * span(3 * depth.astype(int))
    # Points that were thinned to an even spacing reach the edges, and leave nothing to add.
    most = (span(1) * (counts + 1) / (counts - 1)).sum()
    return widths * (most / widths.sum() if widths.sum() > most else 1)


def _roughness(gaps: np.ndarray, lift: np.ndarray, section: np.ndarray) -> float:
    """The standard deviation of each point about the line between its two neighbours."""
    share = np.abs(gaps[:-1]) / (np.abs(gaps[:-1]) + np.abs(gaps[1:]) + 1e-300)
    off_line = lift[1:-1] - lift[:-2] - share * (lift[2:] - lift[:-2])
    # For normal noise, this factor makes the median that deviation.
    return float(1.15 * np.median(np.abs(off_line[section[2:] == section[:-2]])))


def _area(places: np.ndarray, widths: np.ndarray, start: float, stop: float) -> float:
    """The widths go on narrowing to the ends as they do in the outer sections."""
    if len(places) == 1:
        return float(np.pi / 4 * widths[0] * (stop - start))
    outer, inner, limits = [0, -1], [1, -2], np.array([start, stop])
    widest = widths[outer] * _BLUNTEST
    slopes = (widths[inner] - widths[outer]) / (places[inner] - places[outer])
    first, last = (widths[outer] + slopes * (limits - places[outer])).clip(0, widest)
    return float(np.trapezoid(np.r_[first, widths, last], np.r_[start, places, stop]))
