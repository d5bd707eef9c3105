"""Differentiable passes over a graph whose edge values are sources[neighbours] + centres.

`sources` is (B, N, C), `centres` (B, S, C) and `neighbours` (B, S, K). Any linear map of a point
and its neighbour has this form, so it takes two products a point instead of one an edge.
"""

from typing import Any

from torch import Tensor
from torch.autograd.function import Function, once_differentiable

from da3d_bench.ops.dispatch import primitives_for
from da3d_bench.ops.packing import Packing


def gather_max(sources: Tensor, neighbours: Tensor) -> Tensor:
    """The max over each centre's neighbours, (B, S, C)."""
    if len(neighbours.shape) != 3 or neighbours.shape[0] != sources.shape[0]:
        raise ValueError(
            f"Neighbours {tuple(neighbours.shape)} are not (B, S, K) for these clouds."
        )
    return _GatherMax.apply(sources, neighbours)


def set_max(sets: Tensor) -> Tensor:
    """The max of (..., K, C) over K, whose gradient goes to the first winner."""
    return _GatherMax.apply(sets.flatten(0, -3), None).view(*sets.shape[:-2], sets.shape[-1])


def edge_moments(sources: Tensor, centres: Tensor, neighbours: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and the biased variance of each cloud's edges, (B, C)."""
    return _EdgeMoments.apply(sources, _fitted(centres, sources, neighbours), neighbours)


def edge_features(
    sources: Tensor,
    centres: Tensor,
    neighbours: Tensor,
    slope: float = 1.0,
    packing: Packing | None = None,
) -> Tensor:
    """The edges after a leaky ReLU: (B, S, K, C), or packed rows."""
    centres = _fitted(centres, sources, neighbours)
    return _EdgeFeatures.apply(sources, centres, neighbours, float(slope), packing)


def attend(logits: Tensor, offsets: Tensor, sources: Tensor, neighbours: Tensor) -> Tensor:
    """The mean of sources[neighbours] + offsets (B, S, K, C), weighted by a softmax over K."""
    shape = (sources.shape[0], *neighbours.shape[1:], sources.shape[2])
    if not (logits.shape == offsets.shape == shape and neighbours.shape == shape[:3]):
        raise ValueError(
            f"Logits {tuple(logits.shape)}, offsets {tuple(offsets.shape)} and neighbours "
            f"{tuple(neighbours.shape)} do not fit these clouds: give (B, S, K, C) and (B, S, K)."
        )
    return _Attend.apply(logits, offsets, sources, neighbours)


def pack_balls(points: Tensor, balls: Tensor) -> Packing | None:
    """How to store balls without their padding, or None where shapes must not depend on data."""
    return primitives_for(points).pack(balls)


def _fitted(centres: Tensor, sources: Tensor, neighbours: Tensor) -> Tensor:
    if neighbours.shape[0] != sources.shape[0]:
        raise ValueError(
            f"Neighbours {tuple(neighbours.shape)} are not (B, S, K) for these clouds."
        )
    return centres.expand(*neighbours.shape[:2], sources.shape[2]).contiguous()


class _GatherMax(Function):
    @staticmethod
    def forward(ctx: Any, sources: Tensor, neighbours: Tensor | None) -> Tensor:
        ctx.form, ctx.points = primitives_for(sources), sources.shape[1]
        out, winners = ctx.form.gather_max(sources, neighbours)
        ctx.save_for_backward(winners, neighbours)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None]:
        return ctx.form.scatter_winners(upstream, *ctx.saved_tensors, ctx.points), None


class _EdgeMoments(Function):
    @staticmethod
    def forward(ctx: Any, *graph: Tensor) -> tuple[Tensor, Tensor]:
        ctx.form = primitives_for(graph[0])
        mean, variance = ctx.form.edge_moments(*graph)
        ctx.save_for_backward(*graph, mean)
        return mean, variance

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_mean: Tensor, d_variance: Tensor) -> tuple[Tensor | None, ...]:
        *graph, mean = ctx.saved_tensors
        share = 1 / graph[2][0].numel()
        gain = d_variance * (2 * share)
        constant = (d_mean * share).addcmul_(gain, mean, value=-1)
        return *ctx.form.edge_moment_gradients(*graph, gain, constant), None


class _EdgeFeatures(Function):
    @staticmethod
    def forward(
        ctx: Any,
        sources: Tensor,
        centres: Tensor,
        neighbours: Tensor,
        slope: float,
        packing: Packing | None,
    ) -> Tensor:
        ctx.form, ctx.settings = primitives_for(sources), (slope, packing)
        ctx.save_for_backward(sources, centres, neighbours)
        return ctx.form.edge_features(sources, centres, neighbours, slope, packing)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        gradients = ctx.form.edge_feature_gradients(upstream, *ctx.saved_tensors, *ctx.settings)
        return *gradients, None, None, None


class _Attend(Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, *graph: Tensor) -> Tensor:
        ctx.form = primitives_for(logits)
        out, weights = ctx.form.softmax_edges(logits, *graph)
        ctx.save_for_backward(out, weights, *graph)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        out, *_, sources, neighbours = saved = ctx.saved_tensors
        d_logits, d_offsets = ctx.form.softmax_edge_gradients(upstream, *saved)
        # With no activation the centres' values do not matter, so `out` stands in for them.
        d_sources, _ = ctx.form.edge_feature_gradients(
            d_offsets, sources, out, neighbours, 1.0, None
        )
        return d_logits, d_offsets, d_sources, None
