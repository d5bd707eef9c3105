"""How well soil, pots and tables are told from plants by their shape alone.

    python benchmarks/ground_quality.py potted [--seed N] [--scenes N] [--draw worst.png]
    python benchmarks/ground_quality.py bare

`potted` sets generated plants, and real sorghum and tobacco if plant3d is present, into generated
ground. Seeds 0 and 1 were used in development. `bare` counts the points
that are taken from real and generated scans that have no ground. Neither reads any organ label.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np

from da3d_bench.data.ground import find_ground
from da3d_bench.data.preparation import turn_up
from da3d_bench.errors import MissingDataError
from da3d_bench.files import data_dir
from da3d_bench.plugin.registry import registry
from da3d_plugins.datasets.generated.organs import direction
from da3d_plugins.datasets.generated.sensors import visible
from da3d_plugins.datasets.generated.surface import Surface
from da3d_plugins.datasets.generated.trials import SPECIES

SETTINGS = ("soil", "sloping soil", "pot", "sunk soil", "tall pot", "pot on a table", "tray")
SHAPES = ("round", "square", "oval", "hexagonal", "bellied")
VIEWS = ("whole", "all sides", "one side")
POINTS = (2_000, 8_000, 30_000)
NOISES = (0.0005, 0.002, 0.005)
"""Standard deviations, as shares of the plant's size. One point in a hundred has five times it."""


@dataclass(frozen=True)
class Scene:
    points: np.ndarray
    is_ground: np.ndarray
    facts: tuple[str, ...]


def reach(shape: str, angles: np.ndarray) -> np.ndarray:
    """How far the outline lies from its centre in each direction."""
    if sides := {"square": 4, "hexagonal": 6}.get(shape):
        return 1 / np.cos(angles % (2 * np.pi / sides) - np.pi / sides)
    return 1 / np.hypot(np.cos(angles), np.sin(angles) * (1.4 if shape == "oval" else 1))


def ground(setting: str, shape: str, density: float, random: np.random.Generator) -> np.ndarray:
    """Ground of radius 1 with its soil at z = 0, and so many points on each unit of area."""
    uniform = random.uniform

    def around(area: float) -> tuple[np.ndarray, np.ndarray]:
        angles = uniform(0, 2 * np.pi, round(area * density))
        return reach(shape, angles) * np.exp(1j * angles), uniform(0, 1, len(angles))

    edge, share = around(np.pi)
    soil = edge * np.sqrt(share)
    waves = random.normal(0, 7, (8, 2)) @ [soil.real, soil.imag] + uniform(0, 7, (8, 1))
    clods = (np.sin(waves).sum(axis=0) / 2 + random.normal(0, 0.5, len(soil))) * uniform(0, 0.03)
    slope = uniform(0.1, 0.3) if setting == "sloping soil" else uniform(0, 0.05)
    parts = [(soil, clods + slope * soil.real - uniform(-0.03, 0.08) * share)]
    if "pot" in setting or setting in ("sunk soil", "tray"):
        rim = uniform(0.25, 0.6) if setting == "sunk soil" else uniform(0.02, 0.25)
        depth = uniform(*{"tall pot": (2.5, 4), "tray": (0.1, 0.4)}.get(setting, (0.8, 2)))
        taper, belly = uniform(0, 0.3) / max(depth, 1), 0.15 * (shape == "bellied")
        edge, share = around(6 * (rim + depth))
        heights = rim - share * (rim + depth)
        widths = 1 + taper * heights + belly * np.sin(np.pi * (-heights / depth).clip(0))
        parts.append((edge * widths, heights))
        lip = uniform(0, 0.12)
        edge, share = around(6 * lip)
        parts.append((edge * (1 + taper * rim + lip * share), np.full(len(edge), rim)))
        if setting == "pot on a table":
            side = uniform(1.8, 4)
            table = uniform(-side, side, (round(2 * side**2 * density), 2)) @ [1, 1j]
            table = table[abs(table) > reach(shape, np.angle(table)) * (1 - taper * depth)]
            parts.append((table, np.full(len(table), -depth)))
    places, heights = map(np.concatenate, zip(*parts, strict=True))
    if setting == "tray":
        places = places.real * uniform(1, 1.8) + 1j * places.imag
    places = (places + random.normal(0, 0.12, 2) @ [1, 1j]) * np.exp(1j * uniform(0, 7))
    return np.column_stack([places.real, places.imag, heights])


def scene(
    plant: np.ndarray, setting: str, shape: str, view: str, count: int, noise: float, seed: int
) -> Scene:
    """A plant that stands at the origin, in its ground, as a scanner would see them."""
    random, size = np.random.default_rng(seed), np.ptp(plant, axis=0).max()
    radius = size * np.exp(random.uniform(np.log(0.15), np.log(1.0)))
    around = ground(setting, shape, 1500 + count / 6, random) * radius
    plant = plant[
        plant[:, 2] > (0 if "soil" in setting else -0.1 * radius) - np.hypot(*plant.T[:2])
    ]
    plant = random.permutation(plant)[: round(len(around) * random.uniform(0.08, 1))]
    points = np.concatenate([around, plant])
    rows = np.arange(len(points))
    if view != "whole":
        views = 1 if view == "one side" else 5
        azimuths = 2 * np.pi * (random.random() + np.arange(views) / views)
        towards = direction(azimuths, random.uniform(0.3, 0.8, views))
        rows = rows[np.any([visible(points, each, radius / 20) for each in towards], axis=0)]
    rows = random.permutation(rows)[:count]
    spread = noise * size * np.where(random.random((len(rows), 1)) < 0.01, 5, 1)
    points = (points[rows] + random.normal(0, spread, (len(rows), 3))) * 10 ** random.uniform(-3, 1)
    facts = setting, shape, view, f"up to {count:,} points", f"noise {noise:.2%}"
    return Scene(points, rows < len(around), facts)


def rosette(random: np.random.Generator) -> np.ndarray:
    """Two to twelve flat, low leaves with next to no stem below them, and perhaps a stalk above."""
    count, uniform, parts = random.integers(2, 13), random.uniform, []
    turn, width = (np.pi if count == 2 else 2.4), uniform(0.12, 0.3)
    for leaf in range(count):
        blade = np.sqrt(uniform(0, 1, 600)) * np.exp(1j * uniform(0, 2 * np.pi, 600))
        length = 1 - 0.5 * (leaf // 2) / count
        places = length * (0.5 + 0.5 * blade.real + 1j * width * blade.imag)
        heights = places.real * (uniform(0, 0.1) + uniform(0, 0.5) * leaf / count)
        places *= np.exp(1j * turn * leaf)
        parts.append(np.column_stack([places.real, places.imag, heights]))
    parts.append(np.outer(uniform(0, 1, 400), [0, 0, random.choice([0.1, 0.5, 1.5])]))
    points = np.concatenate(parts)
    return points + random.normal(0, 0.005, points.shape)


def scans_of(name: str, *species: str) -> Iterator[tuple[str, np.ndarray]]:
    dataset = registry().load("dataset", name)()
    with suppress(MissingDataError):
        for scan in dataset.scans(data_dir(None)):
            if not species or scan.label in species:
                yield scan.name, turn_up(scan.read(), scan.up or dataset.up)


def scenes(count: int, seed: int) -> Iterator[Scene]:
    random = np.random.default_rng(seed)
    real = []
    for _, points in scans_of("plant3d", "sorghum", "tobacco"):
        foot = points[points[:, 2].argsort()[:40]]
        # A scan whose lowest part is a hanging leaf does not show where it was rooted.
        if np.ptp(foot[:, :2], axis=0).max() < 0.08 * np.ptp(points[:, 2]):
            real.append(points - [*foot[:, :2].mean(axis=0), foot[0, 2]])
    for number in range(count):
        if real and number % 2:
            plant = real[random.integers(len(real))]
        else:
            grow = SPECIES[random.choice(list(SPECIES))]
            plant = Surface(grow(int(random.integers(3, 40)), random)).sample(20_000, random)[0]
        shape = random.choice(SHAPES if seed else SHAPES[:2])
        view, points, noise = map(random.choice, (VIEWS, POINTS, NOISES))
        setting = SETTINGS[number % len(SETTINGS)]
        yield scene(plant, setting, shape, view, points, noise, random.integers(1 << 31))


def potted(count: int, seed: int, picture: str | None) -> None:
    errors, results = defaultdict(list), []
    for each in scenes(count, seed):
        found = find_ground(each.points)
        left, lost = 1 - found[each.is_ground].mean(), found[~each.is_ground].mean()
        results.append((left, lost, each, found))
        for kind, fact in enumerate((*each.facts, "all")):
            errors[kind, fact].append((left, lost))
    print("| scenes | number | ground left: median, mean | plant lost: median, mean | over 10% |")
    print("|---|---|---|---|---|")
    for (_, fact), rows in sorted(errors.items()):
        shares = [f"{np.median(of):.1%}, {np.mean(of):.1%}" for of in np.transpose(rows)]
        failed = (np.max(rows, axis=1) > 0.1).sum()
        print(f"| {fact} | {len(rows)} | {' | '.join(shares)} | {failed} |")
    if picture:
        draw(sorted(results, key=lambda result: -max(result[:2]))[:18], picture)


def draw(results: list[tuple[float, float, Scene, np.ndarray]], path: str) -> None:
    """From the side and from above. Ground that was left is red, and plant that was lost blue."""
    from matplotlib.figure import Figure

    figure = Figure((20, 15), layout="constrained")
    colours = np.array(["green", "blue", "red", "tan"])
    for (left, lost, each, found), pair in zip(
        results, figure.subplots(6, 6).reshape(-1, 2), strict=False
    ):
        points, kinds = each.points[:4000], (2 * each.is_ground + found)[:4000]
        for axes, second in zip(pair, (2, 1), strict=True):
            axes.scatter(points[:, 0], points[:, second], 3, colours[kinds], linewidths=0)
            axes.set(aspect=1, xticks=[], yticks=[])
        pair[0].set_title(", ".join(each.facts[:3]))
        pair[1].set_title(f"{', '.join(each.facts[3:])}\nleft {left:.0%}, lost {lost:.0%}")
    figure.savefig(path, dpi=80)


def bare() -> None:
    random = np.random.default_rng(1)
    sets = {name: scans_of(name) for name in ("plant3d", "pheno4d_mini", "syau_maize")}
    sets["simulated_clean"] = islice(scans_of("simulated_clean"), 0, None, 4)
    sets["generated rosettes"] = ((str(number), rosette(random)) for number in range(100))
    for name, scans in sets.items():
        taken = {scan: find_ground(points).mean() for scan, points in scans}
        cut = [f"{scan} ({share:.0%})" for scan, share in taken.items() if share]
        print(f"{name}: ground was found in {len(cut)} of {len(taken)} scans.", *cut)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("what", choices=["potted", "bare"])
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--scenes", type=int, default=210)
    parser.add_argument("--draw", metavar="PNG", help="Draw the worst scenes.")
    given = parser.parse_args()
    bare() if given.what == "bare" else potted(given.scenes, given.seed, given.draw)
