"""The reference rows that need no network. Both learn from the source alone."""

import numpy as np

from da3d_bench.data.clouds import UNLABELLED, Splits, TaskData, evenly
from da3d_bench.results.record import Scores
from da3d_bench.training.evaluation import Evaluation
from da3d_bench.training.geometry import described

FITTED_SCANS = 64
FITTED_POINTS = 8000


def reference_scores(
    data: TaskData, splits: Splits, evaluation: Evaluation
) -> dict[str, dict[str, Scores | None]]:
    if data.source.point_labels is not None:
        return _point_references(data, splits, evaluation)
    labels = splits.source_train_labels
    source, target = data.source.box_features[splits.source_train], data.target.box_features
    predictions = {
        "majority": np.full(len(data.target), np.bincount(labels).argmax()),
        "box_probe": _probe(source, labels, target),
    }
    never_unknown = np.zeros(len(data.target))
    return {
        row: {
            name: part.score(part.whole, predicted[part.indices], never_unknown[part.indices])
            for name, part in evaluation.splits.items()
            if name != "source_val"
        }
        for row, predicted in predictions.items()
    }


def _point_references(
    data: TaskData, splits: Splits, evaluation: Evaluation
) -> dict[str, dict[str, Scores | None]]:
    from sklearn.ensemble import RandomForestClassifier

    source, target = data.source, data.target
    if (target.labels == UNLABELLED).all():
        return {}
    scans = splits.source_train[source.labels[splits.source_train] != UNLABELLED]
    every_label = np.concatenate([source.labels_of_points(scan) for scan in scans])
    commonest = np.bincount(every_label[every_label != UNLABELLED]).argmax()
    predictions = {"majority": [np.full(len(cloud), commonest) for cloud in target]}

    fitted = {scan: described(source[scan])[0] for scan in scans[evenly(len(scans), FITTED_SCANS)]}
    labels = np.concatenate([source.labels_of_points(s)[: len(own)] for s, own in fitted.items()])
    if len(rows := np.flatnonzero(labels != UNLABELLED)):
        rows = rows[evenly(len(rows), FITTED_POINTS)]
        forest = RandomForestClassifier(
            20, min_samples_leaf=10, class_weight="balanced", random_state=0
        ).fit(np.concatenate(list(fitted.values()))[rows], labels[rows])
        features, nearest = zip(*map(described, target), strict=True)
        given = np.split(forest.predict(np.concatenate(features)), np.cumsum([*map(len, features)]))
        predictions["geometry_probe"] = [own[at] for own, at in zip(given, nearest, strict=False)]
    return {
        row: {
            name: part.score(
                part.whole,
                np.concatenate([np.empty(0, int), *(by_scan[scan] for scan in part.indices)]),
                every_point=True,
            )
            for name, part in evaluation.splits.items()
            if name != "source_val"
        }
        for row, by_scan in predictions.items()
    }


def _probe(source: np.ndarray, labels: np.ndarray, target: np.ndarray) -> np.ndarray:
    from sklearn import config_context
    from sklearn.linear_model import LogisticRegression

    # Scaled and weighted here, since a pipeline's checks cost more than the fit.
    mean, spread = source.mean(axis=0), source.std(axis=0)
    spread[spread < 1e-12] = 1
    counts = np.bincount(labels)
    weights = len(labels) / (np.count_nonzero(counts) * counts[labels])
    with config_context(assume_finite=True, skip_parameter_validation=True):
        probe = LogisticRegression().fit((source - mean) / spread, labels, weights)
        return probe.predict((target - mean) / spread)
