"""Training batches. Each is a function of the seed and the step alone, whatever the method."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import repeat
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from da3d_bench.data.clouds import PREPARED_POINTS, UNLABELLED, CloudSet, evaluation_draw
from da3d_bench.errors import Da3dError
from da3d_bench.model.inference import infer
from da3d_bench.plugin.backbone import Network
from da3d_bench.plugin.batch import Batch, Setting
from da3d_bench.plugin.method import Edit
from da3d_bench.training.embeddings import Embeddings

# Batches are drawn for many steps at once, so that drawing costs a step almost nothing.
STEPS_PER_DRAW = 16
# Their order is planned a block at a time, so that memory does not grow with the steps.
CLOUDS_PER_BLOCK = 2**21


@dataclass(frozen=True)
class Pool:
    """The clouds that training may draw. An unlabelled pool has no way back to any label."""

    points: np.ndarray
    starts: np.ndarray
    sizes: np.ndarray
    labels: np.ndarray | None = None
    plants: np.ndarray | None = None
    point_labels: np.ndarray | None = None
    """One for each of `points`. Where there are any, these are the labels that are learnt."""
    embeddings: Tensor | None = None
    """An encoder's, of each cloud. Where there are any, they are drawn in place of the points."""
    copies: Mapping[str, Tensor] = field(default_factory=dict)

    @classmethod
    def labelled(cls, clouds: CloudSet, indices: np.ndarray, labels: np.ndarray) -> "Pool":
        indices, labels = indices[labels != UNLABELLED], labels[labels != UNLABELLED]
        starts, sizes = clouds.offsets[indices], np.diff(clouds.offsets)[indices]
        return cls(clouds.points, starts, sizes, labels, point_labels=clouds.point_labels)

    @classmethod
    def unlabelled(cls, clouds: CloudSet, indices: np.ndarray, seed: int) -> "Pool":
        # Datasets list their scans class by class, so both order and plant numbers would tell.
        indices = np.random.default_rng(seed).permutation(indices)
        numbers: dict[str, int] = {}
        known = clouds.blind_plants or clouds.plants
        plants = np.array([numbers.setdefault(known[i], len(numbers)) for i in indices])
        sizes = np.diff(clouds.offsets)[indices]
        return cls(clouds.points, clouds.offsets[indices], sizes, plants=plants)

    def __len__(self) -> int:
        return len(self.starts)

    def by_cloud(self, rows: np.ndarray) -> list[np.ndarray]:
        """Each cloud's part of `points`, or of `point_labels`."""
        return [rows[at : at + size] for at, size in zip(self.starts, self.sizes, strict=True)]

    def embedded(
        self, embeddings: Embeddings, edits: Mapping[str, Edit], device: torch.device
    ) -> "Pool":
        clouds = self.by_cloud(self.points)
        plain = embeddings.of(clouds).to(device)
        copies = {
            name: embeddings.of_copies(clouds, name, edits[name]).to(device) for name in edits
        }
        return replace(self, embeddings=plain, copies=copies)

    def draw(
        self, setting: Setting, seed: tuple[int, int], device: torch.device, start: int = 0
    ) -> Iterator[tuple[Tensor, ...]]:
        """Each step's augmented clouds, plain ones, labels, and positions in the pool."""
        known = np.zeros(len(self), int) if self.labels is None else self.labels
        facts = torch.as_tensor(np.stack([known, self.starts, self.sizes]), device=device).long()
        points = torch.as_tensor(self.points, device=device)
        of_points = self.point_labels
        organs = None if of_points is None else torch.as_tensor(of_points, device=device)
        walk = torch.arange(setting.points, device=device)
        generator = torch.Generator(device)
        draws = -(-setting.steps // STEPS_PER_DRAW)
        per_block = CLOUDS_PER_BLOCK // (STEPS_PER_DRAW * setting.batch_size)
        first_draw, skipped = divmod(start, STEPS_PER_DRAW)
        for draw in range(first_draw, draws):
            block, within = divmod(draw, per_block)
            if draw == first_draw or not within:
                random = np.random.default_rng([*seed, block])
                count = min(per_block, draws - block * per_block)
                plan = self._plan(setting, count, random).to(device)
                seeds = random.integers(2**62, size=count)
            order, first, strides = plan[:, within]
            labels, starts, sizes = facts[:, order]
            if self.embeddings is None:
                # Prepared points are shuffled, and a stride coprime to their number visits each.
                rows = starts[:, None] + (first[:, None] + strides[:, None] * walk) % sizes[:, None]
                plain = points.index_select(0, rows.flatten()).view(*rows.shape, 3)
                labels = labels if organs is None else organs[rows.flatten()].long()
            else:
                plain = self.embeddings.index_select(0, order)
            augmented = setting.recipe.augment(plain, generator.manual_seed(int(seeds[within])))
            parts = (part.chunk(STEPS_PER_DRAW) for part in (augmented, plain, labels, order))
            yield from list(zip(*parts, strict=True))[skipped if draw == first_draw else 0 :]

    def _plan(self, setting: Setting, draws: int, random: np.random.Generator) -> Tensor:
        """Shuffled passes over the clouds, with the first point and the stride of each visit."""
        count = draws * STEPS_PER_DRAW * setting.batch_size
        if self.labels is not None and setting.recipe.balance_classes:
            order = _balanced_order(self.labels, count, random)
        else:
            order = _shuffled_passes(np.arange(len(self)), count, random)
        plan = [order, random.integers(self.sizes[order]), random.choice(_strides(), count)]
        return torch.from_numpy(np.stack(plan, dtype=np.int64)).view(3, draws, -1)


def batches(
    source: Pool | None,
    target: Pool | None,
    setting: Setting,
    seed: int,
    device: torch.device,
    start: int = 0,
) -> Iterator[Batch]:
    """The batch of each step from `start` on."""
    embedded = [p.embeddings for p in (source, target) if p and p.embeddings is not None]
    no_clouds = embedded[0][:0] if embedded else torch.empty(0, setting.points, 3, device=device)
    no_numbers = torch.empty(0, dtype=torch.long, device=device)
    nothing = repeat((no_clouds, no_clouds, no_numbers, no_numbers))
    sources = nothing if source is None else source.draw(setting, (seed, 0), device, start)
    targets = nothing if target is None else target.draw(setting, (seed, 1), device, start)
    for step in range(start, setting.steps):
        if step == start or not step % STEPS_PER_DRAW:
            progress = iter(
                torch.arange(step, step + STEPS_PER_DRAW, device=device) / setting.steps
            )
        clouds, _, labels, positions = next(sources)
        augmented, plain, _, indices = next(targets)
        yield Batch(
            *(clouds, labels, augmented, plain, indices, next(progress)),
            source_indices=positions,
            source_copies=_copies(source, positions),
            target_copies=_copies(target, indices),
        )


class WholePool:
    """The `SourcePool` or `TargetPool` that methods are given."""

    def __init__(self, pool: Pool, points: int, device: torch.device, with_plants: bool) -> None:
        self.plants = torch.as_tensor(pool.plants, device=device) if with_plants else None
        self._pool, self._points, self._device = pool, points, device

    def clouds(self, points: int | None = None) -> Tensor:
        if self._pool.embeddings is not None:
            return self._pool.embeddings.clone()
        return self._drawn(self._pool.points, points)

    def labels(self, points: int | None = None) -> Tensor:
        if self._pool.labels is None:
            raise Da3dError("A method is never given the target's labels.")
        if self._pool.point_labels is None:
            return torch.tensor(self._pool.labels, device=self._device).long()
        return self._drawn(self._pool.point_labels, points).long()

    def copy(self, name: str) -> Tensor:
        return self._pool.copies[name].clone()

    def predict(self, network: nn.Module, clouds: Tensor | None = None) -> tuple[Tensor, Tensor]:
        return infer(cast(Network, network), self.clouds() if clouds is None else clouds)

    def _drawn(self, rows: np.ndarray, points: int | None) -> Tensor:
        drawn = [evaluation_draw(own, points or self._points) for own in self._pool.by_cloud(rows)]
        return torch.as_tensor(np.stack(drawn), device=self._device)


def _copies(pool: Pool | None, positions: Tensor) -> dict[str, Tensor]:
    return {name: rows[positions] for name, rows in pool.copies.items()} if pool else {}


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
