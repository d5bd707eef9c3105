"""A segmenter's answers on one split, and their score."""

from dataclasses import replace

import numpy as np
import torch
from msgspec import structs

from da3d_bench.data.clouds import UNLABELLED, CloudSet, TaskData, evaluation_draw, evenly, pieces
from da3d_bench.data.organs import renumbered
from da3d_bench.model.inference import infer
from da3d_bench.phenotype.leaves import separate_leaves
from da3d_bench.plugin.backbone import Network
from da3d_bench.results.outputs import SplitOutputs
from da3d_bench.results.record import Config, Scores
from da3d_bench.results.scores import score_leaves, score_points
from da3d_bench.training.evaluated_split import (
    MISTAKES_KEPT,
    PICTURED_POINTS,
    Answers,
    EvaluatedSplit,
    FinalAnswers,
)


class SegmentedSplit(EvaluatedSplit):
    """A scan gives a row for each point. Points are shuffled, so its first rows are a sample."""

    stored_rows = 16
    subset_sizes = (24, 128)

    def __init__(self, clouds: CloudSet, indices: np.ndarray, data: TaskData, config: Config):
        super().__init__(clouds, indices, data, config)
        self._has_leaves = clouds is data.target and clouds.point_leaves is not None
        self._organs = data.classes

    def final_answers(self, network: Network) -> FinalAnswers:
        final = super().final_answers(network)
        if not (self._has_leaves and final.scores):
            return final
        scans = self._each_scan(final.predicted, self.indices, True)
        true, given = zip(*map(self._leaves, self.indices, scans), strict=True)
        coverage, count_error = score_leaves(true, given, self.plant_positions)
        scores = structs.replace(final.scores, leaf_coverage=coverage, leaf_count_error=count_error)
        return replace(final, scores=scores)

    def score(
        self,
        positions: np.ndarray,
        predicted: np.ndarray,
        unknown_scores: np.ndarray | None = None,
        every_point: bool = False,
    ) -> Scores | None:
        scans = self.indices[positions]
        given = self._each_scan(predicted, scans, every_point)
        true = [self._point_labels(scan, len(own)) for scan, own in zip(scans, given, strict=True)]
        if not (known := [at for at, labels in enumerate(true) if (labels != UNLABELLED).any()]):
            return None
        plants = self.plant_positions[positions][known]
        return score_points(
            [true[at] for at in known], [given[at] for at in known], plants, self._classes
        )

    def stored_labels(self, positions: np.ndarray) -> np.ndarray:
        sampled = [self._point_labels(scan, self.stored_rows) for scan in self.indices[positions]]
        return np.array(sampled, np.int64).ravel()

    def stored_logits(self, logits: np.ndarray, every_point: bool = False) -> np.ndarray:
        if not every_point:
            by_scan = logits.reshape(-1, self._points, self._classes)
            return by_scan[:, : self.stored_rows].reshape(-1, self._classes)
        scans = self._each_scan(logits, self.indices, every_point)
        return np.concatenate(
            [logits[:0], *(evaluation_draw(own, self.stored_rows) for own in scans)]
        )

    def by_scan(self, final: FinalAnswers) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """In place of probabilities, the share of each scan's points that is given each class."""
        scans = self._each_scan(final.predicted, self.indices, True)
        shares = [np.bincount(own, minlength=self._classes) / len(own) for own in scans]
        table = np.array(shares).reshape(-1, self._classes)
        return self._names(), table.argmax(axis=1), table

    def outputs(self, final: FinalAnswers, initial: Answers, along: list[Answers]) -> SplitOutputs:
        stored = super().outputs(final, initial, along)
        shown = stored.mistakes // self.stored_rows
        scans = self._each_scan(final.predicted, self.indices, True)
        true = [self._point_labels(scan, PICTURED_POINTS) for scan in self.indices[shown]]
        given = [evaluation_draw(scans[at], PICTURED_POINTS) for at in shown]
        labels, predicted = (
            np.array(x, np.int16).reshape(-1, PICTURED_POINTS) for x in (true, given)
        )
        return replace(stored, cloud_labels=labels, cloud_predicted=predicted)

    def _leaves(self, scan: int, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The true leaf and the leaf that is found, at each of a scan's points that count."""
        clouds = self.clouds
        assert clouds.point_leaves is not None
        counted = clouds.labels_of_points(scan) != UNLABELLED
        true = clouds.point_leaves[clouds.offsets[scan] : clouds.offsets[scan + 1]][counted]
        if not true.any():
            return true, true
        organs = renumbered(predicted, self._organs, ("stem", "leaf"))
        return true, separate_leaves(clouds[scan], organs == 0, organs == 1)[counted]

    def _point_labels(self, scan: int, count: int) -> np.ndarray:
        return evaluation_draw(self.clouds.labels_of_points(scan), count)

    def _each_scan(
        self, rows: np.ndarray, scans: np.ndarray, every_point: bool
    ) -> list[np.ndarray]:
        sizes = np.diff(self.clouds.offsets)[scans] if every_point else [self._points] * len(scans)
        return np.split(rows, np.cumsum(sizes, dtype=int))[:-1]

    def _parts(self, positions: np.ndarray) -> list[np.ndarray]:
        return np.array_split(self.indices[positions], 1 + len(positions) // 16)

    def _answer(
        self, network: Network, scans: np.ndarray, every_point: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        size = self._points
        clouds = [
            self.clouds[s] if every_point else evaluation_draw(self.clouds[s], size) for s in scans
        ]
        cut = [pieces(cloud, size) for cloud in clouds]
        features, logits = infer(
            network, torch.from_numpy(np.concatenate([np.empty((0, size, 3), np.float32), *cut]))
        )
        starts = size * np.cumsum([0, *map(len, cut)])[:-1]
        stored = (starts[:, None] + np.arange(self.stored_rows)).ravel()
        own = [np.arange(start, start + len(c)) for start, c in zip(starts, clouds, strict=True)]
        return features[stored].cpu().numpy(), logits.cpu().numpy()[
            np.concatenate([stored[:0], *own])
        ]

    def _mistakes(self, final: FinalAnswers) -> np.ndarray:
        """The last labelled scan of the worst plants and of the best."""
        if (scores := final.scores) is None:
            return evenly(len(self.indices), MISTAKES_KEPT)
        ranked = [plant for plant, _, _ in sorted(scores.plant_iou, key=lambda row: row[1])]
        half = MISTAKES_KEPT // 2
        labelled = np.flatnonzero(self.labels != UNLABELLED)
        last = dict(zip(self.plant_positions[labelled].tolist(), labelled, strict=True))
        return np.array([last[plant] for plant in dict.fromkeys(ranked[:half] + ranked[-half:])])
