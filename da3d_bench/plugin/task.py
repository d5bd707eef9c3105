"""A task: a source, a target, their classes and how they are prepared."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from da3d_bench.errors import Da3dError
from da3d_bench.plugin.dataset import Scan

if TYPE_CHECKING:
    from da3d_bench.results.table import Table


@dataclass(frozen=True)
class Preparation:
    """The choices in turning a scan into a prepared cloud. A saved model keeps them."""

    up: str | None = None
    """Overrides the dataset's up axis."""
    remove_soil: bool = False
    remove_outliers: bool = False
    points: int = 4096
    """The most that farthest-point sampling keeps."""
    drop_strays: bool = True
    """Drop a few points that lie far from everything else. They would shrink the rest."""
    find_ground: bool | None = None
    """Set soil, pots and floors aside by their shape. With `None` that is done to a user's scans
    for a segmenter that has no ground class, and to no others."""


@dataclass(frozen=True)
class Domain:
    dataset: str | tuple[str, ...]
    """A registered dataset's name, a folder or zip of scans, or several of these to pool."""
    options: Mapping[str, object] = field(default_factory=dict)
    keep: Callable[[Scan], bool] | None = None
    preparation: Preparation = Preparation()
    plant_pattern: str | Sequence[str] | None = None
    """For a folder or zip: a regular expression that finds the plant in each scan's path. Of
    several, it takes the first that fits."""


@dataclass(frozen=True)
class PublishedProtocol:
    """A task's own protocol. The splits come from each scan's `meta["split"]`."""

    name: str
    points: int
    epochs: int
    batch_size: int
    selector: str
    metric: Literal["accuracy", "balanced_accuracy"]
    epoch: Literal["source", "smaller"] = "source"
    """An epoch is one pass over the source's training scans, or over the smaller domain's."""
    options: Mapping[str, object] = field(default_factory=dict)
    """Its own defaults, named as for `--set`: training options, and any plugin's."""


@dataclass(frozen=True)
class Task:
    source: Domain
    target: Domain
    classes: tuple[str, ...] = ()
    """The source's classes; empty for all that it has. Scans of other classes are left out,
    except in an open task's target."""
    setting: Literal["closed", "partial", "open"] = "closed"
    """In a partial task the target lacks some classes; in an open one it has unknown others."""
    label_noise: float = 0.0
    """The share of source training labels that are replaced by another class."""
    caveat: str = ""
    """Stands beside the task's name in every table, such as "real plants, simulated soil"."""
    development: bool = False
    """Whether defaults may be chosen on this task's target labels."""
    protocol: PublishedProtocol | None = None
    published: "Table | None" = None
    """Figures that others have reported. The leaderboard shows them beside this task's own."""
    objective: Literal["classification", "segmentation"] = "classification"
    """To segment, `classes` are organs, and points of other organs count in no loss or score."""
    specimen: str = "plant"
    """What output calls each thing that was scanned, such as "object"."""
    target_shares: str = ""
    """Thins the target to these class shares, such as `95:5`, as the name `TASK@95:5` does."""

    def __post_init__(self) -> None:
        if self.objective not in ("classification", "segmentation"):
            raise Da3dError(
                f"A task's objective is classification or segmentation, not {self.objective!r}."
            )
        if self.objective == "segmentation" and (self.setting == "open" or self.label_noise):
            raise Da3dError("A segmentation task can be neither open-set nor given label noise.")
        if self.objective == "segmentation" and self.target_shares:
            raise Da3dError(
                "Only a classification task can be thinned to class shares, and this one segments. "
                "Leave the shares out."
            )
        if self.setting not in ("closed", "partial", "open"):
            raise Da3dError(f"A task's setting is closed, partial or open, not {self.setting!r}.")
        if not 0 <= self.label_noise <= 1:
            raise Da3dError(f"A task's label noise is a share from 0 to 1, not {self.label_noise}.")
