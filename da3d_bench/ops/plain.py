"""Every primitive in torch's own operations: for any device, for export, and as the definition.

`slope` is a leaky ReLU's: 0 gives ReLU, and 1 no activation. An edge's value is its source's plus
its centre's. `packing` is always None here, because only the CPU form packs.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu, linear

Pair = tuple[Tensor, Tensor]

CHUNK_ELEMENTS = 2**25


def gather(values: Tensor, indices: Tensor) -> Tensor:
    """Each cloud's rows: values (B, N, C) and indices (B, ...) give (B, ..., C)."""
    rows = values.flatten(0, 1).index_select(0, _flat(indices, values.shape[1]))
    return rows.view(*indices.shape, values.shape[2])


def _flat(indices: Tensor, points: int) -> Tensor:
    firsts = torch.arange(indices.shape[0], device=indices.device)[:, None] * points
    return (indices.flatten(1) + firsts).flatten()


def farthest_points(points: Tensor, count: int) -> Tensor:
    axes = points.permute(2, 0, 1).contiguous()

    def step(distances: Tensor, _: Tensor) -> Pair:
        chosen = distances.argmax(1, keepdim=True)
        x, y, z = (axes - axes.gather(2, chosen.expand(3, -1, -1))).square().unbind()
        return torch.minimum(distances, x + y + z), chosen

    distances, steps = torch.full_like(axes[0], torch.inf), points.new_zeros(count)
    if torch.compiler.is_exporting():
        from torch._higher_order_ops import scan

        return scan(step, distances, steps)[1].squeeze(2).T
    order = []
    for _ in range(count):
        distances, chosen = step(distances, steps)
        order.append(chosen)
    return torch.cat(order, 1)


def distances(queries: Tensor, points: Tensor) -> Tensor:
    """Squared distances (B, S, N): exact in 3D, and otherwise less the query's squared norm."""
    if points.shape[2] != 3:
        return torch.baddbmm(points.square().sum(2)[:, None], queries * -2, points.mT)
    gaps = [queries[:, :, None, axis] - points[:, None, :, axis] for axis in range(3)]
    return gaps[0] * gaps[0] + gaps[1] * gaps[1] + gaps[2] * gaps[2]


def search(queries: Tensor, points: Tensor, select: Callable[[Tensor], Tensor]) -> Tensor:
    """`select` on the distances, for as many queries at a time as fit a fixed budget."""
    if torch.compiler.is_exporting():
        return select(distances(queries, points))
    chunks = queries.split(max(1, CHUNK_ELEMENTS // max(1, len(points) * points.shape[1])), 1)
    found = [select(distances(chunk, points)) for chunk in chunks]
    return found[0] if len(found) == 1 else torch.cat(found, 1)


def knn(queries: Tensor, points: Tensor, k: int) -> Tensor:
    return search(queries, points, lambda rows: rows.topk(k, largest=False).indices)


def ball_query(queries: Tensor, points: Tensor, radius: float, k: int) -> Tensor:
    outside = points.shape[1]
    places = torch.arange(outside, device=points.device, dtype=torch.float32)

    def select(rows: Tensor) -> Tensor:
        found = torch.where(rows <= radius**2, places, outside).topk(k, largest=False).values.long()
        return torch.where(found == outside, found[:, :, :1] % outside, found)

    return search(queries, points, select)


def pack(neighbours: Tensor) -> None:
    return None


def activate(values: Tensor, slope: float) -> Tensor:
    if slope == 1:
        return values
    return leaky_relu(values, slope) if slope else values.relu()


def _gated(upstream: Tensor, values: Tensor, slope: float) -> Tensor:
    return torch.where(values > 0, upstream, upstream * slope)


def product(
    rows: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    slope: float = 1.0,
    addend: Tensor | None = None,
) -> Tensor:
    values = linear(rows, weight, bias)
    return activate(values if addend is None else values + addend, slope)


def add_product(total: Tensor, rows: Tensor, weight: Tensor, bias: Tensor, packing: None) -> None:
    total.addmm_(rows, weight.T).add_(bias)


def transposed_product(a: Tensor, b: Tensor) -> Tensor:
    return a.T @ b


def near_mean(rows: Tensor) -> Tensor:
    """A pivot, from which one pass can sum squares without cancellation."""
    return rows[:: max(1, len(rows) // 61)].mean(0)


def covariance(rows: Tensor, packing: None) -> Pair:
    mean = rows.mean(0)
    centred = rows - mean
    return mean, centred.T @ centred / len(rows)


def moments(rows: Tensor, packing: None) -> Pair:
    variance, mean = torch.var_mean(rows, 0, correction=0)
    return mean, variance


def normaliser(
    mean: Tensor, variance: Tensor, gamma: Tensor, beta: Tensor, eps: float, correction: float
) -> tuple[Tensor, ...]:
    """Batch norm's scale and shift, 1 / deviation, and the variance × `correction`."""
    variance = variance.clamp(min=0)
    inverse = torch.rsqrt(variance + eps)
    scale = gamma * inverse
    return scale, beta.addcmul(mean, scale, value=-1), inverse, variance * correction


def normaliser_gradients(
    d_scale: Tensor, d_shift: Tensor, mean: Tensor, scale: Tensor, inverse: Tensor
) -> tuple[Tensor, ...]:
    """For the mean, the variance and gamma."""
    d_gamma = d_scale.addcmul(mean, d_shift, value=-1) * inverse
    return -scale * d_shift, -0.5 * d_gamma * scale * inverse, d_gamma


def affine(rows: Tensor, scale: Tensor, shift: Tensor, slope: float) -> Tensor:
    return activate(rows * scale + shift, slope)


def add_affine(total: Tensor, rows: Tensor, scale: Tensor, shift: Tensor, packing: None) -> None:
    total.addcmul_(rows, scale).add_(shift)


def affine_gradients(
    upstream: Tensor, rows: Tensor, scale: Tensor, shift: Tensor, slope: float
) -> tuple[Tensor, Tensor, Tensor]:
    gated = _gated(upstream, rows * scale + shift, slope)
    return gated * scale, (gated * rows).sum(0), gated.sum(0)


def affine_pool(sets: Tensor, scale: Tensor, shift: Tensor, slope: float) -> tuple[Tensor, ...]:
    """The max and the sum of `affine` over each set (G, K, C), and where the max is."""
    values = affine(sets, scale, shift, slope)
    maxima, winners = values.max(1)
    return maxima, values.sum(1), winners


def affine_pool_gradients(
    d_maxima: Tensor,
    d_totals: Tensor,
    winners: Tensor,
    sets: Tensor,
    scale: Tensor,
    shift: Tensor,
    slope: float,
) -> tuple[Tensor, ...]:
    upstream = scatter_winners(d_maxima[:, None], winners[:, None], None, sets.shape[1])
    upstream = (upstream + d_totals[:, None]).flatten(0, 1)
    d_rows, *rest = affine_gradients(upstream, sets.flatten(0, 1), scale, shift, slope)
    return d_rows.view(sets.shape), *rest


def product_max(sets: Tensor, weight: Tensor, packing: None) -> Pair:
    """The max of sets (G, K, C) @ weight.T over K, and where each is."""
    if torch.compiler.is_exporting():
        return linear(sets, weight).max(1)
    chunks = sets.split(max(1, CHUNK_ELEMENTS // (sets.shape[1] * len(weight))))
    values, winners = zip(*(linear(chunk, weight).max(1) for chunk in chunks), strict=True)
    return torch.cat(values), torch.cat(winners)


def product_max_gradients(
    upstream: Tensor, sets: Tensor, weight: Tensor, winners: Tensor, packing: None
) -> Pair:
    d_sets = _scatter(upstream[:, :, None] * weight, winners, sets.shape[1])
    return d_sets, (gather(sets, winners) * upstream[:, :, None]).sum(0)


def _scatter(values: Tensor, indices: Tensor, points: int) -> Tensor:
    """The transpose of `gather`."""
    total = values.new_zeros(len(values) * points, values.shape[-1])
    total.index_add_(0, _flat(indices, points), values.flatten(0, -2))
    return total.unflatten(0, (len(values), points))


def gather_max(sources: Tensor, neighbours: Tensor | None) -> Pair:
    """The max over each centre's neighbours, or over the whole cloud, and which source gave it."""
    if neighbours is None:
        return sources.max(1, keepdim=True)
    values, slots = gather(sources, neighbours).max(2)
    return values, neighbours.gather(2, slots)


def scatter_winners(
    upstream: Tensor, winners: Tensor, neighbours: Tensor | None, points: int
) -> Tensor:
    if neighbours is None:
        return (winners == torch.arange(points, device=winners.device)[:, None]) * upstream
    total = upstream.new_zeros(len(upstream), points, upstream.shape[2])
    return total.scatter_add_(1, winners, upstream)


def _edges(sources: Tensor, centres: Tensor, neighbours: Tensor) -> Tensor:
    return gather(sources, neighbours) + centres[:, :, None]


def edge_moments(sources: Tensor, centres: Tensor, neighbours: Tensor) -> Pair:
    """The mean and variance of each cloud's edges, (B, C)."""
    edges = _edges(sources, centres, neighbours).flatten(1, 2)
    mean = edges.mean(1)
    centred = edges - mean[:, None]
    return mean, (centred * centred).mean(1)


def edge_moment_gradients(
    sources: Tensor, centres: Tensor, neighbours: Tensor, gain: Tensor, constant: Tensor
) -> Pair:
    """For the sources and centres, when an edge's is its value × gain + constant."""
    each = _edges(sources, centres, neighbours) * gain[:, None, None] + constant[:, None, None]
    return _scatter(each, neighbours, sources.shape[1]), each.sum(2)


def edge_features(
    sources: Tensor, centres: Tensor, neighbours: Tensor, slope: float, packing: None
) -> Tensor:
    return activate(_edges(sources, centres, neighbours), slope)


def edge_feature_gradients(
    upstream: Tensor,
    sources: Tensor,
    centres: Tensor,
    neighbours: Tensor,
    slope: float,
    packing: None,
) -> Pair:
    each = _gated(upstream, _edges(sources, centres, neighbours), slope)
    return _scatter(each, neighbours, sources.shape[1]), each.sum(2)


def softmax_edges(logits: Tensor, offsets: Tensor, sources: Tensor, neighbours: Tensor) -> Pair:
    """The mean of sources[neighbours] + offsets under the logits' softmax, and that softmax."""
    weights = logits.softmax(2)
    return (weights * (gather(sources, neighbours) + offsets)).sum(2), weights


def softmax_edge_gradients(
    upstream: Tensor,
    out: Tensor,
    weights: Tensor,
    offsets: Tensor,
    sources: Tensor,
    neighbours: Tensor,
) -> Pair:
    """For the logits and the offsets."""
    d_offsets = weights * upstream[:, :, None]
    return d_offsets * (gather(sources, neighbours) + offsets - out[:, :, None]), d_offsets


def blend(sources: Tensor, neighbours: Tensor, weights: Tensor) -> Tensor:
    """The sum of each centre's neighbours, with `weights` (B, S, K)."""
    return (gather(sources, neighbours) * weights[..., None]).sum(2)


def blend_gradients(upstream: Tensor, neighbours: Tensor, weights: Tensor, points: int) -> Tensor:
    return _scatter(upstream[:, :, None] * weights[..., None], neighbours, points)
