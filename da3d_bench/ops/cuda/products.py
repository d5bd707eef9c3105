"""Matrix products. Each float32 product is three TF32 ones, which keeps float32's accuracy."""

# mypy: allow-untyped-defs

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton import cdiv

from da3d_bench.ops.cuda.tiles import (
    PROGRAMS,
    activate,
    block,
    launch,
    load_tile,
    split,
    store_tile,
)
from da3d_bench.ops.plain import Pair

# Rows, lanes, warps and pipeline stages, as measured on Hopper.
TILES = {"product": (64, 64, 4, 3), "max": (64, 128, 4, 3), "sparse": (64, 128, 4, 3)}


@triton.jit
def _times_transposed(a, a_rows, a_height, b, b_rows, b_height, DEPTH: tl.constexpr):
    total = tl.zeros((a_rows.shape[0], b_rows.shape[0]), tl.float32)
    for start in range(0, DEPTH, 32):
        inner = start + tl.arange(0, 32)
        left = load_tile(a, a_rows, inner, a_height, DEPTH)
        right = load_tile(b, b_rows, inner, b_height, DEPTH)
        total = tl.dot(left, right.T, total, input_precision="tf32x3")
    return total


@triton.jit
def _product_kernel(
    rows, weight, bias, addend, out, slope, height, WIDTH: tl.constexpr, DEPTH: tl.constexpr,
    ROWS: tl.constexpr, LANES: tl.constexpr,
):  # fmt: skip
    across = tl.cdiv(WIDTH, LANES)
    lines = tl.program_id(0) // across * ROWS + tl.arange(0, ROWS)
    lanes = tl.program_id(0) % across * LANES + tl.arange(0, LANES)
    values = _times_transposed(rows, lines, height, weight, lanes, WIDTH, DEPTH)
    if bias is not None:
        values += tl.load(bias + lanes, lanes < WIDTH)[None, :]
    if addend is not None:
        values += load_tile(addend, lines, lanes, height, WIDTH)
    store_tile(out, lines, lanes, height, WIDTH, activate(values, slope))


@triton.jit
def _product_max_kernel(
    sets, weight, out, winners, size, WIDTH: tl.constexpr, DEPTH: tl.constexpr, ROWS: tl.constexpr,
    LANES: tl.constexpr,
):  # fmt: skip
    group = tl.program_id(0).to(tl.int64)
    lanes = tl.program_id(1) * LANES + tl.arange(0, LANES)
    best = tl.full((LANES,), -float("inf"), tl.float32)
    winner = tl.zeros((LANES,), tl.int32)
    for start in range(0, size, ROWS):
        lines = start + tl.arange(0, ROWS)
        values = _times_transposed(
            weight, lanes, WIDTH, sets + group * size * DEPTH, lines, size, DEPTH
        )
        values = tl.where(lines[None, :] < size, values, -float("inf"))
        largest = tl.max(values, 1)
        first = tl.min(tl.where(values < largest[:, None], size - 1, lines[None, :]), 1)
        winner = tl.where(largest > best, first, winner)
        best = tl.where(largest <= best, best, largest)
    tl.store(out + group * WIDTH + lanes, best, lanes < WIDTH)
    tl.store(winners + group * WIDTH + lanes, winner, lanes < WIDTH)


@triton.jit
def _winners_times_weight_kernel(
    upstream, transposed, winners, out, height, size, WIDTH: tl.constexpr, DEPTH: tl.constexpr,
    ROWS: tl.constexpr, LANES: tl.constexpr,
):  # fmt: skip
    """The gradient of the sets. The sparse factor is made in registers."""
    lines = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    lanes = tl.program_id(1) * LANES + tl.arange(0, LANES)
    groups, places = tl.minimum(lines, height - 1) // size, lines % size
    total = tl.zeros((ROWS, LANES), tl.float32)
    for start in range(0, WIDTH, 32):
        inner = start + tl.arange(0, 32)
        won = load_tile(winners, groups, inner, height, WIDTH) == places[:, None]
        sparse = tl.where(won, load_tile(upstream, groups, inner, height, WIDTH), 0)
        right = load_tile(transposed, lanes, inner, DEPTH, WIDTH)
        total = tl.dot(sparse, right.T, total, input_precision="tf32x3")
    store_tile(out, lines, lanes, height, DEPTH, total)


@triton.jit
def _winning_rows_sum_kernel(
    upstream, sets, winners, out, groups, span, size, WIDTH: tl.constexpr, DEPTH: tl.constexpr,
    ROWS: tl.constexpr, LANES: tl.constexpr,
):  # fmt: skip
    """out[part] = the gradient of the weight from `span` sets."""
    channels = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    lanes = tl.program_id(1) * LANES + tl.arange(0, LANES)
    part = tl.program_id(2)
    total = tl.zeros((ROWS, LANES), tl.float32)
    for group in range(part * span, tl.minimum((part + 1) * span, groups)):
        gradient = tl.load(upstream + group * WIDTH + channels, channels < WIDTH, 0)
        rows = group * size + tl.load(winners + group * WIDTH + channels, channels < WIDTH, 0)
        total += gradient[:, None] * load_tile(sets, rows, lanes, groups * size, DEPTH)
    store_tile(out + part * WIDTH * DEPTH, channels, lanes, WIDTH, DEPTH, total)


def _tile(kind: str, rows: int, lanes: int) -> tuple[int, int, dict[str, int]]:
    most_rows, most_lanes, warps, stages = TILES[kind]
    return (
        block(rows, most_rows),
        block(lanes, most_lanes),
        {"num_warps": warps, "num_stages": stages},
    )


def _multiply(
    out: Tensor, slope: float, rows: Tensor, weight: Tensor, *terms: Tensor | None
) -> None:
    height, (width, depth) = len(rows), weight.shape
    small = height * width < 2**20
    lines, lanes, options = _tile(
        "product", 32 if small else height, min(width, 32) if small else width
    )
    grid, sizes = cdiv(height, lines) * cdiv(width, lanes), (height, width, depth, lines, lanes)
    launch(_product_kernel, (grid,), rows, weight, *terms, out, slope, *sizes, **options)


def product(
    rows: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    slope: float = 1.0,
    addend: Tensor | None = None,
) -> Tensor:
    out = rows.new_empty(len(rows), len(weight))
    _multiply(out, slope, rows, weight, bias, addend)
    return out


def add_product(total: Tensor, rows: Tensor, weight: Tensor, bias: Tensor, packing: None) -> None:
    _multiply(total, 1.0, rows, weight, bias, total)


def product_max(sets: Tensor, weight: Tensor, packing: None) -> Pair:
    (groups, size, depth), width = sets.shape, len(weight)
    out, winners = sets.new_empty(groups, width), sets.new_empty(groups, width, dtype=torch.int32)
    lines, lanes, options = _tile("max", size, width)
    grid, sizes = (groups, cdiv(width, lanes)), (size, width, depth, lines, lanes)
    launch(_product_max_kernel, grid, sets, weight, out, winners, *sizes, **options)
    return out, winners


def product_max_gradients(
    upstream: Tensor, sets: Tensor, weight: Tensor, winners: Tensor, packing: None
) -> Pair:
    (groups, size, depth), width = sets.shape, len(weight)
    lines, lanes, options = _tile("sparse", groups * size, depth)
    across, d_sets = cdiv(depth, lanes), sets.new_empty(sets.shape)
    arguments = upstream, weight.T, winners, d_sets, groups * size, size, width, depth, lines, lanes
    launch(
        _winners_times_weight_kernel, (cdiv(groups * size, lines), across), *arguments, **options
    )
    parts, span = split(groups, 4, 2 * PROGRAMS // (cdiv(width, 32) * across))
    d_weights, grid = sets.new_empty(parts, width, depth), (cdiv(width, 32), across, parts)
    sizes = groups, span, size, width, depth, 32, lanes
    launch(_winning_rows_sum_kernel, grid, upstream, sets, winners, d_weights, *sizes)
    return d_sets, d_weights.sum(0)
