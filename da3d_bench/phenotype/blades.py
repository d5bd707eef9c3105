"""One leaf's size, from cross-sections along its midrib."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from da3d_bench.phenotype.midline import Mesh, Midline, ends

_MOST_SECTIONS, _LEAST_PER_SECTION = 32, 10
_GROUPS = 5
_TAPER = 1.2, 1.6


@dataclass(frozen=True)
class Blade:
    area: float
    length: float
    width: float
    inclination: float
    base: np.ndarray
    noise: float
    """The points' standard deviation about the surface."""


def measure_blade(mesh: Mesh, stem: KDTree) -> Blade:
    # A leaf may brush the stem anywhere, but it is attached at an end.
    base = int((stem.query(mesh.nodes)[0] - mesh.paths.max(axis=1) / 2).argmin())
    midline = Midline(mesh.points, mesh.progress(base, int(mesh.paths[base].argmax())))
    along = midline.along
    section = _sections(along)
    across, lift = _in_section(midline.frames(along)[0], section)
    widths, from_middle, noise = _widths(across, lift, section, mesh)
    counts = np.bincount(section)
    places = np.bincount(section, along) / counts
    area = _area(places, widths, *ends(along, noise, _TAPER))
    midline.settle(from_middle)
    start, stop = ends(midline.along, noise, _TAPER)
    foot, middle = midline.point(np.array([start, (start + stop) / 2]))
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
    return np.einsum("ij,ij->i", offsets, axes[:, :, 2]), np.einsum(
        "ij,ij->i", offsets, axes[:, :, 1]
    )


def _widths(
    across: np.ndarray, lift: np.ndarray, section: np.ndarray, mesh: Mesh
) -> tuple[np.ndarray, np.ndarray, float]:
    """Each section's width, each point's distance from its section's middle, and the noise.

    A section's points are split into a few equal groups from edge to edge, and its width is that
    of the line through their means. So a fold counts in full, and a thick or two-sided blade once.
    """
    order = np.lexsort((across, section))
    section, lift, counts = section[order], lift[order], np.bincount(section)
    gaps = np.diff(across[order], prepend=0) * ~mesh.apart(order)
    across, firsts, noise = gaps.cumsum(), counts.cumsum() - counts, _roughness(gaps[1:], lift)
    rank = np.arange(len(section)) - firsts[section] + 1
    group = section * _GROUPS + ((rank - 0.5) * _GROUPS / counts[section]).astype(int)
    sizes = np.bincount(group).reshape(-1, _GROUPS)
    places, lifts, ranks = (
        np.bincount(group, values).reshape(sizes.shape) / sizes for values in (across, lift, rank)
    )
    runs, by_chance = np.diff(places), noise**2 * (1 / sizes[:, 1:] + 1 / sizes[:, :-1])
    steps = np.sqrt(runs**2 + (np.diff(lifts) ** 2 - by_chance).clip(0))
    # The outer steps go on to the edges, which on average lie one rank past the outermost points.
    stretch = np.diff(np.c_[0 * counts, ranks[:, 1:-1], counts + 1]) / np.diff(ranks)
    # Points that were thinned to an even spacing reach the edges, and leave nothing to add.
    spans = (across[firsts + counts - 1] - across[firsts]) * (counts + 1) / (counts - 1)
    widths = (steps * stretch).sum(axis=1) * min(1, spans.sum() / (runs * stretch).sum())
    return widths, np.abs(across - places[section, _GROUPS // 2])[order.argsort()], noise


def _roughness(gaps: np.ndarray, lift: np.ndarray) -> float:
    """The standard deviation of each point about the line between its two neighbours."""
    share = np.abs(gaps[:-1]) / (np.abs(gaps[:-1]) + np.abs(gaps[1:]) + 1e-300)
    return float(1.15 * np.median(np.abs(lift[1:-1] - lift[:-2] - share * (lift[2:] - lift[:-2]))))


def _area(places: np.ndarray, widths: np.ndarray, start: float, stop: float) -> float:
    """The widths go on narrowing to the ends as they do in the outer sections."""
    if len(places) == 1:
        return float(widths[0] * (stop - start) * 0.8)
    outer, inner, limits = [0, -1], [1, -2], np.array([start, stop])
    slopes = (widths[inner] - widths[outer]) / (places[inner] - places[outer])
    first, last = (widths[outer] + slopes * (limits - places[outer])).clip(0, widths[outer])
    return float(np.trapezoid(np.r_[first, widths, last], np.r_[start, places, stop]))
