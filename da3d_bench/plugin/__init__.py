"""Everything a plugin builds on. The names that need torch or numpy are imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from da3d_bench.plugin.hooks import Register, hookimpl

if TYPE_CHECKING:
    from da3d_bench.plugin.backbone import Backbone, Network
    from da3d_bench.plugin.batch import Batch, Outputs, Setting, SourcePool, TargetPool
    from da3d_bench.plugin.combined import Combined
    from da3d_bench.plugin.dataset import Dataset, LabelledPoints, Scan
    from da3d_bench.plugin.encoder import Encoder
    from da3d_bench.plugin.logger import Logger
    from da3d_bench.plugin.method import Method, View, descend
    from da3d_bench.plugin.options import Choice, LogUniform, Uniform, option
    from da3d_bench.plugin.selector import Predictions, Selector
    from da3d_bench.plugin.task import Domain, Preparation, PublishedProtocol, Task

__all__ = [
    "Backbone",
    "Batch",
    "Choice",
    "Combined",
    "Dataset",
    "Domain",
    "Encoder",
    "LabelledPoints",
    "LogUniform",
    "Logger",
    "Method",
    "Network",
    "Outputs",
    "Predictions",
    "Preparation",
    "PublishedProtocol",
    "Register",
    "Scan",
    "Selector",
    "Setting",
    "SourcePool",
    "TargetPool",
    "Task",
    "Uniform",
    "View",
    "descend",
    "hookimpl",
    "option",
]

_NAMES_BY_MODULE = {
    "backbone": ("Backbone", "Network"),
    "batch": ("Batch", "Outputs", "Setting", "SourcePool", "TargetPool"),
    "combined": ("Combined",),
    "dataset": ("Dataset", "LabelledPoints", "Scan"),
    "encoder": ("Encoder",),
    "logger": ("Logger",),
    "method": ("Method", "View", "descend"),
    "options": ("Choice", "LogUniform", "Uniform", "option"),
    "selector": ("Predictions", "Selector"),
    "task": ("Domain", "Preparation", "PublishedProtocol", "Task"),
}


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
