from da3d_bench.plugin import Predictions, Selector
from da3d_plugins.selectors.shared import entropy, softmax


class Entropy(Selector):
    """−mean H(p). Giving every scan one class scores perfectly."""

    reference = "Morerio et al., Minimal-Entropy Correlation Alignment, ICLR 2018"

    def score(self, predictions: Predictions) -> float:
        return -float(entropy(softmax(predictions.target_logits)).mean())
