"""Sampling and search, with a whole cloud in one program's registers.

Launch these without fused multiply-adds, so that distances round as the other forms' do.
"""

# mypy: allow-untyped-defs
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton import next_power_of_2

from da3d_bench.ops import plain
from da3d_bench.ops.cuda.tiles import launch

_MOST_POINTS = 8192


@triton.jit
def _load_axes(axes, cloud, size, places):
    """x, y and z from (B, 3, N)."""
    first, inside = axes + cloud * 3 * size + places, places < size
    return (
        tl.load(first, inside, 0),
        tl.load(first + size, inside, 0),
        tl.load(first + 2 * size, inside, 0),
    )


@triton.jit
def _squared_distances(x, y, z, query, step):
    dx, dy, dz = x - tl.load(query), y - tl.load(query + step), z - tl.load(query + 2 * step)
    return dx * dx + dy * dy + dz * dz


@triton.jit
def _ordered(values):
    """Integers in the order of these floats, which a warp reduces in one instruction."""
    bits = values.to(tl.int32, bitcast=True)
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


@triton.jit
def _farthest_points_kernel(axes, out, size, count, SLOTS: tl.constexpr):
    cloud, places = tl.program_id(0), tl.arange(0, SLOTS)
    x, y, z = _load_axes(axes, cloud, size, places)
    distances = tl.where(places < size, 0x7FFFFFFF, -1)
    chosen = 0
    for step in range(count):
        tl.store(out + cloud * count + step, chosen)
        latest = _squared_distances(x, y, z, axes + cloud * 3 * size + chosen, size)
        distances = tl.minimum(distances, latest.to(tl.int32, bitcast=True) & 0x7FFFFFFF)
        chosen = tl.min(tl.where(distances == tl.max(distances), places, SLOTS))


@triton.jit
def _nearest_kernel(queries, axes, distances, out, size, count, k, SLOTS: tl.constexpr):
    """From the queries and axes in 3D, or else from rows of distances."""
    query, places = tl.program_id(0).to(tl.int64), tl.arange(0, SLOTS)
    if distances is None:
        x, y, z = _load_axes(axes, query // count, size, places)
        values = _squared_distances(x, y, z, queries + query * 3, 1)
    else:
        values = tl.load(distances + query * size + places, places < size)
    keys = tl.where(places < size, _ordered(values), 0x7FFFFFFF)
    for slot in range(k):
        chosen = tl.min(tl.where(keys == tl.min(keys), places, SLOTS))
        tl.store(out + query * k + slot, chosen)
        keys = tl.where(places == chosen, 0x7FFFFFFF, keys)


@triton.jit
def _within_kernel(queries, axes, out, squared_radius, size, count, k, SLOTS: tl.constexpr):
    query, places = tl.program_id(0).to(tl.int64), tl.arange(0, SLOTS)
    x, y, z = _load_axes(axes, query // count, size, places)
    inside = (_squared_distances(x, y, z, queries + query * 3, 1) <= squared_radius) & (
        places < size
    )
    slots = tl.cumsum(inside.to(tl.int32)) - 1
    tl.store(out + query * k + slots, places, inside & (slots < k))
    first = tl.min(tl.where(inside, places, size)) % size
    tl.store(out + query * k + places, first, (places > tl.max(slots)) & (places < k))


def _search(kernel: Any, programs: int, size: int, per_warp: int, *arguments: Any) -> None:
    slots = max(32, next_power_of_2(size))
    warps = min(16, max(1, slots // per_warp))
    launch(kernel, (programs,), *arguments, slots, num_warps=warps, enable_fp_fusion=False)


def farthest_points(points: Tensor, count: int) -> Tensor:
    clouds, size, _ = points.shape
    if size > _MOST_POINTS:
        return plain.farthest_points(points, count)
    out = points.new_empty(clouds, count, dtype=torch.int64)
    _search(_farthest_points_kernel, clouds, size, 256, points.mT, out, size, count)
    return out


def knn(queries: Tensor, points: Tensor, k: int) -> Tensor:
    clouds, size, depth = points.shape

    def select(count: int, *inputs: Tensor | None) -> Tensor:
        out = points.new_empty(clouds, count, k, dtype=torch.int64)
        _search(_nearest_kernel, clouds * count, size, 1024, *inputs, out, size, count, k)
        return out

    if size > _MOST_POINTS:
        return plain.knn(queries, points, k)
    if depth == 3:
        return select(queries.shape[1], queries, points.mT, None)
    return plain.search(queries, points, lambda rows: select(rows.shape[1], None, None, rows))


def ball_query(queries: Tensor, points: Tensor, radius: float, k: int) -> Tensor:
    (clouds, count, _), size = queries.shape, points.shape[1]
    if size > _MOST_POINTS:
        return plain.ball_query(queries, points, radius, k)
    out = points.new_empty(clouds, count, k, dtype=torch.int64)
    _search(
        _within_kernel,
        clouds * count,
        size,
        1024,
        queries,
        points.mT,
        out,
        radius**2,
        size,
        count,
        k,
    )
    return out
