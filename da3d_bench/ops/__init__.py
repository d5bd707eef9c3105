"""Primitives for point networks, fast on each device.

They are imported on first use, because `ops.cpu.sampling` also serves code that has no torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from da3d_bench.ops.dense import linear, linear_max
    from da3d_bench.ops.dispatch import plain_torch
    from da3d_bench.ops.edges import (
        attend,
        edge_features,
        edge_moments,
        gather_max,
        pack_balls,
        set_max,
    )
    from da3d_bench.ops.geometry import (
        ball_query,
        farthest_levels,
        farthest_points,
        gather,
        interpolate,
        knn,
    )

__all__ = [
    "attend",
    "ball_query",
    "edge_features",
    "edge_moments",
    "farthest_levels",
    "farthest_points",
    "gather",
    "gather_max",
    "interpolate",
    "knn",
    "linear",
    "linear_max",
    "pack_balls",
    "plain_torch",
    "set_max",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    homes = (
        import_module(f"{__name__}.{home}") for home in ("geometry", "dense", "edges", "dispatch")
    )
    return globals().setdefault(
        name, next(vars(home)[name] for home in homes if name in vars(home))
    )
