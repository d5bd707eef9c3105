"""NumPy and HDF5 files: finds the one array that holds the points, and loads only that."""

import math
import re
import threading
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import IO, Any

import numpy as np

from da3d_bench.data.readers.scan import (
    RawScan,
    Source,
    UnreadableError,
    check_count,
    cut_short,
    excerpt,
    library_errors,
    named_axes,
)

_MOST_COLUMNS = 128
_LIKELY = re.compile(
    r"points?|pts|xyz\w*|coord\w*|pos(itions?)?|vert\w*|(point_?)?cloud|pcd?", re.I
)
_UNLIKELY = re.compile(
    r"normal|colou?r|rgb|face|triangle|label|feat|pose|transform|matrix|rotation|trinsic|box", re.I
)
# numpy parses a header with `ast`, which in Python 3.11 and 3.12 can fail in two threads at once.
_PARSING_HEADER = threading.Lock()


@dataclass(frozen=True)
class _Array:
    shape: tuple[int, ...]
    kind: np.dtype
    load: Callable[[], np.ndarray]

    @property
    def squeezed(self) -> tuple[int, ...]:
        return self.shape[1:] if len(self.shape) == 3 and self.shape[0] == 1 else self.shape

    @property
    def channels_first(self) -> bool:
        return 3 <= self.squeezed[0] <= 16 < self.squeezed[1]

    @property
    def count(self) -> int | None:
        """How many points it would hold; `None` if it cannot be a cloud."""
        if self.kind.names:
            has_axes = {"x", "y", "z"} <= {name.lower() for name in self.kind.names}
            return math.prod(self.shape) if has_axes else None
        if self.kind.kind not in "fiu" or len(self.squeezed) != 2:
            return None
        count, columns = self.squeezed[::-1] if self.channels_first else self.squeezed
        return count if 3 <= columns <= _MOST_COLUMNS else None


def read_npy(source: Source) -> RawScan:
    with library_errors("a NumPy file"):
        return _scan({"": _npy(lambda: source.stream, source.size)}, source)


def read_npz(source: Source) -> RawScan:
    with source.on_disk() as path, library_errors("an npz file"), zipfile.ZipFile(path) as archive:
        arrays = {
            member.filename[:-4]: _npy(partial(archive.open, member), member.file_size)
            for member in archive.infolist()
            if member.filename.endswith(".npy")
        }
        return _scan(arrays, source)


def read_hdf5(source: Source) -> RawScan:
    import h5py

    arrays = {}

    def collect(name: str, item: object) -> None:
        # `visititems` follows no links; these two are the other ways to name another file.
        if isinstance(item, h5py.Dataset) and not (item.external or item.is_virtual):
            arrays[str(name)] = _Array(item.shape or (), item.dtype, partial(_load_hdf5, item))

    with (
        source.on_disk() as path,
        library_errors("an HDF5 file"),
        h5py.File(path, "r", locking=False) as file,
    ):
        file.visititems(collect)
        return _scan(arrays, source)


def _load_hdf5(dataset: Any) -> np.ndarray:
    """HDF5 would give zeros for the parts that were never written."""
    if dataset.chunks:
        chunks = math.prod(map(math.ceil, np.divide(dataset.shape, dataset.chunks)))
        complete = dataset.id.get_num_chunks() >= chunks
    else:
        complete = dataset.nbytes <= dataset.id.get_storage_size() <= dataset.file.id.get_filesize()
    if not complete:
        raise cut_short(max(dataset.shape))
    return np.asarray(dataset)


def _npy(open_stream: Callable[[], IO[bytes]], size: int) -> _Array:
    stream, npy = open_stream(), np.lib.format
    is_first_version = npy.read_magic(stream) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    with _PARSING_HEADER:
        shape, by_column, kind = read_header(stream)
    start, length = stream.tell(), math.prod(shape) * kind.itemsize
    if not kind.hasobject and length > size - start:
        raise cut_short(max(shape, default=1))

    def load() -> np.ndarray:
        stream.seek(start)
        values = np.frombuffer(bytearray(stream.read(length)), kind)
        return values.reshape(shape, order="F" if by_column else "C")

    return _Array(shape, kind, load)


def _scan(arrays: Mapping[str, _Array], source: Source) -> RawScan:
    columns = _separate_columns(arrays)
    if columns:
        names = list(columns)
        check_count(math.prod(columns["x"].shape))
        return _from_columns(names, lambda at: columns[names[at]].load().ravel(), source)
    array = _choose(arrays)
    check_count(array.count or 0)
    values = array.load()
    if fields := values.dtype.names:
        return _from_columns(list(fields), lambda at: values[fields[at]].ravel(), source)
    table = values.reshape(array.squeezed)
    table = table if array.channels_first else table.T
    return _from_columns([*"xyz", *[""] * (len(table) - 3)], table.__getitem__, source)


def _from_columns(names: list[str], column: Callable[[int], np.ndarray], source: Source) -> RawScan:
    points = np.stack([column(at) for at in named_axes(names)], axis=1, dtype=np.float64)
    extras = {key: column(at).astype(np.float64) for key, at in source.extras(names).items()}
    return RawScan(points, None, extras)


def _last_name(name: str) -> str:
    return name.rpartition("/")[2].lower()


def _separate_columns(arrays: Mapping[str, _Array]) -> dict[str, _Array]:
    """Arrays named x, y and z, with the others of their shape."""
    axes = [array for name, array in arrays.items() if _last_name(name) in ("x", "y", "z")]
    columns = {
        _last_name(name): array
        for name, array in arrays.items()
        if axes and array.shape == axes[0].shape != () and array.kind.kind in "fiu"
    }
    return columns if len(axes) == 3 and {"x", "y", "z"} <= set(columns) else {}


def _choose(arrays: Mapping[str, _Array]) -> _Array:
    tables = [name for name, array in arrays.items() if len(array.shape) > 1 or array.kind.names]
    likely = [name for name in tables if _LIKELY.fullmatch(_last_name(name))]
    plausible = [name for name in tables if not _UNLIKELY.search(_last_name(name))]
    chosen = [name for name in likely or plausible if arrays[name].count is not None]
    if len(chosen) == 1:
        return arrays[chosen[0]]
    if chosen:
        raise UnreadableError(
            f"several of its arrays could be the points ({excerpt(', '.join(chosen))}). "
            "Save one scan a file, and name its array `points`."
        )
    if any(array.kind.hasobject for array in arrays.values()):
        raise UnreadableError(
            "it holds pickled Python objects, which are never loaded, and no array of points. "
            "Save the points as a numeric N × 3 array."
        )
    found = ", ".join(f"{name} {array.shape}".strip() for name, array in arrays.items())
    instead = f", only {excerpt(found)}" if found else " of its own"
    raise UnreadableError(
        f"it holds no N × 3 array of points{instead}. Save one scan a file, as an N × 3 array."
    )
