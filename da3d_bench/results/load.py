"""Finding the records under a folder."""

import gc
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec import structs

from da3d_bench.errors import Da3dError
from da3d_bench.results.protocol import rejudged
from da3d_bench.results.record import EVALUATED_SPLITS, RECORD_FILE, Record, read_record
from da3d_bench.results.scores import class_iou, leaf_metrics, metric_value, task_metrics


@dataclass(frozen=True)
class Run:
    record: Record
    run_dir: Path
    unadapted: "Run | None" = None
    """The `source_only` run of the same seed, where `run` was asked for it."""


def find_runs(folder: Path) -> tuple[list[Run], list[str]]:
    """Each run under the folder once, in the order of their ids, and why any record was left out.

    Of two records with one id, a finished one wins, and then the earlier one.
    """
    if not folder.is_dir():
        raise Da3dError(
            f"There is no folder {folder}. Name the folder that `run` or `sweep` wrote to."
        )
    runs, problems = [], []
    with collector_paused():
        for parent, _, files in os.walk(folder, onerror=lambda error: problems.append(str(error))):
            if RECORD_FILE in files:
                try:
                    runs.append(read_run(Path(parent)))
                except Da3dError as error:
                    problems.append(str(error))
    runs.sort(key=lambda run: (run.record.id, run.record.status, run.record.created, run.run_dir))
    first: dict[str, Run] = {}
    for run in runs:
        first.setdefault(run.record.id, run)
    return list(first.values()), sorted(problems)


def read_run(path: Path) -> Run:
    """One run, given its folder or its record's file, once its parts are seen to fit together."""
    record = read_record(path)
    run_dir = path if path.is_dir() else path.parent
    if fault := _inconsistency(record):
        raise Da3dError(
            f"{run_dir / RECORD_FILE} is damaged: {fault}. Delete it and repeat the run."
        )
    return Run(rejudged(record), run_dir)


def load_results(folder: str | Path = "runs") -> list[dict[str, Any]]:
    """One flat dict for each run under the folder, ready for `pandas.DataFrame`.

    Scores are named like `target_test.balanced_accuracy` or `target_test.iou_stem`, and options
    like `training.lr`. Failed runs are included. A record that cannot be read gives a warning.
    """
    runs, problems = find_runs(Path(folder).expanduser())
    for problem in problems:
        warnings.warn(problem, stacklevel=2)
    return [_flat(run) for run in sorted(runs, key=lambda run: run.run_dir)]


@contextmanager
def collector_paused() -> Iterator[None]:
    """Records are millions of small objects without cycles, which the collector would rescan."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _inconsistency(record: Record) -> str | None:
    if record.status == "failed":
        return None
    if record.task_info.metric not in task_metrics(record.task_info):
        return f"it ranks by an unknown metric, {record.task_info.metric!r}"
    if "target_test" not in record.metrics:
        return "it is marked as done and has no scores"
    plants, classes = len(record.splits.get("target_test", ())), len(record.task_info.classes)
    along = (checkpoint.metrics for checkpoint in record.checkpoints)
    for metrics in (record.metrics, *record.references.values(), *along):
        if (scores := metrics.get("target_test")) is None:
            continue
        if not (scores.counts and 0 <= scores.accuracy <= 1 and 0 <= scores.balanced_accuracy <= 1):
            return "its scores lack their counts, or lie outside 0 to 1"
        if record.task_info.objective == "segmentation" and not (
            scores.miou is not None
            and len(scores.class_iou) == classes
            and scores.plant_iou
            and all(0 <= plant < plants and 0 <= iou <= 1 for plant, iou, _ in scores.plant_iou)
        ):
            return "its IoUs do not fit its plants and classes"
        for plant, true, given, scans in scores.counts:
            if not (
                0 <= plant < plants
                and 0 <= true <= classes
                and 0 <= given <= classes
                and 0 < scans < 2**31
            ):
                return "its counts do not fit its plants and classes"
    return None


def _flat(run: Run) -> dict[str, Any]:
    record = run.record
    named = ("id", "task", "backbone", "method", "variant", "seed", "fold", "status", "error")
    row = {name: getattr(record, name) for name in named}
    info = record.task_info
    row["objective"] = info.objective
    metrics = task_metrics(info) | leaf_metrics(record)
    for split in EVALUATED_SPLITS:
        scores = record.metrics.get(split)
        row |= {f"{split}.{metric}": metric_value(scores, metric) for metric in metrics}
        if info.objective == "segmentation":
            row |= {f"{split}.iou_{c}": class_iou(scores, n) for n, c in enumerate(info.classes)}
    for name, value in structs.asdict(record.config).items():
        if isinstance(value, dict):
            row |= {f"{name}.{option}": chosen for option, chosen in value.items()}
        else:
            row[name] = value
    for name in ("code", "data"):
        row |= {f"{name}.{k}": v for k, v in structs.asdict(getattr(record, name)).items()}
    return row | {
        "reads_target_labels": record.reads_target_labels,
        "reported_step": record.reported_step,
        "parameters": record.parameters,
        "seconds": record.timing.total if record.timing else None,
        "hardware": record.environment.hardware if record.environment else None,
        "created": record.created,
        "run_dir": str(run.run_dir),
    }
