"""From a task to the prepared clouds of its two domains."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from da3d_bench.data.class_folders import check_class_level
from da3d_bench.data.clouds import CloudSet, TaskData
from da3d_bench.data.domains import DomainDataset, classes_of
from da3d_bench.data.duplicates import duplicate_pairs
from da3d_bench.data.organs import absent, matched_organs, onto_organs, organs_present
from da3d_bench.data.own_labels import Labelling
from da3d_bench.data.preparation import for_segmenter
from da3d_bench.data.reading import UnreadableScansError
from da3d_bench.data.shares import spelt_shares
from da3d_bench.data.splits import with_shares
from da3d_bench.errors import Da3dError, MissingDataError
from da3d_bench.plugin.dataset import Notify, Progress, Scan, no_progress
from da3d_bench.plugin.registry import registry
from da3d_bench.plugin.task import Domain, Task
from da3d_bench.wording import counted, folded, some_of


def default_task(data_dir: Path) -> tuple[str, str | None]:
    """The first suggested task whose data is present, and a notice if that is a fallback."""
    first, *_ = names = registry().defaults("task")
    missing: list[str] = []
    for name in names:
        task: Task = registry().load("task", name)
        datasets = map(DomainDataset, (task.source, task.target))
        if lacking := [each.name for each in datasets if not _is_present(each, data_dir)]:
            missing = missing or lacking
        elif name == first:
            return name, None
        else:
            return name, (
                f"Using the task {name}{task.caveat and f' ({task.caveat})'}, since {data_dir} has "
                f"no {' or '.join(missing)}. For the real data: da3d-bench data prepare {first}"
            )
    return first, None


def load_domain(
    domain: Domain | str,
    data_dir: Path,
    progress: Progress = no_progress,
    *,
    download: bool = False,
    warn: Notify | None = None,
    labelling: Labelling | None = None,
) -> CloudSet:
    """One dataset with all its classes, or with a `labelling` its organs. See `load_task`."""
    dataset = DomainDataset(Domain(domain) if isinstance(domain, str) else domain, None, labelling)
    dataset.fetch(data_dir, progress, asked=download)
    scans = dataset.scans(data_dir)
    _check_plants([dataset], warn)
    clouds = dataset.clouds(scans, classes_of(scans), progress)
    if labelling:
        _tell(dataset.without_labels(clouds), warn)
        clouds = onto_organs(clouds, organs_present(clouds))
    return replace(clouds, notes=(*dataset.notes(), *clouds.notes))


def load_task(
    task: str | Task,
    data_dir: Path,
    progress: Progress = no_progress,
    *,
    download: bool = False,
    warn: Notify | None = None,
    labelling: Labelling | None = None,
) -> TaskData:
    """A task's clouds. `download` allows even a large download, and `labelling` says where
    folders have their point labels.

    Unclear plants, and a scan that is in both domains, are errors. With `warn`, which is for
    looking at data and not for training, they are not.
    """
    name, thinned, shares = task.partition("@") if isinstance(task, str) else ("", "", "")
    entry = registry().entry("task", name) if isinstance(task, str) else None
    spec: Task = entry.load() if entry else task  # type: ignore[assignment]
    if thinned or spec.target_shares:
        spec = replace(spec, target_shares=spelt_shares(shares if thinned else spec.target_shares))
    segment = spec.objective == "segmentation"
    labelling = (labelling or Labelling()) if segment else None
    source = DomainDataset(spec.source, spec.classes or None, labelling)
    source.fetch(data_dir, progress, asked=download)
    source_scans = source.scans(data_dir)
    classes = () if segment else _source_classes(spec, source.name, source_scans)
    target = DomainDataset(spec.target, classes, labelling)
    target.fetch(data_dir, progress, asked=download)
    target_scans = target.scans(data_dir)
    class_notes: list[str] = []
    if not segment:
        if spec.classes and spec.setting != "open":
            target_scans = _only(classes, target_scans)
        if source.folders and target_scans[0].label is None:
            check_class_level(*([scan.name for scan in of] for of in (source_scans, target_scans)))
        class_notes = _compare_classes(spec, classes, target.name, classes_of(target_scans))
        source_scans = _only(classes, source_scans)
    _check_plants([source, target], warn)

    sets: list[CloudSet] = []
    problems = []
    for dataset, scans in ((source, source_scans), (target, target_scans)):
        if segment and sets and not entry:
            organs = spec.classes or organs_present(sets[0])
            preparation = for_segmenter(spec.target.preparation, organs)
            target.domain = replace(spec.target, preparation=preparation)
        try:
            kinds = classes or classes_of(scans)
            sets.append(dataset.clouds(scans, kinds, progress, blind=dataset is target))
        except UnreadableScansError as error:
            problems.append(str(error))
    if problems:
        raise UnreadableScansError("\n".join(problems))
    if segment:
        _tell(source.without_labels(sets[0]), warn)
        class_notes = [f"The target is unlabelled. {x}" for x in target.without_labels(sets[1])]
        sets[0], sets[1], organ_notes = matched_organs(spec.classes, sets[0], sets[1], bool(warn))
        class_notes += organ_notes
    if not warn:
        _refuse_shared_scans(*sets)
    notes = [*source.notes(), *sets[0].notes, *target.notes(), *sets[1].notes, *class_notes]
    caveats = [spec.caveat, source.caveat(), target.caveat()]
    data = TaskData(
        # A registered name has no hyphen, so no one's own scans can pass for a benchmark's task.
        name=entry.name if entry else f"{source.name}-to-{target.name}",
        summary=entry.summary if entry else f"{source.name} → {target.name}",
        classes=sets[0].classes,
        source=sets[0],
        target=sets[1],
        setting=spec.setting,
        label_noise=spec.label_noise,
        caveat="; ".join(filter(None, dict.fromkeys(caveats))),
        development=spec.development,
        protocol=spec.protocol,
        notes=tuple(dict.fromkeys(notes)),
        objective=spec.objective,
        specimen=spec.specimen,
    )
    return with_shares(data, spec.target_shares) if spec.target_shares else data


def _is_present(dataset: DomainDataset, data_dir: Path) -> bool:
    with suppress(MissingDataError):
        return bool(dataset.scans(data_dir))
    return False


def _check_plants(datasets: Sequence[DomainDataset], warn: Notify | None) -> None:
    groupings = [folder.grouping for dataset in datasets for folder in dataset.folders]
    if groupings and all(grouping.misfit for grouping in groupings):
        raise Da3dError(groupings[0].misfit)
    _tell((grouping.question for grouping in groupings if grouping.question), warn)


def _tell(problems: Iterable[str], warn: Notify | None) -> None:
    if warn:
        for problem in problems:
            warn(problem)
    elif message := "\n".join(problems):
        raise Da3dError(message)


def _refuse_shared_scans(source: CloudSet, target: CloudSet) -> None:
    count = len(source)
    pairs = duplicate_pairs(np.concatenate([source.signatures, target.signatures]))
    if shared := [(source.names[i], target.names[j - count]) for i, j in pairs if i < count <= j]:
        raise Da3dError(
            f"The source {source.dataset} and the target {target.dataset} share "
            f"{counted(len({copy for _, copy in shared}), 'scan')}, which would inflate the "
            f"scores: {some_of(map(' = '.join, shared))}. Remove each from one of them; "
            "`data audit` lists them."
        )


def _source_classes(task: Task, name: str, scans: Sequence[Scan]) -> tuple[str, ...]:
    found = classes_of(scans)
    if lacking := absent(task.classes, found):
        raise Da3dError(
            f"The source {name} has no scans of {', '.join(lacking)}, which the task needs. "
            "Check that it is complete."
        )
    classes = tuple(task.classes or found)
    unlabelled = [scan.name for scan in scans if scan.label is None]
    if len(classes) < 2 or unlabelled:
        has = f"only the class {classes[0]}" if classes else "no class folders"
        has = f"no class for {some_of(unlabelled, 3)}" if classes and unlabelled else has
        raise Da3dError(
            f"The source {name} has {has}, and needs at least two classes. "
            "Put its scans in one subfolder per class."
        )
    return classes


def _only(classes: tuple[str, ...], scans: list[Scan]) -> list[Scan]:
    # With none of them, nothing is dropped, so that the message can name what there is.
    known = set(map(folded, classes))
    return [scan for scan in scans if folded(scan.label or "") in known] or scans


def _compare_classes(
    task: Task, classes: tuple[str, ...], name: str, found: tuple[str, ...]
) -> list[str]:
    extra, lacking = absent(found, classes), absent(classes, found)
    if extra and task.setting != "open":
        only_source = f" Only the source has {some_of(lacking, 12)}." if lacking else ""
        raise Da3dError(
            f"The classes differ. Only the target {name} has {some_of(extra, 12)}.{only_source} "
            "Rename or remove those folders, or give --setting open if they are unknown classes."
        )
    if lacking and found and task.setting == "closed":
        return [
            f"The target {name} has no {', '.join(lacking)}, so it is scored on its own classes. "
            "Methods are not told that, unless you give --setting partial."
        ]
    return []
