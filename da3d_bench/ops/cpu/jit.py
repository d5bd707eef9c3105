"""Compiles a kernel on first use, and keeps the machine code for later processes."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import IndexDataCacheFile
from numba.extending import intrinsic
from xxhash import xxh3_64_digest

from da3d_bench.files import cache_dir

# Numba's type stubs lack these settings, and give an intrinsic its definition's signature.
config: Any = numba.config
instruction: Callable[..., Any] = intrinsic
_compiler: Any = partial(numba.njit, error_model="numpy")
_WRITABLE_INSTALL = os.access(Path(__file__).parent, os.W_OK)


class _CheckedCacheFiles(IndexDataCacheFile):
    """Numba runs whatever its cache holds. Here a file that fails its checksum counts as absent."""

    def load(self, key: Any) -> Any:
        # After a lost index, a data file's name may pass to another signature.
        saved_key, code = super().load(key) or (None, None)
        return code if saved_key == key else None

    def save(self, key: Any, data: Any) -> None:
        with suppress(OSError):  # A full disk only costs the next process a compilation.
            super().save(key, (key, data))

    def _load_index(self) -> Any:
        return super()._load_index() if _is_intact(self._index_path) else {}

    def _load_data(self, name: str) -> Any:
        return super()._load_data(name) if _is_intact(self._data_path(name)) else None

    @contextmanager
    def _open_for_write(self, filepath: str) -> Iterator[io.BytesIO]:
        yield (content := io.BytesIO())
        with super()._open_for_write(filepath) as file:
            file.write(content.getvalue() + xxh3_64_digest(content.getvalue()))


def _is_intact(path: str) -> bool:
    try:
        content = Path(path).read_bytes()
    except OSError:
        return False
    return xxh3_64_digest(content[:-8]) == content[-8:]


def kernel(function: Callable[..., Any]) -> Any:
    """`numba.njit` without the GIL, cached beside the source or else in the user's cache."""
    compiled = _compiler(nogil=True, no_cfunc_wrapper=True)(function)
    chosen = config.CACHE_DIR
    if not (chosen or _WRITABLE_INSTALL):
        config.CACHE_DIR = str(cache_dir() / "kernels")
    with suppress(RuntimeError):  # No folder is writable, so each process compiles.
        compiled.enable_caching()
        compiled._cache._cache_file.__class__ = _CheckedCacheFiles
    config.CACHE_DIR = chosen
    return compiled


def inlined(function: Callable[..., Any]) -> Any:
    """A helper that is compiled into the kernels that call it."""
    return _compiler(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)(function)


@inlined
def share(part: int, parts: int, tasks: int) -> range:
    """The tasks that fall to one of `parts` threads."""
    return range(tasks * part // parts, tasks * (part + 1) // parts)
