import numpy as np

from da3d_bench.plugin import Predictions, Selector
from da3d_plugins.selectors.shared import log_softmax, narrowed, softmax


class Iwcv(Selector):
    """−mean(r L), for the source validation loss L and the density ratio r of target to source.

    r is a domain classifier's odds, scaled to the mean of 1 that a true ratio has. Unscaled, it
    vanishes on separable domains, and the least aligned features would win.
    """

    reference = "Sugiyama et al., Importance Weighted Cross Validation, JMLR 2007"

    def score(self, predictions: Predictions) -> float | None:
        labels = predictions.source_labels
        if not len(labels):
            return None
        losses = -log_softmax(predictions.source_logits)[np.arange(len(labels)), labels]
        source, target = map(narrowed, (predictions.source_features, predictions.target_features))
        return -float(softmax(target_log_odds(source, target)) @ losses)


def target_log_odds(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Of each source row, by logistic regression with C = 1, on rows of mean squared length 1."""
    from sklearn.linear_model import LogisticRegression

    rows = np.concatenate([source, target])
    rows -= rows.mean(axis=0)
    rows /= max(np.sqrt(np.vecdot(rows, rows).mean()), 1e-12)
    classifier = LogisticRegression(solver="newton-cholesky", tol=1e-6)
    classifier.fit(rows, np.arange(len(rows)) >= len(source))
    return classifier.decision_function(rows[: len(source)])
