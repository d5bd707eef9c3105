"""The measures behind a report's figures."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.colors import to_hex

from da3d_bench.data.clouds import evenly
from da3d_bench.data.pictures import UNCOUNTED_COLOUR, organ_colours
from da3d_bench.model.decisions import probabilities
from da3d_bench.results.outputs import SplitOutputs
from da3d_bench.results.record import Record
from da3d_bench.results.report.style import colour
from da3d_bench.results.scores import UNKNOWN

MOST_EMBEDDED = 400
CALIBRATION_BINS = 10
GAP_FOLDS = 3


class Unavailable(Exception):
    """Says why a figure cannot be drawn for this run."""


@dataclass(frozen=True)
class Embedding:
    places: np.ndarray
    is_target: np.ndarray
    classes: np.ndarray
    """The true class where it is known, and otherwise the predicted one."""


@dataclass
class ReportedRun:
    """A finished run, with its outputs unless only the record was kept."""

    record: Record
    stored: dict[str, SplitOutputs] | None

    @property
    def segments(self) -> bool:
        return self.record.task_info.objective == "segmentation"

    @property
    def rows(self) -> str:
        """What the rows of its outputs are."""
        return "points" if self.segments else "scans"

    @property
    def classes(self) -> list[str]:
        return [*self.record.task_info.classes, "no label" if self.segments else UNKNOWN]

    @cached_property
    def colours(self) -> list[str]:
        """Of each of `classes`."""
        if not self.segments:
            return list(map(colour, range(len(self.classes))))
        return list(
            map(to_hex, np.vstack([organ_colours(self.classes[:-1]), UNCOUNTED_COLOUR]) / 255)
        )

    @cached_property
    def plant_ious(self) -> dict[str, tuple[float, int]]:
        """Each labelled target plant's mIoU and number of scans, by its name."""
        return {
            self.record.splits[split][plant]: (iou, scans)
            for split in ("target_train", "target_test")
            if (scores := self.record.metrics.get(split))
            for plant, iou, scans in scores.plant_iou
        }

    @property
    def labelled(self) -> bool:
        return self.record.metrics.get("target_train") is not None or bool(self.plant_ious)

    @property
    def outputs(self) -> dict[str, SplitOutputs]:
        if self.stored is None:
            raise Unavailable("This needs the run's outputs.npz, which is not beside its record.")
        return self.stored

    @property
    def targets(self) -> list[SplitOutputs]:
        return [self.outputs["target_test"], self.outputs["target_train"]]

    def target(self, name: str) -> np.ndarray:
        """One of the outputs' arrays, over the held-out and the adaptation scans."""
        return np.concatenate([getattr(part, name) for part in self.targets if len(part.names)])

    @cached_property
    def embedding(self) -> Embedding:
        from sklearn.manifold import TSNE

        source = self.outputs["source_val"]
        target_classes = self.target("labels" if self.labelled else "predicted")
        ours, theirs = (evenly(len(of), MOST_EMBEDDED) for of in (source.labels, target_classes))
        features = np.concatenate([source.features[ours], self.target("features")[theirs]])
        if len(features) < 5 or features.shape[1] < 2 or not np.ptp(features, axis=0).any():
            raise Unavailable(f"There are too few distinct {self.rows} to embed.")
        tsne = TSNE(perplexity=min(30, (len(features) - 1) / 3), max_iter=500, random_state=0)
        return Embedding(
            tsne.fit_transform(features),
            np.arange(len(features)) >= len(ours),
            np.concatenate([source.labels[ours], target_classes[theirs]]),
        )


def proxy_a_distance(features: np.ndarray, is_target: np.ndarray) -> float:
    """2(1 − 2ε), where ε is a linear classifier's cross-validated, balanced error on the domains.

    Folds are by row, as the measure is defined. By plant, a source with one held-out plant in a
    class would show no gap at all.
    """
    from sklearn.linear_model import RidgeClassifier
    from sklearn.metrics import balanced_accuracy_score
    from sklearn.model_selection import StratifiedKFold, cross_val_predict
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    if min(is_target.sum(), (~is_target).sum()) < GAP_FOLDS:
        raise Unavailable("This needs a few held-out source scans, and a few target scans.")
    ridge = RidgeClassifier(alpha=np.sqrt(features.shape[1]), class_weight="balanced")
    guesses = cross_val_predict(
        make_pipeline(StandardScaler(), ridge),
        features.astype(np.float64),
        is_target,
        cv=StratifiedKFold(GAP_FOLDS, shuffle=True, random_state=0),
    )
    return max(0.0, 4 * float(balanced_accuracy_score(is_target, guesses)) - 2)


def confidences(logits: np.ndarray) -> np.ndarray:
    return probabilities(logits).max(axis=1)


def reliability(confidence: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, float]:
    """Each filled bin's mean confidence, accuracy and share, and the expected calibration error."""
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    _, (claimed, achieved), scans = means_by(bins, confidence, right)
    shares = scans / scans.sum()
    return np.stack([claimed, achieved, shares]), float(shares @ np.abs(claimed - achieved))


def means_by(groups: np.ndarray, *values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The groups in order, each array's mean in each, and their sizes."""
    names, positions, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return names, np.array([np.bincount(positions, array) / sizes for array in values]), sizes
