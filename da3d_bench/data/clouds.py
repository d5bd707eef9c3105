"""Prepared clouds in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from da3d_bench.plugin.task import Preparation, PublishedProtocol

UNLABELLED = -1
PREPARED_POINTS = 4096


def evaluation_draw(cloud: np.ndarray, points: int) -> np.ndarray:
    """The fixed draw of a prepared cloud. Preparation shuffles, so any prefix is a random draw."""
    return cloud[np.arange(points) % len(cloud)]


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
    """An index into the task's classes, one past the last for an unknown class, or `UNLABELLED`."""
    plants: Sequence[str]
    meta: Sequence[Mapping[str, str | int | float]]
    fingerprint: str
    """Changes with the clouds, labels and plants, but not with where the files lie."""
    preparation: Preparation
    """As applied, with the up axis filled in."""
    dataset: str
    licence: str
    citation: str

    def __len__(self) -> int:
        return len(self.names)

    def cloud(self, index: int) -> np.ndarray:
        return self.points[self.offsets[index] : self.offsets[index + 1]]

    def evaluation_clouds(self, indices: np.ndarray, points: int) -> np.ndarray:
        """The fixed draws of these clouds, (len(indices), points, 3)."""
        drawn = np.empty((len(indices), points, 3), np.float32)
        for row, index in enumerate(indices):
            drawn[row] = evaluation_draw(self.cloud(index), points)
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


@dataclass(frozen=True)
class TaskData:
    """A task with its clouds. It holds no code and no paths, so it can be sent to a worker."""

    name: str
    summary: str
    classes: tuple[str, ...]
    source: CloudSet
    target: CloudSet
    setting: str = "closed"
    label_noise: float = 0.0
    caveat: str = ""
    development: bool = False
    protocol: PublishedProtocol | None = None
    notes: tuple[str, ...] = ()
    """What the user should know about how the scans were read and grouped into plants."""
    arguments: tuple[str, ...] = ()
    """For an unregistered task, the options of `run` that make it, with base names for paths."""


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
