"""Batch norm's passes over rows (M, C). Each part adds its own row of `sums` (parts, 2, C)."""

from typing import Any

from numpy import ndarray

from da3d_bench.ops.cpu.jit import inlined, kernel, share
from da3d_bench.ops.cpu.simd import LANES, element, fma, load, store, where, zeros

BLOCK = 32
_POOLED_ROWS = 8


@inlined
def _add_sums(sums: ndarray, part: int, left: int, first: Any, second: Any) -> None:
    width = sums.shape[2]
    at, lanes = 2 * part * width + left, width - left
    store(sums, at, lanes, load(sums, at, lanes) + first)
    store(sums, at + width, lanes, load(sums, at + width, lanes) + second)


@kernel
def moments(
    part: int, parts: int, rows: ndarray, pivot: ndarray, repeats: ndarray, sums: ndarray
) -> None:
    """The sums of rows − pivot, and of its square."""
    height, width = rows.shape
    for block in share(part, parts, -(-height // BLOCK)):
        for left in range(0, width, LANES):
            centre = load(pivot, left, width - left)
            total = squares = zeros(rows)
            for row in range(block * BLOCK, min((block + 1) * BLOCK, height)):
                value = load(rows, row * width + left, width - left) - centre
                weighted = value * element(repeats, row) if len(repeats) else value
                total, squares = total + weighted, fma(weighted, value, squares)
            _add_sums(sums, part, left, total, squares)


@kernel
def affine(
    part: int,
    parts: int,
    rows: ndarray,
    scale: ndarray,
    shift: ndarray,
    repeats: ndarray,
    addend: ndarray,
    slope: float,
    out: ndarray,
) -> None:
    """out = leaky_relu((rows * scale + shift) * repeats + addend)."""
    height, width = rows.shape
    for row in share(part, parts, height):
        for left in range(0, width, LANES):
            at, lanes = row * width + left, width - left
            value = fma(load(rows, at, lanes), load(scale, left, lanes), load(shift, left, lanes))
            if len(repeats):
                value = value * element(repeats, row)
            if len(addend):
                value = value + load(addend, at, lanes)
            store(out, at, lanes, where(value < 0, value * slope, value))


@kernel
def affine_gradients(
    part: int,
    parts: int,
    upstream: ndarray,
    rows: ndarray,
    scale: ndarray,
    shift: ndarray,
    slope: float,
    out: ndarray,
    sums: ndarray,
) -> None:
    """The gradient of the rows, and in `sums` those of the scale and the shift."""
    height, width = rows.shape
    for block in share(part, parts, -(-height // BLOCK)):
        for left in range(0, width, LANES):
            lanes = width - left
            gain, offset = load(scale, left, lanes), load(shift, left, lanes)
            d_scale = d_shift = zeros(rows)
            for row in range(block * BLOCK, min((block + 1) * BLOCK, height)):
                at = row * width + left
                value, gradient = load(rows, at, lanes), load(upstream, at, lanes)
                gradient = where(fma(value, gain, offset) > 0, gradient, gradient * slope)
                d_scale, d_shift = fma(gradient, value, d_scale), d_shift + gradient
                store(out, at, lanes, gradient * gain)
            _add_sums(sums, part, left, d_scale, d_shift)


@kernel
def affine_pool(
    part: int,
    parts: int,
    sets: ndarray,
    scale: ndarray,
    shift: ndarray,
    slope: float,
    maxima: ndarray,
    totals: ndarray,
    winners: ndarray,
) -> None:
    """Takes leaky_relu(sets * scale + shift) into each set's running max, sum and winner."""
    groups, size, width = sets.shape
    for group in share(part, parts, groups):
        for top in range(0, size, _POOLED_ROWS):
            for left in range(0, width, LANES):
                at, lanes = group * width + left, width - left
                gain, offset = load(scale, left, lanes), load(shift, left, lanes)
                best, winner, total = load(maxima, at, lanes), load(winners, at, lanes), zeros(sets)
                for row in range(top, min(top + _POOLED_ROWS, size)):
                    value = fma(
                        load(sets, (group * size + row) * width + left, lanes), gain, offset
                    )
                    value = where(value < 0, value * slope, value)
                    winner, total = where(value > best, row, winner), total + value
                    best = where(value <= best, best, value)
                store(maxima, at, lanes, best)
                store(winners, at, lanes, winner)
                store(totals, at, lanes, load(totals, at, lanes) + total)


@kernel
def affine_pool_gradients(
    part: int,
    parts: int,
    d_maxima: ndarray,
    d_totals: ndarray,
    winners: ndarray,
    sets: ndarray,
    scale: ndarray,
    shift: ndarray,
    slope: float,
    out: ndarray,
    sums: ndarray,
) -> None:
    groups, size, width = sets.shape
    for group in share(part, parts, groups):
        for top in range(0, size, _POOLED_ROWS):
            for left in range(0, width, LANES):
                at, lanes = group * width + left, width - left
                gain, offset = load(scale, left, lanes), load(shift, left, lanes)
                usual, winner = load(d_totals, at, lanes), load(winners, at, lanes)
                winning = usual + load(d_maxima, at, lanes)
                d_scale = d_shift = zeros(sets)
                for row in range(top, min(top + _POOLED_ROWS, size)):
                    at = (group * size + row) * width + left
                    value, gradient = load(sets, at, lanes), where(winner == row, winning, usual)
                    gradient = where(fma(value, gain, offset) > 0, gradient, gradient * slope)
                    d_scale, d_shift = fma(gradient, value, d_scale), d_shift + gradient
                    store(out, at, lanes, gradient * gain)
                _add_sums(sums, part, left, d_scale, d_shift)
