"""From a user's data options to a task's clouds. Nothing here imports torch."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from msgspec import Struct

from da3d_bench import files
from da3d_bench.data.clouds import TaskData
from da3d_bench.data.loading import custom_task, default_task, load_task
from da3d_bench.data.upright import check_up
from da3d_bench.errors import Da3dError, unknown_name
from da3d_bench.plugin.dataset import Progress
from da3d_bench.plugin.task import Preparation

SIDES = ("source", "target", "both")


class DataOptions(Struct, frozen=True, kw_only=True):
    """A named task, or a source and a target with their preparation, or neither for the default."""

    task: str | None = None
    source: str | Path | None = None
    target: str | Path | None = None
    source_up: str | None = None
    target_up: str | None = None
    remove_soil: str | None = None
    remove_outliers: str | None = None
    plant_pattern: str | None = None
    data_dir: str | Path | None = None

    def load(
        self,
        progress: Progress | None = None,
        notify: Callable[[str], None] | None = None,
    ) -> TaskData:
        folder = files.data_dir(self.data_dir)
        if self.source or self.target:
            if self.task or not (self.source and self.target):
                raise Da3dError("Give either --task, or both --source and --target.")
            task = custom_task(
                str(self.source),
                str(self.target),
                source_preparation=self._preparation("source", self.source_up),
                target_preparation=self._preparation("target", self.target_up),
                plant_pattern=self.plant_pattern,
            )
            data = load_task(task, folder, progress)
            if notify:
                self._doubt_up_axes(data, notify)
            return data
        own = (self.source_up, self.target_up, self.remove_soil, self.remove_outliers)
        if any(own) or self.plant_pattern:
            raise Da3dError(
                "A named task fixes its own preparation. To choose axes, plant ids, or soil and "
                "outlier removal, give --source and --target."
            )
        name, notice = (self.task, None) if self.task else default_task(folder)
        if notice and notify:
            notify(notice)
        return load_task(name, folder, progress)

    def _doubt_up_axes(self, data: TaskData, notify: Callable[[str], None]) -> None:
        """Plants that lie on their side train without any error, so nothing else would tell."""
        sides = {"source": (data.source, self.source_up), "target": (data.target, self.target_up)}
        for side, (clouds, given) in sides.items():
            if not given and (axis := check_up(clouds, np.arange(len(clouds))).likely_up):
                notify(
                    f"If the scans of {clouds.dataset} are plants, their up axis is likely {axis}, "
                    f"not {clouds.preparation.up}. Look at them with `data show`, and if so give "
                    f"--{side}-up {axis}."
                )

    def _preparation(self, side: str, up: str | None) -> Preparation:
        for given in {self.remove_soil, self.remove_outliers} - {None, *SIDES}:
            raise unknown_name("domain", str(given), SIDES)
        this_side = (side, "both")
        return Preparation(up, self.remove_soil in this_side, self.remove_outliers in this_side)
