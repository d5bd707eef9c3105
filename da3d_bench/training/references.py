"""The reference rows that need no network. Both learn from the source alone."""

import numpy as np

from da3d_bench.data.clouds import Splits, TaskData
from da3d_bench.results.record import Scores
from da3d_bench.training.evaluation import Evaluation


def reference_scores(
    data: TaskData, splits: Splits, evaluation: Evaluation
) -> dict[str, dict[str, Scores | None]]:
    if data.source.point_labels is not None:
        return {}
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
