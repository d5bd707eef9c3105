"""A plant's traits, from points whose organs and leaves are known."""

import numpy as np
from scipy.spatial import ConvexHull, KDTree
from scipy.spatial.distance import cdist

from da3d_bench.phenotype.blades import Blade, measure_blade
from da3d_bench.phenotype.midline import Mesh, Midline, ends
from da3d_bench.phenotype.traits import Leaf, Traits

GROUND, STEM, LEAF = range(3)
LEAST_POINTS = 8
_SAMPLE, _GROUND_POINTS = 2000, 30
_SHELLS = 2**14


def plant_traits(
    points: np.ndarray, organs: np.ndarray, leaves: np.ndarray, scale: float = 1.0
) -> Traits:
    """The traits of one plant, whose `points` (N, 3) have z up.

    `organs` are 0 ground, 1 stem, 2 leaf, more for others, and −1 for a point to leave out.
    `leaves` number the leaves from 1, and are 0 elsewhere. Lengths are multiplied by `scale`.
    """
    ground, stem, rest, numbered = _samples(points, organs, leaves, scale)
    meshes = {number: _mesh(own) for number, own in numbered.items()}
    stalk = _mesh(stem)
    body = np.vstack(
        [stalk.points if stalk else stem, rest]
        + [mesh.points if (mesh := meshes[number]) else own for number, own in numbered.items()]
    )
    if len(body) < LEAST_POINTS:
        return Traits(note="No plant was found.")
    anchor = stalk.points if stalk else body[[body[:, 2].argmin()]]
    near_stem = KDTree(anchor)
    tried = {at: measure_blade(mesh, near_stem) for at, mesh in meshes.items() if mesh}
    blades = {number: blade for number, blade in tried.items() if blade}
    noise = float(np.median([blade.noise for blade in blades.values()] or [0]))
    foot = ends(anchor[:, 2], noise, (1, 1))[0]
    level = _ground_level(ground, anchor, body)
    base = foot if level is None and stalk else level
    notes = ["No stem was found."] * (not stalk) + ["No leaf was found."] * (not numbered)
    if missed := len(numbered) - len(blades):
        notes.append(f"Too few points to measure {missed} of the leaves.")
    return Traits(
        height=None if base is None else ends(body[:, 2], noise, (1, 1.6))[1] - base,
        width=_width(body[:, :2], noise),
        stem_length=_stem_length(stalk, noise) + foot - (base or 0) if stalk else None,
        leaf_count=len(numbered) or None,
        leaf_area=sum(blade.area for blade in blades.values()) or None,
        leaves=tuple(_leaf(at, blades.get(at), base if stalk else None) for at in numbered),
        note=" ".join(notes),
    )


def _samples(
    points: np.ndarray, organs: np.ndarray, leaves: np.ndarray, scale: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, dict[int, np.ndarray]]:
    """A few thousand points each of the ground, the stem, other organs and every leaf.

    Distance from the centre draws them, so order, offset, turn and unit change nothing.
    """
    if not (counted := organs >= 0).all():
        points, organs, leaves = points.compress(counted, axis=0), organs[counted], leaves[counted]
    if not len(points):
        return points, points, points, {}
    centred = points - np.einsum("ij->j", points) / len(points)
    lots = np.sqrt(np.einsum("ij,ij->i", centred, centred))
    lots *= _SHELLS / (lots.mean() or 1)
    lots -= np.floor(lots)
    part = np.where(leaves > 0, leaves + LEAF, np.minimum(organs, LEAF))
    counts = np.bincount(part)
    drawn = np.flatnonzero(lots * counts[part] < _SAMPLE)
    drawn = drawn[np.lexsort((lots[drawn], part[drawn]))]
    present = np.union1d(np.flatnonzero(counts), range(3))
    starts = np.searchsorted(part[drawn], present[1:])
    ground, stem, loose, *blades = np.split(centred[drawn] * scale, starts)
    return ground, stem, loose, dict(zip((present[3:] - LEAF).tolist(), blades, strict=True))


def _mesh(points: np.ndarray) -> Mesh | None:
    mesh = Mesh(points) if len(points) >= LEAST_POINTS else None
    return mesh if mesh and len(mesh.nodes) >= LEAST_POINTS else None


def _leaf(number: int, blade: Blade | None, base: float | None) -> Leaf:
    if blade is None:
        return Leaf(number)
    height = None if base is None else float(blade.base[2] - base)
    return Leaf(number, blade.area, blade.length, blade.width, blade.inclination, height)


def _ground_level(ground: np.ndarray, stem: np.ndarray, body: np.ndarray) -> float | None:
    """That around the stem's foot, since a pot's wall and rim are ground too."""
    lowest = stem[stem[:, 2] <= np.quantile(stem[:, 2], 0.1), :2]
    foot = np.median(lowest, axis=0)
    away = np.linalg.norm(ground[:, :2] - foot, axis=1)
    # The stem's own stub is often labelled as ground.
    around = np.flatnonzero(away > 2 * np.median(np.linalg.norm(lowest - foot, axis=1)))
    if len(around) < LEAST_POINTS:
        return None
    level = float(np.median(ground[around[away[around].argsort()[:_GROUND_POINTS]], 2]))
    # In a scan without any, a model may take a patch of the plant for ground.
    return level if level < np.quantile(body[:, 2], 0.25) else None


def _width(plan: np.ndarray, noise: float) -> float:
    corners = plan[ConvexHull(plan, qhull_options="QJ").vertices]
    one, other = divmod(cdist(corners, corners).argmax(), len(corners))
    heading = np.arctan2(*(corners[one] - corners[other])[::-1])
    low, high = ends(plan @ [np.cos(heading), np.sin(heading)], noise, (1.5, 1.5))
    return high - low


def _stem_length(stem: Mesh, noise: float) -> float:
    """From its lowest point to its highest, leaving out the branches off that path."""
    low, high = stem.nodes[:, 2].argsort()[[0, -1]]
    detour = stem.paths[low] + stem.paths[high] - stem.paths[low, high]
    on_path = (detour <= 2 * stem.reach)[stem.node_of]
    midline = Midline(stem.points[on_path], stem.progress(low, high)[on_path])
    start, stop = ends(midline.along, noise, (1, 1))
    return stop - start
