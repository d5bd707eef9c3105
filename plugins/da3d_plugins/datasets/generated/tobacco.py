"""Tobacco: two small cotyledons, then a rosette of broad, whole leaves on a short stem."""

import numpy as np

from da3d_plugins.datasets.generated.organs import GOLDEN_ANGLE, Organ, Outline, growth

# The length of each full-grown leaf with its stalk, lowest first.
LEAVES = (45, 60, 80, 105, 130, 155, 180, 200, 215, 225, 230)
DAYS_TO_GROW = 14.0


def tobacco(day: float, genes: np.random.Generator) -> list[Organ]:
    """The plant `day` days after emergence. Equally seeded `genes` give the same individual."""
    size, stature = genes.uniform(0.75, 1.25), np.exp(genes.uniform(-0.6, 0.6))
    days_per_leaf, azimuth = genes.uniform(2.6, 3.6), genes.uniform(0, 2 * np.pi)
    erectness, breadth = genes.uniform(0.45, 0.95), genes.uniform(0.55, 0.8)
    girth, early = size * (1.6 + 0.15 * day), 0.6 + 0.4 * growth(day, 12)
    hypocotyl = Organ(
        Outline.STALK,
        np.zeros(3),
        18 * size * stature * early,
        girth,
        genes.uniform(0, 2 * np.pi),
        np.pi / 2 - abs(genes.normal(0, 0.15)),
    )
    organs, node = [hypocotyl], hypocotyl.point(1)
    cotyledon = size * genes.uniform(18, 28) * early
    for side in (-1, 1):
        elevation = 0.75 - 0.7 * growth(day, 25)
        organs += _leaf(node, azimuth + side * np.pi / 2, elevation, cotyledon, 0.5, 1, genes)
    for rank, length in enumerate(LEAVES):
        age = day - 1 - max(rank - 0.7, 0) * days_per_leaf
        if age <= 0:
            break
        grown = growth(age, DAYS_TO_GROW)
        rise = size * stature * (1.5 + 0.8 * rank) * growth(age, 1.5 * DAYS_TO_GROW)
        internode = Organ(Outline.STALK, node, rise, 0.85 * girth, azimuth, np.pi / 2)
        node = internode.point(1)
        elevation = erectness + 0.5 * (1 - grown) - 0.4 * growth(age - 10, 20)
        leaf = _leaf(node, azimuth, elevation, length * size * grown, breadth, grown, genes)
        organs += [internode, *leaf]
        azimuth += (GOLDEN_ANGLE if rank else np.pi) + genes.normal(0, 0.2)
    return organs


def _leaf(
    node: np.ndarray,
    azimuth: float,
    elevation: float,
    length: float,
    breadth: float,
    grown: float,
    genes: np.random.Generator,
) -> list[Organ]:
    """A stalk and its blade, which opens and arches as it grows."""
    own = genes.normal(size=7)
    length *= np.exp(0.1 * own[0])
    heading = azimuth + 0.1 * own[1], elevation + 0.12 * own[2]
    stalk = Organ(Outline.STALK, node, 0.3 * length, 0.8 + length / 50, *heading, droop=0.2)
    blade = Organ(
        Outline.OVATE,
        stalk.point(1),
        0.7 * length,
        0.7 * length * breadth,
        *stalk.heading(1),
        droop=(0.8 + 0.25 * own[3]) * grown,
        roll=0.15 * own[4],
        twist=0.3 * own[5],
        fold=0.7 - 0.55 * grown + 0.12 * own[6],
        ripple=0.08,
    )
    return [stalk, blade]
