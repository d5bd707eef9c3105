"""The two shapes that a plant may stand on or in: a sheet, such as soil or a table, and a wall.

They are sought in an evenly thinned, upright cloud, whose points lie about 1 apart.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from da3d_bench.data.outlines import Outline, largest_piece

_SLOPES = np.array([(x, y) for x, y in product(np.linspace(-0.36, 0.36, 7), repeat=2)])
_GAP = 2.2
"""Points that are closer than this belong to one surface."""
_MAD_TO_SD = 1.48


@dataclass(frozen=True)
class Sheet:
    outline: Outline
    plane: np.ndarray
    """The height is this times (x, y, 1)."""
    thickness: float
    """Its points lie this far above or below the plane at most."""
    points: np.ndarray

    def heights(self, points: np.ndarray) -> np.ndarray:
        return _above(self.plane, points)

    def bears(self, cloud: np.ndarray) -> bool:
        """Unlike leaves, ground is thin and has no gaps, with a plant on it and no stem below."""
        outline, radius, heights = self.outline, self.outline.radius, self.heights(cloud)
        outside, clear, count = outline.distances(cloud), self.thickness + 0.5, len(self.points)
        is_above, is_below = heights > clear, heights < -2 * clear
        if (
            is_below.sum() >= 0.6 * is_above.sum() + 0.01 * count
            or (is_below & (outside < -0.4 * radius)).sum() > 2 + 0.01 * count
        ):
            return False
        traced, filled = outline.traced(self.points, 1.5), outline.filled(self.points)
        is_wide, share = outline.aspect > 0.55, count / len(cloud)
        inner = heights[is_above & (outside < -0.15 * radius)]
        # A plain disc may be rough, if it is most of the scan or the root of all the rest.
        is_base = (inner < clear + 3).sum() > 1 and is_below.sum() <= 2 + 0.01 * count
        if is_wide and traced > 0.95 and filled > 0.98 and (share > 0.5 or is_base):
            return self.thickness < 0.35 * radius
        if (
            not len(inner)
            or self.thickness > max(0.2 * radius, 1)
            or (inner < 2 * clear).sum() > 0.2 * count
            or traced < (0.72 if is_wide else 0.92)
        ):
            return False
        is_rooted = (inner < clear + max(3, 0.3 * radius)).sum() > 1
        is_central = outline.distances(np.median(cloud[is_above], axis=0)[None])[0] < 0.3 * radius
        beyond = np.abs(heights[np.abs(outside) < 2.5]) - self.thickness
        # The flat part of a leaf goes on at its edge. So does soil with a rim, which is larger.
        if ((beyond > 0) & (beyond < 2)).sum() < 0.6 * radius:
            return bool((is_rooted or is_central) and filled > 0.7)
        return bool(is_rooted and is_central and share > 0.3 and filled > 0.94)


@dataclass(frozen=True)
class Wall:
    outline: Outline
    levels: np.ndarray
    """Rising heights, from its foot to its rim."""
    offsets: np.ndarray
    """How far outside the outline it runs at each level."""
    thickness: float

    def outside(self, points: np.ndarray) -> np.ndarray:
        return self.outline.distances(points) - np.interp(points[:, 2], self.levels, self.offsets)

    def holds(self, points: np.ndarray, outside: np.ndarray) -> np.ndarray:
        is_on = np.abs(outside) < self.thickness
        return is_on & (points[:, 2] < self.levels[-1] + 2) & (points[:, 2] > self.levels[0] - 3)

    def bears(self, cloud: np.ndarray) -> bool:
        """Unlike a stem or a whorl, a pot is squat and hollow, and a thinner plant rises in it."""
        radius, (foot, rim) = self.outline.radius, self.levels[[0, -1]]
        heights, outside = cloud[:, 2], self.outside(cloud)
        # A cupped leaf is like a shallow dish, but has some of the plant below it.
        hanging = (heights < foot - 3).sum()
        share_hanging = 0.6 if rim - foot > max(5, 0.7 * radius) else 0.02
        on_wall = self.holds(cloud, outside).sum()
        inner = heights[outside < -0.35 * radius]
        beside = (np.abs(outside) < self.thickness) & (heights > rim + 1) & (heights < rim + 4)
        return bool(
            self.thickness < 0.27 * radius
            and hanging <= share_hanging * (heights > rim).sum() + 2
            and max(2.5, 0.2 * radius) < rim - foot < 7 * radius
            and np.ptp(self.offsets) < 0.6 * (rim - foot)
            and (inner < foot - 2).sum() <= 2
            and (inner > rim - 0.6 * radius).sum() > 3
            and beside.sum() / 3 < 0.35 * on_wall / (rim - foot + 2)
        )


def sheets(cloud: np.ndarray) -> Iterator[Sheet]:
    """The few nearly level planes that most of the cloud's underside lies in."""
    columns = np.unique(np.floor(cloud[:, :2] / 2) @ [1, 1e6], return_inverse=True)[1]
    lowest = np.full(len(cloud), np.inf)
    np.minimum.at(lowest, columns, cloud[:, 2])
    voters = cloud[cloud[:, 2] < lowest[columns] + 2]
    for _ in range(3):
        if len(voters) < 20:
            return
        heights = voters[:, 2] - _SLOPES @ voters[:, :2].T
        layers = (heights - heights.min()).astype(int)
        votes = np.array([np.bincount(each, minlength=layers.max() + 2) for each in layers])
        votes = votes[:, 1:] + votes[:, :-1]
        slope, layer = np.unravel_index(votes.argmax(), votes.shape)
        plane = np.append(_SLOPES[slope], heights.min() + layer + 1)
        if sheet := _sheet_near(cloud, plane):
            yield sheet
        voters = voters[np.abs(_above(plane, voters)) > 2]


def _sheet_near(cloud: np.ndarray, plane: np.ndarray) -> Sheet | None:
    thickness = 1.3
    for _ in range(3):
        patch = largest_piece(cloud[np.abs(_above(plane, cloud)) < thickness], _GAP)
        if len(patch) < 20:
            return None
        # Low leaves would draw the plane up, and then ever more of them would lie in it.
        core = patch[_above(plane, patch) <= np.quantile(_above(plane, patch), 0.85)]
        plane = np.linalg.lstsq(np.c_[core[:, :2], np.ones(len(core))], core[:, 2])[0]
        thickness = max(1.0, min(3.3 * spread(_above(plane, patch)), 0.14 * np.sqrt(len(patch))))
    span = np.ptp(np.quantile(_above(plane, patch), [0.002, 0.998]))
    outline, thickness = Outline.around(patch), max(1.0, min(thickness, 0.6 * span))
    is_level = np.hypot(*plane[:2]) < 0.5
    return Sheet(outline, plane, thickness, patch) if outline and is_level else None


def walls(cloud: np.ndarray) -> Iterator[Wall]:
    """The walls through the few level slices that most look like a wide, convex ring."""
    rings, heights = [], cloud[:, 2]
    for level in np.linspace(heights.min() + 1, heights.max(), min(30, int(np.ptp(heights) / 2))):
        whole = cloud[np.abs(heights - level) < 1.25]
        piece = largest_piece(whole, _GAP)
        # The rest of a slice is either leaves, or the parts of a ring that shadows cut off.
        for ring in [piece, whole] if len(piece) < len(whole) else [piece]:
            if (outline := Outline.around(ring)) and (traced := outline.traced(ring, 1.2)) > 0.5:
                rings.append((traced**2 * outline.radius, outline, level))
    for _, outline, level in sorted(rings, key=lambda ring: -ring[0])[:3]:
        yield wall_through(cloud, outline, level)


def wall_through(cloud: np.ndarray, outline: Outline, level: float) -> Wall:
    """Follows an outline up and down while points lie along much of it, as leaves do not."""
    radius, distances = outline.radius, outline.distances(cloud)
    count = int(np.clip(3 * radius, 12, 48))
    sectors, window = outline.sectors(cloud, count), max(0.6, 0.05 * radius)
    shifts = np.linspace(1.5, -1.5, 7)[:, None] * window
    track, misses = {level: -window / 2}, [np.zeros(1)]
    # Seen from one side, a square pot may show one wall of four. Leaves are more of a risk above.
    for step, least in ((1, 0.3), (-1, 0.2)):
        height, offset = level, -window / 2
        while True:
            row = np.flatnonzero(np.abs(cloud[:, 2] - height - step) < 1)
            is_near = np.abs(distances[row] - offset - shifts) < window
            covered = (is_near @ (sectors[row, None] == np.arange(count))).mean(axis=1)
            if covered.max() < least:
                break
            # The outermost, so that it does not wander inwards over the soil.
            best = (covered >= 0.85 * covered.max()).argmax()
            height, offset = height + step, np.median(distances[row[is_near[best]]])
            track[height] = offset
            misses.append((miss := distances[row] - offset)[np.abs(miss) < 3 * window])
    levels, offsets = np.transpose(sorted(track.items()))
    thickness = max(window, 0.08 * radius, 4 * spread(np.concatenate(misses)))
    return Wall(outline, levels, offsets, min(thickness, 0.3 * radius))


def spread(errors: np.ndarray) -> float:
    """A standard deviation about zero that a few large errors do not sway."""
    return _MAD_TO_SD * float(np.median(np.abs(errors)))


def _above(plane: np.ndarray, points: np.ndarray) -> np.ndarray:
    return np.asarray(points @ np.append(-plane[:2], 1) - plane[2])
