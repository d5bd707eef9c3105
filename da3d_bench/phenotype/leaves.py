"""Single leaves from a plant's stem and leaf points, by geometry alone."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

NEIGHBOURS = 8
LEAST_TIP = 4.0
"""In point spacings: how far a tip must stand out to be a leaf of its own."""
LEAST_SHARE = 0.004
"""Of the leaf points: anything smaller is a speck."""


def separate_leaves(points: np.ndarray, is_stem: np.ndarray, is_leaf: np.ndarray) -> np.ndarray:
    """Each point's leaf, numbered from 1 with the lowest attachment first, or 0 off the leaves.

    `points` is (n, 3) with z up, in any unit, and evenly spread, up to about 20,000 of them.
    """
    numbers = np.zeros(len(points), np.int32)
    plant = is_stem | is_leaf
    cloud, rows = np.unique(np.asarray(points, np.float64)[plant], axis=0, return_inverse=True)
    on_leaf = np.bincount(rows, is_leaf[plant], len(cloud)) > 0
    if on_leaf.sum() <= NEIGHBOURS:
        return numbers
    lengths, near = (x[:, 1:] for x in KDTree(cloud).query(cloud, NEIGHBOURS + 1))
    own = np.arange(len(cloud)).repeat(NEIGHBOURS)
    graph = csr_array((lengths.ravel(), (own, near.ravel())), shape=(len(cloud),) * 2)
    graph = graph.maximum(graph.T)
    parts = connected_components(graph)[1]
    order = np.lexsort((cloud[:, 2], on_leaf))
    bases = order[np.unique(parts[order], return_index=True)[1]]
    reach = dijkstra(graph, indices=bases, min_only=True)[on_leaf] / np.median(lengths)
    leaves = _tips(graph[on_leaf][:, on_leaf], reach)
    kept = np.bincount(leaves)[leaves] >= max(LEAST_SHARE * len(leaves), NEIGHBOURS)
    leaves = np.unique(leaves, return_inverse=True)[1]
    order = np.argsort(reach)
    attachments = order[np.unique(leaves[order], return_index=True)[1]]
    heights = np.where(kept[attachments], cloud[on_leaf][attachments, 2], np.inf)
    numbered = np.zeros(len(cloud), np.int32)
    numbered[on_leaf] = (1 + heights.argsort().argsort())[leaves] * kept
    numbers[plant] = numbered[rows] * is_leaf[plant]
    return numbers


def _tips(graph: csr_array, reach: np.ndarray) -> np.ndarray:
    """The tip that each point leads to, among those that stand out."""
    tips = np.arange(len(reach))
    for point in np.argsort(-reach):
        near = graph.indices[graph.indptr[point] : graph.indptr[point + 1]]
        if len(near := near[reach[near] > reach[point]]):
            tips[point] = tips[near[reach[near].argmax()]]
            for tip in set(tips[near].tolist()):
                if tip != tips[point]:
                    low, high = sorted((tip, tips[point]), key=reach.__getitem__)
                    if reach[low] - reach[point] < LEAST_TIP:
                        tips[tips == low] = high
    return tips
