"""Check the leaderboard's intervals and tests on simulated studies whose truth is known.

python benchmarks/statistics_check.py [STUDIES]
"""

import sys
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from da3d_bench.results.statistics import ALPHA, uncertainty

DESIGNS = (*product((3, 7), (3, 6, 9), [1]), (7, 3, 3), (7, 6, 3))
"""Plants per class, seeds, and the tasks whose scores are averaged."""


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
        "power for 10 points": np.mean((gain_spread.p_values(gain) < ALPHA) & (gain > 0)),
    }


def main(studies):
    found = {
        (name, (per_class, seeds, tasks)): simulate(world, per_class, seeds, studies, tasks)
        for name, world in WORLDS.items()
        for per_class, seeds, tasks in DESIGNS
    }
    measures = list(found["typical", DESIGNS[0]])
    print("| world | plants per class | seeds | tasks |", " | ".join(measures), "|")
    print("|---" + "|---:" * (3 + len(measures)) + "|")
    for (name, design), values in found.items():
        cells = [name, *map(str, design), *(f"{100 * value:.1f}" for value in values.values())]
        print("|", " | ".join(cells), "|")
    covered = min(min(v["score covered"], v["gain covered"]) for v in found.values())
    mistaken = max(values["equal called different"] for values in found.values())
    print(f"\nLeast coverage: {covered:.1%}. Most false differences: {mistaken:.1%}.")
    return covered >= 0.9 and mistaken <= 0.07


if __name__ == "__main__":
    sys.exit(not main(int(sys.argv[1]) if sys.argv[1:] else 10_000))
