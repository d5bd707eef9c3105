"""Runs numba kernels on torch's tensors and on torch's own threads."""

import ctypes
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

_Callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_SERIAL_WORK = 2**18
_HUGE_PAGE = 2**21
_CACHE_LINE = 64


def parts_for(work: int) -> int:
    """The threads worth waking for about this many memory accesses."""
    return torch.get_num_threads() if work > _SERIAL_WORK else 1


def launch(kernel: Callable[..., None], parts: int, *arguments: Any) -> None:
    """Call `kernel(part, parts, *arguments)` for every part. Outputs must be contiguous."""
    arrays = [
        each.detach().contiguous().numpy() if isinstance(each, Tensor) else each
        for each in arguments
    ]
    if parts == 1:
        return kernel(0, 1, *arrays)
    waiting = iter(range(parts))
    errors: list[BaseException] = []

    def work(_: object) -> None:
        try:
            for part in waiting:
                kernel(part, parts, *arrays)
        except BaseException as error:  # Ctrl-C too, which ctypes would swallow.
            errors.append(error)

    if team := _openmp_team():
        team(_Callback(work), None, parts, 0)
    else:
        with ThreadPoolExecutor(parts) as pool:
            pool.map(work, range(parts))
    if errors:
        raise errors[0]


@cache
def _openmp_team() -> Callable[..., None] | None:
    """Torch's idle OpenMP threads spin, so threads of our own would fight them for the cores."""
    return getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)


def empty(like: Tensor, *shape: int) -> Tensor:
    """A new tensor. A large one comes from numpy, which asks for huge pages and so faults less."""
    size = math.prod(shape) * like.element_size()
    if size < 2 * _HUGE_PAGE:
        return like.new_empty(shape)
    block = np.empty(size + _CACHE_LINE, np.uint8)
    start = -block.ctypes.data % _CACHE_LINE
    return torch.from_numpy(block[start : start + size].view(f"f{like.itemsize}").reshape(shape))
