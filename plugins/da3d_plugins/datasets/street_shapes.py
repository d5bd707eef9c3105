"""Street objects made of boxes and ellipsoids, in metres, standing on the ground at z = 0."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator


class Solid(NamedTuple):
    """A cube from −1 to 1, or the ball inside it, stretched by `axes` and moved to `centre`."""

    centre: Sequence[float]
    axes: np.ndarray
    rounded: bool = False
    free_path: float = 0.0
    """How far a ray goes into it on average. Foliage and railings let some rays through."""


def _block(
    x: float, y: float, bottom: float, size: Sequence[float] | np.ndarray, free_path: float = 0.0
) -> Solid:
    return Solid((x, y, bottom + size[2] / 2), np.diag(size) / 2, free_path=free_path)


def _ridge(x: float, y: float, eaves: float, size: Sequence[float], along_x: bool) -> Solid:
    """A box on its edge. Its lower half is hidden in whatever it stands on."""
    length, width, rise = np.divide(size, 2)
    if along_x:
        axes = [[length, 0, 0], [0, width / 2, -width / 2], [0, rise, rise]]
    else:
        axes = [[length / 2, 0, -length / 2], [0, width, 0], [rise, 0, rise]]
    return Solid((x, y, eaves), np.array(axes))


def building(random: Generator) -> list[Solid]:
    """Up to three wings, under flat or pitched roofs."""
    solids, is_pitched = [], random.random() < 0.6
    for wing in range(random.integers(1, 4)):
        length, width, height = random.uniform((6, 5, 3), (20, 11, 9))
        x, y = random.uniform(-5, 5, 2) * bool(wing)
        solids.append(_block(x, y, 0, (length, width, height)))
        if is_pitched:
            roof = (length + 0.6, width + 0.6, random.uniform(1, 3))
            solids.append(_ridge(x, y, height, roof, along_x=length > width))
        solids.append(_block(x + length / 4, y, height, random.uniform(0.5, 2.5, 3)))
    return solids


def car(random: Generator) -> list[Solid]:
    """A saloon, an estate or a van. Its windows return few points."""
    length, width, waist = random.uniform((3.6, 1.6, 0.75), (5.4, 2.0, 1.1))
    share, rise = random.uniform((0.35, 0.45), (0.8, 0.65))
    is_van = random.random() < 0.25
    share, rise = (0.8, 2 * rise) if is_van else (share, rise)
    back = -length * min(0.1, (1 - share) / 2)
    wheel = np.diag([0.35, 0.15, 0.35])
    return [
        _block(0, 0, 0.25, (length, width, waist - 0.25)),
        _block(back, 0, waist, (share * length, 0.9 * width, rise), 0 if is_van else 1.5),
        _block(back, 0, waist + rise, (0.9 * share * length, 0.85 * width, 0.05)),
        Solid((0, 0, waist), np.diag([length / 2, width / 2, rise / 2]), rounded=True),
        *(
            Solid((x * length, y * width, 0.35), wheel, rounded=True)
            for x in (-0.3, 0.3)
            for y in (-0.45, 0.45)
        ),
    ]


def fence(random: Generator) -> list[Solid]:
    """Boards or railings between posts, straight or around a corner."""
    length, height, side = random.uniform((4, 1, 2), (16, 2.2, 8))
    free_path = random.choice([0, 0.15])
    solids = [_block(0, 0, 0, (length, 0.12, height), free_path)]
    if random.random() < 0.4:
        solids.append(_block(length / 2, side / 2, 0, (0.12, side, height), free_path))
    posts = np.arange(-length / 2, length / 2, random.uniform(1.8, 3))
    return solids + [_block(x, 0, 0, (0.18, 0.18, height + 0.15)) for x in posts]


def pole(random: Generator) -> list[Solid]:
    """A post that carries a sign, a lamp on an arm, or crossbars."""
    height, girth, reach = random.uniform((2.5, 0.12, 0.6), (10, 0.35, 2.5))
    fittings = [
        [_block(0, 0, random.uniform(1.8, 2.4), random.uniform((0.3, 0.1, 0.4), (1, 0.4, 1.1)))],
        [
            _block(reach / 2, 0, height, (reach, 0.15, 0.12)),
            _block(reach, 0, height - 0.1, (0.7, 0.4, 0.2)),
        ],
        [_block(0, 0, height - drop, (reach, 0.2, 0.12)) for drop in (0.2, 1)],
    ]
    return [_block(0, 0, 0, (girth, girth, height)), *fittings[random.integers(len(fittings))]]


def tree(random: Generator) -> list[Solid]:
    """A trunk under clumps of foliage, in a round or a tapering crown."""
    trunk, radius, girth, taper = random.uniform((1, 1.2, 0.15, 0), (2.8, 4, 0.6, 0.8))
    depth = radius * random.uniform(1, 3)
    solids = [_block(0, 0, 0, (girth, girth, trunk + depth / 2))]
    for level in np.linspace(0, 1, random.integers(5, 12)):
        spread = radius * (1 - taper * level)
        size = spread * random.uniform(0.4, 0.8, 3)
        x, y = random.normal(0, 0.3 * spread, 2)
        centre = (x, y, trunk + size[2] / 2 + 0.8 * level * depth)
        solids.append(Solid(centre, np.diag(size), True, random.uniform(1, 3)))
    return solids


SHAPES = {"building": building, "car": car, "fence": fence, "pole": pole, "tree": tree}
