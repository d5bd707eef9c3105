"""Passes over the edges sources[neighbours] + centres.

The clouds are flattened: each has `points` rows of sources and `count` of the `height` centres.
"""

# mypy: allow-untyped-defs

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary
from triton import cdiv

from da3d_bench.ops import plain
from da3d_bench.ops.cuda.tiles import (
    activate,
    block,
    launch,
    load_tile,
    store_sums,
    store_tile,
    tiled,
)
from da3d_bench.ops.plain import Pair

_reversed_graphs = WeakTensorKeyDictionary()


@triton.jit
def _sources_of(
    sources, neighbours, edges, lanes, height, count, points, SIZE: tl.constexpr,
    WIDTH: tl.constexpr,
):  # fmt: skip
    """The values of each edge's source."""
    source = tl.load(neighbours + edges, edges < height * SIZE, 0).to(tl.int32)
    rows = edges // SIZE // count * points + source
    return load_tile(sources, rows, lanes, height // count * points, WIDTH)


@triton.jit
def _gather_max_kernel(
    sources, neighbours, out, winners, height, count, points, SIZE: tl.constexpr,
    WIDTH: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr,
):  # fmt: skip
    """A winner is a place among the centre's neighbours."""
    lines = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    lanes = tl.program_id(1) * LANES + tl.arange(0, LANES)
    best = tl.full((ROWS, LANES), -float("inf"), tl.float32)
    winner = tl.zeros((ROWS, LANES), tl.int32)
    for slot in range(SIZE):
        values = _sources_of(
            sources, neighbours, lines * SIZE + slot, lanes, height, count, points, SIZE, WIDTH
        )
        winner = tl.where(values > best, slot, winner)
        best = tl.where(values <= best, best, values)
    store_tile(out, lines, lanes, height, WIDTH, best)
    store_tile(winners, lines, lanes, height, WIDTH, winner)


@triton.jit
def _moments_kernel(
    sources, centres, neighbours, pivots, sums, height, count, points, SIZE: tl.constexpr,
    WIDTH: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr,
):  # fmt: skip
    """The parts of each cloud's means of edge − pivot, and of its square. Part 0 sets the pivot."""
    part, lanes = tl.program_id(0), tl.program_id(1) * LANES + tl.arange(0, LANES)
    cloud, own = (
        part // tl.cdiv(count, ROWS),
        part % tl.cdiv(count, ROWS) * ROWS + tl.arange(0, ROWS),
    )
    last = (cloud + 1) * count - 1
    source = cloud * points + tl.load(neighbours + last * SIZE + SIZE - 1)
    pivot = tl.load(sources + source * WIDTH + lanes, lanes < WIDTH)
    pivot += tl.load(centres + last.to(tl.int64) * WIDTH + lanes, lanes < WIDTH)
    tl.store(
        pivots + cloud * WIDTH + lanes, pivot, (lanes < WIDTH) & (part % tl.cdiv(count, ROWS) == 0)
    )
    lines = cloud * count + own
    offset = load_tile(centres, lines, lanes, height, WIDTH) - pivot[None, :]
    total, squares = tl.zeros((ROWS, LANES), tl.float32), tl.zeros((ROWS, LANES), tl.float32)
    for slot in range(SIZE):
        values = _sources_of(
            sources, neighbours, lines * SIZE + slot, lanes, height, count, points, SIZE, WIDTH
        )
        values = tl.where(own[:, None] < count, values + offset, 0)
        total += values
        squares += values * values
    store_sums(sums, part, lanes, WIDTH, total / (count * SIZE), squares / (count * SIZE))


@triton.jit
def _features_kernel(
    sources, centres, neighbours, out, slope, height, count, points, SIZE: tl.constexpr,
    WIDTH: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr,
):  # fmt: skip
    edges = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    lanes = tl.program_id(1) * LANES + tl.arange(0, LANES)
    values = _sources_of(sources, neighbours, edges, lanes, height, count, points, SIZE, WIDTH)
    values += load_tile(centres, edges // SIZE, lanes, height, WIDTH)
    store_tile(out, edges, lanes, height * SIZE, WIDTH, activate(values, slope))


@triton.jit
def _edge_gradient(
    values, edges, lanes, upstream, gain, constant, slope, height, count, SIZE: tl.constexpr,
    WIDTH: tl.constexpr,
):  # fmt: skip
    """`upstream` through the activation, or else values × gain + constant."""
    if upstream is not None:
        gradient = load_tile(upstream, edges, lanes, height * SIZE, WIDTH)
        gradient = tl.where(values > 0, gradient, gradient * slope)
    else:
        clouds = edges // SIZE // count
        gradient = values * load_tile(gain, clouds, lanes, height // count, WIDTH)
        gradient += load_tile(constant, clouds, lanes, height // count, WIDTH)
    return gradient


@triton.jit
def _centre_gradients_kernel(
    sources, centres, neighbours, upstream, gain, constant, out, slope, height, count, points,
    SIZE: tl.constexpr, WIDTH: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr,
):  # fmt: skip
    lines = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    lanes = tl.program_id(1) * LANES + tl.arange(0, LANES)
    offset = load_tile(centres, lines, lanes, height, WIDTH)
    total = tl.zeros((ROWS, LANES), tl.float32)
    for slot in range(SIZE):
        edges = lines * SIZE + slot
        values = _sources_of(sources, neighbours, edges, lanes, height, count, points, SIZE, WIDTH)
        values += offset
        total += _edge_gradient(
            values, edges, lanes, upstream, gain, constant, slope, height, count, SIZE, WIDTH
        )
    store_tile(out, lines, lanes, height, WIDTH, total)


@triton.jit
def _source_gradients_kernel(
    order, starts, sources, centres, upstream, gain, constant, winners, out, slope, height, count,
    SIZE: tl.constexpr, WIDTH: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr,
):  # fmt: skip
    """Sums over the edges order[starts[source] : starts[source + 1]], or over those that won."""
    source = tl.program_id(0).to(tl.int64)
    lanes = tl.program_id(1) * LANES + tl.arange(0, LANES)
    stop = tl.load(starts + source + 1)
    total = tl.zeros((ROWS, LANES), tl.float32)
    for start in range(tl.load(starts + source), stop, ROWS):
        places = start + tl.arange(0, ROWS)
        edges = tl.load(order + places, places < stop, height * SIZE).to(tl.int32)
        if winners is not None:
            won = load_tile(winners, edges // SIZE, lanes, height, WIDTH) == (edges % SIZE)[:, None]
            total += tl.where(won, load_tile(upstream, edges // SIZE, lanes, height, WIDTH), 0)
        else:
            values = load_tile(centres, edges // SIZE, lanes, height, WIDTH)
            values += tl.load(sources + source * WIDTH + lanes, lanes < WIDTH, 0)[None, :]
            total += _edge_gradient(
                values, edges, lanes, upstream, gain, constant, slope, height, count, SIZE, WIDTH
            )
    tl.store(out + source * WIDTH + lanes, tl.sum(total, 0), lanes < WIDTH)


def _graph_sizes(sources: Tensor, neighbours: Tensor) -> tuple[int, int, int, int]:
    clouds, count, size = neighbours.shape
    return clouds * count, count, sources.shape[1], size


def _reverse(neighbours: Tensor, points: int) -> Pair:
    """The edges sorted by source, and where each source's begin. A layer's gradients share them."""
    state, known = (neighbours._version, points), _reversed_graphs.get(neighbours)
    if known is None or known[0] != state:
        total = len(neighbours) * points
        kind = torch.int16 if total < 2**15 else torch.int32
        firsts = torch.arange(total + 1, device=neighbours.device, dtype=kind)
        keys = neighbours.to(kind) + firsts[:-1:points, None, None]
        keys, order = keys.flatten().sort(stable=True)
        starts = torch.searchsorted(keys, firsts, out_int32=True)
        known = _reversed_graphs[neighbours] = state, (order, starts)
    return known[1]


def _source_gradients(
    neighbours: Tensor, points: int, width: int, slope: float, *inputs: Tensor | None
) -> Tensor:
    (clouds, count, size), lanes = neighbours.shape, block(width, 128)
    out = neighbours.new_empty(clouds, points, width, dtype=torch.float32)
    sizes = clouds * count, count, size, width, 1024 // lanes, lanes
    arguments = *_reverse(neighbours, points), *inputs, out, slope, *sizes
    launch(_source_gradients_kernel, (clouds * points, cdiv(width, lanes)), *arguments, num_warps=1)
    return out


def gather_max(sources: Tensor, neighbours: Tensor | None) -> Pair:
    if neighbours is None:
        return plain.gather_max(sources, None)
    sizes = _graph_sizes(sources, neighbours)
    out = sources.new_empty(*neighbours.shape[:2], sources.shape[2])
    winners = torch.empty_like(out, dtype=torch.int16)
    tiled(_gather_max_kernel, sizes[0], sources.shape[2], sources, neighbours, out, winners, *sizes)
    return out, winners


def scatter_winners(
    upstream: Tensor, winners: Tensor, neighbours: Tensor | None, points: int
) -> Tensor:
    if neighbours is None:
        return plain.scatter_winners(upstream, winners, None, points)
    inputs = None, None, upstream, None, None, winners
    return _source_gradients(neighbours, points, upstream.shape[2], 1.0, *inputs)


def edge_moments(sources: Tensor, centres: Tensor, neighbours: Tensor) -> Pair:
    (clouds, count, width), sizes = centres.shape, _graph_sizes(sources, neighbours)
    lines = 1024 // block(width, 128)
    parts = cdiv(count, lines)
    pivots, sums = sources.new_empty(clouds, width), sources.new_empty(clouds, parts, 2, width)
    arguments = sources, centres, neighbours, pivots, sums, *sizes
    tiled(_moments_kernel, clouds * parts * lines, width, *arguments)
    offset, square = sums.sum(1).unbind(1)
    return pivots + offset, square.addcmul(offset, offset, value=-1)


def _edge_gradients(
    sources: Tensor, centres: Tensor, neighbours: Tensor, slope: float, *terms: Tensor | None
) -> Pair:
    (_, points, width), sizes = sources.shape, _graph_sizes(sources, neighbours)
    d_centres = centres.new_empty(centres.shape)
    arguments = sources, centres, neighbours, *terms, d_centres, slope, *sizes
    tiled(_centre_gradients_kernel, sizes[0], width, *arguments)
    d_sources = _source_gradients(neighbours, points, width, slope, sources, centres, *terms, None)
    return d_sources, d_centres


def edge_moment_gradients(
    sources: Tensor, centres: Tensor, neighbours: Tensor, gain: Tensor, constant: Tensor
) -> Pair:
    return _edge_gradients(sources, centres, neighbours, 1.0, None, gain, constant)


def edge_features(
    sources: Tensor, centres: Tensor, neighbours: Tensor, slope: float, packing: None
) -> Tensor:
    width, sizes = sources.shape[2], _graph_sizes(sources, neighbours)
    out = sources.new_empty(*neighbours.shape, width)
    arguments = sources, centres, neighbours, out, slope, *sizes
    tiled(_features_kernel, neighbours.numel(), width, *arguments)
    return out


def edge_feature_gradients(
    upstream: Tensor,
    sources: Tensor,
    centres: Tensor,
    neighbours: Tensor,
    slope: float,
    packing: None,
) -> Pair:
    return _edge_gradients(sources, centres, neighbours, slope, upstream, None, None)
