"""Training batches. Each is a function of the seed and the step alone, whatever the method."""

from dataclasses import dataclass
from functools import cache
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from da3d_bench.data.clouds import PREPARED_POINTS, CloudSet, evaluation_draw
from da3d_bench.model.inference import infer
from da3d_bench.plugin.backbone import Network
from da3d_bench.plugin.batch import Batch, Setting

# Batches are drawn for many steps at once, so that drawing costs a step almost nothing.
STEPS_PER_DRAW = 16


@dataclass(frozen=True)
class Pool:
    """The clouds that training may draw. An unlabelled pool has no way back to any label."""

    points: np.ndarray
    starts: np.ndarray
    sizes: np.ndarray
    labels: np.ndarray | None = None
    plants: np.ndarray | None = None

    @classmethod
    def labelled(cls, clouds: CloudSet, indices: np.ndarray, labels: np.ndarray) -> "Pool":
        return cls(clouds.points, clouds.offsets[indices], np.diff(clouds.offsets)[indices], labels)

    @classmethod
    def unlabelled(cls, clouds: CloudSet, indices: np.ndarray, seed: int) -> "Pool":
        # Datasets list their scans class by class, so both order and plant numbers would tell.
        indices = np.random.default_rng(seed).permutation(indices)
        numbers: dict[str, int] = {}
        plants = np.array([numbers.setdefault(clouds.plants[i], len(numbers)) for i in indices])
        sizes = np.diff(clouds.offsets)[indices]
        return cls(clouds.points, clouds.offsets[indices], sizes, plants=plants)

    def __len__(self) -> int:
        return len(self.starts)


class Stream:
    """One domain's batches: shuffled passes over its clouds, and a random draw of their points."""

    def __init__(
        self, pool: Pool, setting: Setting, seed: tuple[int, int], device: torch.device
    ) -> None:
        random = np.random.default_rng(seed)
        draws = -(-setting.steps // STEPS_PER_DRAW)
        count = draws * STEPS_PER_DRAW * setting.batch_size
        if pool.labels is not None and setting.recipe.balance_classes:
            order = _balanced_order(pool.labels, count, random)
        else:
            order = _shuffled_passes(np.arange(len(pool)), count, random)
        labels = np.zeros_like(order) if pool.labels is None else pool.labels[order]
        sizes = pool.sizes[order]
        first = random.integers(sizes)
        strides = random.choice(_strides(), count)
        plan = np.stack([order, labels, pool.starts[order], sizes, first, strides], axis=1)
        self._plan = torch.from_numpy(plan.astype(np.int64)).to(device).view(draws, -1, 6)
        self._seeds = random.integers(2**62, size=draws)
        self._points = torch.as_tensor(pool.points, device=device)
        self._generator = torch.Generator(device)
        self._setting = setting
        self._drawn: tuple[int, list[tuple[Tensor, ...]]] = (-1, [])

    def __getitem__(self, step: int) -> tuple[Tensor, ...]:
        """The augmented clouds, the plain ones, their labels, and their positions in the pool."""
        draw, within = divmod(step, STEPS_PER_DRAW)
        if self._drawn[0] != draw:
            self._drawn = (draw, self._draw(draw))
        return self._drawn[1][within]

    def _draw(self, draw: int) -> list[tuple[Tensor, ...]]:
        order, labels, starts, sizes, first, strides = self._plan[draw].T.contiguous()
        # Prepared points are shuffled, and a stride coprime to their number visits each once.
        walk = torch.arange(self._setting.points, device=order.device)
        rows = starts[:, None] + (first[:, None] + strides[:, None] * walk) % sizes[:, None]
        plain = self._points.index_select(0, rows.flatten()).view(*rows.shape, 3)
        self._generator.manual_seed(int(self._seeds[draw]))
        augmented = self._setting.recipe.augment(plain, self._generator)
        parts = (part.chunk(STEPS_PER_DRAW) for part in (augmented, plain, labels, order))
        return list(zip(*parts, strict=True))


class Batches:
    def __init__(
        self,
        source: Pool | None,
        target: Pool | None,
        setting: Setting,
        seed: int,
        device: torch.device,
    ) -> None:
        self._source = None if source is None else Stream(source, setting, (seed, 0), device)
        self._target = None if target is None else Stream(target, setting, (seed, 1), device)
        self._progress = torch.arange(setting.steps, device=device) / setting.steps
        no_clouds = torch.empty(0, setting.points, 3, device=device)
        no_numbers = torch.empty(0, dtype=torch.long, device=device)
        self._nothing = (no_clouds, no_clouds, no_numbers, no_numbers)

    def __getitem__(self, step: int) -> Batch:
        source, _, labels, _ = self._source[step] if self._source else self._nothing
        target, plain, _, indices = self._target[step] if self._target else self._nothing
        return Batch(source, labels, target, plain, indices, self._progress[step])


class UnlabelledTarget:
    """The `TargetPool` that methods are given."""

    def __init__(self, pool: Pool, points: int, device: torch.device, with_plants: bool) -> None:
        self.plants = torch.as_tensor(pool.plants, device=device) if with_plants else None
        self._pool, self._points, self._device = pool, points, device

    def clouds(self, points: int | None = None) -> Tensor:
        pool = self._pool
        drawn = [
            evaluation_draw(pool.points[start : start + size], points or self._points)
            for start, size in zip(pool.starts, pool.sizes, strict=True)
        ]
        return torch.as_tensor(np.stack(drawn), device=self._device)

    def predict(self, network: nn.Module, clouds: Tensor | None = None) -> tuple[Tensor, Tensor]:
        return infer(cast(Network, network), self.clouds() if clouds is None else clouds)


def _shuffled_passes(members: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    passes = np.tile(members, (-(-count // len(members)), 1))
    return random.permuted(passes, axis=1).ravel()[:count]


def _balanced_order(labels: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    classes = _shuffled_passes(np.unique(labels), count, random)
    order = np.empty(count, np.int64)
    for label in np.unique(classes):
        turns = classes == label
        order[turns] = _shuffled_passes(np.flatnonzero(labels == label), turns.sum(), random)
    return order


@cache
def _strides() -> np.ndarray:
    """Primes above any prepared cloud's size, and so coprime to it."""
    candidates = np.arange(PREPARED_POINTS + 1, 4 * PREPARED_POINTS)
    divisors = np.arange(2, int(candidates[-1] ** 0.5) + 1)
    return candidates[(candidates[:, None] % divisors).all(axis=1)]
