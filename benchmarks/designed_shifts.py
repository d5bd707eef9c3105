"""Each method on a toy shift of the kind that it was designed for, as a Markdown table.

    python benchmarks/designed_shifts.py [METHOD ...]

It exits with 1 if a method's mean does not beat source_only's.
"""

import copy
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch

from da3d_bench import create_backbone
from da3d_bench.model.decisions import decide, probabilities
from da3d_bench.model.inference import infer
from da3d_bench.plugin import Network, Setting
from da3d_bench.plugin.combined import load_method
from da3d_bench.plugin.recipe import Recipe
from da3d_bench.training.batches import Pool
from da3d_bench.training.loop import Trainer

Random = np.random.Generator

SEEDS = range(5, 10)
CLASSES, STEPS, POINTS, BATCH_SIZE = 4, 150, 64, 16
TRAINING_CLOUDS, TEST_CLOUDS, STORED_POINTS = 96, 240, 128
# The radii at the bottom, middle and top of a cone, a funnel, a spindle, an hourglass and a tube.
PROFILES = np.array([[1, 0.55, 0.1], [0.1, 0.55, 1], [0.2, 1, 0.2], [1, 0.15, 1], [0.7, 0.7, 0.7]])
TARGET_CLASSES = {"closed": CLASSES, "partial": 2, "open": CLASSES + 1}
REFERENCES = ("source_only", "source_bn", "adabn")


def revolved(profiles: np.ndarray, random: Random) -> np.ndarray:
    size = (len(profiles), STORED_POINTS)
    z, angle = random.uniform(-1, 1, size), random.uniform(0, 2 * np.pi, size)
    profiles = profiles + random.normal(0, 0.07, profiles.shape)
    radius = np.stack([np.interp(at, [-1, 0, 1], of) for at, of in zip(z, profiles, strict=True)])
    radius *= random.uniform(0.6, 0.9, (len(profiles), 1))
    return np.stack([radius * np.cos(angle), radius * np.sin(angle), z], axis=2)


def unshifted(labels: np.ndarray, random: Random) -> np.ndarray:
    return revolved(PROFILES[labels], random)


def flattened(low: float, high: float) -> Callable[[np.ndarray, Random], np.ndarray]:
    def make(labels: np.ndarray, random: Random) -> np.ndarray:
        clouds = unshifted(labels, random)
        clouds[..., 2] *= random.uniform(low, high, (len(labels), 1))
        return clouds

    return make


def drifted(labels: np.ndarray, random: Random) -> np.ndarray:
    """Cones grow towards hourglasses, and funnels towards spindles."""
    share = random.uniform(0.2, 0.55, (len(labels), 1)) * (labels[:, None] < 2)
    return revolved((1 - share) * PROFILES[labels] + share * PROFILES[3 - labels], random)


def noisy(labels: np.ndarray, random: Random) -> np.ndarray:
    return random.normal(unshifted(labels, random), 0.25)


def cluttered(labels: np.ndarray, random: Random) -> np.ndarray:
    """30% of each cloud's points belong to another."""
    clouds = unshifted(labels, random)
    foreign = random.random((*clouds.shape[:2], 1)) < 0.3
    return np.where(foreign, random.permutation(clouds), clouds)


@dataclass(frozen=True)
class Shift:
    name: str
    make: Callable[[np.ndarray, Random], np.ndarray]
    methods: tuple[str, ...] = ()
    kind: str = "closed"

    def draw(self, count: int, *seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Clouds, centred and in the unit sphere, and their labels."""
        random = np.random.default_rng(seed)
        labels = random.permutation(np.arange(count) % TARGET_CLASSES[self.kind])
        clouds = self.make(labels, random).astype(np.float32)
        clouds -= clouds.mean(axis=1, keepdims=True)
        return clouds / np.linalg.norm(clouds, axis=2).max(axis=1)[:, None, None], labels


CLUSTERING = ("entropy", "dann_entropy", "mcc", "self_training", "gast", "tent", "shot")
SOURCE = Shift("none", unshifted)
SHIFTS = (
    Shift("flattened", flattened(0.2, 0.4), ("dann", "deep_coral", "mmd", "adabn")),
    Shift("drifted", drifted, (*CLUSTERING, "cdan", "mcd", "pointdan")),
    Shift("noisy", noisy, ("contrastive",)),
    Shift("cluttered", cluttered, ("defrec_pcm",)),
    Shift("partial", drifted, ("pada",), "partial"),
    Shift("open", flattened(0.35, 0.6), ("osbp",), "open"),
)
DESIGNED_FOR = {method: shift for shift in SHIFTS for method in shift.methods}


def pool(clouds: np.ndarray, labels: np.ndarray | None = None) -> Pool:
    sizes = np.full(len(clouds), clouds.shape[1])
    return Pool(clouds.reshape(-1, 3), sizes.cumsum() - sizes, sizes, labels)


@cache
def trained(name: str, shift: Shift, seed: int) -> Network:
    method = load_method(name)
    if not method.uses_target and shift is not SOURCE:
        return trained(name, SOURCE, seed)
    parent = trained(method.starts_from, shift, seed) if method.starts_from else None
    torch.manual_seed(seed)
    network = copy.deepcopy(parent) or Network(
        create_backbone("pointnet", width=0.25), CLASSES + method.predicts_unknown
    )
    recipe = Recipe(lr=2e-3)
    setting = Setting(CLASSES, shift.kind, POINTS, STEPS, BATCH_SIZE, TRAINING_CLOUDS, recipe)
    source = pool(*SOURCE.draw(TRAINING_CLOUDS, seed, 0))
    target = pool(shift.draw(TRAINING_CLOUDS, seed, 1)[0])
    list(Trainer(method(network, setting), source, target, seed, torch.device("cpu")).train())
    return network


def score(name: str, shift: Shift, seed: int) -> float:
    """Accuracy on new target clouds, or HOS if some are of an unknown class."""
    clouds, labels = shift.draw(TEST_CLOUDS, seed, 2)
    _, logits = infer(trained(name, shift, seed), torch.from_numpy(clouds[:, :POINTS]))
    right = decide(probabilities(logits.numpy()), CLASSES, shift.kind == "open")[0] == labels
    if shift.kind != "open":
        return right.mean()
    known, unknown = right[labels < CLASSES].mean(), right[labels == CLASSES].mean()
    return 2 * known * unknown / max(known + unknown, 1e-12)


def main(names: list[str]) -> int:
    torch.set_num_threads(1)
    print(f"| method | shift | {' | '.join(REFERENCES)} | the method | seeds won |")
    print("|---|---|--:|--:|--:|--:|--:|")
    beaten = []
    for name in names or DESIGNED_FOR:
        shift = DESIGNED_FOR[name]
        scores = np.array([[score(m, shift, seed) for seed in SEEDS] for m in (*REFERENCES, name)])
        means = " | ".join(f"{mean:.2f}" for mean in scores.mean(axis=1))
        gains = scores[-1] - scores[0]
        print(f"| `{name}` | {shift.name} | {means} | {(gains > 0).sum()} |", flush=True)
        beaten.append(gains.mean() > 0)
    return 0 if all(beaten) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
