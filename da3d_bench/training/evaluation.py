"""Scoring a run along the way and at its end. Only this side of a run sees target labels."""

from dataclasses import dataclass

import numpy as np
import torch
from msgspec import structs

from da3d_bench.data.clouds import UNLABELLED, CloudSet, Splits, TaskData, evenly
from da3d_bench.errors import DivergedError
from da3d_bench.model.decisions import decide, probabilities
from da3d_bench.model.inference import infer
from da3d_bench.plugin.backbone import Network
from da3d_bench.plugin.selector import Predictions
from da3d_bench.results.outputs import SplitOutputs
from da3d_bench.results.record import Checkpoint, Config, Scores
from da3d_bench.results.scores import score

MISTAKES_KEPT = 8
CLOUDS_PER_DRAW = 1024


@dataclass(frozen=True)
class Answers:
    """A network's outputs for some scans."""

    features: np.ndarray
    logits: np.ndarray


@dataclass(frozen=True)
class Snapshot:
    """A checkpoint's answers on each split's fixed subset."""

    step: int
    losses: dict[str, float]
    answers: dict[str, Answers]


class EvaluatedSplit:
    def __init__(self, clouds: CloudSet, indices: np.ndarray, data: TaskData, config: Config):
        self.clouds = clouds
        self.indices = indices
        self.labels = clouds.labels[indices]
        plants, self.plant_positions = np.unique(
            np.array([clouds.plants[index] for index in indices], str), return_inverse=True
        )
        self.plants: list[str] = plants.tolist()
        # Ten checkpoints on this many scans cost about a tenth of the training.
        cap = np.clip(config.steps * config.batch_size // 75, 64, 512)
        self.subset = evenly(len(indices), cap)
        self.whole = np.arange(len(indices))
        self._classes = len(data.classes)
        self._open_set = data.setting == "open"
        self._points = config.points

    def answer(self, network: Network, positions: np.ndarray) -> Answers:
        parts = np.array_split(self.indices[positions], 1 + len(positions) // CLOUDS_PER_DRAW)
        outputs = [
            infer(network, torch.from_numpy(self.clouds.evaluation_clouds(part, self._points)))
            for part in parts
        ]
        features, logits = (
            torch.cat(pieces).cpu().numpy() for pieces in zip(*outputs, strict=True)
        )
        if not np.isfinite(logits).all():
            raise DivergedError(
                "The network's outputs turned NaN or infinite. "
                "Lower the learning rate (--set lr=1e-4) or the method's weight."
            )
        return Answers(features, logits)

    def decide(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        return decide(probabilities(logits), self._classes, self._open_set)

    def score(
        self, positions: np.ndarray, predicted: np.ndarray, unknown_scores: np.ndarray | None
    ) -> Scores | None:
        labels = self.labels[positions]
        known = labels != UNLABELLED
        if not known.any():
            return None
        # Source scans are never unknown, so open-set scores would mean nothing there.
        if unknown_scores is not None and (self.clouds.labels == self._classes).any():
            unknown_scores = unknown_scores[known]
        else:
            unknown_scores = None
        plants = self.plant_positions[positions][known]
        return score(labels[known], predicted[known], plants, self._classes, unknown_scores)

    def outputs(self, final: Answers, initial: Answers, along: list[Answers]) -> SplitOutputs:
        predicted, _ = self.decide(final.logits)
        confidence = probabilities(final.logits).max(axis=1)
        if (self.labels == UNLABELLED).all():
            mistakes = np.argsort(confidence)[:MISTAKES_KEPT]
        else:
            wrong = np.flatnonzero((predicted != self.labels) & (self.labels != UNLABELLED))
            mistakes = wrong[np.argsort(-confidence[wrong])][:MISTAKES_KEPT]
        return SplitOutputs(
            names=np.array([self.clouds.names[index] for index in self.indices], str),
            plants=np.array(self.plants, str)[self.plant_positions],
            days=np.array([_day(self.clouds, index) for index in self.indices]),
            labels=self.labels,
            predicted=predicted,
            logits=final.logits,
            features=final.features,
            subset=self.subset,
            checkpoint_logits=np.stack([answers.logits for answers in along]),
            checkpoint_features=np.stack([answers.features for answers in along]),
            initial_features=initial.features,
            mistakes=mistakes,
            mistake_clouds=self.clouds.evaluation_clouds(self.indices[mistakes], 1024),
        )


class Evaluation:
    def __init__(self, data: TaskData, splits: Splits, config: Config) -> None:
        self.splits = {
            "source_val": EvaluatedSplit(data.source, splits.source_val, data, config),
            "target_train": EvaluatedSplit(data.target, splits.target_train, data, config),
            "target_test": EvaluatedSplit(data.target, splits.target_test, data, config),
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
        return Predictions(
            source.features.astype(np.float32),
            source.logits,
            self.splits["source_val"].labels[positions],
            target.features.astype(np.float32),
            target.logits,
        )

    def stored_predictions(self, snapshot: Snapshot) -> Predictions:
        source, target = snapshot.answers["source_val"], snapshot.answers["target_train"]
        return self.predictions(source, target, self.splits["source_val"].subset)

    def checkpoint(self, snapshot: Snapshot) -> Checkpoint:
        metrics = {}
        for name, part in self.splits.items():
            scores = part.score(part.subset, *part.decide(snapshot.answers[name].logits))
            if scores and name != "target_test":
                scores = structs.replace(scores, counts=[])
            metrics[name] = scores
        predicted, _ = self.splits["target_train"].decide(snapshot.answers["target_train"].logits)
        shares = np.bincount(predicted, minlength=self._outcomes) / len(predicted)
        losses = {name: float(f"{mean:.4g}") for name, mean in snapshot.losses.items()}
        return Checkpoint(snapshot.step, losses, metrics, shares.round(4).tolist())


def _day(clouds: CloudSet, index: int) -> float:
    day = clouds.meta[index].get("day")
    return float(day) if isinstance(day, int | float) else np.nan
