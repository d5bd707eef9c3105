"""What every format's reader takes, gives and raises."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import numpy as np

MAX_POINTS = 200_000_000
TEXT_SUFFIXES = (".txt", ".xyz", ".csv", ".tsv", ".pts", ".asc", ".xyzn", ".xyzrgb")
AGAIN = "Copy or export the scan again."

Column = str | int


@dataclass(frozen=True)
class RawScan:
    points: np.ndarray
    """(N, 3) float64, in the file's order and units."""
    faces: np.ndarray | None = None
    """(F, 3) triangles, kept only for a mesh with few vertices."""
    columns: Mapping[Column, np.ndarray] = field(default_factory=dict)
    """Those of the columns asked for that the file has, each (N,) float64."""
    fields: Sequence[str] = ()
    """The name of every column that the file has, empty for one without a name."""
    every_row: np.ndarray | None = None
    """`points` with the non-finite rows still among them, if the file has any."""


class UnreadableError(Exception):
    """The cause and the next step. `read_scan` adds the file's name."""


@dataclass(frozen=True)
class Source:
    stream: IO[bytes]
    size: int
    columns: Sequence[Column]
    path: Path | None
    fields: list[str] = field(default_factory=list)
    """The names that the reader offered to `extras`."""

    @property
    def bytes_left(self) -> int:
        return self.size - self.stream.tell()

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """The file's path, or a copy's: each backward seek in a zip member inflates it anew."""
        if self.path is not None:
            yield self.path
            return
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder) / "scan"
            with copy.open("wb") as target:
                shutil.copyfileobj(self.stream, target)
            yield copy

    def extras(self, names: Sequence[str]) -> dict[Column, int]:
        """The position of each column that was asked for and is among `names`."""
        self.fields[:] = names
        known: dict[Column, int] = {position: position for position in range(len(names))}
        known |= {name.lower(): position for position, name in enumerate(names)}
        keys = {key: key.lower() if isinstance(key, str) else key for key in self.columns}
        return {key: known[folded] for key, folded in keys.items() if folded in known}


def scan_of(
    values: np.ndarray, extras: Mapping[Column, int], faces: np.ndarray | None = None
) -> RawScan:
    """From rows of x, y, z and then the extra columns."""
    return RawScan(values[:, :3], faces, dict(zip(extras, values[:, 3:].T, strict=True)))


def named_axes(names: Sequence[str]) -> list[int]:
    folded = [name.lower() for name in names]
    if not {"x", "y", "z"} <= set(folded):
        raise UnreadableError(
            f"its points have no x, y and z, only {excerpt(' '.join(names))}. "
            "Export it with coordinates."
        )
    return [folded.index(axis) for axis in "xyz"]


def check_count(count: int, *, least_bytes: int = 0, available: int = 0) -> None:
    """Refuse, before anything is allocated, more points than the file or the limit allows."""
    if least_bytes > available:
        raise cut_short(count)
    if count > MAX_POINTS:
        raise UnreadableError(
            f"it has more points than the limit of {MAX_POINTS:,} a scan. Subsample it first."
        )


def cut_short(count: int, things: str = "points") -> UnreadableError:
    return UnreadableError(
        f"the file ends before the {count:,} {things} that its header declares, "
        f"so it is cut short or damaged. {AGAIN}"
    )


def damaged(what: str) -> UnreadableError:
    return UnreadableError(f"{what}. {AGAIN}")


def excerpt(text: str) -> str:
    """A file's own text, short and escaped, for a message."""
    return repr(text if len(text) <= 60 else f"{text[:60]}...")


@contextmanager
def library_errors(kind: str) -> Iterator[None]:
    """Format libraries raise anything on a damaged file, Rust's panics included."""
    try:
        yield
    except (UnreadableError, ImportError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        reason = excerpt(str(error).strip().partition("\n")[0] or type(error).__name__)
        raise damaged(f"it is cut short, damaged or not {kind} ({reason})") from error
