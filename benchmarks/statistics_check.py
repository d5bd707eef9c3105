"""Check the leaderboard's intervals and tests on simulated studies whose truth is known.

python benchmarks/statistics_check.py [STUDIES]
"""

import sys
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from da3d_bench.results.statistics import ALPHA, NEGLIGIBLE, negligible, uncertainty

DESIGNS = (*product((3, 7), (3, 6, 9), [1]), (7, 3, 3), (7, 6, 3), (150, 9, 1))
"""Plants per class, seeds, and the tasks whose scores are averaged."""
IOU_DESIGNS = tuple(product((8, 12, 17, 30, 75), (3, 6)))
"""Plants and seeds."""


@dataclass(frozen=True)
class World:
    """Standard deviations of what moves a scan's log-odds of being right."""

    level: float
    plant: float
    method_on_plant: float
    run: float
    run_between_classes: float
    collapse_rate: float = 0.0

    def accuracies(self, random, difficulty, seeds, better_by=0.0):
        """Each plant's chance under each seed of one method: (studies, seeds, plants)."""
        studies, _, plants = difficulty.shape
        side = np.repeat([1, -1], plants // 2)
        odds = self.level + better_by + 0.5 * side + self.plant * difficulty
        odds = odds + self.method_on_plant * random.normal(size=difficulty.shape)
        by_run = random.normal(size=(2, studies, seeds, 1))
        odds = odds + self.run * by_run[0] + self.run_between_classes * by_run[1] * side
        collapsed = random.random((studies, seeds, 1)) < self.collapse_rate
        return np.where(collapsed, side > 0, expit(odds))

    def truth(self, better_by=0.0):
        random = np.random.default_rng(0)
        return self.accuracies(random, random.normal(size=(50_000, 1, 2)), 1, better_by).mean()


WORLDS = {
    "typical": World(1.0, 1.0, 0.7, 0.3, 0.7),
    "steady runs": World(1.0, 1.0, 0.3, 0.0, 0.0),
    "unsteady runs": World(1.0, 0.5, 0.3, 0.8, 0.7),
    "only runs differ": World(0.5, 0.2, 0.1, 1.2, 0.2),
    "unlike plants": World(1.5, 2.5, 1.5, 0.1, 0.1),
    "near the ceiling": World(4.0, 1.5, 1.0, 0.3, 0.5),
    "one run in five collapses": World(2.0, 1.0, 0.5, 0.3, 0.5, 0.2),
}


def simulate(world, per_class, seeds, studies, tasks=1):
    """Shares of studies, and mean half-widths, from the functions that the leaderboard uses.

    Several tasks test the same plants, in other folds, and share each run's luck.
    """
    random = np.random.default_rng([per_class, seeds])
    plants, task = np.divmod(np.arange(2 * per_class * tasks), tasks)
    starts = np.flatnonzero(task == 0)
    classes = plants // per_class * tasks + task
    scans = random.integers(4, 15, (studies, 1, len(plants)))
    tested = scans * ((plants + task) % 3 == np.arange(seeds)[:, None] % 3)
    weights = tested / (tested @ (classes[:, None] == classes)) / (2 * tasks)
    difficulty = random.normal(size=(studies, 1, len(starts)))[..., plants]

    def observe(better_by):
        return (
            random.binomial(scans, world.accuracies(random, difficulty, seeds, better_by)) / scans
        )

    def estimate(values):
        spread = uncertainty(values, weights, classes, starts, scans.mean())
        return (weights * values).sum(axis=2).mean(axis=1), spread

    truth = world.truth()
    ours, equal = observe(0.0), observe(0.0)
    worse = observe(brentq(lambda shift: world.truth(shift) - truth + 0.1, -8, 0, xtol=1e-3))
    near = observe(brentq(lambda shift: world.truth(shift) - truth + NEGLIGIBLE, -8, 0, xtol=1e-3))
    gain_of_3, spread_of_3 = estimate(ours - near)
    score, spread = estimate(ours)
    no_gain, no_gain_spread = estimate(ours - equal)
    gain, gain_spread = estimate(ours - worse)
    low, high = spread.intervals(score)
    return {
        "score covered": np.mean((low <= truth) & (truth <= high)),
        "gain covered": np.mean(np.abs(gain - 0.1) <= gain_spread.margins()),
        "equal called different": np.mean(no_gain_spread.p_values(no_gain) < ALPHA),
        "score ±": np.mean(high - low) / 2,
        "gain ±": gain_spread.margins().mean(),
        "3 points called no effect": np.mean(negligible(gain_of_3, spread_of_3.margins())),
        "power for 10 points": np.mean((gain_spread.p_values(gain) < ALPHA) & (gain > 0)),
    }


@dataclass(frozen=True)
class IouWorld:
    """Standard deviations of what moves a plant's IoU, and how often a plant fails wholly."""

    plant: float
    method_on_plant: float
    run: float
    run_on_plant: float
    skewed: bool = False
    failures: tuple[float, float] = (0.0, 0.0)
    """The share of plants on which our method, and the other, always calls everything leaf."""
    collapse_rate: float = 0.0

    def ious(self, random, difficulty, seeds, side):
        """Each plant's IoU under each seed of one method: (studies, seeds, plants).

        The mean is `LEVEL` for either side, so a method that fails on some plants is better on the
        rest. The few IoUs beyond 0 to 1 are not clipped, since that would move the known truth.
        """
        studies, _, plants = difficulty.shape
        own = (
            self.effects(random, difficulty.shape) if side else random.normal(size=difficulty.shape)
        )
        sound = (1 - self.failures[side]) * (1 - self.collapse_rate)
        ious = ALL_LEAF + (LEVEL - ALL_LEAF) / sound
        ious = ious + self.plant * difficulty + self.method_on_plant * own
        ious = ious + self.run * random.normal(size=(studies, seeds, 1))
        ious = ious + self.run_on_plant * random.normal(size=(studies, seeds, plants))
        failed = random.random(difficulty.shape) < self.failures[side]
        collapsed = random.random((studies, seeds, 1)) < self.collapse_rate
        return np.where(failed | collapsed, ALL_LEAF, ious)

    def effects(self, random, shape):
        return 1 - random.exponential(size=shape) if self.skewed else random.normal(size=shape)


LEVEL, ALL_LEAF = 0.8, 0.42
IOU_WORLDS = {
    "typical": IouWorld(0.05, 0.03, 0.015, 0.02),
    "near-identical methods": IouWorld(0.05, 0.003, 0.002, 0.005),
    "steady runs": IouWorld(0.05, 0.015, 0.0, 0.005),
    "unsteady runs": IouWorld(0.04, 0.015, 0.05, 0.02),
    "unlike plants": IouWorld(0.06, 0.08, 0.01, 0.03),
    "skewed plants": IouWorld(0.06, 0.05, 0.005, 0.01, skewed=True),
    "both fail on 1 plant in 20": IouWorld(0.04, 0.02, 0.005, 0.01, failures=(0.05, 0.05)),
    "one fails on 1 plant in 20": IouWorld(0.04, 0.02, 0.005, 0.01, failures=(0.0, 0.05)),
    "one run in five collapses": IouWorld(0.04, 0.02, 0.015, 0.02, collapse_rate=0.2),
}


def simulate_iou(world, plants, seeds, studies):
    """As `simulate`, for two segmenters of equal mean IoU, and then with 3 points between them."""
    random = np.random.default_rng([plants, seeds])
    numbers = np.arange(plants)
    tested = numbers % 3 == np.arange(seeds)[:, None] % 3
    weights = np.broadcast_to(tested / tested.sum(axis=1, keepdims=True), (studies, seeds, plants))
    difficulty = world.effects(random, (studies, 1, plants))
    ours, theirs = (world.ious(random, difficulty, seeds, side) for side in (0, 1))

    def estimate(values):
        spread = uncertainty(values, weights, numbers * 0, numbers, None)
        return (weights * values).sum(axis=2).mean(axis=1), spread

    score, spread = estimate(theirs)
    low, high = spread.intervals(score)
    error, spread = estimate(ours - theirs)
    margins, gain = spread.margins(), error + NEGLIGIBLE
    return {
        "score covered": np.mean((low <= LEVEL) & (high >= LEVEL)),
        "gain covered": np.mean(np.abs(error) <= margins),
        "equal called different": np.mean(
            (spread.p_values(error) < ALPHA) & ~negligible(error, margins)
        ),
        "equal called no effect": np.mean(negligible(error, margins)),
        "3 points called no effect": max(
            np.mean(negligible(error + shift, margins)) for shift in (NEGLIGIBLE, -NEGLIGIBLE)
        ),
        "gain ±": margins.mean(),
        "power for 3 points": np.mean((spread.p_values(gain) < ALPHA) & (gain > 0)),
    }


def print_table(found, design_names):
    measures = list(next(iter(found.values())))
    print("| world |", " | ".join([*design_names, *measures]), "|")
    print("|---" + "|---:" * (len(design_names) + len(measures)) + "|")
    for (name, design), values in found.items():
        cells = [name, *map(str, design), *(f"{100 * value:.1f}" for value in values.values())]
        print("|", " | ".join(cells), "|")
    print()


def holds(world, values):
    """No interval can fully allow for collapses or failures that its seeds and plants missed."""
    limit = 0.09 if world is IOU_WORLDS["one fails on 1 plant in 20"] else 0.07
    exempt = world.collapse_rate > 0
    covered = min(values["gain covered"], 1 if exempt else values["score covered"])
    mistaken = max(values["equal called different"], values["3 points called no effect"])
    return covered >= 0.9 and mistaken <= limit


def main(studies):
    accuracies = {
        (name, (per_class, seeds, tasks)): simulate(
            world, per_class, seeds, min(studies, 300_000 // per_class), tasks
        )
        for name, world in WORLDS.items()
        for per_class, seeds, tasks in DESIGNS
    }
    print_table(accuracies, ["plants per class", "seeds", "tasks"])
    ious = {
        (name, design): simulate_iou(world, *design, studies)
        for name, world in IOU_WORLDS.items()
        for design in IOU_DESIGNS
    }
    print_table(ious, ["plants", "seeds"])
    return all(
        holds(worlds[name], values)
        for worlds, found in ((WORLDS, accuracies), (IOU_WORLDS, ious))
        for (name, _), values in found.items()
    )


if __name__ == "__main__":
    sys.exit(not main(int(sys.argv[1]) if sys.argv[1:] else 10_000))
