"""A network's answers on one split, and their score. Only this side of a run sees target labels."""

from dataclasses import dataclass

import numpy as np
import torch

from da3d_bench.data.clouds import UNLABELLED, CloudSet, TaskData, evenly
from da3d_bench.errors import DivergedError
from da3d_bench.model.bank import Bank
from da3d_bench.model.decisions import decide, probabilities
from da3d_bench.model.inference import infer, infer_comparable
from da3d_bench.plugin.backbone import Network
from da3d_bench.results.outputs import SplitOutputs
from da3d_bench.results.record import Config, Scores
from da3d_bench.results.scores import score
from da3d_bench.training.embeddings import Embeddings

MISTAKES_KEPT = 8
CLOUDS_PER_DRAW = 1024
PICTURED_POINTS = 1024


@dataclass(frozen=True)
class Answers:
    """A network's outputs for some scans, as rows, scan after scan."""

    features: np.ndarray
    """Of the rows that are stored."""
    logits: np.ndarray


@dataclass(frozen=True)
class FinalAnswers(Answers):
    """The reported checkpoint's, on every point of a whole split."""

    predicted: np.ndarray
    scores: Scores | None


class EvaluatedSplit:
    """A scan gives one row."""

    stored_rows = 1
    """Of each scan, for selectors and reports."""
    subset_sizes = (64, 512)

    def __init__(self, clouds: CloudSet, indices: np.ndarray, data: TaskData, config: Config):
        self.clouds = clouds
        self.indices = indices
        self.labels = clouds.labels[indices]
        plants, self.plant_positions = np.unique(
            np.array([clouds.plants[index] for index in indices], str), return_inverse=True
        )
        self.plants: list[str] = plants.tolist()
        # Ten checkpoints on this many scans cost about a tenth of the training.
        cap = np.clip(config.steps * config.batch_size // 75, *self.subset_sizes)
        self.subset = evenly(len(indices), cap)
        self.whole = np.arange(len(indices))
        self._classes = len(data.classes)
        self._open_set = data.setting == "open"
        self._points = config.points
        self._embeddings: torch.Tensor | None = None
        self._from_known: np.ndarray | None = None

    def embed(self, embeddings: Embeddings) -> None:
        """From now on, the network is given these embeddings of the scans."""
        self._embeddings = embeddings.of([self.clouds[index] for index in self.indices])

    def compare_with(self, known: Bank, network: Network) -> None:
        """From now on, a scan is unknown by its distance, which an encoder's training keeps."""
        self._from_known = known.distances(self._frozen_features(network))

    def distances(self, bank: Bank | None, network: Network, final: FinalAnswers) -> np.ndarray:
        if bank is None:
            return np.full(len(self.indices), np.nan)
        embedded = self._embeddings is not None
        return bank.distances(self._frozen_features(network) if embedded else final.features)

    def answer(self, network: Network, positions: np.ndarray, every_point: bool = False) -> Answers:
        """A checkpoint sees one draw of each scan, and the final score `every_point`."""
        if self._embeddings is None:
            parts = [self._answer(network, part, every_point) for part in self._parts(positions)]
            features, logits = map(np.concatenate, zip(*parts, strict=True))
        else:
            features, logits = (
                r.cpu().numpy() for r in infer(network, self._embeddings[positions])
            )
        if not np.isfinite(logits).all():
            raise DivergedError(
                "The network's outputs turned NaN or infinite. "
                "Lower the learning rate (--set lr=1e-4) or the method's weight."
            )
        return Answers(features, logits)

    def final_answers(self, network: Network) -> FinalAnswers:
        answers = self.answer(network, self.whole, every_point=True)
        predicted, unknown_scores = self.decide(answers.logits, self.whole)
        scores = self.score(self.whole, predicted, unknown_scores, every_point=True)
        return FinalAnswers(answers.features, answers.logits, predicted, scores)

    def decide(
        self, logits: np.ndarray, positions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray | None]:
        distances = None if self._from_known is None else self._from_known[positions]
        return decide(probabilities(logits), self._classes, self._open_set, distances)

    def score(
        self,
        positions: np.ndarray,
        predicted: np.ndarray,
        unknown_scores: np.ndarray | None = None,
        every_point: bool = False,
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

    def stored_labels(self, positions: np.ndarray) -> np.ndarray:
        return self.labels[positions]

    def stored_logits(self, logits: np.ndarray, every_point: bool = False) -> np.ndarray:
        return logits

    def by_scan(self, final: FinalAnswers) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each scan's name, label and probabilities."""
        return self._names(), final.predicted, probabilities(final.logits)

    def outputs(self, final: FinalAnswers, initial: Answers, along: list[Answers]) -> SplitOutputs:
        logits, rows = self.stored_logits(final.logits, every_point=True), self.stored_rows
        mistakes = self._mistakes(final)
        days = [self.clouds.meta[index].get("day") for index in self.indices]
        return SplitOutputs(
            names=self._names().repeat(rows),
            plants=np.array(self.plants, str)[self.plant_positions].repeat(rows),
            days=np.array(
                [d if isinstance(d, int | float) else np.nan for d in days], float
            ).repeat(rows),
            labels=self.stored_labels(self.whole),
            predicted=self.decide(logits, self.whole)[0],
            logits=logits,
            features=final.features,
            subset=(self.subset[:, None] * rows + np.arange(rows)).ravel(),
            checkpoint_logits=np.stack([self.stored_logits(answers.logits) for answers in along]),
            checkpoint_features=np.stack([answers.features for answers in along]),
            initial_features=initial.features,
            mistakes=mistakes * rows,
            mistake_clouds=self.clouds.evaluation_clouds(self.indices[mistakes], PICTURED_POINTS),
        )

    def _frozen_features(self, network: Network) -> np.ndarray:
        assert self._embeddings is not None
        return infer_comparable(network, self._embeddings)[0].cpu().numpy()

    def _names(self) -> np.ndarray:
        return np.array([self.clouds.names[index] for index in self.indices], str)

    def _parts(self, positions: np.ndarray) -> list[np.ndarray]:
        return np.array_split(self.indices[positions], 1 + len(positions) // CLOUDS_PER_DRAW)

    def _answer(
        self, network: Network, scans: np.ndarray, every_point: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        clouds = torch.from_numpy(self.clouds.evaluation_clouds(scans, self._points))
        features, logits = infer(network, clouds)
        return features.cpu().numpy(), logits.cpu().numpy()

    def _mistakes(self, final: FinalAnswers) -> np.ndarray:
        confidence = probabilities(final.logits).max(axis=1)
        if (self.labels == UNLABELLED).all():
            return np.argsort(confidence)[:MISTAKES_KEPT]
        wrong = (final.predicted != self.labels) & (self.labels != UNLABELLED)
        return np.flatnonzero(wrong)[np.argsort(-confidence[wrong])][:MISTAKES_KEPT]
