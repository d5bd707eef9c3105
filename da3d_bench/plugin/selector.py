"""The selector interface: scoring a checkpoint without target labels."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np


@dataclass(frozen=True)
class Predictions:
    """What one checkpoint says of held-out source scans and of the unlabelled target."""

    source_features: np.ndarray
    source_logits: np.ndarray
    source_labels: np.ndarray
    target_features: np.ndarray
    target_logits: np.ndarray


class Selector:
    reference: ClassVar[str] = ""

    def score(self, predictions: Predictions) -> float | None:
        """Higher is better. `None` means that it cannot say, as without source validation."""
        raise NotImplementedError
