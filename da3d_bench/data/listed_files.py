"""Files in a folder or a zip, seen the same way."""

import os
import time
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np

from da3d_bench.errors import Da3dError
from da3d_bench.plugin.dataset import Checksum

if TYPE_CHECKING:
    from da3d_bench.data.readers import RawScan

# Some file systems keep times in steps of two seconds, so a newer file may change unnoticed.
SETTLED_SECONDS = 2.0
SYSTEM_FOLDERS = {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "system volume information"}


@dataclass(frozen=True)
class ListedFile:
    name: str
    """Its path below the folder or zip that was listed, with forward slashes."""
    path: Path
    """The file itself, or the zip that holds it."""
    member: tuple[zipfile.ZipFile, zipfile.ZipInfo] | None = None

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with (
                self.member[0].open(self.member[1]) if self.member else self.path.open("rb") as file
            ):
                yield file
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
            raise Da3dError(
                f"{self.name} is damaged in {self.path.name} ({error}). Get the archive again."
            ) from error
        except OSError as error:
            raise Da3dError(f"Cannot read {self.name}: {error.strerror or error}.") from error

    def points(self, every_row: bool = False) -> np.ndarray:
        """The scan's points. A mesh with few vertices is sampled on its surface."""
        from da3d_bench.data.readers import surface_points

        raw = self.scan()
        if every_row and raw.every_row is not None and raw.faces is None:
            return raw.every_row
        return surface_points(raw)

    def scan(self, columns: Sequence[str | int] = ()) -> "RawScan":
        """The points, with those of the named or numbered columns that the file has."""
        from da3d_bench.data.readers import read_scan

        if not self.member:
            return read_scan(self.path, name=self.name, columns=columns)
        with self.open() as stream:
            return read_scan(stream, name=self.name, size=self.member[1].file_size, columns=columns)

    def checksum(self) -> str:
        """The same for a zip's member and for that member unpacked."""
        if self.member:
            return f"{self.member[1].file_size}:{self.member[1].CRC}"
        size = crc = 0
        with self.open() as stream:
            while block := stream.read(1 << 20):
                size, crc = size + len(block), zlib.crc32(block, crc)
        return f"{size}:{crc}"

    def stamp(self) -> str | None:
        if self.member:
            return self.checksum()
        try:
            status = self.path.stat()
        except OSError:
            return None
        if time.time() - status.st_ctime < SETTLED_SECONDS:
            return None
        return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_ino}"


def identity_of(files: Sequence[ListedFile]) -> Checksum:
    """The identity of a scan that is read from these files."""
    stamps = [file.stamp() for file in files]
    return Checksum(
        " ".join(filter(None, stamps)) if all(stamps) else None,
        lambda: " ".join(file.checksum() for file in files),
    )


def list_files(location: Path) -> list[ListedFile]:
    """Every file in a folder or a zip, by name, but for hidden ones and the system's own."""
    files = _walk(location, "", set()) if location.is_dir() else _members(location)
    return sorted(files, key=lambda file: file.name)


def visible_members(archive: zipfile.ZipFile) -> Iterator[tuple[str, zipfile.ZipInfo]]:
    """A zip's files with their tidied names, but for hidden ones and the system's own."""
    for member in archive.infolist():
        name = member.filename.replace("\\", "/")
        parts = [part for part in name.split("/") if part not in ("", ".", "..")]
        if parts and not name.endswith("/") and not any(map(_is_hidden, parts)):
            yield "/".join(parts), member


def _is_hidden(part: str) -> bool:
    return part.startswith((".", "~$")) or part.lower() in SYSTEM_FOLDERS


def _walk(folder: Path, prefix: str, ancestors: set[Path]) -> Iterator[ListedFile]:
    if (real := folder.resolve()) in ancestors:
        return
    try:
        entries = [entry for entry in os.scandir(folder) if not _is_hidden(entry.name)]
    except OSError as error:
        raise Da3dError(f"Cannot list {folder}: {error.strerror}. Check its rights.") from error
    for entry in entries:
        # Names end up in records and tables, which are UTF-8.
        name = prefix + os.fsencode(entry.name).decode(errors="backslashreplace")
        if entry.is_dir():
            yield from _walk(folder / entry.name, f"{name}/", ancestors | {real})
        else:
            yield ListedFile(name, folder / entry.name)


def _members(path: Path) -> Iterator[ListedFile]:
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError) as error:
        raise Da3dError(f"{path} {_not_a_zip(path)}") from error
    except OSError as error:
        raise Da3dError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    for name, member in visible_members(archive):
        if member.flag_bits & 1:
            raise Da3dError(f"{path} is protected by a password. Unpack it and use the folder.")
        yield ListedFile(name, path, (archive, member))


def _not_a_zip(path: Path) -> str:
    with path.open("rb") as stream:
        start = stream.read(64).lstrip()
    if start.startswith(b"PK"):
        return "is a damaged or incomplete zip. Delete it and get it again."
    if path.suffix.lower() != ".zip":
        return "is a single file. Give a folder or a zip of scans."
    return f"is {'a web page, ' * start.startswith(b'<')}not a zip. Delete it and get it again."
