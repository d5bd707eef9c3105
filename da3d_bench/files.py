"""Where files live, and how they are written."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path

from da3d_bench.errors import Da3dError


def cache_dir() -> Path:
    """The folder for prepared clouds and compiled kernels: `DA3D_CACHE`, or the user's cache."""
    return Path(os.environ.get("DA3D_CACHE") or user_cache_path("da3d-bench")).expanduser()


def data_dir(given: str | Path | None = None) -> Path:
    """The folder of archives and unpacked datasets: as given, or `DA3D_DATA`, or `./data`."""
    return Path(given or os.environ.get("DA3D_DATA") or "data").expanduser()


@contextmanager
def atomic_path(path: Path, replace: bool = True) -> Iterator[Path]:
    """A temporary path that becomes `path` if the block succeeds, and is removed if not."""
    partial = path.with_name(f".{path.stem}.{uuid.uuid4().hex[:8]}.partial{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        with partial.open("r+b") as written:
            os.fsync(written.fileno())
        if not replace:
            _reserve(path)
        partial.replace(path)
    except OSError as error:
        raise Da3dError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Choose a folder that is writable and has free space."
        ) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def write_atomically(path: Path, content: bytes | str, replace: bool = True) -> None:
    """Write the whole file, text as UTF-8, or leave what was there."""
    with atomic_path(path, replace) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def refuse_existing(*paths: Path) -> None:
    for path in filter(os.path.lexists, paths):
        raise _taken(path, "exists already")


def check_replaceable(path: Path, mark: str, force: bool) -> None:
    """Unless forced, refuse to replace a file that lacks the mark of having been generated."""
    if force or not os.path.lexists(path):
        return
    with suppress(OSError):
        content = path.read_bytes()
        # A PDF keeps its creator at the end. In text, a mention further down is no mark.
        if mark.encode() in (content if path.suffix == ".pdf" else content[:200]):
            return
    raise _taken(path, "was not written by this command")


def _reserve(path: Path) -> None:
    """Of two commands that finish at the same time, only one can create the file."""
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        raise _taken(path, "exists already") from None


def _taken(path: Path, why: str) -> Da3dError:
    return Da3dError(
        f"{path} {why}, so it is left alone. Give --force to replace it, or write elsewhere."
    )
