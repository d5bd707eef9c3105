"""Loading the tasks of a sweep, each once and all before any job runs."""

from collections.abc import Callable, Iterable

import numpy as np
from msgspec import structs

from da3d_bench.data.clouds import CloudSet, TaskData
from da3d_bench.data.options import DataOptions
from da3d_bench.errors import MissingDataError
from da3d_bench.plugin.dataset import Progress
from da3d_bench.plugin.registry import registry
from da3d_bench.plugin.task import Preparation


def load_tasks(
    names: Iterable[str | None],
    choice: DataOptions,
    allow_absent: bool,
    progress: Progress | None,
    notify: Callable[[str], None],
) -> dict[str | None, TaskData]:
    """With `allow_absent`, a task whose data is missing has no scans, so a dry run can list it."""
    tasks, reasons = {}, {}
    for name in dict.fromkeys(names):
        try:
            tasks[name] = structs.replace(choice, task=name).load(progress, notify)
        except MissingDataError as error:
            if not (allow_absent and name):
                raise
            reasons[name] = str(error)
            tasks[name] = _without_scans(name)
    for reason in dict.fromkeys(reasons.values()):
        notify(reason)
    return tasks


def _without_scans(name: str) -> TaskData:
    nothing = np.empty(0, np.int64)
    clouds = CloudSet(nothing, nothing, (), nothing, (), (), "", Preparation(), "", "", "")
    return TaskData(name, "", (), clouds, clouds, registry().load("task", name).setting)
