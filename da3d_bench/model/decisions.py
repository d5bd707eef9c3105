"""From logits to probabilities and labels, in the same way for a run and for `predict`."""

import csv
import io
from collections.abc import Sequence

import numpy as np

from da3d_bench.escaping import csv_cell

UNKNOWN = "unknown"


def probabilities(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits.astype(np.float64) - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def decide(
    shares: np.ndarray, classes: int, open_set: bool
) -> tuple[np.ndarray, np.ndarray | None]:
    """The predicted classes, and in an open-set task each scan's score for "unknown".

    A network without an output for "unknown" says so where its entropy passes half the maximum.
    """
    predicted = shares.argmax(axis=-1)
    if not open_set:
        return predicted, None
    if shares.shape[-1] > classes:
        return predicted, shares[..., classes]
    entropy = -(shares * np.log(shares.clip(1e-300))).sum(axis=-1) / np.log(classes)
    return np.where(entropy > 0.5, classes, predicted), entropy


def predictions_csv(
    files: Sequence[str], predicted: np.ndarray, shares: np.ndarray, classes: Sequence[str]
) -> str:
    names = [*classes, UNKNOWN]
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    writer.writerow(["file", "label", *(f"p_{name}" for name in names[: shares.shape[1]])])
    for file, label, row in zip(files, predicted, shares, strict=True):
        writer.writerow([csv_cell(file), csv_cell(names[label]), *(f"{p:.6f}" for p in row)])
    return table.getvalue()
