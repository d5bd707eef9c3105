"""From a task, or two folders of scans, to prepared clouds."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from da3d_bench.data.clouds import TaskData
from da3d_bench.data.domains import (
    DomainData,
    ListedDomain,
    list_domain,
    name_or_path,
    no_progress,
    open_dataset,
)
from da3d_bench.data.duplicates import duplicate_pairs
from da3d_bench.data.preparing import UnreadableScansError
from da3d_bench.errors import Da3dError, MissingDataError
from da3d_bench.plugin.dataset import Progress
from da3d_bench.plugin.registry import registry
from da3d_bench.plugin.task import MAIN_TASK, Domain, Preparation, Task
from da3d_bench.wording import counted, some_of

FALLBACK_TASK = "simulated"
AS_SAVED = Preparation()


def default_task(data_dir: Path) -> tuple[str, str | None]:
    """The main task if its data is present. Otherwise `simulated`, and a line that says so."""
    task: Task = registry().load("task", MAIN_TASK)
    missing = []
    for domain in (task.source, task.target):
        try:
            list(open_dataset(domain).scans(data_dir))
        except MissingDataError:
            missing.append(domain.dataset)
    if not missing:
        return MAIN_TASK, None
    return FALLBACK_TASK, (
        f"Using the task {FALLBACK_TASK} (generated plants), since {data_dir} has no "
        f"{' or '.join(missing)}. For the real data: da3d-bench data prepare {MAIN_TASK}"
    )


def custom_task(
    source: str | Path,
    target: str | Path,
    *,
    source_preparation: Preparation = AS_SAVED,
    target_preparation: Preparation = AS_SAVED,
    plant_pattern: str | None = None,
) -> Task:
    """A task from two datasets, each a registered name, a folder or a zip."""

    def domain(dataset: str | Path, preparation: Preparation) -> Domain:
        return Domain(name_or_path(dataset), preparation=preparation, plant_pattern=plant_pattern)

    return Task(domain(source, source_preparation), domain(target, target_preparation))


def load_domain(
    domain: Domain | str,
    data_dir: Path,
    progress: Progress | None = None,
    *,
    download: bool = False,
) -> DomainData:
    """One dataset with all of its classes. `download` allows even a large download."""
    progress = progress or no_progress
    domain = Domain(domain) if isinstance(domain, str) else domain
    listed = list_domain(domain, data_dir, progress, download=download)
    return listed.prepare(listed.classes, progress)


def load_task(task: str | Task, data_dir: Path, progress: Progress | None = None) -> TaskData:
    """A task's clouds. A scan that is in both domains is an error."""
    data, source, target = load_task_domains(task, data_dir, progress)
    if shared := shared_scans(source, target):
        pairs = (f"{data.source.names[i]} = {data.target.names[j]}" for i, j in shared)
        raise Da3dError(
            f"The source {data.source.dataset} and the target {data.target.dataset} share "
            f"{counted(len({j for _, j in shared}), 'scan')}, which would inflate the scores: "
            f"{some_of(pairs)}. Remove each from one of them; `data audit` lists them."
        )
    return data


def shared_scans(source: DomainData, target: DomainData) -> list[tuple[int, int]]:
    """The positions in the source and in the target of each scan that both have."""
    count = len(source.clouds)
    pairs = duplicate_pairs(np.concatenate([source.signatures, target.signatures]))
    return [(first, second - count) for first, second in pairs if first < count <= second]


def load_task_domains(
    task: str | Task, data_dir: Path, progress: Progress | None = None, *, download: bool = False
) -> tuple[TaskData, DomainData, DomainData]:
    """A task's clouds and its two domains, whether or not they share scans."""
    progress = progress or no_progress
    entry = registry().entry("task", task) if isinstance(task, str) else None
    spec: Task = entry.load() if entry else task  # type: ignore[assignment]
    source = list_domain(spec.source, data_dir, progress, download=download)
    classes = _source_classes(spec, source)
    known = [name.lower() for name in classes]
    target = list_domain(spec.target, data_dir, progress, known, download=download)
    source, target = _spelt_as(classes, source), _spelt_as(classes, target)
    source = _only(classes, source)
    if spec.classes and spec.setting != "open" and target.classes:
        target = _only(classes, target)
    setting, notes = _setting(spec, classes, target)

    domains, problems = [], []
    for listed in (source, target):
        try:
            domains.append(listed.prepare(classes, progress))
        except UnreadableScansError as error:
            problems.append(str(error))
    if problems:
        raise UnreadableScansError("\n".join(problems))
    data = TaskData(
        # A registered name has no hyphen, so no one's own scans can pass for a benchmark's task.
        name=entry.name if entry else f"{source.name}-to-{target.name}",
        summary=entry.summary if entry else f"{source.name} → {target.name}",
        classes=classes,
        source=domains[0].clouds,
        target=domains[1].clouds,
        setting=setting,
        label_noise=spec.label_noise,
        caveat="; ".join(filter(None, dict.fromkeys([spec.caveat, source.caveat, target.caveat]))),
        development=spec.development,
        protocol=spec.protocol,
        notes=tuple(dict.fromkeys([*domains[0].notes, *domains[1].notes, *notes])),
        arguments=() if entry else _arguments(source, target),
    )
    return data, domains[0], domains[1]


def _arguments(source: ListedDomain, target: ListedDomain) -> tuple[str, ...]:
    sides = {"source": source, "target": target}
    arguments = []
    for side, listed in sides.items():
        is_zip = listed.domain.dataset.lower().endswith(".zip")
        arguments += [f"--{side}", listed.name + ".zip" * is_zip]
        if up := listed.domain.preparation.up:
            arguments += [f"--{side}-up", up]
    for step in ("remove_soil", "remove_outliers"):
        if chosen := [side for side, d in sides.items() if getattr(d.domain.preparation, step)]:
            arguments += [f"--{step.replace('_', '-')}", "both" if chosen[1:] else chosen[0]]
    if pattern := source.domain.plant_pattern:
        arguments += ["--plant-pattern", pattern]
    return tuple(arguments)


def _source_classes(task: Task, source: ListedDomain) -> tuple[str, ...]:
    found = {name.lower() for name in source.classes}
    if lacking := [name for name in task.classes if name.lower() not in found]:
        raise Da3dError(
            f"The source {source.name} has no scans of {', '.join(lacking)}, which the task needs. "
            "Check that it is complete."
        )
    classes = task.classes or source.classes
    if len(classes) < 2:
        has = f"only the class {classes[0]}" if classes else "no class folders"
        raise Da3dError(
            f"The source {source.name} has {has}, and needs at least two classes. "
            "Put its scans in one subfolder per class."
        )
    return tuple(classes)


def _spelt_as(classes: tuple[str, ...], listed: ListedDomain) -> ListedDomain:
    spellings = {name.lower(): name for name in classes}
    respelt = {name: spellings.get(name.lower(), name) for name in listed.classes}
    if all(name == spelling for name, spelling in respelt.items()):
        return listed
    return replace(listed, scans=[replace(s, label=respelt[str(s.label)]) for s in listed.scans])


def _only(classes: tuple[str, ...], listed: ListedDomain) -> ListedDomain:
    # With none of them, nothing is dropped, so that the message can name what there is.
    return replace(listed, scans=[s for s in listed.scans if s.label in classes] or listed.scans)


def _setting(task: Task, classes: tuple[str, ...], target: ListedDomain) -> tuple[str, list[str]]:
    extra = [name for name in target.classes if name not in classes]
    lacking = [name for name in classes if name not in target.classes]
    if extra and task.setting != "open":
        only_source = f" Only the source has {some_of(lacking, 12)}." if lacking else ""
        raise Da3dError(
            f"The classes differ. Only the target {target.name} has {some_of(extra, 12)}."
            f"{only_source} Rename or remove those folders. If the target has no labels, put its "
            "scans in one flat folder."
        )
    if lacking and target.classes and task.setting == "closed":
        return "partial", [
            f"The target {target.name} has no {', '.join(lacking)}, so the task is partial: "
            "the model learns every source class, and is scored on the target's."
        ]
    return task.setting, []
