"""The features of scans that a model has learnt from, and how far other scans lie from them."""

from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
from msgspec import Meta, Struct, structs

from da3d_bench.data.clouds import evenly
from da3d_bench.errors import Da3dError

MOST_ROWS = 256


class Bank(Struct, frozen=True):
    """Well-spread rows of `width` features. Each is a byte, which stands for low + step · byte."""

    content: bytes
    width: Annotated[int, Meta(ge=1)]
    low: float
    step: float
    limit: Annotated[float, Meta(gt=0)]
    """A scan that is farther than this from every row is unlike them."""

    def __post_init__(self) -> None:
        if not self.content or len(self.content) % self.width:
            raise ValueError("its stored features are incomplete")

    def __repr__(self) -> str:
        return f"Bank({len(self.rows)} rows of {self.width}, limit={self.limit:.4g})"

    @classmethod
    def of(
        cls, features: np.ndarray, plants: Sequence[object] | np.ndarray, margin: float, width: int
    ) -> Self | None:
        """The limit is `margin` times the median distance from a scan to another plant's row.

        There is no bank if that is undefined or zero, as with the scans of a single plant.
        """
        features, owners = _narrowed(features, width), np.asarray(plants)
        kept = _spread(features)
        apart = np.where(owners[:, None] == owners[kept], np.inf, _apart(features, features[kept]))
        spacing = float(np.median(apart.min(axis=1)))
        return cls._packed(features[kept], margin * spacing) if 1e-6 < spacing < np.inf else None

    @property
    def rows(self) -> np.ndarray:
        return self.low + self.step * np.frombuffer(self.content, np.uint8).reshape(-1, self.width)

    def distances(self, features: np.ndarray) -> np.ndarray:
        """From each scan to the nearest row, as a multiple of the limit."""
        if features.shape[1] < self.width:
            raise Da3dError("The model's stored features do not fit its network. Copy it again.")
        return _apart(_narrowed(features, self.width), self.rows).min(axis=1) / self.limit

    def extended(self, features: np.ndarray) -> Self:
        rows = np.concatenate([self.rows, _narrowed(features, self.width)])
        return self._packed(rows[_spread(rows)], self.limit)

    def allowing_for(self, exact: np.ndarray, rounded: np.ndarray) -> Self:
        """For a copy of the network that gives some scans `rounded` features for `exact` ones."""
        drift = float(np.median(self.distances(rounded) - self.distances(exact)))
        return structs.replace(self, limit=self.limit * (1 + max(drift, 0)))

    @classmethod
    def _packed(cls, rows: np.ndarray, limit: float) -> Self:
        low, step = float(rows.min()), float(np.ptp(rows)) / 255
        content = ((rows - low) / step).round().astype(np.uint8).tobytes()
        return cls(content, rows.shape[1], low, step, limit)


def _narrowed(features: np.ndarray, width: int) -> np.ndarray:
    return features[:, evenly(features.shape[1], width)].astype(np.float64)


def _apart(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    squares = np.vecdot(these, these)[:, None] + np.vecdot(those, those) - 2 * these @ those.T
    return np.sqrt(squares.clip(0))


def _spread(rows: np.ndarray) -> np.ndarray:
    """Positions, by farthest-point sampling."""
    if len(rows) <= MOST_ROWS:
        return np.arange(len(rows))
    apart, nearest, chosen = _apart(rows, rows), np.full(len(rows), np.inf), [0]
    while len(chosen) < MOST_ROWS:
        nearest = np.minimum(nearest, apart[chosen[-1]])
        chosen.append(int(nearest.argmax()))
    return np.array(chosen)
