"""Sampling and neighbour search on batches of equal clouds (B, N, C). Indices are per cloud."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import Function, once_differentiable

from da3d_bench.ops.dispatch import primitives_for
from da3d_bench.ops.plain import gather

__all__ = ["ball_query", "farthest_levels", "farthest_points", "gather", "interpolate", "knn"]


def farthest_points(points: Tensor, count: int) -> Tensor:
    """Indices (B, count), from point 0, each the farthest from those before it."""
    if points.ndim != 3 or points.shape[2] != 3 or count < 1:
        raise ValueError(f"Cannot sample {count} of points {tuple(points.shape)}: give (B, N, 3).")
    return primitives_for(points).farthest_points(points.detach(), count)


def farthest_levels(points: Tensor, counts: Sequence[int]) -> list[Callable[[Tensor], Tensor]]:
    """For each of the falling `counts`, a function from the level above's rows to this level's.

    Sampling a farthest-point sample gives a prefix of it, so only the first level is searched.
    """
    first = partial(gather, indices=farthest_points(points, counts[0]))
    return [first, *(partial(torch.narrow, dim=1, start=0, length=count) for count in counts[1:])]


def knn(queries: Tensor, points: Tensor, k: int) -> Tensor:
    """Indices (B, S, k) of each query's nearest points, the nearest first. k is at most N."""
    k = _checked(queries, points, k)
    return primitives_for(points).knn(queries.detach(), points.detach(), k)


def ball_query(queries: Tensor, points: Tensor, radius: float, k: int) -> Tensor:
    """Indices (B, S, k) of the first points within `radius` in 3D. k is at most N.

    A ball is padded with its first point. An empty one holds point 0.
    """
    k = _checked(queries, points, k)
    if points.shape[2] != 3:
        raise ValueError(f"Cannot query balls in points {tuple(points.shape)}: give (B, N, 3).")
    return primitives_for(points).ball_query(queries.detach(), points.detach(), float(radius), k)


def interpolate(queries: Tensor, points: Tensor, features: Tensor) -> Tensor:
    """Features (B, S, C) at the queries, from the 3 nearest by inverse squared distance."""
    if features.shape[:-1] != points.shape[:2]:
        raise ValueError(
            f"Features {tuple(features.shape)} are not (B, N, C) for points {tuple(points.shape)}."
        )
    nearest = knn(queries, points, 3)
    squares = (gather(points, nearest) - queries[:, :, None]).square().sum(3)
    weights = 1 / squares.clamp(min=1e-8)  # The ONNX optimiser drops the addition of so little.
    weights = weights / weights.sum(2, keepdim=True)
    return _Blend.apply(features, nearest, weights)


class _Blend(Function):
    @staticmethod
    def forward(ctx: Any, sources: Tensor, neighbours: Tensor, weights: Tensor) -> Tensor:
        ctx.form = primitives_for(sources)
        ctx.save_for_backward(sources, neighbours, weights)
        return ctx.form.blend(sources, neighbours, weights)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        (sources, neighbours, weights), d_weights = ctx.saved_tensors, None
        if ctx.needs_input_grad[2]:
            d_weights = (gather(sources, neighbours) * upstream[:, :, None]).sum(3)
        d_sources = ctx.form.blend_gradients(upstream, neighbours, weights, sources.shape[1])
        return d_sources, None, d_weights


def _checked(queries: Tensor, points: Tensor, k: int) -> int:
    if not (queries.ndim == points.ndim == 3 and queries.shape[::2] == points.shape[::2] and k > 0):
        raise ValueError(
            f"Cannot find {k} neighbours of {tuple(queries.shape)} in {tuple(points.shape)}: "
            "give (B, S, C) and (B, N, C)."
        )
    return min(k, points.shape[1])
