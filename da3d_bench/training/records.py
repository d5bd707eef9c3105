"""The parts of a record that are known before training."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime

import numpy as np
from msgspec import structs

from da3d_bench.data.clouds import CloudSet, Splits, TaskData
from da3d_bench.data.splits import split
from da3d_bench.plugin.combined import load_method
from da3d_bench.plugin.encoder import Encoder
from da3d_bench.plugin.objective import OBJECTIVES
from da3d_bench.plugin.registry import registry
from da3d_bench.results.record import Provenance, Record, TaskInfo
from da3d_bench.training.plan import Plan
from da3d_bench.wording import counted

_FOLDERS_OF_A_PATH = re.compile(r"(?<![\w.])(?:[A-Za-z]:)?(?:[/\\][^/\\\s'\"]+)+[/\\]")


def base_record(plan: Plan, data: TaskData, splits: Splits) -> Record:
    method = load_method(plan.method)
    protocol = data.protocol if plan.config.budget == "published" else None
    metric = data.protocol.metric if data.protocol else OBJECTIVES[data.objective].metric
    return Record(
        id=plan.id,
        status="done",
        task=plan.task,
        method=plan.method,
        backbone=plan.backbone,
        seed=plan.seed,
        created=datetime.now(UTC).isoformat(timespec="milliseconds"),
        config=plan.config,
        overrides=plan.overrides,
        variant=plan.variant,
        code=plan.code,
        data=plan.data,
        task_info=TaskInfo(
            summary=data.summary,
            classes=data.classes,
            source=_provenance(data.source),
            target=_provenance(data.target),
            setting=data.scored_setting,
            label_noise=data.label_noise,
            caveat=data.caveat,
            development=data.development,
            protocol=protocol.name if protocol else None,
            arguments=data.arguments,
            metric="accuracy" if data.target_shares else metric,
            objective=data.objective,
            specimen=data.specimen,
            thinned_from=data.thinned_from,
            target_shares=data.target_shares,
        ),
        reads_target_labels=method.reads_target_labels or bool(plan.labels_seen),
        starts_from=plan.parent.method if plan.parent else "",
        uses_plant_ids=any(load_method(each.method).uses_plant_ids for each in plan.ancestry),
        notes=[
            *data.notes,
            *splits.notes,
            *_plan_notes(plan, data),
            *_coverage_notes(plan, splits),
        ],
        fold=splits.fold,
        splits={
            "source_train": _plants(data.source, splits.source_train),
            "source_val": _plants(data.source, splits.source_val),
            "target_train": _plants(data.target, splits.target_train),
            "target_test": _plants(data.target, splits.target_test),
        },
    )


def failed_record(plan: Plan, data: TaskData, cause: str) -> Record:
    record = base_record(plan, data, split(data, plan.seed, plan.config.holdout))
    return structs.replace(record, status="failed", error=_FOLDERS_OF_A_PATH.sub("", cause)[:1000])


def _plants(clouds: CloudSet, indices: np.ndarray) -> list[str]:
    return sorted({clouds.plants[index] for index in indices})


def _provenance(clouds: CloudSet) -> Provenance:
    plants = len(set(clouds.plants))
    return Provenance(clouds.dataset, len(clouds), plants, clouds.licence, clouds.citation)


def _plan_notes(plan: Plan, data: TaskData) -> Iterator[str]:
    if plan.departure:
        yield plan.departure
    if plan.labels_seen:
        yield f"{plan.labels_seen}, so this run is a reference, and is never ranked."
    if issubclass(registry().load("backbone", plan.backbone), Encoder):
        return
    for side, clouds in (("source", data.source), ("target", data.target)):
        sizes = np.diff(clouds.offsets)
        if short := int((sizes < plan.config.points).sum()):
            yield (
                f"{short:,} of the {counted(len(sizes), f'{side} scan')} have fewer than the "
                f"{plan.config.points:,} points that the run draws (the smallest has "
                f"{sizes.min():,}), so their points are repeated."
            )


def _coverage_notes(plan: Plan, splits: Splits) -> list[str]:
    config = plan.config
    sizes = np.bincount(splits.source_train_labels.clip(min=0))
    balanced = config.training["balance_classes"]
    source = sizes.max() * np.count_nonzero(sizes) if balanced else sizes.sum()
    needed = -(-max(int(source), len(splits.target_train)) // config.batch_size)
    if config.steps >= needed:
        return []
    return [
        f"The budget is too small to cover the data: seeing every scan once takes {needed:,} "
        f"steps, and this run has {config.steps:,}. Raise --steps."
    ]
