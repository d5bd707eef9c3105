"""What a plant stands in."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Ground:
    """A disc of crumbly soil at z = 0, perhaps in a tapering pot. Lengths are in millimetres."""

    radius: float
    centre: complex = 0j
    """Its x and y. The stem stands at the origin."""
    pot_height: float = 0.0
    square: bool = False
    """A tray: the disc and its pot are drawn out into corners."""
    share: float | None = None
    """The share of a scan's points that it takes before any are hidden, if not by its area."""

    @property
    def area(self) -> float:
        return np.pi * self.radius * (self.radius + 1.8 * self.pot_height)

    def sample(self, count: int, random: np.random.Generator) -> np.ndarray:
        in_soil = random.random(count) < np.pi * self.radius**2 / self.area
        depth = random.random(count)
        radius = self.radius * np.where(in_soil, np.sqrt(depth), 1 - 0.2 * depth)
        bearing = np.exp(2j * np.pi * random.random(count))
        if self.square:
            bearing /= np.maximum(abs(bearing.real), abs(bearing.imag))
        place = self.centre + radius * bearing
        x, y = place.real, place.imag
        clods = 1.5 * np.sin(x / 7 + np.sin(y / 5)) * np.sin(y / 9) + random.normal(0, 1.2, count)
        return np.stack([x, y, np.where(in_soil, clods, self.pot_height * (0.1 - depth))], axis=1)
