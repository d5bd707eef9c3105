"""Scores of one split. They run at every checkpoint, so they need numpy alone."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np
from msgspec import structs
from numpy.typing import ArrayLike

from da3d_bench.model.decisions import UNKNOWN
from da3d_bench.results.record import OpenSetScores, Record, Scores, TaskInfo

DECIMALS = 6
COLLAPSED_SHARE = 0.95
"""A model that gives one class to this share of the scans has collapsed."""
NEVER = 0.01
"""A segmenter that gives an organ less than this share of the points due to it has collapsed."""
METRICS = {
    "balanced_accuracy": "balanced accuracy",
    "accuracy": "accuracy",
    "macro_f1": "macro F1",
    "macro_precision": "macro precision",
}
POINT_METRICS = {"miou": "mIoU", "accuracy": "accuracy", "macro_f1": "macro F1"}
OPEN_SET_METRICS = {"os_star": "OS*", "unk": "UNK", "hos": "HOS", "auroc": "AUROC"}
ALL_METRICS = METRICS | OPEN_SET_METRICS | POINT_METRICS
LEAF_METRICS = {"leaf_coverage": "leaf coverage", "leaf_count_error": "leaf count error"}
SHORT_NAMES = {"balanced_accuracy": "bal.", "accuracy": "acc.", "macro_f1": "F1", "miou": "mIoU"}
SHORT_NAMES |= {"leaf_coverage": "cover", "leaf_count_error": "count"}


class ClassRow(TypedDict):
    name: str
    precision: float
    recall: float
    f1: float
    support: int


def score(
    labels: ArrayLike,
    predicted: ArrayLike,
    plant_positions: ArrayLike,
    n_classes: int,
    unknown_scores: ArrayLike | None = None,
) -> Scores:
    """Score a split that has at least one scan. Means take the classes that `labels` has.

    The class `n_classes` is "unknown". Where `labels` has it, `open_set` is filled, with the AUROC
    of `unknown_scores` (higher means more likely unknown) if they are given.
    """
    labels = np.asarray(labels, dtype=np.int64)
    shape = (int(np.max(plant_positions)) + 1, n_classes + 1, n_classes + 1)
    flat = np.ravel_multi_index(np.array([plant_positions, labels, predicted], np.int64), shape)
    keys, scans = np.unique(flat, return_counts=True)
    counts = np.column_stack([*np.unravel_index(keys, shape), scans])
    _, recall, _, support = _per_class(_matrix(counts, n_classes + 1))
    open_set = _open_set(recall, support > 0, labels == n_classes, unknown_scores)
    return structs.replace(_from_counts(counts, n_classes), open_set=open_set)


def score_points(
    labels: Sequence[np.ndarray],
    predicted: Sequence[np.ndarray],
    plant_positions: np.ndarray,
    n_classes: int,
) -> Scores:
    """Score a segmentation, given an array for each scan. Points labelled −1 do not count.

    A class counts in a scan if it is either there or predicted there, so inventing one scores 0.
    """
    matrices = np.array(
        [
            np.bincount(
                n_classes * true[true >= 0].astype(np.int64) + given[true >= 0],
                minlength=n_classes**2,
            )
            for true, given in zip(labels, predicted, strict=True)
        ]
    ).reshape(-1, n_classes, n_classes)
    both = matrices.diagonal(axis1=1, axis2=2)
    either = matrices.sum(axis=1) + matrices.sum(axis=2) - both
    ious = np.ma.masked_array(both / np.maximum(either, 1), either == 0)
    plants = np.unique(plant_positions)
    members = [plant_positions == plant for plant in plants]
    by_plant = [float(ious[own].mean(axis=1).mean()) for own in members]
    by_class = np.ma.stack([ious[own].mean(axis=0) for own in members]).mean(axis=0)
    summed = np.stack([matrices[own].sum(axis=0) for own in members])
    plant, true, given = np.nonzero(summed)
    return structs.replace(
        _from_counts(np.column_stack([plants[plant], true, given, summed[summed > 0]]), n_classes),
        miou=_rounded(sum(by_plant) / len(by_plant)),
        class_iou=[iou and _rounded(iou) for iou in by_class.tolist()],
        plant_iou=[
            (int(plant), _rounded(iou), int(own.sum()))
            for plant, iou, own in zip(plants, by_plant, members, strict=True)
        ],
    )


def score_leaves(
    true: Sequence[np.ndarray], given: Sequence[np.ndarray], plant_positions: np.ndarray
) -> tuple[float, float] | tuple[None, None]:
    """The mean coverage and the error in leaf count, from each scan's leaf number at each point.

    0 means no leaf, and a scan without a true leaf does not count.
    """
    by_plant: dict[int, list[tuple[float, int]]] = {}
    for own, found, plant in zip(true, given, plant_positions, strict=True):
        if own.any():
            # The added 0 gives "no leaf" the first row and column, whether or not a point has it.
            row, column = (np.unique(np.append(x, 0), return_inverse=True)[1] for x in (own, found))
            both = np.zeros((row.max() + 1, column.max() + 1))
            np.add.at(both, (row, column), 1)
            ious = both / (both.sum(axis=0) + both.sum(axis=1, keepdims=True) - both)
            coverage = ious[1:, 1:].max(axis=1, initial=0).mean()
            by_plant.setdefault(plant, []).append((coverage, abs(row.max() - column.max())))
    if not by_plant:
        return None, None
    coverage, count_error = np.mean([np.mean(own, axis=0) for own in by_plant.values()], axis=0)
    return _rounded(coverage), _rounded(count_error)


def leaf_metrics(record: Record) -> dict[str, str]:
    """The headings of the leaf scores, by name, if this run has them."""
    measured = any(s and s.leaf_coverage is not None for s in record.metrics.values())
    return LEAF_METRICS if measured else {}


def task_metrics(info: TaskInfo) -> dict[str, str]:
    """The headings of the metrics that a task's runs hold, by name, the most telling first."""
    if info.objective == "segmentation":
        return POINT_METRICS
    return METRICS | (OPEN_SET_METRICS if info.setting == "open" else {})


def metric_value(scores: Scores | None, metric: str) -> float | None:
    """Any of `ALL_METRICS` or `LEAF_METRICS`, or `None` where it was not measured."""
    holder = scores.open_set if scores and metric in OPEN_SET_METRICS else scores
    return getattr(holder, metric) if holder else None


def class_iou(scores: Scores | None, number: int) -> float | None:
    """A segmentation's IoU of one class, or `None` where it is neither there nor predicted."""
    return scores.class_iou[number] if scores and scores.class_iou else None


def lacks_a_class(given: ArrayLike, due: ArrayLike) -> np.ndarray:
    """Whether a segmenter has collapsed, from its points or shares by class, on the last axis."""
    return (np.asarray(given) < NEVER * np.asarray(due)).any(axis=-1)


def confusion(scores: Scores, size: int) -> np.ndarray:
    """Scans by true class (rows) and predicted class. It gains a row if "unknown" occurs."""
    return _matrix(np.array(scores.counts, dtype=np.int64).reshape(-1, 4), size)


def class_report(scores: Scores, class_names: Sequence[str]) -> list[ClassRow]:
    """One row for each class, and one for "unknown" if it occurs. An undefined ratio is 0."""
    columns = (column.tolist() for column in _per_class(confusion(scores, len(class_names))))
    return [
        ClassRow(name=name, precision=precision, recall=recall, f1=f1, support=support)
        for name, precision, recall, f1, support in zip(
            [*class_names, UNKNOWN], *columns, strict=False
        )
    ]


def _from_counts(counts: np.ndarray, n_classes: int) -> Scores:
    matrix = _matrix(counts, n_classes + 1)
    precision, recall, f1, support = _per_class(matrix)
    present = support > 0
    return Scores(
        accuracy=_rounded(matrix.trace() / matrix.sum()),
        balanced_accuracy=_rounded(recall[present].mean()),
        macro_f1=_rounded(f1[present].mean()),
        macro_precision=_rounded(precision[present].mean()),
        counts=[tuple(count) for count in counts.tolist()],
    )


def _matrix(counts: np.ndarray, size: int) -> np.ndarray:
    size = max(size, counts[:, 1:3].max(initial=0) + 1)
    matrix = np.zeros((size, size), dtype=np.int64)
    np.add.at(matrix, (counts[:, 1], counts[:, 2]), counts[:, 3])
    return matrix


def _per_class(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    right, support, given = matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)
    return (
        right / np.maximum(given, 1),
        right / np.maximum(support, 1),
        2 * right / np.maximum(support + given, 1),
        support,
    )


def _open_set(
    recall: np.ndarray, present: np.ndarray, is_unknown: np.ndarray, scores: ArrayLike | None
) -> OpenSetScores | None:
    if not present[-1] or not present[:-1].any():
        return None
    known, unknown = recall[:-1][present[:-1]].mean(), recall[-1]
    return OpenSetScores(
        os_star=_rounded(known),
        unk=_rounded(unknown),
        hos=_rounded(2 * known * unknown / (known + unknown) if known + unknown else 0.0),
        auroc=None if scores is None else _auroc(is_unknown, np.asarray(scores)),
    )


def _auroc(positive: np.ndarray, scores: np.ndarray) -> float:
    """The chance that a positive outscores a negative, counting ties as half."""
    negatives = np.sort(scores[~positive])
    below = np.searchsorted(negatives, scores[positive], side="left")
    not_above = np.searchsorted(negatives, scores[positive], side="right")
    return _rounded((below + not_above).mean() / (2 * len(negatives)))


def _rounded(value: float) -> float:
    return round(float(value), DECIMALS)
