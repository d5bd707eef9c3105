"""The traits' errors with true labels, on generated plants whose geometry is known exactly.

    python benchmarks/trait_errors.py [--first-seed 1000] [--plants 12]

The method was developed on the seeds below 1000.
"""

import argparse
from collections import defaultdict
from functools import cache

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist

from da3d_bench.phenotype.plant import LEAF, STEM, plant_traits
from da3d_bench.results.table import Table, as_markdown
from da3d_plugins.datasets.generated.organs import Organ, Outline
from da3d_plugins.datasets.generated.sensors import PHOTOGRAMMETRY
from da3d_plugins.datasets.generated.surface import Surface
from da3d_plugins.datasets.generated.trials import SPECIES

DAYS = {"maize": (5, 30), "tomato": (5, 25)}
NOISE, THICKNESS = 0.003, 0.004
"""As shares of the plant's size."""
SMALL_LEAF = 0.01
"""A leaf with less of the plant's surface has under 20 of 2,000 points, and is not scored."""
SCANS = ("exact", "uneven", "two-sided", "noisy", "photogrammetry")
TRAITS = (
    *("height", "width", "stem length", "total leaf area"),
    *("leaf area", "leaf length", "leaf width", "inclination", "attachment"),
)


def scan(
    kind: str, surface: Surface, count: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    if kind == "photogrammetry":
        return PHOTOGRAMMETRY.scan(surface, None, count, random)
    points, parts = surface.sample(count * (4 if kind == "uneven" else 1), random)
    size = np.ptp(points, axis=0).max()
    if kind == "uneven":  # Ten times as dense on one side as on the other.
        chances = 10 ** ((points[:, 0] - points[:, 0].max()) / np.ptp(points[:, 0]))
        kept = np.flatnonzero(random.random(len(points)) < chances * count / chances.sum())
        return points[kept], parts[kept]
    if kind == "two-sided":  # Two passes that were joined imperfectly.
        points[::2, 2] += THICKNESS * size
    return points + random.normal(0, NOISE * size * (kind == "noisy"), points.shape), parts


@cache
def plant(species: str, seed: int) -> tuple[list[Organ], float, float]:
    """A plant's organs, and its true height and width."""
    random = np.random.default_rng(seed)
    organs = SPECIES[species](random.uniform(*DAYS[species]), random)
    dense = Surface(organs).sample(400_000, random)[0]
    return organs, dense[:, 2].max(), pdist(dense[ConvexHull(dense[:, :2]).vertices, :2]).max()


def errors(species: str, seed: int, kind: str, count: int) -> dict[str, list[float]]:
    """In percent. Inclination is in degrees, and attachment in percent of the plant's height."""
    organs, height, width = plant(species, seed)
    surface, blades = Surface(organs), [o for o in organs if o.outline != Outline.STALK]
    points, parts = scan(kind, surface, count, np.random.default_rng([seed, count]))
    got = plant_traits(points, np.where(parts > 0, LEAF, STEM), parts)
    areas = [Surface([blade]).area for blade in blades]
    found = defaultdict(list)

    def compare(trait: str, measured: float | None, true: float) -> None:
        found[trait].append(100 * ((measured or 0) / true - 1))

    compare("height", got.height, height)
    compare("width", got.width, width)
    compare("total leaf area", got.leaf_area, sum(areas))
    if species == "maize":  # A tomato's stem cannot be told from its leaf stalks.
        compare("stem length", got.stem_length, organs[0].length)
    for leaf in got.leaves:
        blade, area = blades[leaf.number - 1], areas[leaf.number - 1]
        if area >= SMALL_LEAF * surface.area:
            compare("leaf area", leaf.area, area)
            compare("leaf length", leaf.length, blade.length)
            compare("leaf width", leaf.width, blade.width)
            x, y, z = blade.point(0.5) - blade.base
            if leaf.inclination is not None and leaf.attachment_height is not None:
                rise = np.degrees(np.arctan2(z, np.hypot(x, y)))
                found["inclination"].append(leaf.inclination - rise)
                found["attachment"].append(100 * (leaf.attachment_height - blade.base[2]) / height)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--plants", type=int, default=12, help="Of each species.")
    parser.add_argument("--scans", nargs="+", default=SCANS, choices=SCANS)
    parser.add_argument("--points", nargs="+", type=int, default=[2000, 200_000])
    given = parser.parse_args()
    rows = []
    for kind in given.scans:
        for count in given.points:
            for species in DAYS:
                seeds = range(given.first_seed, given.first_seed + given.plants)
                plants = [errors(species, seed, kind, count) for seed in seeds]
                pooled = (np.concatenate([each[trait] for each in plants]) for trait in TRAITS)
                cells = [
                    f"{np.abs(each).mean():.1f} ({each.mean():+.1f}; "
                    f"{np.quantile(np.abs(each), 0.9):.1f})"
                    if len(each)
                    else ""
                    for each in pooled
                ]
                rows.append([kind, f"{count:,}", species, *cells])
    note = "Each cell is the mean absolute error (the bias; the 90th percentile)."
    print(as_markdown(Table("", ["scan", "points", "species", *TRAITS], rows, [note], 3)))


if __name__ == "__main__":
    main()
