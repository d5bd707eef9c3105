"""A table's runs as accuracies by plant."""

from itertools import chain

import numpy as np

from da3d_bench.results.leaderboard.cells import Cell, Entry
from da3d_bench.results.leaderboard.paired import (
    ROWS_AT_ONCE,
    Comparison,
    Contrast,
    Rivals,
    Units,
    paired,
)
from da3d_bench.results.scores import COLLAPSED_SHARE


class Plants(Comparison):
    """Holds, for each entry, its confusion matrix and each plant's accuracy and weight."""

    def __init__(self, entries: list[Entry]) -> None:
        info = entries[0].record.task_info
        self._row = {entry: row for row, entry in enumerate(entries)}
        tested = [entry.record.splits["target_test"] for entry in entries]
        number = {name: n for n, name in enumerate(sorted(set(chain.from_iterable(tested))))}
        numbers = np.array([number[name] for names in tested for name in names])
        offsets = np.cumsum([0, *map(len, tested)])
        flat = chain.from_iterable(chain.from_iterable(entry.test.counts for entry in entries))
        position, true, given, scans = np.fromiter(flat, np.int64).reshape(-1, 4).T
        rows = np.repeat(np.arange(len(entries)), [len(entry.test.counts) for entry in entries])

        size = max(len(info.classes), true.max() + 1, given.max() + 1)
        self._confusions = np.zeros((len(entries), size, size), np.int64)
        np.add.at(self._confusions, (rows, true, given), scans)
        units, unit = np.unique(
            numbers[offsets[rows] + position] * size + true, return_inverse=True
        )
        self.count = len(np.unique(units // size))

        # The last row stays empty, and pads cells that have fewer runs than others.
        total, right = np.zeros((2, len(entries) + 1, len(units)))
        np.add.at(total, (rows, unit), scans)
        np.add.at(right, (rows, unit), scans * (true == given))
        self._accuracy = right / np.maximum(total, 1)
        scans_per_plant = float(total.max(axis=0).sum() / self.count)
        self.units = Units(np.array(list(number))[units // size], units % size, scans_per_plant)

        support = self._confusions.sum(axis=2)
        present = (support > 0).sum(axis=1)
        if info.metric != "accuracy":
            total[:-1] /= np.maximum(support, 1)[:, self.units.classes]
        self._weights = total / np.maximum(total.sum(axis=1, keepdims=True), 1)
        shares = (self._confusions / np.maximum(support, 1)[..., None]).sum(axis=1)
        self._collapsed = (present > 1) & (shares.max(axis=1) >= COLLAPSED_SHARE * present)

    def collapsed(self, entry: Entry) -> bool:
        """Whether nearly all test scans, with the classes weighted equally, got one class."""
        return bool(self._collapsed[self._row[entry]])

    def confusion(self, entries: list[Entry]) -> list[list[int]]:
        return self._confusions[[self._row[entry] for entry in entries]].sum(axis=0).tolist()

    def intervals(self, cells: list[Cell]) -> list[tuple[float, float]]:
        """The 95% interval of each cell's score, or NaNs where there is no estimate."""
        found: list[tuple[float, float]] = []
        for start in range(0, len(cells), ROWS_AT_ONCE):
            some = cells[start : start + ROWS_AT_ONCE]
            rows = self._padded([cell.counted for cell in some])
            spread = self.units.spread(self._accuracy[rows], self._weights[rows])
            low, high = spread.intervals(np.array([cell.score for cell in some])).tolist()
            found += zip(low, high, strict=True)
        return found

    def contrast(self, rivals: list[Rivals]) -> Contrast:
        matches = [paired(*cells) for cells in rivals]
        ours, theirs = (
            self._padded([[pair[side] for pair in pairs] for pairs in matches]) for side in (0, 1)
        )
        return Contrast(
            self._accuracy[ours] - self._accuracy[theirs],
            self._weights[ours] * (self._weights[theirs] > 0),
            [[a.score - b.score for a, b in pairs] for pairs in matches],
        )

    def _padded(self, lists: list[list[Entry]]) -> np.ndarray:
        longest = max(map(len, lists))
        return np.array(
            [[self._row[e] for e in entries] + [-1] * (longest - len(entries)) for entries in lists]
        )
