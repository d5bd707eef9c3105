"""Tomato: two cotyledons, then a spiral of compound leaves with lobed leaflets."""

import numpy as np

from da3d_plugins.datasets.generated.organs import GOLDEN_ANGLE, Organ, Outline, growth

# The length and pairs of side leaflets of each full-grown leaf, lowest first.
LEAVES = ((70, 1), (85, 1), (110, 2), (135, 2), (160, 2), (180, 3), (200, 3), (210, 3), (220, 3))
DAYS_TO_GROW = 15.0


def tomato(day: float, genes: np.random.Generator) -> list[Organ]:
    """The plant `day` days after emergence. Equally seeded `genes` give the same individual."""
    size, stature = genes.uniform(0.75, 1.2), np.exp(genes.uniform(-0.5, 0.6))
    days_per_leaf, azimuth = genes.uniform(2.8, 3.8), genes.uniform(0, 2 * np.pi)
    erectness, girth = genes.uniform(0.55, 1.05), size * (1.6 + 0.1 * day)
    lean, lean_azimuth = abs(genes.normal(0, 0.15)), genes.uniform(0, 2 * np.pi)
    hypocotyl = Organ(
        Outline.STALK,
        np.zeros(3),
        36 * size * stature * (0.6 + 0.4 * growth(day, 12)),
        girth,
        lean_azimuth,
        np.pi / 2 - lean,
        droop=genes.normal(-lean, 0.15),
    )
    organs, node = [hypocotyl], hypocotyl.point(1)
    cotyledon = size * genes.uniform(22, 34) * (0.6 + 0.4 * growth(day, 12))
    arch = genes.uniform(0.2, 1.3) * (1 + 0.5 * growth(day, 12))
    for side in (-1, 1):
        organs += _cotyledon(node, azimuth + side * np.pi / 2, cotyledon, arch, day, genes)
    for rank, (length, pairs) in enumerate(LEAVES):
        age = day - 2 - max(rank - 0.7, 0) * days_per_leaf
        if age <= 0:
            break
        internode = Organ(
            Outline.STALK,
            node,
            size * stature * genes.uniform(10, 22) * growth(age, 1.5 * DAYS_TO_GROW),
            girth * 0.85 * (0.5 + 0.5 * growth(age, DAYS_TO_GROW)),
            azimuth + np.pi,
            np.pi / 2 - abs(genes.normal(0, 0.15)),
        )
        node = internode.point(1)
        organs += [internode, *_leaf(node, azimuth, length * size, pairs, erectness, age, genes)]
        azimuth += (GOLDEN_ANGLE if rank else np.pi) + genes.normal(0, 0.2)
    return organs


def _cotyledon(
    node: np.ndarray,
    azimuth: float,
    length: float,
    arch: float,
    day: float,
    genes: np.random.Generator,
) -> list[Organ]:
    own = genes.normal(size=5)
    elevation = 0.85 + 0.15 * own[0] - 0.7 * growth(day, 35)
    stalk = Organ(Outline.STALK, node, 0.4 * length, 1.3, azimuth + 0.15 * own[1], elevation, 0.45)
    blade = Organ(
        Outline.LANCE,
        stalk.point(1),
        length,
        0.3 * length,
        *stalk.heading(1),
        droop=arch + 0.2 * own[2],
        roll=0.2 * own[3],
        twist=0.5 * own[4],
        fold=0.2,
    )
    return [stalk, blade]


def _leaf(
    node: np.ndarray,
    azimuth: float,
    full_length: float,
    pairs: int,
    erectness: float,
    age: float,
    genes: np.random.Generator,
) -> list[Organ]:
    """A rachis with a leaflet at its end, and pairs of them on short stalks along it."""
    own = genes.normal(size=4)
    grown = growth(age, DAYS_TO_GROW)
    length = full_length * grown * np.exp(0.1 * own[0])
    rachis = Organ(
        Outline.STALK,
        node,
        0.64 * length,
        0.6 + length / 70,
        azimuth,
        elevation=erectness + 0.15 * own[1] + 0.45 * (1 - grown) - 0.3 * growth(age - 10, 20),
        droop=(0.7 + 0.25 * own[2]) * grown,
        veer=0.25 * own[3],
    )
    organs = [rachis]
    blade = length * (0.5 - 0.05 * pairs)
    places = [(1.0, 0, 1.0)] + [
        (0.85 - 0.55 * pair / pairs, side, 0.75 - 0.1 * pair)
        for pair in range(pairs)
        for side in (-1, 1)
    ]
    for along, side, share in places:
        own = genes.normal(size=6)
        heading, slope = rachis.heading(along)
        leaflet = blade * share * np.exp(0.12 * own[0])
        stalk = Organ(
            Outline.STALK,
            rachis.point(along),
            0.18 * leaflet,
            0.5 * rachis.width,
            heading + side * 1.2 + 0.15 * own[1],
            slope * (0.4 if side else 1) + 0.2 * own[2],
        )
        organs += [
            stalk,
            Organ(
                Outline.LOBED,
                stalk.point(1),
                leaflet,
                0.68 * leaflet,
                *stalk.heading(1),
                droop=0.7 + 0.35 * own[3],
                roll=0.25 * own[4] - 0.7 * side * slope,
                fold=0.8 - 0.7 * grown + 0.2 * own[5],
                ripple=0.1,
            ),
        ]
    return organs
