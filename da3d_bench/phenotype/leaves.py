"""Single leaves from a plant's stem and leaf points, by geometry alone.

A point's reach is its distance from the stem's base, along the plant. It peaks at each leaf's tip,
even where leaves touch, so a leaf is the points that lead to one tip that stands out.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

NEIGHBOURS = 8
POINTS_PER_NORMAL = 13
LEAST_TIP = 0.02
"""How far a leaf's tip stands out from its fork with another, as a share of the plant's reach."""
LONGEST_LOBE = 0.16
"""In the same unit: a fork whose longer branch is shorter than this may lie within one blade."""
LEAST_LEAF = 0.004
"""As a share of the leaf points."""
SPECK = 0.9
"""A patch with this share of its points next to the stem is a part of it that was called leaf."""
LAYER_GAP = 0.65
"""In point spacings: a link that leaves the surface by more than this joins two blades."""
BEND_COST = 10
"""How strongly a point prefers a way to a tip that stays on a smooth surface."""


class _Links(NamedTuple):
    """Pairs of neighbouring points, each in both directions."""

    start: np.ndarray
    end: np.ndarray
    length: np.ndarray
    bend: np.ndarray
    """From 0, where the surface faces the same way at both ends, to 1 at a right angle."""
    on_surface: np.ndarray

    def where(self, chosen: np.ndarray) -> "_Links":
        return _Links(*(column[chosen] for column in self))

    def among(self, points: np.ndarray) -> "_Links":
        return self.where(points[self.start] & points[self.end])

    def graph(self, size: int) -> csr_array:
        return csr_array((self.length, (self.start, self.end)), shape=(size, size))


def separate_leaves(points: np.ndarray, is_stem: np.ndarray, is_leaf: np.ndarray) -> np.ndarray:
    """Each point's leaf, numbered from 1 with the lowest attachment first, or 0 off the leaves.

    `points` is (n, 3) with z up, in any unit, and evenly spread, up to about 20,000 of them.
    """
    numbers, plant = np.zeros(len(points), np.int32), is_stem | is_leaf
    cloud, rows = np.unique(np.asarray(points, np.float64)[plant], axis=0, return_inverse=True)
    on_leaf = np.bincount(rows.ravel(), is_leaf[plant], len(cloud)) > 0
    if on_leaf.sum() >= POINTS_PER_NORMAL:
        numbers[plant] = _separated(cloud, on_leaf)[rows.ravel()]
    return numbers * is_leaf


def _separated(cloud: np.ndarray, on_leaf: np.ndarray) -> np.ndarray:
    size, links = len(cloud), _linked(cloud)
    # Small patches of stem are often mistakes, so they neither cut a blade nor serve as the base.
    patches = _group_sizes(connected_components(links.among(~on_leaf).graph(size))[1])
    blade = on_leaf | (patches < patches.max() / 4)
    reach = dijkstra(links.graph(size), indices=np.lexsort((cloud[:, 2], blade))[0])
    reach /= np.quantile(reach, 0.99)
    by_stem = np.bincount(links.start, ~blade[links.end], size) > 0

    links = links.among(blade)
    tips = _standing_tips(links.where(links.on_surface), reach, by_stem)
    least = max(LEAST_LEAF * on_leaf.sum(), NEIGHBOURS)
    # Scraps go to the nearest leaf that they touch.
    large = np.flatnonzero(np.bincount(tips, on_leaf)[tips] >= least)
    nearest = dijkstra(links.graph(size), indices=large, min_only=True, return_predecessors=True)[2]
    kept = on_leaf & (nearest >= 0)
    tips = tips[np.where(kept, nearest, np.arange(size))]
    kept &= np.bincount(tips, by_stem)[tips] < SPECK * _group_sizes(tips)

    leaves, numbers = np.unique(tips[kept], return_inverse=True)[1], np.zeros(size, np.int32)
    attachments = cloud[kept][least_of_each(leaves, reach[kept])]
    numbers[kept] = 1 + attachments[:, 2].argsort().argsort()[leaves]
    return numbers


def _linked(cloud: np.ndarray) -> _Links:
    """Links to each point's nearest neighbours, and across gaps until the plant is one piece."""
    size = len(cloud)
    distances, near = KDTree(cloud).query(cloud, POINTS_PER_NORMAL)
    around = cloud[near] - cloud[near].mean(axis=1, keepdims=True)
    normals = np.linalg.eigh(around.transpose(0, 2, 1) @ around)[1][:, :, 0]
    start, end = np.arange(size).repeat(NEIGHBOURS), near[:, 1 : NEIGHBOURS + 1].ravel()
    while True:
        graph = csr_array((np.ones(len(start)), (start, end)), shape=(size, size))
        if not (pieces := connected_components(graph, directed=False)[1]).any():
            break
        start, end = np.hstack([(start, end), _bridges(cloud, pieces)])
    start, end = (graph + graph.T).nonzero()
    steps = (cloud[end] - cloud[start]) / np.median(distances[:, 4])
    length = np.sqrt(np.einsum("ij,ij->i", steps, steps))
    here, there = normals[start], normals[end]
    rise = sum(abs(np.einsum("ij,ij->i", steps, normal)) for normal in (here, there)) / 2
    bend = 1 - abs(np.einsum("ij,ij->i", here, there))
    return _Links(start, end, length, bend, rise < LAYER_GAP * np.maximum(length / 2, 1))


def _bridges(cloud: np.ndarray, pieces: np.ndarray) -> np.ndarray:
    """From each piece but the largest, the shortest link to another, as (2, links)."""
    gaps, ends = np.full(len(cloud), np.inf), np.zeros(len(cloud), int)
    loose = pieces != np.bincount(pieces).argmax()
    # Any two pieces differ in some bit of their numbers, so a few searches serve them all.
    for bit in range(int(pieces.max()).bit_length()):
        for side in (pieces >> bit & 1 == 0, pieces >> bit & 1 == 1):
            own, others = np.flatnonzero(side & loose), np.flatnonzero(~side)
            gap, end = KDTree(cloud[others]).query(cloud[own])
            closer = gap < gaps[own]
            gaps[own[closer]], ends[own[closer]] = gap[closer], others[end[closer]]
    starts = np.flatnonzero(loose)[least_of_each(pieces[loose], gaps[loose])]
    return np.stack([starts, ends[starts]])


def _standing_tips(links: _Links, reach: np.ndarray, by_stem: np.ndarray) -> np.ndarray:
    """The tip that each point leads to. One that does not stand out joins its neighbour."""
    slope = (reach[links.end] - reach[links.start]) / (links.length * (1 + BEND_COST * links.bend))
    uphill = links.where(slope > 0)
    steepest = least_of_each(uphill.start, -slope[slope > 0])
    tips = np.arange(len(reach))
    tips[uphill.start[steepest]] = uphill.end[steepest]
    while (tips != tips[tips]).any():
        tips = tips[tips]

    border = links.where(tips[links.start] < tips[links.end])
    forks = np.minimum(reach[border.start], reach[border.end])
    highest = least_of_each(tips[border.start] * len(tips) + tips[border.end], -forks)
    for at in highest[np.argsort(-forks[highest])]:
        short, long = sorted(tips[[border.start[at], border.end[at]]], key=reach.__getitem__)
        if short == long:
            continue
        own = tips == short
        beyond = (reach[own] > forks[at]).sum()
        is_bump = reach[short] - forks[at] < LEAST_TIP or beyond < NEIGHBOURS
        # A lobe has no attachment of its own.
        is_lobe = reach[long] - forks[at] < LONGEST_LOBE and by_stem[own].sum() < 3
        if is_bump or is_lobe:
            tips[own] = long
    return tips


def least_of_each(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The position of each group's least value, in the order of the groups."""
    order = np.lexsort((values, groups))
    return order[np.unique(groups[order], return_index=True)[1]]


def _group_sizes(groups: np.ndarray) -> np.ndarray:
    return np.bincount(groups)[groups]
