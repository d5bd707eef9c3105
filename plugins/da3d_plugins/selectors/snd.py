import numpy as np

from da3d_bench.plugin import Predictions, Selector
from da3d_plugins.selectors.shared import softmax

TEMPERATURE = 0.05


class Snd(Selector):
    """mean_i H(softmax_{j≠i}(cos(p_i, p_j) / 0.05)). Giving every scan one class scores best."""

    reference = "Saito et al., Tune it the Right Way, ICCV 2021"

    def score(self, predictions: Predictions) -> float | None:
        shares = softmax(predictions.target_logits)
        if len(shares) < 2:
            return None
        # Tiny shares would be denormal in single precision, which is slow.
        directions = (shares / np.linalg.norm(shares, axis=1, keepdims=True)).round(12)
        directions = directions.astype(np.float32)
        # Cosines lie in [0, 1], so their exponentials need no shift.
        logits = (directions / TEMPERATURE) @ directions.T
        weights = np.exp(logits)
        np.fill_diagonal(weights, 0)
        totals = weights.sum(axis=1)
        return float((np.log(totals) - np.vecdot(weights, logits) / totals).mean())
