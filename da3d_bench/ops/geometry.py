"""Sampling and neighbour search on batches of equal clouds (B, N, C). Indices are per cloud."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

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
    nearest = knn(queries, points, 3)
    squares = (gather(points, nearest) - queries[:, :, None]).square().sum(3)
    weights = 1 / squares.clamp(min=1e-8)  # The ONNX optimiser drops the addition of so little.
    weights = weights / weights.sum(2, keepdim=True)
    return (gather(features, nearest) * weights[..., None]).sum(2)


def _checked(queries: Tensor, points: Tensor, k: int) -> int:
    if not (queries.ndim == points.ndim == 3 and queries.shape[::2] == points.shape[::2] and k > 0):
        raise ValueError(
            f"Cannot find {k} neighbours of {tuple(queries.shape)} in {tuple(points.shape)}: "
            "give (B, S, C) and (B, N, C)."
        )
    return min(k, points.shape[1])
