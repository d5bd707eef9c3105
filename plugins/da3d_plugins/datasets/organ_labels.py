"""Turns the label values of a published dataset into the built-in organs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from da3d_bench import Da3dError
from da3d_bench.data.listed_files import ListedFile
from da3d_bench.plugin import LabelledPoints
from da3d_bench.wording import some_of

GROUND, STEM, LEAF = "ground", "stem", "leaf"
PLANT_ORGANS = (STEM, LEAF)
ORGANS_WITH_GROUND = (GROUND, STEM, LEAF)


@dataclass(frozen=True)
class LabelLayout:
    """Where a dataset's files keep their labels, and what each value means."""

    column: str | int
    """A field's name, or a column's position from 0."""
    meanings: Mapping[int, str]
    leaf_values: range = range(0)
    """The values that each stand for one leaf."""

    def columns(self, file: ListedFile) -> tuple[np.ndarray, np.ndarray]:
        """The file's points, and each one's label value."""
        scan = file.scan([self.column])
        if self.column not in scan.columns:
            raise Da3dError(f"It has no organ labels in {self._place}. Use the official archive.")
        return scan.points, scan.columns[self.column]

    def labelled(
        self, points: np.ndarray, values: np.ndarray, organs: Sequence[str]
    ) -> LabelledPoints:
        """A value whose meaning is not among `organs` becomes −1."""
        meanings = {**self.meanings, **dict.fromkeys(self.leaf_values, LEAF)}
        if not np.isin(values, list(meanings)).all():
            raise self._unexpected(np.setdiff1d(values, list(meanings)))
        positions = np.full(max(meanings) + 1, -1)
        for value, meaning in meanings.items():
            positions[value] = organs.index(meaning) if meaning in organs else -1
        whole = values.astype(np.int64)
        leaves = np.maximum(whole - self.leaf_values.start + 1, 0) if self.leaf_values else None
        return LabelledPoints(points, positions[whole], leaves)

    def read(self, file: ListedFile, organs: Sequence[str]) -> LabelledPoints:
        return self.labelled(*self.columns(file), organs)

    @property
    def _place(self) -> str:
        return self.column if isinstance(self.column, str) else f"column {self.column + 1}"

    def _unexpected(self, values: np.ndarray) -> Da3dError:
        expected = [f"{value} ({meaning})" for value, meaning in sorted(self.meanings.items())]
        if self.leaf_values:
            expected.append(f"{self.leaf_values[0]} to {self.leaf_values[-1]} (single leaves)")
        return Da3dError(
            f"Its organ labels in {self._place} include {some_of(f'{v:g}' for v in values)}, but "
            f"only {', '.join(expected)} are expected. If this is the official archive, please "
            "report it. Until then, give the scans as a folder of your own, with `--segment`."
        )
