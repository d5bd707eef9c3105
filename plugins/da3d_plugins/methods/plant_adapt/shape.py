"""Measures of each point's place in its plant that mean the same in every species.

A stem is narrow and round, and carries much of the plant. A blade is wide and flat, and carries
little. Walking the plant from its base, in slices, shows both.
"""

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

from da3d_bench.phenotype.leaves import least_of_each

MEASURES = 8
NEIGHBOURS = 8
NEIGHBOURHOODS = (8, 16, 48)
FEWEST_POINTS = NEIGHBOURHOODS[-1]
SLICES = 40
BASE_SHARE = 0.04
TINY = 1e-3


def measure_shape(plant: np.ndarray) -> np.ndarray:
    """For a plant (N, 3) with z up, in the unit sphere, the measures (N, `MEASURES`)."""
    spacing, near = KDTree(plant).query(plant, NEIGHBOURHOODS[-1])
    (small, normal), (middle, _), (large, _) = (_axes(plant[near[:, :k]]) for k in NEIGHBOURHOODS)
    edges = _joined(plant, near[:, 1 : NEIGHBOURS + 1])
    walked, previous = _walk_from_base(plant, edges)
    length = np.quantile(walked, 0.99) + TINY
    thickness = max(length / SLICES, 2 * np.median(spacing[:, 4]))
    slicings = [
        _slice_measures(plant, edges, walked / thickness + shift, previous) for shift in (0, 0.5)
    ]
    load, width, girth = np.mean(slicings, axis=0)
    return np.column_stack(
        [
            load + np.log(thickness / length),
            width,
            girth,
            walked / length,
            abs(normal[:, 2]),
            small[:, 0] / small[:, 1],
            middle[:, 1] / middle[:, 2],
            large[:, 1] / large[:, 2],
        ]
    )


def _axes(groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each group's three extents, least first, and the direction of the least."""
    centred = groups - groups.mean(1, keepdims=True)
    variances, directions = np.linalg.eigh(centred.transpose(0, 2, 1) @ centred)
    return np.sqrt(variances.clip(1e-12)), directions[..., 0]


def _graph(edges: np.ndarray, weights: np.ndarray, size: int) -> coo_matrix:
    return coo_matrix((weights, tuple(edges)), (size, size))


def _joined(plant: np.ndarray, near: np.ndarray) -> np.ndarray:
    """Edges (2, E) to near points, and across the narrowest gap to each loose piece."""
    edges = np.stack([np.arange(len(plant)).repeat(near.shape[1]), near.ravel()])
    while True:
        count, piece = connected_components(_graph(edges, np.ones(edges.shape[1]), len(plant)), 0)
        if count == 1:
            return edges
        is_main = piece == np.bincount(piece).argmax()
        main, loose = np.flatnonzero(is_main), np.flatnonzero(~is_main)
        gaps, nearest = KDTree(plant[main]).query(plant[loose])
        bridges = least_of_each(piece[loose], gaps)
        bridges = bridges[gaps[bridges] <= 2 * gaps.min()]
        edges = np.hstack([edges, [loose[bridges], main[nearest[bridges]]]])


def _walk_from_base(plant: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The base lies far and straight below the plant's middle, as a hanging tip does not."""
    lengths = np.linalg.norm(plant[edges[0]] - plant[edges[1]], axis=1) + 1e-6
    graph = _graph(edges, lengths, len(plant)).tocsr()
    middle = dijkstra(graph, False, np.arange(12)).sum(0).argmin()
    aside = np.linalg.norm(plant[:, :2] - plant[middle, :2], axis=1)
    base = (2 * plant[:, 2] + dijkstra(graph, False, middle) + aside / 2).argmin()
    return dijkstra(graph, False, base, return_predecessors=True)


def _slice_measures(
    plant: np.ndarray, edges: np.ndarray, depth: np.ndarray, previous: np.ndarray
) -> np.ndarray:
    """For each point's slice: what it carries, and its width and girth against the base's."""
    within = edges[:, np.equal(*depth.astype(int)[edges])]
    _, own = connected_components(_graph(within, np.ones(within.shape[1]), len(plant)), False)
    sizes = np.bincount(own)
    centres = np.stack([np.bincount(own, axis) for axis in plant.T], 1) / sizes[:, None]
    widths = np.sqrt(np.bincount(own, np.square(plant - centres[own]).sum(1)) / sizes) + TINY
    entries, carried = least_of_each(own, depth), sizes.copy()
    for entry in entries[np.argsort(-depth[entries])][:-1]:
        carried[own[previous[entry]]] += carried[own[entry]]
    base = own[depth <= np.quantile(depth, BASE_SHARE)]
    girths = (sizes / np.median(sizes[base])).clip(1, np.e)
    return np.log([carried / sizes, widths / np.median(widths[base]), girths])[:, own]
