"""Weighted sums of `sources` (B, N, C) over each centre's `neighbours` (B, S, K)."""

from numpy import inf, ndarray

from da3d_bench.ops.cpu.jit import kernel, share
from da3d_bench.ops.cpu.simd import LANES, element, exp, fma, load, store, where, zeros


@kernel
def blend(
    part: int, parts: int, sources: ndarray, neighbours: ndarray, weights: ndarray, out: ndarray
) -> None:
    (_, points, width), (clouds, count, size) = sources.shape, neighbours.shape
    for centre in share(part, parts, clouds * count):
        base = centre // count * points
        for left in range(0, width, LANES):
            total = zeros(sources)
            for edge in range(centre * size, (centre + 1) * size):
                at = (base + element(neighbours, edge)) * width + left
                total = total + load(sources, at, width - left) * element(weights, edge)
            store(out, centre * width + left, width - left, total)


@kernel
def blend_gradients(
    part: int, parts: int, upstream: ndarray, neighbours: ndarray, weights: ndarray, out: ndarray
) -> None:
    """Adds the sources' gradient to `out`."""
    (clouds, points, width), (_, count, size) = out.shape, neighbours.shape
    for cloud in share(part, parts, clouds):
        for edge in range(cloud * count * size, (cloud + 1) * count * size):
            centre, source = edge // size, cloud * points + element(neighbours, edge)
            for left in range(0, width, LANES):
                at, lanes = source * width + left, width - left
                gradient = load(upstream, centre * width + left, lanes) * element(weights, edge)
                store(out, at, lanes, load(out, at, lanes) + gradient)


@kernel
def softmax(
    part: int,
    parts: int,
    logits: ndarray,
    offsets: ndarray,
    sources: ndarray,
    neighbours: ndarray,
    out: ndarray,
    weights: ndarray,
) -> None:
    (_, points, width), (clouds, count, size) = sources.shape, neighbours.shape
    for centre in share(part, parts, clouds * count):
        base, edges = centre // count * points, range(centre * size, (centre + 1) * size)
        for left in range(0, width, LANES):
            lanes, largest = width - left, zeros(out) - inf
            for edge in edges:
                logit = load(logits, edge * width + left, lanes)
                largest = where(logit > largest, logit, largest)
            mass = total = zeros(out)
            for edge in edges:
                weight = exp(load(logits, edge * width + left, lanes) - largest)
                store(weights, edge * width + left, lanes, weight)
                mass = mass + weight
            inverse = (zeros(out) + 1) / mass
            for edge in edges:
                at, source = edge * width + left, base + element(neighbours, edge)
                value = load(sources, source * width + left, lanes) + load(offsets, at, lanes)
                weight = load(weights, at, lanes) * inverse
                store(weights, at, lanes, weight)
                total = fma(weight, value, total)
            store(out, centre * width + left, lanes, total)


@kernel
def softmax_gradients(
    part: int,
    parts: int,
    upstream: ndarray,
    out: ndarray,
    weights: ndarray,
    offsets: ndarray,
    sources: ndarray,
    neighbours: ndarray,
    d_logits: ndarray,
    d_offsets: ndarray,
) -> None:
    (_, points, width), (clouds, count, size) = sources.shape, neighbours.shape
    for centre in share(part, parts, clouds * count):
        base = centre // count * points
        for edge in range(centre * size, (centre + 1) * size):
            source = base + element(neighbours, edge)
            for left in range(0, width, LANES):
                at, own, lanes = edge * width + left, centre * width + left, width - left
                value = load(sources, source * width + left, lanes) + load(offsets, at, lanes)
                gradient = load(weights, at, lanes) * load(upstream, own, lanes)
                store(d_offsets, at, lanes, gradient)
                store(d_logits, at, lanes, gradient * (value - load(out, own, lanes)))
