"""The options that say which scans to use and how to prepare them, for every command."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct, structs

from da3d_bench import files
from da3d_bench.data.clouds import TaskData
from da3d_bench.data.preparation import up_axis
from da3d_bench.data.upright import up_notice
from da3d_bench.errors import Da3dError, unknown_name
from da3d_bench.plugin.dataset import Notify, Progress, log_warning, no_progress
from da3d_bench.plugin.registry import registry
from da3d_bench.plugin.task import Domain, Preparation, Task

if TYPE_CHECKING:
    from da3d_bench.data.own_labels import Labelling

_SIDES = ("source", "target", "both", "none")
_NAMING = ("task", "source", "target", "data_dir")

Place = str | Path


class DataOptions(Struct, frozen=True, kw_only=True):
    """The data arguments that `run`, `sweep`, `predict`, `adapt` and `labels` take as keywords.

    For a saved model, the scans count as the target, and what is not given stays as the model
    was saved.
    """

    task: str | None = None
    source: Place | Sequence[Place] | None = None
    """A dataset, folder or zip, or several to pool."""
    target: Place | None = None
    up: str | None = None
    """The scans' up axis. `source_up` and `target_up` give that of one side."""
    source_up: str | None = None
    target_up: str | None = None
    remove_soil: str | bool | None = None
    """This and the next two take `True`, or one of `source`, `target`, `both` and `none`."""
    remove_outliers: str | bool | None = None
    keep_strays: str | bool | None = None
    plant_pattern: str | Sequence[str] | None = None
    """A regular expression that finds the plant id. Each folder takes the first that fits."""
    setting: str | None = None
    """`closed`, `partial` or `open`: what methods are told about the target's classes."""
    segment: bool = False
    """Label each point with its organ. Either of the next two implies it."""
    point_labels: str | int | Sequence[str | int] | None = None
    """The field or column, counted from 1, of a folder's labels. A file takes the first it has."""
    organs: str | None = None
    """Which values mean which organ, as in `ground=0,stem=1,leaf=2+`."""
    target_shares: str | None = None
    """Thin a labelled target to these class shares, such as `95:5`. `task` may end in `@95:5`."""
    data_dir: Place | None = None

    @property
    def labelling(self) -> "Labelling | None":
        from da3d_bench.data.own_labels import Labelling

        fields = tuple(str(field).strip() for field in _listed(self.point_labels or ()))
        return Labelling(fields, self.organs) if self.segment or fields or self.organs else None

    def preparation(self, side: str = "target", base: Preparation | None = None) -> Preparation:
        """`base` under these options."""
        base, up = base or Preparation(), self.given_up(side)
        outliers, keep = self._on(side, "remove_outliers"), self._on(side, "keep_strays")
        changes: dict[str, Any] = {
            "up": up and up_axis(up),
            "remove_soil": self._on(side, "remove_soil"),
            "remove_outliers": outliers,
            "find_ground": False if self.remove_soil in (False, "none") else None,
            "drop_strays": (outliers or None) if keep is None else not keep,
        }
        return replace(base, **{key: value for key, value in changes.items() if value is not None})

    def given_up(self, side: str = "target") -> str | None:
        return getattr(self, f"{side}_up") or self.up

    def domain(self, side: str, places: Place | Sequence[Place]) -> Domain:
        named = tuple(map(_name_or_path, _listed(places)))
        dataset = named if named[1:] else named[0]
        return Domain(dataset, preparation=self.preparation(side), plant_pattern=self.plant_pattern)

    def chosen_task(self) -> str | Task | None:
        """The named task, one made of the source and the target, or `None` for the default."""
        if not (self.source or self.target):
            name = (self.task or "").partition("@")[0]
            if self.segment and not (
                name and registry().load("task", name).objective == "segmentation"
            ):
                raise Da3dError(
                    "--segment needs --source and --target, or a task that segments. "
                    "`da3d-bench list` shows the tasks."
                )
            if self._changes().keys() - {"segment", "target_shares"}:
                raise Da3dError(
                    "A named task fixes its own preparation. To choose axes, plant ids, labels, "
                    "or soil and outlier removal, give --source and --target."
                )
            return self.task and self._with_shares(self.task)
        if self.task or not (self.source and self.target):
            raise Da3dError("Give either --task, or both --source and --target.")
        domains = self.domain("source", self.source), self.domain("target", self.target)
        objective = "segmentation" if self.labelling else "classification"
        task = Task(*domains, setting=self.setting or "closed", objective=objective)  # type: ignore[arg-type]
        return replace(task, target_shares=self.target_shares or "")

    def load(self, progress: Progress | None = None, notify: Notify = log_warning) -> TaskData:
        from da3d_bench.data.loading import default_task, load_task

        if self.task and self.task.startswith("@"):
            # A suite's shares, for the default task or the user's own scans.
            own = structs.replace(self, task=None, target_shares=self.task[1:])
            return own.load(progress, notify)
        folder, task = files.data_dir(self.data_dir), self.chosen_task()
        if task is None:
            name, notice = default_task(folder)
            task = self._with_shares(name)
            if notice:
                notify(notice)
        data = load_task(task, folder, progress or no_progress, labelling=self.labelling)
        if isinstance(task, str):
            return data
        for side, clouds in (("source", data.source), ("target", data.target)):
            up = clouds.preparation.up
            if not self.given_up(side) and (notice := up_notice(clouds, up, f"--{side}-up")):
                notify(f"{clouds.dataset}: {notice}")
        return replace(data, arguments=self._arguments())

    def _with_shares(self, task: str) -> str:
        if self.target_shares and "@" in task:
            raise Da3dError(f"{task} names its class shares already. Leave out --target-shares.")
        return f"{task}@{self.target_shares}" if self.target_shares else task

    def _on(self, side: str, step: str) -> bool | None:
        if (given := getattr(self, step)) is None or isinstance(given, bool):
            return given
        if given not in _SIDES:
            raise unknown_name("domain", str(given), _SIDES)
        return given in (side, "both")

    def _changes(self) -> dict[str, Any]:
        return {key: v for key, v in structs.asdict(self).items() if v and key not in _NAMING}

    def _arguments(self) -> tuple[str, ...]:
        """These options as `run` takes them, with base names for paths."""
        from da3d_bench.data.domains import base_name

        given: dict[str, Any] = {
            side: [
                base_name(place) + ".zip" * place.lower().endswith(".zip")
                for place in map(_name_or_path, _listed(getattr(self, side)))
            ]
            for side in ("source", "target")
        }
        return tuple(
            word
            for key, values in (given | self._changes()).items()
            for value in _listed("both" if values is True else values)
            for word in (f"--{key.replace('_', '-')}", str(value))[: 1 if key == "segment" else 2]
        )


def _listed(given: Any) -> Sequence[Any]:
    return [given] if isinstance(given, str | Path | int) else given


def _name_or_path(given: Place) -> str:
    """What a user typed, as `Domain.dataset`. A name that is also a folder here is not guessed."""
    if isinstance(given, Path):
        return str(given.absolute())
    if given in registry().names("dataset") and Path(given).is_dir():
        raise Da3dError(
            f"{given} is both a registered dataset and a folder here. Write ./{given} for the "
            "folder, or run from elsewhere for the dataset."
        )
    return given
