"""One scan inside a gzip file or a zip."""

import gzip
import tempfile
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import IO, cast

from da3d_bench.data.listed_files import visible_members
from da3d_bench.data.readers.scan import MAX_POINTS, TEXT_SUFFIXES, Source, UnreadableError
from da3d_bench.wording import some_of

PACKED_SUFFIXES = (".gz", ".zip")
# A small file must not fill the disk. Measured coordinates shrink far less than this.
BEST_RATIO = 200
ALWAYS_ALLOWED_BYTES = 64_000_000
MOST_BYTES = 100 * MAX_POINTS

Named = tuple[IO[bytes], str]


@contextmanager
def unpacked(
    source: Source, name: str, suffix: str, scan_suffixes: Collection[str], packed_size: int
) -> Iterator[tuple[Source, str]]:
    """A temporary copy of the scan inside, and its name. `packed_size` is the outermost file's."""
    limit = min(max(BEST_RATIO * packed_size, ALWAYS_ALLOWED_BYTES), MOST_BYTES)
    opened = _gzipped(source, name) if suffix == ".gz" else _zipped(source, scan_suffixes)
    with (
        tempfile.TemporaryDirectory() as folder,
        (path := Path(folder, "scan")).open("w+b") as copy,
    ):
        with opened as (stream, inner_name):
            while block := stream.read(1 << 20):
                copy.write(block)
                if copy.tell() > limit:
                    raise UnreadableError(
                        f"it unpacks to more than {limit / 1e6:,.0f} MB, which is the limit for a "
                        "file of its size. If you trust it, unpack it yourself."
                    )
        size = copy.tell()
        copy.seek(0)
        yield Source(copy, size, source.columns, path), inner_name


@contextmanager
def _gzipped(source: Source, name: str) -> Iterator[Named]:
    with gzip.open(source.stream) as stream:
        yield cast(IO[bytes], stream), name.lower().removesuffix(".gz")


@contextmanager
def _zipped(source: Source, scan_suffixes: Collection[str]) -> Iterator[Named]:
    try:
        with source.on_disk() as path, zipfile.ZipFile(path) as archive:
            name, member = _only_scan(archive, scan_suffixes)
            with archive.open(member) as stream:
                yield stream, name
    except (NotImplementedError, UnicodeDecodeError) as error:
        raise UnreadableError(f"this zip cannot be opened ({error}). Unpack it first.") from error


def _only_scan(
    archive: zipfile.ZipFile, scan_suffixes: Collection[str]
) -> tuple[str, zipfile.ZipInfo]:
    members = list(visible_members(archive))
    if any(member.flag_bits & 1 for _, member in members):
        raise UnreadableError("it is protected by a password. Unpack it first.")
    scans = [pair for pair in members if PurePath(pair[0]).suffix.lower() in scan_suffixes]
    if len(scans) > 1:
        scans = [(name, member) for name, member in scans if not _is_prose(archive, member)]
    if len(scans) > 1:
        raise UnreadableError(
            f"this zip holds {len(scans):,} scans ({some_of(name for name, _ in scans)}) where "
            "one is expected. Unpack it, or name the zip itself in place of a folder of scans."
        )
    if not scans:
        found = f", only {some_of(name for name, _ in members)}" if members else ""
        raise UnreadableError(
            f"this zip holds no scan{found}. Export the scan as PLY, or move the zip away."
        )
    return scans[0]


def _is_prose(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bool:
    """A README or a log has a suffix that scans have too."""
    if not member.filename.lower().endswith(TEXT_SUFFIXES):
        return False
    from da3d_bench.data.readers.text import holds_points

    with archive.open(member) as stream:
        return not holds_points(stream)
