"""Chooses a file's reader, and gives every format the same results and refusals."""

import gzip
import lzma
import os
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from importlib import import_module
from pathlib import Path, PurePath
from typing import IO

import numpy as np

from da3d_bench.data.readers.packed import PACKED_SUFFIXES, unpacked
from da3d_bench.data.readers.scan import (
    AGAIN,
    TEXT_SUFFIXES,
    Column,
    RawScan,
    Source,
    UnreadableError,
    damaged,
)
from da3d_bench.errors import Da3dError

# Named, not imported, so that a format's library loads only when that format is read.
_READERS = {
    ".ply": "ply:read",
    **dict.fromkeys(TEXT_SUFFIXES, "text:read"),
    ".pcd": "pcd:read",
    ".las": "las:read",
    ".laz": "las:read",
    ".e57": "e57:read",
    ".obj": "obj:read",
    ".off": "off:read",
    ".stl": "stl:read",
    ".npy": "arrays:read_npy",
    ".npz": "arrays:read_npz",
    ".h5": "arrays:read_hdf5",
    ".hdf5": "arrays:read_hdf5",
}
SUFFIXES = frozenset({*_READERS, *PACKED_SUFFIXES})

_SIGNATURES = {
    (b"ply\n", b"ply\r"): ".ply",
    (b"# .pcd",): ".pcd",
    (b"lasf",): ".las",
    (b"astm-e57",): ".e57",
    (b"\x93numpy",): ".npy",
    (b"\x89hdf",): ".h5",
    (b"\x1f\x8b",): ".gz",
}
_IMPOSTORS = {
    (b"version https://git-lfs",): "it is a Git LFS pointer, not the scan. Run `git lfs pull`.",
    (b"<!doctype html", b"<html"): "it is a web page, not a scan. Download the raw file again.",
    (b"\x00\x05\x16\x07",): "it is a macOS resource file, not a scan. Use the file without `._`.",
}
_ADVICE = {
    ".mat": "MATLAB files are not read, because a damaged one can crash the program. In MATLAB, "
    "export the N × 3 points with `writematrix(points, 'scan.csv')`.",
    ".tar": "it is a tar archive. Unpack it, and give the scan or its folder.",
}
_MOST_WRAPPINGS = 2


def read_cloud(path: str | os.PathLike[str]) -> np.ndarray:
    """A scan's finite points (a mesh's vertices) as (N, 3) float64, in the file's order and units.

    Raises `Da3dError`, naming the file and the cause, if it cannot be read in full.
    """
    return read_scan(path).points


def read_scan(
    file: str | os.PathLike[str] | IO[bytes],
    *,
    name: str | None = None,
    size: int | None = None,
    columns: Sequence[Column] = (),
) -> RawScan:
    """Read a path, or a seekable binary stream of `size` bytes whose `name` gives the format.

    `columns` asks for more than coordinates, by name or by position from 0.
    """
    try:
        if isinstance(file, str | os.PathLike):
            path = Path(file)
            name = name or str(path)
            if path.exists() and not path.is_file():
                raise UnreadableError("it is not a file. Give the path of one scan.")
            with path.open("rb") as stream:
                return _read(Source(stream, path.stat().st_size, columns, path), name)
        if name is None or size is None:
            raise TypeError("A stream needs its name and size.")
        return _read(Source(file, size, columns, None), name)
    except UnreadableError as error:
        raise Da3dError(f"Cannot read {name}: {error}") from error
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, lzma.LZMAError, EOFError) as error:
        raise Da3dError(f"Cannot read {name}: its archive is damaged ({error}). {AGAIN}") from error
    except OSError as error:
        cause = error.strerror or error
        raise Da3dError(f"Cannot read {name}: {cause}. Check the path and permissions.") from error
    except MemoryError as error:
        raise Da3dError(f"Cannot read {name}: out of memory. Subsample it first.") from error


def _read(source: Source, name: str) -> RawScan:
    packed_size = source.size
    with ExitStack() as copies:
        for _ in range(1 + _MOST_WRAPPINGS):
            if (suffix := _format(source.stream, name)) in _READERS:
                return replace(_finite(_parse(source, suffix)), fields=source.fields)
            source, name = copies.enter_context(
                unpacked(source, name, suffix, SUFFIXES, packed_size)
            )
    raise UnreadableError("it holds archives within archives. Unpack it first.")


def _parse(source: Source, suffix: str) -> RawScan:
    module, function = _READERS[suffix].split(":")
    try:
        with np.errstate(all="ignore"):
            return getattr(import_module(f"{__package__}.{module}"), function)(source)
    except ModuleNotFoundError as error:
        raise UnreadableError(
            f"{suffix} files need the Python module {error.name}, which is not installed. Install "
            "it, which may take a C++ compiler on ARM, or export the scan as PLY."
        ) from error


def _format(stream: IO[bytes], name: str) -> str:
    """The suffix to read by. A signature overrules the name."""
    start = stream.read(256).lower()
    stream.seek(0)
    for signatures, suffix in _SIGNATURES.items():
        if start.startswith(signatures):
            return suffix
    suffix = PurePath(name).suffix.lower()
    if suffix in _ADVICE:
        raise UnreadableError(_ADVICE[suffix])
    if suffix not in SUFFIXES:
        raise UnreadableError(
            "it is not a supported point cloud format. "
            f"Save it as one of: {', '.join(sorted(SUFFIXES))}."
        )
    if not start:
        raise damaged("the file is empty")
    for signatures, cause in _IMPOSTORS.items():
        if start.lstrip().startswith(signatures):
            raise UnreadableError(cause)
    return suffix


def _finite(scan: RawScan) -> RawScan:
    if not len(scan.points):
        raise damaged("it holds no points")
    finite = np.isfinite(scan.points)
    if finite.all():
        return RawScan(np.ascontiguousarray(scan.points), scan.faces, scan.columns)
    keep = finite[:, 0] & finite[:, 1] & finite[:, 2]
    if not keep.any():
        raise damaged("no point has finite coordinates")
    faces = scan.faces
    if faces is not None:
        faces = (np.cumsum(keep) - 1)[faces[keep[faces].all(axis=1)]]
    columns = {key: values[keep] for key, values in scan.columns.items()}
    return RawScan(scan.points.compress(keep, axis=0), faces, columns, every_row=scan.points)
