"""Training a saved model further, through the one training loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from da3d_bench.model.card import ModelCard
from da3d_bench.ops.device import choose_device
from da3d_bench.plugin.batch import Setting
from da3d_bench.plugin.dataset import Progress
from da3d_bench.plugin.method import Method
from da3d_bench.plugin.recipe import Recipe
from da3d_bench.training.batches import Pool
from da3d_bench.training.device import repeatable
from da3d_bench.training.loop import Trainer
from da3d_bench.training.plan import BUDGETS, Request, check_request

BATCH_SIZE = BUDGETS["quick"].batch_size


@dataclass(frozen=True)
class Schedule:
    steps: int
    recipe: Recipe
    seed: int
    device: str | None

    def __post_init__(self) -> None:
        check_request(
            Request(method="source_only", backbone="pointnet", steps=self.steps, seed=self.seed)
        )
        choose_device(self.device)


def fit(
    make_method: Callable[[Setting], Method],
    card: ModelCard,
    clouds: Sequence[np.ndarray],
    schedule: Schedule,
    progress: Progress,
    *,
    labels: np.ndarray | None = None,
    plants: Sequence[str] = (),
) -> Method:
    """Train on prepared clouds: as the source if they have labels, and else as the target."""
    # Folders list scans class by class, and batch norm's statistics need them mixed.
    order = np.random.default_rng(schedule.seed).permutation(len(clouds))
    sizes = np.array([len(cloud) for cloud in clouds])
    points = np.concatenate(clouds, dtype=np.float32)
    pool = Pool(points, (sizes.cumsum() - sizes)[order], sizes[order])
    if plants:
        pool = replace(pool, plants=np.unique(plants, return_inverse=True)[1][order])
    source, target = (None, pool) if labels is None else (replace(pool, labels=labels[order]), None)
    setting = Setting(
        len(card.classes),
        card.setting,
        card.points,
        schedule.steps,
        BATCH_SIZE,
        len(pool),
        schedule.recipe,
    )
    device = choose_device(schedule.device)
    with repeatable(schedule.seed, device):
        trainer = Trainer(make_method(setting), source, target, schedule.seed, device)
        for _ in trainer.train(progress=progress):
            pass
    return trainer.method
