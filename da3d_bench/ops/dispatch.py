"""Picks the primitives, which have no autograd, for a tensor's device. `plain` defines them."""

import os
import shutil
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from da3d_bench.ops import plain

_plain_only = ContextVar("plain_only", default=False)


@contextmanager
def plain_torch() -> Iterator[None]:
    """Within this block, passes use torch's own operations, as they do in an export."""
    token = _plain_only.set(True)
    try:
        yield
    finally:
        _plain_only.reset(token)


def primitives_for(tensor: Tensor) -> Any:
    """The module whose primitives are the fastest for this tensor."""
    traced = torch.compiler.is_compiling() or torch.jit.is_tracing()
    if traced or type(tensor) not in (Tensor, nn.Parameter) or _plain_only.get():
        return plain
    if tensor.is_cpu and tensor.dtype in (torch.float32, torch.float64) and tensor.numel():
        return _load("cpu")
    if tensor.is_cuda and tensor.dtype == torch.float32 and _runs_triton(tensor.device):
        return _load("cuda")
    return plain


@cache
def _runs_triton(device: torch.device) -> bool:
    """Triton builds its launcher, so it needs a C compiler and Python's headers."""
    compiler = os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")
    headers = Path(sysconfig.get_path("include"), "Python.h").exists()
    recent = torch.version.cuda and torch.cuda.get_device_capability(device) >= (8, 0)
    return bool(find_spec("triton") and compiler and headers and recent)


@cache
def _load(name: str) -> Any:
    return import_module(f"da3d_bench.ops.{name}.primitives")
