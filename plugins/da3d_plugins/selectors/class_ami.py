import warnings

from da3d_bench.plugin import Predictions, Selector
from da3d_plugins.selectors.shared import narrowed

RESTARTS = 4
ROUNDS = 20


class ClassAmi(Selector):
    """Adjusted mutual information of the predicted classes and K-means on the target's features."""

    reference = "Musgrave et al., arXiv:2208.07360"

    def score(self, predictions: Predictions) -> float | None:
        from sklearn.cluster import KMeans
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.metrics import adjusted_mutual_info_score

        scans, classes = predictions.target_logits.shape
        if scans <= classes:
            return None
        predicted = predictions.target_logits.argmax(axis=1)
        # scikit-learn would call one class and one cluster a perfect match.
        if len(set(predicted)) < 2:
            return 0.0
        k_means = KMeans(classes, n_init=RESTARTS, max_iter=ROUNDS, random_state=0)
        # It warns where the features are too alike to fill every cluster, which is a fair result.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            clusters = k_means.fit_predict(narrowed(predictions.target_features))
        return float(adjusted_mutual_info_score(predicted, clusters))
