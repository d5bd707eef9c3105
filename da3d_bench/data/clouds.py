"""Prepared clouds in memory."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from da3d_bench.plugin.task import Preparation, PublishedProtocol

UNLABELLED = -1
PREPARED_POINTS = 4096


def evaluation_draw(cloud: np.ndarray, points: int) -> np.ndarray:
    """The fixed draw of a prepared cloud. Preparation shuffles, so any prefix is a random draw."""
    return cloud[np.arange(points) % len(cloud)]


def pieces(cloud: np.ndarray, points: int) -> np.ndarray:
    """A whole cloud as (k, points, 3), for a segmenter. The first points fill the last piece."""
    return evaluation_draw(cloud, -(-len(cloud) // points) * points).reshape(-1, points, 3)


def evenly(count: int, most: int) -> np.ndarray:
    """At most so many positions among `count`, spread from the first to the last."""
    return np.linspace(0, count - 1, min(most, count)).round().astype(np.int64)


@dataclass(frozen=True)
class CloudSet:
    """One domain's prepared clouds, stored end to end. Cloud i starts at `offsets[i]`."""

    points: np.ndarray
    offsets: np.ndarray
    names: Sequence[str]
    labels: np.ndarray
    """An index into the task's classes, one past the last for an unknown class, or `UNLABELLED`.
    In segmentation it only numbers the kind of plant, for even folds, and is `UNLABELLED` for a
    scan that has no `point_labels`."""
    plants: Sequence[str]
    meta: Sequence[Mapping[str, str | int | float]]
    fingerprint: str
    """Changes with the clouds, labels and plants, but not with where the files lie."""
    preparation: Preparation
    """As applied, with the up axis filled in."""
    dataset: str
    licence: str = ""
    citation: str = ""
    classes: tuple[str, ...] = ()
    """What `labels` index, or in segmentation `point_labels`."""
    blind_plants: Sequence[str] = ()
    """The plants as far as they can be told without labels, if that differs from `plants`."""
    signatures: np.ndarray = field(default_factory=lambda: np.empty(0))
    sizes: np.ndarray = field(default_factory=lambda: np.empty(0))
    """This and `signatures` have a row for each scan, as `Prepared` describes them."""
    notes: tuple[str, ...] = ()
    """What the user should know about how the scans were prepared."""
    point_labels: np.ndarray | None = None
    """In segmentation, each of `points`' index into the task's classes, or `UNLABELLED`."""
    point_leaves: np.ndarray | None = None
    """In segmentation, each of `points`' leaf, numbered from 1, or 0 where none is known."""
    species: tuple[str, ...] = ()
    """In segmentation, what `labels` index. Scans of no stated kind have an empty name."""

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, index: int) -> np.ndarray:
        return self.points[self.offsets[index] : self.offsets[index + 1]]

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self.__getitem__, range(len(self)))

    def labels_of_points(self, index: int) -> np.ndarray:
        assert self.point_labels is not None
        return self.point_labels[self.offsets[index] : self.offsets[index + 1]]

    def organ_shares(self) -> dict[str, float]:
        """The share of the labelled points that each organ has."""
        assert self.point_labels is not None
        counts = np.bincount(self.point_labels + 1, minlength=len(self.classes) + 1)[1:]
        return dict(zip(self.classes, (counts / max(counts.sum(), 1)).tolist(), strict=True))

    def only(self, scans: np.ndarray) -> "CloudSet":
        """The set with just the scans at these ascending positions."""
        sizes = np.diff(self.offsets)
        points = np.isin(np.arange(len(self)), scans).repeat(sizes)
        changes: dict[str, Any] = {"offsets": np.cumsum([0, *sizes[scans]])}
        for name in ("points", "point_labels", "point_leaves"):
            changes[name] = None if (rows := getattr(self, name)) is None else rows[points]
        for name in ("labels", "signatures", "sizes"):
            changes[name] = getattr(self, name)[scans]
        for name in ("names", "plants", "blind_plants", "meta"):
            changes[name] = [getattr(self, name)[scan] for scan in scans]
        return replace(self, **changes)

    def by_class(self) -> dict[str | None, np.ndarray]:
        """The positions of each class's scans, by name; under `None` if they have no labels."""
        kinds = [kind or "labelled" for kind in self.species] or self.classes
        names = {UNLABELLED: None, **dict(enumerate([*kinds, "(other classes)"]))}
        by_name = np.argsort(self.names, kind="stable")
        return {
            names[label]: by_name[self.labels[by_name] == label] for label in np.unique(self.labels)
        }

    def evaluation_clouds(self, indices: np.ndarray, points: int) -> np.ndarray:
        """The fixed draws of these clouds, (len(indices), points, 3)."""
        drawn = np.empty((len(indices), points, 3), np.float32)
        for row, index in enumerate(indices):
            drawn[row] = evaluation_draw(self[index], points)
        return drawn

    @cached_property
    def box_features(self) -> np.ndarray:
        """What a classifier could tell without seeing a shape, as (n, 3).

        The logarithms of height and width over length, and the centroid's share of the height.
        Length and width are the longer and the shorter level side of the bounding box.
        """
        starts = self.offsets[:-1]
        low = np.minimum.reduceat(self.points, starts).astype(np.float64)
        sides = np.maximum(np.maximum.reduceat(self.points, starts) - low, 1e-3)
        centroid = np.add.reduceat(self.points[:, 2], starts) / np.diff(self.offsets)
        width, length = np.sort(sides[:, :2], axis=1).T
        height = sides[:, 2]
        return np.column_stack(
            [np.log(height / length), np.log(width / length), (centroid - low[:, 2]) / height]
        )


Clouds = CloudSet | Sequence[np.ndarray] | np.ndarray
"""Prepared clouds, however they are held."""


@dataclass(frozen=True)
class TaskData:
    """A task with its clouds. It holds no code and no paths, so it can be sent to a worker."""

    name: str
    summary: str
    classes: tuple[str, ...]
    source: CloudSet
    target: CloudSet
    setting: str = "closed"
    """As declared. A method is told this, so nothing that the target's labels show may enter it."""
    label_noise: float = 0.0
    caveat: str = ""
    development: bool = False
    protocol: PublishedProtocol | None = None
    notes: tuple[str, ...] = ()
    """What the user should know about how the scans were read and grouped into plants."""
    arguments: tuple[str, ...] = ()
    """For an unregistered task, the options of `run` that make it, with base names for paths."""
    objective: str = "classification"
    specimen: str = "plant"
    thinned_from: str = ""
    target_shares: str = ""
    """What each seed's splits thin the target to. `target` itself stays whole."""

    @property
    def scored_setting(self) -> str:
        """A closed task whose labelled target turns out to lack a class is scored as partial."""
        if self.target.point_labels is not None:
            return self.setting
        present = set(self.target.labels.tolist())
        lacks_one = UNLABELLED not in present and len(present) < len(self.classes)
        return "partial" if self.setting == "closed" and lacks_one else self.setting


@dataclass(frozen=True)
class Splits:
    """Indices into the source's and the target's clouds."""

    source_train: np.ndarray
    source_val: np.ndarray
    target_train: np.ndarray
    target_test: np.ndarray
    source_train_labels: np.ndarray
    """The labels to train on, after any label noise."""
    fold: int | None
    """Which of the three target folds is the test set; `None` if the target is not in folds."""
    notes: tuple[str, ...] = ()
