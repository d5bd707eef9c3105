"""Scoring a run along the way and at its end."""

from dataclasses import dataclass

import numpy as np
from msgspec import structs

from da3d_bench.data.clouds import UNLABELLED, Splits, TaskData
from da3d_bench.plugin.backbone import Network
from da3d_bench.plugin.objective import OBJECTIVES
from da3d_bench.plugin.selector import Predictions
from da3d_bench.results.record import Checkpoint, Config
from da3d_bench.training.evaluated_split import Answers, EvaluatedSplit
from da3d_bench.training.segmented_split import SegmentedSplit


@dataclass(frozen=True)
class Snapshot:
    """A checkpoint's answers on each split's fixed subset."""

    step: int
    losses: dict[str, float]
    answers: dict[str, Answers]


class Evaluation:
    def __init__(self, data: TaskData, splits: Splits, config: Config) -> None:
        kind = SegmentedSplit if OBJECTIVES[data.objective].per_point else EvaluatedSplit
        self.splits = {
            "source_val": kind(data.source, splits.source_val, data, config),
            "target_train": kind(data.target, splits.target_train, data, config),
            "target_test": kind(data.target, splits.target_test, data, config),
        }
        self._outcomes = len(data.classes) + (data.setting == "open")

    def snapshot(self, network: Network, step: int, losses: dict[str, float]) -> Snapshot:
        answers = {}
        for name, part in self.splits.items():
            full = part.answer(network, part.subset)
            answers[name] = Answers(full.features.clip(-6e4, 6e4).astype(np.float16), full.logits)
        return Snapshot(step, losses, answers)

    def predictions(self, source: Answers, target: Answers, positions: np.ndarray) -> Predictions:
        """What a selector sees: the source's labels at `positions`, and none of the target's."""
        part = self.splits["source_val"]
        labels = part.stored_labels(positions)
        known = labels != UNLABELLED
        return Predictions(
            source.features[known].astype(np.float32),
            part.stored_logits(source.logits)[known],
            labels[known],
            target.features.astype(np.float32),
            part.stored_logits(target.logits),
        )

    def stored_predictions(self, snapshot: Snapshot) -> Predictions:
        source, target = snapshot.answers["source_val"], snapshot.answers["target_train"]
        return self.predictions(source, target, self.splits["source_val"].subset)

    def checkpoint(self, snapshot: Snapshot) -> Checkpoint:
        metrics, decided = {}, {}
        for name, part in self.splits.items():
            decided[name] = part.decide(snapshot.answers[name].logits, part.subset)
            scores = part.score(part.subset, *decided[name])
            if scores and name != "target_test":
                scores = structs.replace(scores, counts=[], plant_iou=[])
            metrics[name] = scores
        predicted, _ = decided["target_train"]
        shares = np.bincount(predicted, minlength=self._outcomes) / len(predicted)
        losses = {name: float(f"{mean:.4g}") for name, mean in snapshot.losses.items()}
        return Checkpoint(snapshot.step, losses, metrics, shares.round(4).tolist())
