"""An organ is a cross-section swept along a bending midline: a ring or, for blades, a V."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

SEGMENTS = 16
MIDDLES = (np.arange(SEGMENTS) + 0.5) / SEGMENTS
GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


class Outline(IntEnum):
    STALK = 0
    STRAP = 1
    LANCE = 2
    LOBED = 3
    OVATE = 4


class Organ(NamedTuple):
    """Lengths are in millimetres and angles in radians."""

    outline: Outline
    base: np.ndarray
    length: float
    width: float
    azimuth: float
    elevation: float
    """Above the horizontal, at the base."""
    droop: float = 0.0
    """The elevation lost between base and tip, most of it towards the tip."""
    veer: float = 0.0
    """The azimuth gained between base and tip."""
    roll: float = 0.0
    """The blade's turn about its midrib at the base."""
    twist: float = 0.0
    """The roll gained between base and tip."""
    fold: float = 0.0
    """How far each half of the blade is raised about the midrib."""
    ripple: float = 0.0
    """The height of the margin's waves, as a share of the half width."""

    def heading(self, along: float | np.ndarray) -> tuple[Any, Any]:
        """The midline's azimuth and elevation, at one or many shares of its length."""
        return self.azimuth + self.veer * along, self.elevation - self.droop * along**1.5

    def point(self, along: float) -> np.ndarray:
        covered = np.minimum(np.maximum(along * SEGMENTS - np.arange(SEGMENTS), 0), 1)
        return self.base + covered @ direction(*self.heading(MIDDLES)) * (self.length / SEGMENTS)


def growth(age: float, duration: float) -> float:
    """An S-curve from 0, up to age 0, to 1, from `duration` on."""
    share = min(max(age / duration, 0.0), 1.0)
    return share * share * (3 - 2 * share)


def direction(azimuth: np.ndarray, elevation: np.ndarray) -> np.ndarray:
    level = np.cos(elevation)
    return np.stack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)], axis=-1)
