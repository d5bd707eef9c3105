"""Neighbour search, six queries at a time, so that no matrix of distances is held.

The points come as panels (B, N / LANES, C, LANES), and `offsets` (B, N) is added to every
distance. Both are padded to a multiple of `GROUPS` points, whose offsets are NaN.
"""

from typing import Any

import numpy as np
from numpy import ndarray

from da3d_bench.ops.cpu.jit import inlined, kernel, share
from da3d_bench.ops.cpu.products import TILE, tile
from da3d_bench.ops.cpu.simd import (
    LANES,
    count_bits,
    element,
    fma,
    load,
    lowest_bit,
    store,
    where,
    zeros,
)

GROUPS = 64
SCRATCH_ROWS = TILE + 1


@inlined
def _squared_distances(queries: ndarray, query: int, panels: ndarray, point: int) -> Any:
    """Summed in the torch form's order, so that both round alike."""
    total = zeros(queries)
    for axis in range(3):
        gap = load(panels, point * 3 + axis * LANES, LANES) - element(queries, query * 3 + axis)
        total = total + gap * gap
    return total


@inlined
def _rank(values: ndarray, start: int, count: int, value: float) -> int:
    rank = 0
    for at in range(start, start + count, LANES):
        rank += count_bits(load(values, at, LANES) < value)
    return rank


@inlined
def _bound(values: ndarray, row: int, size: int, spare: int, k: int) -> float:
    """The k-th smallest of the minima of `GROUPS` groups: few more than k values are within it."""
    for group in range(0, GROUPS, LANES):
        low = zeros(values) + np.inf
        for at in range(row + group, row + size, GROUPS):
            value = load(values, at, LANES)
            low = where(value < low, value, low)
        store(values, spare + group, LANES, low)
    bound = -np.inf if k <= GROUPS else np.inf
    for group in range(GROUPS):
        low = element(values, spare + group)
        bound = max(bound, low if _rank(values, spare, GROUPS, low) < k else -np.inf)
    return bound


@inlined
def _select(values: ndarray, row: int, size: int, places: ndarray, out: ndarray) -> None:
    """Write the places of a row's smallest values, in order, by ranking those within a bound."""
    k, spare = len(out), TILE * size
    bound = _bound(values, row, size, spare, k)
    found = 0
    for left in range(0, size, LANES):
        line = load(values, row + left, LANES)
        bits = line <= bound if found < k else line < bound
        while bits:
            place = left + lowest_bit(bits)
            bits &= bits - np.uint64(1)
            values[spare + found], places[found] = element(values, row + place), place
            found += 1
    store(values, spare + found, LANES, zeros(values) + np.inf)
    for slot in range(k + 1):
        places[size + slot] = 0
    for candidate in range(found):
        rank = min(_rank(values, spare, found, element(values, spare + candidate)), k)
        slot = rank + places[size + rank]
        places[size + rank] += 1
        if slot < k:
            out[slot] = places[candidate]


@kernel
def nearest(
    part: int,
    parts: int,
    queries: ndarray,
    panels: ndarray,
    offsets: ndarray,
    scratch: ndarray,
    places: ndarray,
    out: ndarray,
) -> None:
    (clouds, count, depth), size = queries.shape, offsets.shape[1]
    tiles, values = -(-count // TILE), scratch[part]
    for task in share(part, parts, clouds * tiles):
        cloud, first = task // tiles, task % tiles * TILE
        query, lines = cloud * count + first, min(TILE, count - first)
        for left in range(0, size, LANES):
            point = cloud * size + left
            offset = load(offsets, point, LANES)
            if depth == 3:
                for line in range(lines):
                    distances = _squared_distances(queries, query + line, panels, point)
                    store(values, line * size + left, LANES, distances + offset)
            else:
                sums = tile(queries, query * depth, lines, depth, 1, panels, point * depth, depth)
                for line in range(TILE):
                    store(values, line * size + left, LANES, fma(sums[line], -2, offset))
        for line in range(lines):
            _select(values, line * size, size, places[part], out[cloud, first + line])


@kernel
def within(
    part: int,
    parts: int,
    queries: ndarray,
    panels: ndarray,
    offsets: ndarray,
    squared_radius: float,
    out: ndarray,
) -> None:
    (clouds, count, _), size, k = queries.shape, offsets.shape[1], out.shape[1]
    for query in share(part, parts, clouds * count):
        found = 0
        for left in range(0, size, LANES):
            point = query // count * size + left
            distances = _squared_distances(queries, query, panels, point)
            bits = distances + load(offsets, point, LANES) <= squared_radius
            while bits and found < k:
                out[query, found] = left + lowest_bit(bits)
                bits &= bits - np.uint64(1)
                found += 1
            if found == k:
                break
        for slot in range(found, k):
            out[query, slot] = out[query, 0]
