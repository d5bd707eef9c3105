"""What `data show` and `data audit` look at: one dataset, or the two of a task."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from da3d_bench import files
from da3d_bench.data.clouds import UNLABELLED
from da3d_bench.data.domains import DomainData, name_or_path
from da3d_bench.data.loading import AS_SAVED, load_domain, load_task_domains
from da3d_bench.errors import Da3dError, unknown_name
from da3d_bench.plugin.dataset import Progress
from da3d_bench.plugin.registry import registry
from da3d_bench.plugin.task import Domain, Preparation, Task


@dataclass(frozen=True)
class Subject:
    name: str
    domains: dict[str, DomainData]
    """By role: `source` and `target`, or `dataset`."""
    notes: tuple[str, ...] = ()
    caveat: str = ""


def load_subject(
    what: str | Path | Task,
    *,
    data_dir: str | Path | None = None,
    preparation: Preparation = AS_SAVED,
    plant_pattern: str | None = None,
    progress: Progress | None = None,
    download: bool = False,
) -> Subject:
    """Prepare a task, a dataset, a folder or a zip. Scans in both domains are no error here."""
    folder, tasks = files.data_dir(data_dir), registry().names("task")
    if isinstance(what, Task) or (isinstance(what, str) and what in tasks):
        if preparation != AS_SAVED or plant_pattern:
            raise Da3dError(
                "A task fixes its own preparation and plants. "
                "To try other options, name one of its datasets."
            )
        task, source, target = load_task_domains(what, folder, progress, download=download)
        return Subject(task.name, {"source": source, "target": target}, task.notes, task.caveat)
    where = what if download and isinstance(what, str) else name_or_path(what)
    known = [*tasks, *registry().names("dataset")]
    if where.isidentifier() and where not in known and not Path(where).exists():
        raise unknown_name("task, dataset or folder", where, known)
    domain = Domain(where, preparation=preparation, plant_pattern=plant_pattern)
    data = load_domain(domain, folder, progress, download=download)
    return Subject(data.clouds.dataset, {"dataset": data}, data.notes)


def class_members(domain: DomainData) -> dict[str | None, np.ndarray]:
    """The positions of each class's scans; under `None` if they have no labels."""
    names = {UNLABELLED: None, **dict(enumerate([*domain.classes, "(other classes)"]))}
    labels = domain.clouds.labels
    return {names[label]: np.flatnonzero(labels == label) for label in np.unique(labels)}
