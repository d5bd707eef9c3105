"""Batch norm's passes over rows (M, C). Each part covers `span` rows and writes its own sums."""

# mypy: allow-untyped-defs
from functools import partial
from typing import Any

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
    store_sums,
    store_tile,
    tiled,
)
from da3d_bench.ops.plain import Pair, near_mean


@triton.jit
def _moments_kernel(
    rows, pivot, sums, height, span, WIDTH: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr
):
    """The parts of the means of rows − pivot, and of its square."""
    part, lanes = tl.program_id(0), tl.program_id(1) * LANES + tl.arange(0, LANES)
    centre = tl.load(pivot + lanes, lanes < WIDTH)[None, :]
    total, squares = tl.zeros((ROWS, LANES), tl.float32), tl.zeros((ROWS, LANES), tl.float32)
    for start in range(0, span, ROWS):
        lines = part * span + start + tl.arange(0, ROWS)
        values = tl.where(
            lines[:, None] < height, load_tile(rows, lines, lanes, height, WIDTH) - centre, 0
        )
        total += values
        squares += values * values
    store_sums(sums, part, lanes, WIDTH, total / height, squares / height)


@triton.jit
def _affine_kernel(
    rows, scale, shift, addend, out, slope, height, WIDTH: tl.constexpr, ROWS: tl.constexpr,
    LANES: tl.constexpr,
):  # fmt: skip
    lines = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    lanes = tl.program_id(1) * LANES + tl.arange(0, LANES)
    values = (
        load_tile(rows, lines, lanes, height, WIDTH)
        * tl.load(scale + lanes, lanes < WIDTH)[None, :]
    )
    values += tl.load(shift + lanes, lanes < WIDTH)[None, :]
    if addend is not None:
        values += load_tile(addend, lines, lanes, height, WIDTH)
    store_tile(out, lines, lanes, height, WIDTH, activate(values, slope))


@triton.jit
def _affine_gradients_kernel(
    upstream, d_maxima, winners, size, rows, scale, shift, out, sums, slope, height, span,
    WIDTH: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr,
):  # fmt: skip
    """A row of `upstream` serves `size` rows, and the winner among those also gets `d_maxima`."""
    part, lanes = tl.program_id(0), tl.program_id(1) * LANES + tl.arange(0, LANES)
    gain = tl.load(scale + lanes, lanes < WIDTH)[None, :]
    offset = tl.load(shift + lanes, lanes < WIDTH)[None, :]
    d_scale, d_shift = tl.zeros((ROWS, LANES), tl.float32), tl.zeros((ROWS, LANES), tl.float32)
    for start in range(0, span, ROWS):
        lines = part * span + start + tl.arange(0, ROWS)
        values = load_tile(rows, lines, lanes, height, WIDTH)
        groups = lines // size
        gradient = load_tile(upstream, groups, lanes, height // size, WIDTH)
        if winners is not None:
            won = (
                load_tile(winners, groups, lanes, height // size, WIDTH) == (lines % size)[:, None]
            )
            gradient += tl.where(won, load_tile(d_maxima, groups, lanes, height // size, WIDTH), 0)
        gradient = tl.where(values * gain + offset > 0, gradient, gradient * slope)
        d_scale += gradient * values
        d_shift += gradient
        store_tile(out, lines, lanes, height, WIDTH, gradient * gain)
    store_sums(sums, part, lanes, WIDTH, d_scale, d_shift)


@triton.jit
def _affine_pool_kernel(
    sets, scale, shift, maxima, totals, winners, slope, size, WIDTH: tl.constexpr,
    ROWS: tl.constexpr, LANES: tl.constexpr,
):  # fmt: skip
    group, lanes = tl.program_id(0).to(tl.int64), tl.program_id(1) * LANES + tl.arange(0, LANES)
    gain = tl.load(scale + lanes, lanes < WIDTH)[None, :]
    offset = tl.load(shift + lanes, lanes < WIDTH)[None, :]
    best = tl.full((ROWS, LANES), -float("inf"), tl.float32)
    total, winner = tl.zeros((ROWS, LANES), tl.float32), tl.zeros((ROWS, LANES), tl.int32)
    for start in range(0, size, ROWS):
        lines = start + tl.arange(0, ROWS)
        values = load_tile(sets + group * size * WIDTH, lines, lanes, size, WIDTH)
        values = activate(values * gain + offset, slope)
        total += tl.where(lines[:, None] < size, values, 0)
        better = (values > best) & (lines[:, None] < size)
        best, winner = tl.where(better, values, best), tl.where(better, lines[:, None], winner)
    largest, at = tl.max(best, 0), group * WIDTH + lanes
    tl.store(maxima + at, largest, lanes < WIDTH)
    tl.store(totals + at, tl.sum(total, 0), lanes < WIDTH)
    tl.store(
        winners + at, tl.min(tl.where(best < largest[None, :], size, winner), 0), lanes < WIDTH
    )


@triton.jit
def _normaliser_kernel(
    mean, variance, gamma, beta, eps, correction, scale, shift, inverse, corrected, width,
    LANES: tl.constexpr,
):  # fmt: skip
    lanes = tl.program_id(0) * LANES + tl.arange(0, LANES)
    inside = lanes < width
    spread = tl.maximum(tl.load(variance + lanes, inside), 0.0, tl.PropagateNan.ALL)
    reciprocal = 1 / tl.sqrt_rn(spread + eps)
    gain = tl.load(gamma + lanes, inside) * reciprocal
    tl.store(scale + lanes, gain, inside)
    tl.store(
        shift + lanes, tl.load(beta + lanes, inside) - tl.load(mean + lanes, inside) * gain, inside
    )
    tl.store(inverse + lanes, reciprocal, inside)
    tl.store(corrected + lanes, spread * correction, inside)


@triton.jit
def _normaliser_gradients_kernel(
    d_scale, d_shift, mean, scale, inverse, d_mean, d_variance, d_gamma, width, LANES: tl.constexpr
):
    lanes = tl.program_id(0) * LANES + tl.arange(0, LANES)
    inside = lanes < width
    of_shift, gain = tl.load(d_shift + lanes, inside), tl.load(scale + lanes, inside)
    reciprocal = tl.load(inverse + lanes, inside)
    of_gamma = tl.load(d_scale + lanes, inside) - tl.load(mean + lanes, inside) * of_shift
    of_gamma *= reciprocal
    tl.store(d_mean + lanes, -gain * of_shift, inside)
    tl.store(d_variance + lanes, -0.5 * of_gamma * gain * reciprocal, inside)
    tl.store(d_gamma + lanes, of_gamma, inside)


def _reduced(
    kernel: Any, rows: Tensor, before: tuple[Any, ...], after: tuple[Any, ...] = ()
) -> Tensor:
    height, width = rows.shape
    lanes = block(width, 128)
    lines, across = 2048 // lanes, cdiv(width, lanes)
    parts, span = split(height, lines, 2 * PROGRAMS // across)
    sums = rows.new_empty(parts, 2, width)
    launch(kernel, (parts, across), *before, sums, *after, height, span, width, lines, lanes)
    return sums.sum(0)


def moments(rows: Tensor, packing: None) -> Pair:
    pivot = near_mean(rows)
    offset, square = _reduced(_moments_kernel, rows, (rows, pivot))
    return pivot + offset, square.addcmul(offset, offset, value=-1)


def _per_channel(kernel: Any, results: int, *arguments: Any) -> tuple[Tensor, ...]:
    width = len(arguments[0])
    outputs = tuple(arguments[0].new_empty(width) for _ in range(results))
    launch(kernel, (cdiv(width, 128),), *arguments, *outputs, width, 128)
    return outputs


def affine(rows: Tensor, scale: Tensor, shift: Tensor, slope: float) -> Tensor:
    out = rows.new_empty(rows.shape)
    tiled(_affine_kernel, *rows.shape, rows, scale, shift, None, out, slope, len(rows))
    return out


def add_affine(total: Tensor, rows: Tensor, scale: Tensor, shift: Tensor, packing: None) -> None:
    tiled(_affine_kernel, *rows.shape, rows, scale, shift, total, total, 1.0, len(rows))


def affine_gradients(
    upstream: Tensor, rows: Tensor, scale: Tensor, shift: Tensor, slope: float
) -> tuple[Tensor, ...]:
    out = rows.new_empty(rows.shape)
    arguments = upstream, None, None, 1, rows, scale, shift, out
    return out, *_reduced(_affine_gradients_kernel, rows, arguments, (slope,))


def affine_pool(sets: Tensor, scale: Tensor, shift: Tensor, slope: float) -> tuple[Tensor, ...]:
    groups, size, width = sets.shape
    kinds = torch.float32, torch.float32, torch.int32
    outputs = tuple(sets.new_empty(groups, width, dtype=kind) for kind in kinds)
    arguments = sets, scale, shift, *outputs, slope, size, width, 64, 32
    launch(_affine_pool_kernel, (groups, cdiv(width, 32)), *arguments)
    return outputs


def affine_pool_gradients(
    d_maxima: Tensor, d_totals: Tensor, winners: Tensor, sets: Tensor, *terms: Any
) -> tuple[Tensor, ...]:
    (scale, shift, slope), out = terms, sets.new_empty(sets.shape)
    arguments = d_totals, d_maxima, winners, sets.shape[1], sets, scale, shift, out
    return out, *_reduced(_affine_gradients_kernel, sets.flatten(0, 1), arguments, (slope,))


normaliser = partial(_per_channel, _normaliser_kernel, 4)
normaliser_gradients = partial(_per_channel, _normaliser_gradients_kernel, 3)
