"""Prepared clouds on disk: HDF5 shards that never change, each named by its own checksum."""

import io
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from xxhash import xxh3_128_hexdigest

from da3d_bench.data.preparation import Prepared
from da3d_bench.errors import Da3dError
from da3d_bench.files import cache_dir, write_atomically

CACHE_FORMAT = 1
_FACTS = ("strays", "soil_was_cut", "signature", "size")
_TEXTS = ("content", "labelling")
_BY_POINT = ("cloud", "organs", "leaves")
# What rides on a point is gathered before a cloud is cached, so its indices need no room there.
_NOT_KEPT = np.empty(0, np.int64)


def digest(*parts: object) -> str:
    return xxh3_128_hexdigest(msgspec.json.encode(parts, enc_hook=repr, order="sorted"))


class CloudCache:
    """The prepared clouds of one dataset under one preparation, by key."""

    def __init__(self, *identity: object) -> None:
        self.folder = cache_dir() / f"clouds-v{CACHE_FORMAT}" / digest(*identity)
        self._seen: set[Path] = set()

    def read(self, keys: Collection[str]) -> dict[str, Prepared]:
        """Those of the clouds that are in shards not read before. Damaged shards are removed."""
        found: dict[str, Prepared] = {}
        for path in set(self.folder.glob("[!.]*.h5")) - self._seen:
            self._seen.add(path)
            with suppress(OSError):
                content = path.read_bytes()
                if xxh3_128_hexdigest(content) == path.stem:
                    found |= _decode(content, keys)
                else:
                    self._seen.remove(path)
                    path.unlink()
        return found

    def write(self, clouds: Mapping[str, Prepared]) -> None:
        content = _encode(clouds)
        with self._writing():
            write_atomically(self.folder / f"{xxh3_128_hexdigest(content)}.h5", content)

    def read_stamps(self) -> dict[str, str]:
        """The key that each stamp of a file last stood for."""
        with suppress(OSError, ValueError, msgspec.DecodeError):
            stored = (self.folder / "stamps.json").read_bytes()
            check, stamps = msgspec.json.decode(stored, type=tuple[str, dict[str, str]])
            if check == digest(stamps):
                return stamps
        return {}

    def write_stamps(self, stamps: Mapping[str, str]) -> None:
        # They only save time, so a read-only cache that holds every cloud still serves.
        with suppress(Da3dError):
            content = msgspec.json.encode((digest(stamps), stamps))
            write_atomically(self.folder / "stamps.json", content)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Spares a second process the same work. Correctness does not depend on it."""
        from filelock import FileLock

        lock = FileLock(self.folder / ".lock")
        with self._writing():
            self.folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except (OSError, Da3dError) as error:
            cause = getattr(error.__cause__ or error, "strerror", error)
            raise Da3dError(
                f"Cannot write to the cache in {cache_dir()}: {cause}. "
                "Set DA3D_CACHE to a folder that is writable and has free space."
            ) from error


def _encode(clouds: Mapping[str, Prepared]) -> bytes:
    import h5py

    entries = clouds.values()
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as shard:
        shard["keys"] = np.array(list(clouds), "S")
        for name in _BY_POINT:
            shard[name] = np.concatenate([getattr(entry, name) for entry in entries])
        shard["ends"] = np.cumsum([len(entry.cloud) for entry in entries])
        for name in _TEXTS:
            shard[name] = np.array([getattr(entry, name) for entry in entries], "S")
        for fact in _FACTS:
            shard[fact] = [getattr(entry, fact) for entry in entries]
    return buffer.getvalue()


def _decode(content: bytes, wanted: Collection[str]) -> dict[str, Prepared]:
    import h5py

    with h5py.File(io.BytesIO(content)) as shard:
        keys, ends = shard["keys"][:].astype(str).tolist(), shard["ends"][:-1]
        columns: dict[str, Any] = {
            name: np.split(shard[name][:], ends) for name in _BY_POINT if len(shard[name])
        }
        columns |= {name: shard[name][:].astype(str).tolist() for name in _TEXTS}
        columns |= {fact: shard[fact][:] for fact in _FACTS}
    return {
        key: Prepared(indices=_NOT_KEPT, **{name: rows[row] for name, rows in columns.items()})
        for row, key in enumerate(keys)
        if key in wanted
    }
