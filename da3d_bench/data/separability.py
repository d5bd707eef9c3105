"""How well a linear probe on trivial measures tells classes, or domains, apart."""

from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from da3d_bench.data.clouds import CloudSet

_FOLDS = 5


@dataclass(frozen=True)
class Separability:
    """Balanced accuracies on plants that the probe was not fitted on."""

    what: str
    chance: float
    proportions: float
    """From the prepared clouds' bounding boxes, which a network sees too."""
    raw_size: float
    """From the files' extents and numbers of points, which preparation mostly hides."""


def trivial_features(domain: CloudSet) -> np.ndarray:
    """(n, 2, 3): each scan's box proportions, and its raw height, length and number of points."""
    raw = [domain.sizes[:, 2], domain.sizes[:, :2].max(axis=1), domain.signatures[:, 0]]
    return np.stack([domain.box_features, np.log(np.column_stack(raw) + 1e-12)], axis=1)


def cross_validated(
    what: str, features: np.ndarray, labels: np.ndarray, plants: np.ndarray
) -> Separability | None:
    """Over the labels that have two plants or more; `None` unless there are two such labels."""
    usable = [label for label in np.unique(labels) if len(set(plants[labels == label])) > 1]
    kept = np.isin(labels, usable)
    if len(usable) < 2:
        return None
    features, labels = features[kept], labels[kept]
    # Plants are dealt to the folds in turn, label after label.
    _, first, plant = np.unique(plants[kept], return_index=True, return_inverse=True)
    folds = np.argsort(np.argsort(labels[first], kind="stable"))[plant] % _FOLDS
    predicted = np.empty((len(labels), 2), labels.dtype)
    for fold in np.unique(folds):
        held = folds == fold
        if len(set(labels[~held])) < 2:
            return None
        predicted[held] = _predict(features[~held], labels[~held], features[held])
    return _scored(what, predicted, labels, len(usable))


def transferred(what: str, source: CloudSet, target: CloudSet) -> Separability | None:
    """Fitted on the source's classes, and scored on those of them that the target has."""
    known = np.isin(target.labels, source.labels)
    if not known.any():
        return None
    unseen = trivial_features(target)[known]
    predicted = _predict(trivial_features(source), source.labels, unseen)
    return _scored(what, predicted, target.labels[known], len(source.classes))


def _predict(features: np.ndarray, labels: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    probe = make_pipeline(
        StandardScaler(), LogisticRegression(class_weight="balanced", max_iter=1000)
    )
    return np.column_stack(
        [probe.fit(features[:, kind], labels).predict(unseen[:, kind]) for kind in (0, 1)]
    )


def _scored(what: str, predicted: np.ndarray, labels: np.ndarray, choices: int) -> Separability:
    recalls = [(predicted[labels == label] == label).mean(axis=0) for label in np.unique(labels)]
    return Separability(what, 1 / choices, *np.mean(recalls, axis=0).tolist())
