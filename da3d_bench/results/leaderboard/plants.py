"""A ranking's runs as scores by plant."""

from itertools import chain

import numpy as np

from da3d_bench.data.shares import largest_share
from da3d_bench.results.leaderboard.groups import RunGroup, ScoredRun
from da3d_bench.results.leaderboard.paired import (
    ROWS_AT_ONCE,
    Comparison,
    Contrast,
    Rivals,
    Units,
    paired,
)
from da3d_bench.results.scores import COLLAPSED_SHARE, lacks_a_class


class Plants(Comparison):
    """Holds, for each run, its confusion matrix and each plant's score and weight."""

    def __init__(self, runs: list[ScoredRun]) -> None:
        info = runs[0].record.task_info
        self._row = {run: row for row, run in enumerate(runs)}
        tested = [run.record.splits["target_test"] for run in runs]
        number = {name: n for n, name in enumerate(sorted(set(chain.from_iterable(tested))))}
        numbers = np.array([number[name] for names in tested for name in names])
        offsets = np.cumsum([0, *map(len, tested)])
        flat = chain.from_iterable(chain.from_iterable(run.test.counts for run in runs))
        position, true, given, counts = np.fromiter(flat, np.int64).reshape(-1, 4).T
        rows = np.repeat(np.arange(len(runs)), [len(run.test.counts) for run in runs])

        size = max(len(info.classes), true.max() + 1, given.max() + 1)
        self._confusions = np.zeros((len(runs), size, size), np.int64)
        np.add.at(self._confusions, (rows, true, given), counts)
        support = self._confusions.sum(axis=2)
        if info.objective == "segmentation":
            self._collapsed = lacks_a_class(self._confusions.sum(axis=1), support)
        elif info.target_shares and largest_share(info.target_shares) >= 100 * COLLAPSED_SHARE:
            # Giving every scan the large class is nearly right here, so only another class counts.
            answers = self._confusions.sum(axis=1)
            lopsided = answers.max(axis=1) >= COLLAPSED_SHARE * answers.sum(axis=1)
            self._collapsed = lopsided & (answers.argmax(axis=1) != support.argmax(axis=1))
        else:
            present = (support > 0).sum(axis=1)
            shares = (self._confusions / np.maximum(support, 1)[..., None]).sum(axis=1)
            self._collapsed = (present > 1) & (shares.max(axis=1) >= COLLAPSED_SHARE * present)

        earned = counts * (true == given)
        if by_iou := info.metric == "miou":
            # Each plant enters once, with its IoU, and all are of one class.
            ious = [(row, *plant) for row, run in enumerate(runs) for plant in run.test.plant_iou]
            rows, position, earned, _ = map(np.array, zip(*ious, strict=True))
            true, counts = np.zeros_like(rows), np.ones_like(rows)
        units, unit = np.unique(
            numbers[offsets[rows] + position] * size + true, return_inverse=True
        )
        self.count = len(np.unique(units // size))

        # The last row stays empty, and pads groups that have fewer runs than others.
        total, right = np.zeros((2, len(runs) + 1, len(units)))
        np.add.at(total, (rows, unit), counts)
        np.add.at(right, (rows, unit), earned)
        self._scores = right / np.maximum(total, 1)
        scans_per_plant = None if by_iou else float(total.max(axis=0).sum() / self.count)
        # Where the large class turns with the seed, class means would absorb the seeds' spread.
        strata = units % size * (":" not in info.target_shares)
        self.units = Units(np.array(list(number))[units // size], strata, scans_per_plant)

        if info.metric not in ("accuracy", "miou"):
            total[:-1] /= np.maximum(support, 1)[:, self.units.classes]
        self._weights = total / np.maximum(total.sum(axis=1, keepdims=True), 1)

    def collapsed(self, run: ScoredRun) -> bool:
        """Whether nearly all test scans, with the classes weighted equally, got one class.
        On a target that is thinned to 95:5 or beyond, that class must not be the large one.
        A segmenter has collapsed if it all but never predicts one of the test plants' organs."""
        return bool(self._collapsed[self._row[run]])

    def confusion(self, runs: list[ScoredRun]) -> list[list[int]]:
        return self._confusions[[self._row[run] for run in runs]].sum(axis=0).tolist()

    def intervals(self, groups: list[RunGroup]) -> list[tuple[float, float]]:
        """The 95% interval of each group's score, or NaNs where there is no estimate."""
        found: list[tuple[float, float]] = []
        for start in range(0, len(groups), ROWS_AT_ONCE):
            some = groups[start : start + ROWS_AT_ONCE]
            rows = self._padded([group.counted for group in some])
            spread = self.units.spread(self._scores[rows], self._weights[rows])
            low, high = spread.intervals(np.array([group.score for group in some])).tolist()
            found += zip(low, high, strict=True)
        return found

    def contrast(self, rivals: list[Rivals]) -> Contrast:
        matches = [paired(*groups) for groups in rivals]
        ours, theirs = (
            self._padded([[pair[side] for pair in pairs] for pairs in matches]) for side in (0, 1)
        )
        return Contrast(
            self._scores[ours] - self._scores[theirs],
            self._weights[ours] * (self._weights[theirs] > 0),
            [[a.score - b.score for a, b in pairs] for pairs in matches],
        )

    def _padded(self, lists: list[list[ScoredRun]]) -> np.ndarray:
        longest = max(map(len, lists))
        return np.array(
            [[self._row[e] for e in runs] + [-1] * (longest - len(runs)) for runs in lists]
        )
