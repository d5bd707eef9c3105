"""A benchmark for unsupervised domain adaptation on 3D point clouds."""

from importlib import import_module
from typing import Any

from da3d_bench.errors import Da3dError

# Imported on first use, so that the command line starts without torch.
_HOMES = {
    "create_backbone": "da3d_bench.plugin.backbone",
    "load_model": "da3d_bench.deploy",
    "load_results": "da3d_bench.results.load",
    "measure_traits": "da3d_bench.deploy.labelled_scans",
    "read_cloud": "da3d_bench.data.readers",
    "run": "da3d_bench.training.api",
    "sweep": "da3d_bench.sweeps.api",
}

__all__ = ["Da3dError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
