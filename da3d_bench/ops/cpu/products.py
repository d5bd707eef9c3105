"""Matrix products that finish each tile while it is in registers.

A matrix (N, K) is given as panels (N / LANES, K, LANES). `repeats` weights each row; like every
optional array, it is empty when absent.
"""

from typing import Any

from numpy import inf, ndarray, sqrt

from da3d_bench.ops.cpu.jit import inlined, kernel, share
from da3d_bench.ops.cpu.simd import LANES, element, fma, load, prefetch, store, where, zeros

TILE = 6
BLOCK = 192
DEPTH = 128


@inlined
def tile(
    a: ndarray, start: int, count: int, stride: int, step: int, b: ndarray, panel: int, depth: int
) -> tuple[Any, ...]:
    """`TILE` lines of `a`, `stride` apart, times a panel. Past `count`, the last line repeats."""
    last = count - 1
    a1, a2, a3 = min(1, last) * stride, min(2, last) * stride, min(3, last) * stride
    a4, a5 = min(4, last) * stride, min(5, last) * stride
    c0 = c1 = c2 = c3 = c4 = c5 = zeros(a)
    for k in range(depth):
        at = start + k * step
        line = load(b, panel + k * LANES, LANES)
        c0 = fma(element(a, at), line, c0)
        c1 = fma(element(a, at + a1), line, c1)
        c2 = fma(element(a, at + a2), line, c2)
        c3 = fma(element(a, at + a3), line, c3)
        c4 = fma(element(a, at + a4), line, c4)
        c5 = fma(element(a, at + a5), line, c5)
    return c0, c1, c2, c3, c4, c5


@kernel
def product(
    part: int,
    parts: int,
    rows: ndarray,
    panels: ndarray,
    bias: ndarray,
    repeats: ndarray,
    addend: ndarray,
    slope: float,
    out: ndarray,
) -> None:
    """out = leaky_relu((rows @ panels + bias) * repeats + addend)."""
    (height, depth), width, across = rows.shape, out.shape[1], len(panels)
    for task in share(part, parts, -(-height // BLOCK) * across):
        top, left = task // across * BLOCK, task % across * LANES
        lanes = width - left
        offset = load(bias, left, lanes if len(bias) else 0)
        for first in range(top, min(top + BLOCK, height), TILE):
            sums = tile(rows, first * depth, height - first, depth, 1, panels, left * depth, depth)
            for line in range(TILE):
                row = first + line
                if row < height:
                    value = sums[line] + offset
                    if len(repeats):
                        value = value * element(repeats, row)
                    if len(addend):
                        value = value + load(addend, row * width + left, lanes)
                    store(out, row * width + left, lanes, where(value < 0, value * slope, value))


@kernel
def product_max(
    part: int,
    parts: int,
    rows: ndarray,
    panels: ndarray,
    starts: ndarray,
    out: ndarray,
    winners: ndarray,
) -> None:
    """The max of rows @ panels over each set, and its place in the set."""
    depth, (sets, width), across = rows.shape[1], out.shape, len(panels)
    together = max(1, BLOCK * sets // len(rows))
    for task in share(part, parts, -(-sets // together) * across):
        group, left = task // across * together, task % across * LANES
        start, stop = starts[group], starts[group + 1]
        end = starts[min(group + together, sets)]
        at, lanes = group * width + left, width - left
        store(out, at, lanes, zeros(rows) - inf)
        store(winners, at, lanes, zeros(rows))
        for first in range(start, end, TILE):
            sums = tile(rows, first * depth, end - first, depth, 1, panels, left * depth, depth)
            # Between tiles these wait in memory, since the tile needs every register.
            best, winner = load(out, at, lanes), load(winners, at, lanes)
            for line in range(TILE):
                row, value = first + line, sums[line]
                winner = where(value > best, row - start, winner)
                best = where(value <= best, best, value)
                if row + 1 == stop and stop < end:
                    store(out, at, lanes, best)
                    store(winners, at, lanes, winner)
                    group, at = group + 1, at + width
                    start, stop = stop, element(starts, group + 1)
                    best, winner = zeros(rows) - inf, zeros(rows)
            store(out, at, lanes, best)
            store(winners, at, lanes, winner)


@kernel
def product_max_gradients(
    part: int,
    parts: int,
    upstream: ndarray,
    rows: ndarray,
    weight: ndarray,
    starts: ndarray,
    winners: ndarray,
    d_rows: ndarray,
    d_weights: ndarray,
) -> None:
    width, depth = weight.shape
    for group in share(part, parts, len(upstream)):
        start, stop = starts[group] * depth, starts[group + 1] * depth
        for at in range(start, stop, LANES):
            store(d_rows, at, stop - at, zeros(rows))
        for left in range(0, depth, LANES):
            lanes = depth - left
            for channel in range(width):
                # The next set comes from memory while this one is worked on.
                ahead = stop + left * width + channel * LANES
                if ahead < 2 * stop - start:
                    prefetch(rows, ahead)
                    prefetch(d_rows, ahead)
                gradient = element(upstream, group * width + channel)
                row = start + int(element(winners, group * width + channel)) * depth + left
                line = channel * depth + left
                total = load(d_rows, row, lanes)
                store(d_rows, row, lanes, fma(gradient, load(weight, line, lanes), total))
                line += part * weight.size
                total = load(d_weights, line, lanes)
                store(d_weights, line, lanes, fma(gradient, load(rows, row, lanes), total))


@inlined
def _pack(
    rows: ndarray, top: int, pivot: ndarray, repeats: ndarray, out: ndarray, at: int, sums: ndarray
) -> None:
    height, width = rows.shape
    for left in range(0, width, LANES):
        centre, total = load(pivot, left, width - left if len(pivot) else 0), zeros(rows)
        for row in range(top, min(top + DEPTH, height)):
            value = load(rows, row * width + left, width - left) - centre
            if len(repeats):
                root = sqrt(element(repeats, row))
                value = value * root
                total = fma(value, root, total)
            else:
                total = total + value
            store(out, at + left * DEPTH + (row - top) * LANES, LANES, value)
        if len(pivot):
            store(sums, left, width - left, load(sums, left, width - left) + total)


@kernel
def transposed_product(
    part: int,
    parts: int,
    a: ndarray,
    b: ndarray,
    pivot: ndarray,
    repeats: ndarray,
    scratch: ndarray,
    sums: ndarray,
    out: ndarray,
) -> None:
    """Adds this part's share of a.T @ b to out[part].

    With a `pivot`, b is a and is measured from it; `sums` gets its columns' sums, and only the
    upper triangle of `out` is complete.
    """
    _, height, width = out.shape
    symmetric = len(pivot) > 0
    stride = LANES * -(-DEPTH * TILE // LANES)
    packed, total = scratch[part], sums[part]
    a_at = 0 if symmetric else -(-width // LANES) * LANES * DEPTH
    for block in share(part, parts, -(-len(a) // DEPTH)):
        top = block * DEPTH
        depth = min(DEPTH, len(a) - top)
        for operand in range(1 if symmetric else 2):
            _pack(a if operand else b, top, pivot, repeats, packed, operand * a_at, total)
        fetched = 0
        for left in range(0, width, LANES):
            for upper in range(0, left + 1 if symmetric else height, LANES):
                lower = min(upper + LANES, height)
                for first in range(upper, lower, TILE):
                    # The next block comes from memory while this one is multiplied.
                    for at in range(fetched, fetched + stride, LANES):
                        if at < DEPTH * width:
                            prefetch(b, (top + DEPTH) * width + at)
                        if at < DEPTH * height and not symmetric:
                            prefetch(a, (top + DEPTH) * height + at)
                    fetched += stride
                    start = a_at + upper * DEPTH + first - upper
                    lines = tile(
                        packed, start, lower - first, 1, LANES, packed, left * DEPTH, depth
                    )
                    for line in range(TILE):
                        if first + line < lower:
                            at = (part * height + first + line) * width + left
                            store(out, at, width - left, load(out, at, width - left) + lines[line])
