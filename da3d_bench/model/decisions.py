"""From logits to probabilities and labels, in the same way for a run and for `predict`."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from da3d_bench.data.clouds import TaskData
from da3d_bench.escaping import csv_cell

UNKNOWN = "unknown"
CSV_MARKS = {False: "false", True: "true", None: ""}


def probabilities(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits.astype(np.float64) - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def decide(
    shares: np.ndarray, classes: int, open_set: bool, distances: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray | None]:
    """The predicted classes, and in an open-set task each scan's score for "unknown".

    A network without an output for "unknown" says so where the `distances` from the known scans
    pass 1, or without those where its entropy passes half the maximum.
    """
    predicted = shares.argmax(axis=-1)
    if not open_set:
        return predicted, None
    if shares.shape[-1] > classes:
        return predicted, shares[..., classes]
    if distances is not None:
        return np.where(distances > 1, classes, predicted), distances
    entropy = -(shares * np.log(shares.clip(1e-300))).sum(axis=-1) / np.log(classes)
    return np.where(entropy > 0.5, classes, predicted), entropy


def is_unfamiliar(distance: float) -> bool | None:
    """The distance is NaN for a model that cannot tell."""
    return None if np.isnan(distance) else bool(distance > 1)


def prediction_lines(
    rows: Iterable[tuple[str, str, Iterable[float], Sequence[str]]],
    outputs: Sequence[str],
    segments: bool,
    more: Sequence[str] = (),
) -> Iterator[str]:
    """CSV of each scan's file, label, shares and `more` cells. A segmented scan has no label."""

    def line(file: str, label: str, *cells: str) -> str:
        row = [file, *[label] * (not segments), *cells]
        csv.writer(text := io.StringIO(), lineterminator="\n").writerow(map(csv_cell, row))
        return text.getvalue()

    prefix = "share_" if segments else "p_"
    yield line("file", "label", *(prefix + name for name in outputs), *more)
    for file, label, shares, cells in rows:
        yield line(file, label, *(f"{share:.6f}" for share in shares), *cells)


def predictions_csv(
    files: Sequence[str],
    predicted: np.ndarray,
    shares: np.ndarray,
    from_familiar: np.ndarray,
    data: TaskData,
) -> str:
    names = [*data.classes, UNKNOWN]
    segments = data.objective == "segmentation"
    more = [] if segments else ["unfamiliar"]
    marks = ([CSV_MARKS[is_unfamiliar(distance)]] * len(more) for distance in from_familiar)
    rows = zip(files, (names[p] for p in predicted), shares, marks, strict=True)
    return "".join(prediction_lines(rows, names[: shares.shape[1]], segments, more))
