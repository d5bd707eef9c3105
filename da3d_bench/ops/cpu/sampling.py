"""Exact farthest-point sampling.

A small cloud is swept whole for each sample. A large one is split into buckets, and those that a
new sample cannot affect are skipped.
"""

import numpy as np
from numpy import ndarray

from da3d_bench.ops.cpu.jit import kernel, share
from da3d_bench.ops.cpu.simd import (
    LANES,
    largest_lane,
    load,
    lowest_bit,
    store,
    where,
    zeros,
)

BUCKET = 256
SMALL = 16 * BUCKET
_GRID_BITS = 5


@kernel
def sweep(part: int, parts: int, axes: ndarray, gaps: ndarray, chosen: ndarray) -> None:
    """`farthest_point_order` for each cloud of `axes` (B, 3, N), whose `gaps` start infinite."""
    size = axes.shape[2]
    for cloud in share(part, parts, len(axes)):
        xs, first = 3 * cloud * size, cloud * size
        ys, zs, newest = xs + size, xs + 2 * size, 0
        for step in range(1, chosen.shape[1]):
            x, y, z = axes[cloud, 0, newest], axes[cloud, 1, newest], axes[cloud, 2, newest]
            widest = zeros(gaps)
            for i in range(0, size, LANES):
                left = size - i
                dx, dy = load(axes, xs + i, left) - x, load(axes, ys + i, left) - y
                dz = load(axes, zs + i, left) - z
                new, old = dx * dx + dy * dy + dz * dz, load(gaps, first + i, left)
                # Without the addition, LLVM makes this a masked store, which is slow on AMD.
                gap = where(new < old, new, old) + 0.0
                store(gaps, first + i, left, gap)
                widest = where(gap > widest, gap, widest)
            largest = largest_lane(widest)
            for i in range(0, size, LANES):
                found = load(gaps, first + i, size - i) == largest
                if found:
                    newest = i + lowest_bit(found)
                    break
            chosen[cloud, step] = newest


def farthest_point_order(points: ndarray, count: int) -> ndarray:
    """The indices of `count` points of a cloud (N, 3), each the farthest from those before it.

    The first is point 0, and a tie goes to the lowest index. Once every distinct position is
    taken, point 0 repeats.
    """
    points = points if points.dtype == np.float32 else points.astype(np.float64, copy=False)
    order = np.argsort(_morton_codes(points), kind="stable")
    members = np.sort(np.pad(order, (0, -len(order) % BUCKET), "edge").reshape(-1, BUCKET))
    buckets = np.ascontiguousarray(points[members].transpose(0, 2, 1))
    low, high = np.ascontiguousarray([buckets.min(2).T, buckets.max(2).T])
    # Squared distances are not negative, so their bits order as integers, which vectorise.
    distances = np.full((len(members) + 2, max(members.shape)), np.inf, points.dtype)
    bits = distances.view(f"i{points.itemsize}")
    chosen = np.zeros(count, np.int64)
    leaders = np.zeros(len(members), np.int64)
    _sample(points[0].copy(), buckets, members, low, high, distances, bits, leaders, chosen)
    return chosen


def _morton_codes(points: ndarray) -> ndarray:
    axes = np.ascontiguousarray(points.T)
    axes = axes - axes.min(1, keepdims=True)
    cells = (axes / (axes.max() or 1) * (2**_GRID_BITS - 0.5)).astype(np.intp)
    steps = np.arange(2**_GRID_BITS, dtype=np.uint16)
    spread = np.bitwise_or.reduce([(steps >> bit & 1) << 3 * bit for bit in range(_GRID_BITS)])
    x, y, z = spread.take(cells, mode="clip")
    return x | y << 1 | z << 2


@kernel
def _first_largest(values: ndarray, count: int) -> np.int32:
    largest = values[0]
    for i in range(count):
        largest = max(largest, values[i])
    first = np.int32(count)
    for i in range(count):
        first = min(first, np.int32(i if values[i] == largest else count))
    return first


@kernel
def _sample(
    start: ndarray,
    buckets: ndarray,
    members: ndarray,
    low: ndarray,
    high: ndarray,
    distances: ndarray,
    bits: ndarray,
    leaders: ndarray,
    chosen: ndarray,
) -> None:
    """`distances` has a row per bucket, then each bucket's largest, then its gap to the sample."""
    count, size = members.shape
    largest, gaps = distances[count], distances[count + 1]
    x, y, z = start[0], start[1], start[2]
    for step in range(1, len(chosen)):
        for b in range(count):
            dx = min(max(x, low[0, b]), high[0, b]) - x
            dy = min(max(y, low[1, b]), high[1, b]) - y
            dz = min(max(z, low[2, b]), high[2, b]) - z
            gaps[b] = dx * dx + dy * dy + dz * dz
        for b in range(count):
            if gaps[b] < largest[b]:
                for i in range(size):
                    dx, dy, dz = buckets[b, 0, i] - x, buckets[b, 1, i] - y, buckets[b, 2, i] - z
                    distances[b, i] = min(distances[b, i], dx * dx + dy * dy + dz * dz)
                leaders[b] = _first_largest(bits[b], size)
                largest[b] = distances[b, leaders[b]]
        best = _first_largest(bits[count], count)
        for b in range(best + 1, count):
            if (
                largest[b] == largest[best]
                and members[b, leaders[b]] < members[best, leaders[best]]
            ):
                best = b
        i = leaders[best]
        chosen[step] = members[best, i]
        x, y, z = buckets[best, 0, i], buckets[best, 1, i], buckets[best, 2, i]
