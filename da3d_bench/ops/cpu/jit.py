"""Compiles a kernel on first use, and keeps the machine code for later processes."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numba
from numba.extending import intrinsic

from da3d_bench.files import cache_dir

# Numba's type stubs lack these settings, and give an intrinsic its definition's signature.
config: Any = numba.config
instruction: Callable[..., Any] = intrinsic
_compiler: Any = partial(numba.njit, error_model="numpy")
_WRITABLE_INSTALL = os.access(Path(__file__).parent, os.W_OK)


def kernel(function: Callable[..., Any]) -> Any:
    """`numba.njit` without the GIL, cached beside the source or else in the user's cache."""
    compiled = _compiler(nogil=True, no_cfunc_wrapper=True)(function)
    chosen = config.CACHE_DIR
    if not (chosen or _WRITABLE_INSTALL):
        config.CACHE_DIR = str(cache_dir() / "kernels")
    with suppress(RuntimeError):  # No folder is writable, so each process compiles.
        compiled.enable_caching()
    config.CACHE_DIR = chosen
    return compiled


def inlined(function: Callable[..., Any]) -> Any:
    """A helper that is compiled into the kernels that call it."""
    return _compiler(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)(function)


@inlined
def share(part: int, parts: int, tasks: int) -> range:
    """The tasks that fall to one of `parts` threads."""
    return range(tasks * part // parts, tasks * (part + 1) // parts)
