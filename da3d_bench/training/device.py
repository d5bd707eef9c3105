"""Making work on a device repeatable, and describing that device for a record."""

import os
import platform
import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch

from da3d_bench.results.record import Environment


@contextmanager
def repeatable(seed: int, device: torch.device) -> Iterator[None]:
    """Seed every global generator and pick deterministic kernels, then restore the caller's."""
    with ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state())
        restore.enter_context(torch.random.fork_rng([device] if device.type == "cuda" else []))
        random.seed(seed)
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            restore.enter_context(torch.cuda.device(device))
            restore.callback(
                torch.use_deterministic_algorithms,
                torch.are_deterministic_algorithms_enabled(),
                warn_only=torch.is_deterministic_algorithms_warn_only_enabled(),
            )
            os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
            torch.cuda.manual_seed(seed)
            torch.use_deterministic_algorithms(True, warn_only=True)
            torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
        yield


def describe_environment(device: torch.device) -> Environment:
    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else _processor()
    return Environment(device.type, hardware, torch.get_num_threads(), _versions())


@cache
def _versions() -> dict[str, str]:
    packages = {name: version(name) for name in ("da3d-bench", "torch", "numpy", "numba")}
    return packages | {"python": platform.python_version()}


@cache
def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor() or platform.machine())
