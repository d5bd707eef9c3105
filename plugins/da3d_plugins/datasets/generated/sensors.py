"""Scanners: each sees the nearest surface from a few sides, and measures it imperfectly."""

from dataclasses import dataclass

import numpy as np

from da3d_plugins.datasets.generated.ground import Ground
from da3d_plugins.datasets.generated.organs import direction
from da3d_plugins.datasets.generated.surface import Surface

ON_GROUND = -1
OVERSAMPLING = 1.6
MOST_GROUND = 0.85
"""An operator dwells on a seedling, so that the ground takes at most this share of the points."""


@dataclass(frozen=True)
class Sensor:
    views: int
    """Evenly spaced around the plant, and by turns at the lowest and the highest elevation."""
    elevations: tuple[float, float]
    noise: float
    """The standard deviation along the line of sight, as a share of the scene's size, since
    a scanner stands further from a larger plant."""
    strays: float = 0.0
    """The share of points that land far from their surface, as mixed pixels do."""

    def scan(
        self, plant: Surface, ground: Ground | None, count: int, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Up to `count` points in random order, fewer where much is hidden, and the part that
        each was measured on: a blade's number from 1, 0 for a stalk, or `ON_GROUND`."""
        candidates = round(OVERSAMPLING * count)
        share = 0.0
        if ground:
            share = ground.share or min(ground.area / (ground.area + plant.area), MOST_GROUND)
        on_plant = round(candidates * (1 - share))
        points, parts = plant.sample(on_plant, random)
        if ground:
            points = np.concatenate([points, ground.sample(candidates - on_plant, random)])
            parts = np.concatenate([parts, np.full(candidates - on_plant, ON_GROUND)])
        azimuths = 2 * np.pi * (random.random() + np.arange(self.views) / self.views)
        towards = direction(azimuths, np.resize(self.elevations, self.views))
        spacing = np.sqrt(plant.area / on_plant)
        seen = np.stack([visible(points, view, pixel=1.5 * spacing) for view in towards])
        kept = random.permutation(np.flatnonzero(seen.any(axis=0)))[:count]
        view = (seen[:, kept] + random.random((self.views, len(kept)))).argmax(axis=0)
        noise = self.noise * np.ptp(points, axis=0).max()
        spread = noise * np.where(random.random(len(kept)) < self.strays, 6, 1)
        return points[kept] + towards[view] * random.normal(0, spread)[:, None], parts[kept]


def visible(points: np.ndarray, towards: np.ndarray, pixel: float) -> np.ndarray:
    """Which points a distant camera in the direction `towards` sees, by a depth buffer."""
    right = np.array([-towards[1], towards[0], 0]) / np.hypot(towards[0], towards[1])
    column, row, nearness = np.stack([right, np.cross(towards, right), towards]) @ points.T / pixel
    column, row = (column - column.min()).astype(int), (row - row.min()).astype(int)
    cell = row * (column.max() + 1) + column
    nearest = np.full(cell.max() + 1, -np.inf)
    np.maximum.at(nearest, cell, nearness)
    # A sloping surface spans some depth within one pixel, and must not hide itself.
    return nearness > nearest[cell] - 2


FIELD_LASER = Sensor(views=3, elevations=(0.25, 0.5), noise=0.002, strays=0.01)
PHOTOGRAMMETRY = Sensor(views=4, elevations=(0.3, 0.8), noise=0.004, strays=0.02)
ARM_LASER = Sensor(views=4, elevations=(0.6, 1.1), noise=0.0005)
