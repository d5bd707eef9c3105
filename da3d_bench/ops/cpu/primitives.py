"""The primitives of `plain`, as numba kernels."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from da3d_bench.ops.cpu import columns, edges, products, sampling, search, weighted
from da3d_bench.ops.cpu.launch import empty, launch, parts_for
from da3d_bench.ops.cpu.simd import LANES
from da3d_bench.ops.packing import Packing, row_count
from da3d_bench.ops.plain import Pair, near_mean, normaliser, normaliser_gradients

__all__ = ["normaliser", "normaliser_gradients"]


def _panels(matrix: Tensor, multiple: int = LANES) -> Tensor:
    if missing := -matrix.shape[-2] % multiple:
        matrix = pad(matrix, (0, 0, 0, missing))
    return matrix.unflatten(-2, (-1, LANES)).mT


def _repeats(packing: Packing | None, like: Tensor) -> Tensor:
    return like.new_empty(0) if packing is None else packing.repeats.to(like.dtype)


def _starts(packing: Packing | None, sets: int, size: int) -> Tensor:
    return torch.arange(0, sets * size + 1, size) if packing is None else packing.starts


def farthest_points(points: Tensor, count: int) -> Tensor:
    clouds, size = points.shape[:2]
    if size > sampling.SMALL:
        orders = [sampling.farthest_point_order(cloud, count) for cloud in points.numpy()]
        return torch.stack([torch.from_numpy(order) for order in orders])
    out = torch.zeros(clouds, count, dtype=torch.int64)
    gaps = points.new_full((clouds, size), torch.inf)
    launch(sampling.sweep, parts_for(out.numel() * size), points.mT, gaps, out)
    return out


def _searchable(points: Tensor) -> Pair:
    offsets = points.new_zeros(points.shape[:2]) if points.shape[2] == 3 else points.square().sum(2)
    missing = -points.shape[1] % search.GROUPS
    return _panels(points, search.GROUPS), pad(offsets, (0, missing), value=torch.nan)


def knn(queries: Tensor, points: Tensor, k: int) -> Tensor:
    panels, offsets = _searchable(points)
    size = offsets.shape[1]
    out = torch.zeros(*queries.shape[:2], k, dtype=torch.int64)
    parts = parts_for(out.numel() // k * size)
    scratch = points.new_empty(parts, search.SCRATCH_ROWS * size + LANES)
    places = out.new_empty(parts, 2 * size + LANES)
    launch(search.nearest, parts, queries, panels, offsets, scratch, places, out)
    return out


def ball_query(queries: Tensor, points: Tensor, radius: float, k: int) -> Tensor:
    out = torch.zeros(*queries.shape[:2], k, dtype=torch.int64)
    parts = parts_for(out.numel() // k * points.shape[1])
    launch(search.within, parts, queries, *_searchable(points), radius**2, out.view(-1, k))
    return out


def pack(neighbours: Tensor) -> Packing:
    return Packing.of(neighbours)


def _multiply(
    out: Tensor,
    rows: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    packing: Packing | None,
    addend: Tensor | None,
    slope: float,
) -> None:
    bias = rows.new_empty(0) if bias is None else bias
    addend = rows.new_empty(0, 0) if addend is None else addend
    parts = parts_for(out.numel() * (1 + rows.shape[1] // 32))
    repeats = _repeats(packing, rows)
    launch(products.product, parts, rows, _panels(weight), bias, repeats, addend, slope, out)


def product(
    rows: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    slope: float = 1.0,
    addend: Tensor | None = None,
) -> Tensor:
    out = empty(rows, len(rows), len(weight))
    _multiply(out, rows, weight, bias, None, addend, slope)
    return out


def add_product(
    total: Tensor, rows: Tensor, weight: Tensor, bias: Tensor, packing: Packing | None
) -> None:
    _multiply(total, rows, weight, bias, packing, total, 1.0)


def _transposed_product(a: Tensor, b: Tensor, pivot: Tensor, packing: Packing | None) -> Pair:
    height, width = a.shape[1], b.shape[1]
    parts = parts_for(b.numel() * (1 + height // 32))
    scratch = a.new_empty(parts, (height + width + 2 * LANES) * products.DEPTH)
    sums, out = a.new_zeros(parts, width), a.new_zeros(parts, height, width)
    repeats = _repeats(packing, a)
    launch(products.transposed_product, parts, a, b, pivot, repeats, scratch, sums, out)
    return sums.sum(0), out.sum(0) if parts > 1 else out[0]


def transposed_product(a: Tensor, b: Tensor) -> Tensor:
    if b.shape[1] < min(LANES, a.shape[1]):
        return _transposed_product(b, a, a.new_empty(0), None)[1].T
    return _transposed_product(a, b, a.new_empty(0), None)[1]


def covariance(rows: Tensor, packing: Packing | None) -> Pair:
    pivot, count = near_mean(rows), row_count(rows, packing)
    total, upper = _transposed_product(rows, rows, pivot, packing)
    offset, squares = total / count, upper.triu() + upper.triu(1).T
    return pivot + offset, squares.addr_(offset, offset, beta=1 / count, alpha=-1)


def moments(rows: Tensor, packing: Packing | None) -> Pair:
    pivot, parts = near_mean(rows), parts_for(rows.numel())
    sums = rows.new_zeros(parts, 2, rows.shape[1])
    launch(columns.moments, parts, rows, pivot, _repeats(packing, rows), sums)
    offset, square = sums.sum(0) / row_count(rows, packing)
    return pivot + offset, square - offset * offset


def affine(rows: Tensor, scale: Tensor, shift: Tensor, slope: float) -> Tensor:
    out, absent = empty(rows, *rows.shape), (rows.new_empty(0), rows.new_empty(0, 0))
    launch(columns.affine, parts_for(rows.numel()), rows, scale, shift, *absent, slope, out)
    return out


def add_affine(
    total: Tensor, rows: Tensor, scale: Tensor, shift: Tensor, packing: Packing | None
) -> None:
    repeats = _repeats(packing, rows)
    launch(columns.affine, parts_for(rows.numel()), rows, scale, shift, repeats, total, 1.0, total)


def affine_gradients(
    upstream: Tensor, rows: Tensor, scale: Tensor, shift: Tensor, slope: float
) -> tuple[Tensor, Tensor, Tensor]:
    parts = parts_for(rows.numel())
    out, sums = empty(rows, *rows.shape), rows.new_zeros(parts, 2, rows.shape[1])
    launch(columns.affine_gradients, parts, upstream, rows, scale, shift, slope, out, sums)
    d_scale, d_shift = sums.sum(0)
    return out, d_scale, d_shift


def affine_pool(sets: Tensor, scale: Tensor, shift: Tensor, slope: float) -> tuple[Tensor, ...]:
    outputs = [sets.new_full(sets.shape[::2], start) for start in (-torch.inf, 0, 0)]
    launch(columns.affine_pool, parts_for(sets.numel()), sets, scale, shift, slope, *outputs)
    return tuple(outputs)


def affine_pool_gradients(
    d_maxima: Tensor, d_totals: Tensor, winners: Tensor, sets: Tensor, *terms: object
) -> tuple[Tensor, ...]:
    parts = parts_for(sets.numel())
    out, sums = empty(sets, *sets.shape), sets.new_zeros(parts, 2, sets.shape[2])
    launch(
        columns.affine_pool_gradients, parts, d_maxima, d_totals, winners, sets, *terms, out, sums
    )
    return out, *sums.sum(0)


def product_max(sets: Tensor, weight: Tensor, packing: Packing | None) -> Pair:
    rows, starts = sets.flatten(0, -2), _starts(packing, *sets.shape[:2])
    out, winners = (empty(rows, len(starts) - 1, len(weight)) for _ in range(2))
    parts = parts_for(rows.numel() * len(weight) // 32)
    launch(products.product_max, parts, rows, _panels(weight), starts, out, winners)
    return out, winners


def product_max_gradients(
    upstream: Tensor, sets: Tensor, weight: Tensor, winners: Tensor, packing: Packing | None
) -> Pair:
    rows, starts = sets.flatten(0, -2), _starts(packing, *sets.shape[:2])
    parts = parts_for(len(upstream) * weight.numel())
    outputs = empty(rows, *rows.shape), rows.new_zeros(parts, *weight.shape)
    launch(products.product_max_gradients, parts, upstream, rows, weight, starts, winners, *outputs)
    return outputs[0].view(sets.shape), outputs[1].sum(0)


def _edge_parts(sources: Tensor, neighbours: Tensor) -> int:
    indices = neighbours.numpy()
    low, high = indices.min(), indices.max()
    if low < 0 or high >= sources.shape[1]:
        raise IndexError(f"Neighbours {low} to {high} are not all among {sources.shape[1]} points.")
    return parts_for(len(sources) * neighbours[0].numel() * sources.shape[2])


def gather_max(sources: Tensor, neighbours: Tensor | None) -> Pair:
    clouds, points, width = sources.shape
    neighbours = torch.arange(points)[None, None] if neighbours is None else neighbours
    out, winners = (empty(sources, clouds, neighbours.shape[1], width) for _ in range(2))
    launch(edges.gather_max, _edge_parts(sources, neighbours), sources, neighbours, out, winners)
    return out, winners


def scatter_winners(
    upstream: Tensor, winners: Tensor, neighbours: Tensor | None, points: int
) -> Tensor:
    out = empty(upstream, len(upstream), points, upstream.shape[2])
    launch(edges.scatter_winners, parts_for(out.numel()), upstream, winners, out)
    return out


def edge_moments(sources: Tensor, centres: Tensor, neighbours: Tensor) -> Pair:
    means, variances = (sources.new_empty(len(sources), sources.shape[2]) for _ in range(2))
    parts = _edge_parts(sources, neighbours)
    launch(edges.moments, parts, sources, centres, neighbours, means, variances)
    return means, variances


def _edge_gradients(
    sources: Tensor, centres: Tensor, neighbours: Tensor, packing: Packing | None, *terms: object
) -> Pair:
    starts = _starts(packing, *neighbours.flatten(0, 1).shape)
    outputs = empty(sources, *sources.shape), empty(centres, *centres.shape)
    parts = parts_for(neighbours.numel() * sources.shape[2])
    launch(edges.gradients, parts, sources, centres, neighbours, starts, *terms, *outputs)
    return outputs


def edge_moment_gradients(
    sources: Tensor, centres: Tensor, neighbours: Tensor, gain: Tensor, constant: Tensor
) -> Pair:
    absent = sources.new_empty(0, 0)
    return _edge_gradients(sources, centres, neighbours, None, absent, 1.0, gain, constant)


def edge_features(
    sources: Tensor, centres: Tensor, neighbours: Tensor, slope: float, packing: Packing | None
) -> Tensor:
    starts, width = _starts(packing, *neighbours.flatten(0, 1).shape), sources.shape[2]
    out = empty(sources, *(neighbours.shape if packing is None else packing.repeats.shape), width)
    parts = _edge_parts(sources, neighbours)
    launch(edges.features, parts, sources, centres, neighbours, starts, slope, out.view(-1, width))
    return out


def edge_feature_gradients(
    upstream: Tensor,
    sources: Tensor,
    centres: Tensor,
    neighbours: Tensor,
    slope: float,
    packing: Packing | None,
) -> Pair:
    rows, absent = upstream.flatten(0, -2), sources.new_empty(0, 0)
    return _edge_gradients(sources, centres, neighbours, packing, rows, slope, absent, absent)


def blend(sources: Tensor, neighbours: Tensor, weights: Tensor) -> Tensor:
    out = empty(sources, *neighbours.shape[:2], sources.shape[2])
    launch(weighted.blend, _edge_parts(sources, neighbours), sources, neighbours, weights, out)
    return out


def blend_gradients(upstream: Tensor, neighbours: Tensor, weights: Tensor, points: int) -> Tensor:
    out = upstream.new_zeros(len(upstream), points, upstream.shape[2])
    launch(
        weighted.blend_gradients, parts_for(upstream.numel()), upstream, neighbours, weights, out
    )
    return out


def softmax_edges(logits: Tensor, offsets: Tensor, sources: Tensor, neighbours: Tensor) -> Pair:
    outputs = empty(logits, *logits.shape[:2], logits.shape[3]), empty(logits, *logits.shape)
    parts = _edge_parts(sources, neighbours)
    launch(weighted.softmax, parts, logits, offsets, sources, neighbours, *outputs)
    return outputs


def softmax_edge_gradients(upstream: Tensor, out: Tensor, weights: Tensor, *graph: Tensor) -> Pair:
    outputs = empty(weights, *weights.shape), empty(weights, *weights.shape)
    parts = parts_for(weights.numel())
    launch(weighted.softmax_gradients, parts, upstream, out, weights, *graph, *outputs)
    return outputs
