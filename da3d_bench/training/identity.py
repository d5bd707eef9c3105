"""What makes two runs the same run."""

import hashlib

import msgspec

from da3d_bench.code_digest import code_digest
from da3d_bench.plugin.method import Method

CORE_VERSION = 1
"""Raise this when results from before a change may no longer share a table with later ones."""


def digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:12]


def source_digest(plugin: type) -> str:
    """Of all the code that a plugin uses. For a method, that includes what trains and scores it."""
    from da3d_bench.training.experiment import Experiment

    parts = [source_digest(part) for part in getattr(plugin, "parts", {}).values()]
    training = code_digest(Experiment) if issubclass(plugin, Method) else None
    return digest([code_digest(plugin), parts, training])
