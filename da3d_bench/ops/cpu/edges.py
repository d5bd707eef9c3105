"""Passes over the edges sources[neighbours] + centres, a cloud and a vector of channels at a time.

`sources` is (B, N, C), `centres` (B, S, C) and `neighbours` (B, S, K). Where edges are stored,
a centre's go in rows `starts[centre]` to `starts[centre + 1]`.
"""

from numpy import ndarray

from da3d_bench.ops.cpu.jit import inlined, kernel, share
from da3d_bench.ops.cpu.simd import LANES, element, fma, load, store, where, zeros


@inlined
def _tasks(sources: ndarray) -> int:
    return len(sources) * -(-sources.shape[2] // LANES)


@inlined
def _place(task: int, sources: ndarray) -> tuple[int, int, int, int]:
    """A task's cloud, first channel, channels left, and offset in `sources`."""
    _, points, width = sources.shape
    across = -(-width // LANES)
    cloud, left = task // across, task % across * LANES
    return cloud, left, width - left, cloud * points * width + left


@kernel
def gather_max(
    part: int, parts: int, sources: ndarray, neighbours: ndarray, out: ndarray, winners: ndarray
) -> None:
    """Here `neighbours` may hold one cloud's, to serve them all."""
    width, (lists, count, size) = sources.shape[2], neighbours.shape
    for task in share(part, parts, _tasks(sources)):
        cloud, left, lanes, base = _place(task, sources)
        for centre in range(count):
            first = ((cloud if lists > 1 else 0) * count + centre) * size
            source = element(neighbours, first)
            best, winner = load(sources, base + source * width, lanes), zeros(sources) + source
            for edge in range(first + 1, first + size):
                source = element(neighbours, edge)
                value = load(sources, base + source * width, lanes)
                better = value > best
                best, winner = where(better, value, best), where(better, source, winner)
            at = (cloud * count + centre) * width + left
            store(out, at, lanes, best)
            store(winners, at, lanes, winner)


@kernel
def scatter_winners(
    part: int, parts: int, upstream: ndarray, winners: ndarray, out: ndarray
) -> None:
    clouds, count, width = upstream.shape
    size = out.shape[1] * width
    for cloud in share(part, parts, clouds):
        for at in range(0, size, LANES):
            store(out, cloud * size + at, size - at, zeros(out))
        for centre in range(count):
            for channel in range(width):
                source = int(winners[cloud, centre, channel])
                out[cloud, source, channel] += upstream[cloud, centre, channel]


@kernel
def moments(
    part: int,
    parts: int,
    sources: ndarray,
    centres: ndarray,
    neighbours: ndarray,
    means: ndarray,
    variances: ndarray,
) -> None:
    width, (_, count, size) = sources.shape[2], neighbours.shape
    for task in share(part, parts, _tasks(sources)):
        cloud, left, lanes, base = _place(task, sources)
        pivot = load(
            sources, base + element(neighbours, (cloud + 1) * count * size - 1) * width, lanes
        )
        pivot = pivot + load(centres, ((cloud + 1) * count - 1) * width + left, lanes)
        mean = square = zeros(sources)
        for centre in range(cloud * count, (cloud + 1) * count):
            offset = load(centres, centre * width + left, lanes) - pivot
            total = squares = zeros(sources)
            for edge in range(centre * size, (centre + 1) * size):
                value = load(sources, base + element(neighbours, edge) * width, lanes) + offset
                total, squares = total + value, fma(value, value, squares)
            mean, square = mean + total, square + squares
        mean, square = mean * (1 / (count * size)), square * (1 / (count * size))
        store(means, cloud * width + left, lanes, mean + pivot)
        store(variances, cloud * width + left, lanes, square - mean * mean)


@kernel
def features(
    part: int,
    parts: int,
    sources: ndarray,
    centres: ndarray,
    neighbours: ndarray,
    starts: ndarray,
    slope: float,
    out: ndarray,
) -> None:
    (_, points, width), (clouds, count, size) = sources.shape, neighbours.shape
    for centre in share(part, parts, clouds * count):
        base, start = centre // count * points, starts[centre]
        for left in range(0, width, LANES):
            offset = load(centres, centre * width + left, width - left)
            for edge in range(starts[centre + 1] - start):
                source = base + element(neighbours, centre * size + edge)
                value = load(sources, source * width + left, width - left) + offset
                value = where(value < 0, value * slope, value)
                store(out, (start + edge) * width + left, width - left, value)


@kernel
def gradients(
    part: int,
    parts: int,
    sources: ndarray,
    centres: ndarray,
    neighbours: ndarray,
    starts: ndarray,
    upstream: ndarray,
    slope: float,
    gain: ndarray,
    constant: ndarray,
    d_sources: ndarray,
    d_centres: ndarray,
) -> None:
    """Sums each edge's gradient: `upstream` through the activation, or edge * gain + constant."""
    (_, points, width), (_, count, size) = sources.shape, neighbours.shape
    for task in share(part, parts, _tasks(sources)):
        cloud, left, lanes, base = _place(task, sources)
        for source in range(points):
            store(d_sources, base + source * width, lanes, zeros(sources))
        factor = load(gain, cloud * width + left, lanes if len(gain) else 0)
        term = load(constant, cloud * width + left, lanes if len(gain) else 0)
        for centre in range(cloud * count, (cloud + 1) * count):
            offset, total = load(centres, centre * width + left, lanes), zeros(sources)
            start = starts[centre]
            for edge in range(starts[centre + 1] - start):
                at = base + element(neighbours, centre * size + edge) * width
                value = load(sources, at, lanes) + offset
                if len(gain):
                    gradient = fma(value, factor, term)
                else:
                    gradient = load(upstream, (start + edge) * width + left, lanes)
                    gradient = where(value > 0, gradient, gradient * slope)
                total = total + gradient
                store(d_sources, at, lanes, load(d_sources, at, lanes) + gradient)
            store(d_centres, centre * width + left, lanes, total)
