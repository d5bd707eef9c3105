"""What `data prepare`, `data show` and `data audit` look at: one dataset, or the two of a task."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from da3d_bench import files
from da3d_bench.data.clouds import CloudSet
from da3d_bench.data.loading import load_domain, load_task
from da3d_bench.data.options import DataOptions
from da3d_bench.errors import Da3dError, unknown_name
from da3d_bench.plugin.dataset import Progress, no_progress
from da3d_bench.plugin.registry import registry


@dataclass(frozen=True)
class Subject:
    name: str
    domains: dict[str, CloudSet]
    """By role: `source` and `target`, or `dataset`."""
    notes: tuple[str, ...] = ()
    caveat: str = ""
    warnings: Sequence[str] = ()
    """What would stop a run."""
    specimen: str = "plant"


def load_subject(
    what: str | Path | None = None,
    *,
    progress: Progress = no_progress,
    download: bool = False,
    **data: Any,
) -> Subject:
    """Prepare a task, a dataset, a folder or a zip, or else the pair that `data` names."""
    tasks, datasets = registry().names("task"), registry().names("dataset")
    task_name = what if isinstance(what, str) and what.partition("@")[0] in tasks else None
    options = DataOptions(task=task_name, **data)
    if bool(what) == bool(options.source or options.target):
        raise Da3dError("Give one task, dataset, folder or zip, or both --source and --target.")
    folder, warnings = files.data_dir(options.data_dir), list[str]()
    how: dict[str, Any] = {
        "download": download,
        "warn": warnings.append,
        "labelling": options.labelling,
    }
    if options.task or not what:
        chosen = options.chosen_task() or ""
        task = load_task(chosen, folder, progress, **how)
        domains = {"source": task.source, "target": task.target}
        return Subject(task.name, domains, task.notes, task.caveat, warnings, task.specimen)
    if str(what).isidentifier() and what not in datasets and not Path(what).exists():
        raise unknown_name("task, dataset or folder", str(what), [*tasks, *datasets])
    # A download is of the dataset, even where a folder of its name lies here.
    named = download and what in datasets
    domain = options.domain("source" if options.source_up else "target", Path() if named else what)
    domain = replace(domain, dataset=str(what)) if named else domain
    clouds = load_domain(domain, folder, progress, **how)
    specimen = registry().load("dataset", str(what)).specimen if what in datasets else "plant"
    return Subject(clouds.dataset, {"dataset": clouds}, clouds.notes, "", warnings, specimen)
