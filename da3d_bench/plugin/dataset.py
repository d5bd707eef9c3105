"""The dataset interface. A dataset lists scans; the core prepares, caches and splits them."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

import numpy as np

from da3d_bench.plugin.options import Configurable

Progress = Callable[[str, int, int], None]
"""`progress(label, done, total)`"""
Notify = Callable[[str], None]
"""Receives a notice for the user."""

log_warning: Notify = logging.getLogger("da3d_bench").warning


def no_progress(label: str, done: int, total: int) -> None:
    """The `Progress` that shows nothing."""


@dataclass(frozen=True)
class Checksum:
    """An identity that is slow to find, so it is computed again only when `stamp` changes."""

    stamp: str | None
    """Cheap text that changes whenever the content may have; `None` if there is no such thing."""
    compute: Callable[[], str]


@dataclass(frozen=True)
class LabelledPoints:
    """A scan's raw points, N × 3, with what is known of each."""

    points: np.ndarray
    organs: np.ndarray
    """(N,) positions in the dataset's `organs`, or −1 for a point of none of them."""
    leaves: np.ndarray | None = None
    """(N,) each point's leaf, numbered from 1, or 0 off the leaves."""


@dataclass(frozen=True)
class Scan:
    name: str
    """Unique within the dataset, and never an absolute path."""
    read: Callable[[], np.ndarray]
    """Gives the raw points, N × 3."""
    label: str | None = None
    plant: str | None = None
    """Scans of one plant never fall on both sides of a split."""
    identity: str | Checksum | None = None
    """Text that changes whenever the points do. Without it, each run reads and hashes them."""
    up: str | None = None
    """This scan's up axis, where it differs from the dataset's."""
    meta: Mapping[str, str | int | float] = field(default_factory=dict)
    """Anything else known, such as `day`, `condition`, or an official `split`."""
    blind_plant: str | None = None
    """The plant as far as it can be told without the label, where `plant` depends on that. It is
    the only grouping that reaches a method."""
    read_labelled: Callable[[], LabelledPoints] | None = None
    """For segmentation, in place of `read`. A scan without it is adapted to, and not scored."""


class Dataset(Configurable):
    up: ClassVar[str] = "z"
    """The axis that points up: x, y, z, -x, -y or -z."""
    organs: Sequence[str] = ()
    """The names of the point labels, if its scans have any."""
    specimen: ClassVar[str] = "plant"
    """What the data commands call each thing that was scanned, such as "object"."""
    licence: ClassVar[str] = "not stated"
    citation: ClassVar[str] = ""

    def __init__(self, **options: object) -> None:
        self.configure(options)

    def scans(self, data_dir: Path) -> Iterable[Scan]:
        """List the scans, without reading them. Raise `MissingDataError` if they are absent."""
        raise NotImplementedError

    def fetch(self, data_dir: Path, progress: Progress, *, asked: bool) -> None:
        """Download what is missing. Unless `asked`, by `data prepare`, fetch nothing large."""

    def notes(self, scans: Sequence[Scan]) -> Iterable[str]:
        """What the user should know about the scans that were found."""
        return ()

    def caveat(self, scans: Sequence[Scan]) -> str:
        """A few words that must stand beside any result on the scans that were found."""
        return ""
