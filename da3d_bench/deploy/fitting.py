"""Training a saved model further, through the one training loop."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from da3d_bench.data.clouds import UNLABELLED, CloudSet
from da3d_bench.data.folders import Scans
from da3d_bench.deploy.new_scans import NewScans
from da3d_bench.errors import Da3dError
from da3d_bench.model.card import ModelCard
from da3d_bench.model.kept_scans import SCANS_SUFFIX, KeptScans, read_kept_scans, unlabelled_draws
from da3d_bench.model.saved import SavedModel
from da3d_bench.model.weights import setting_of
from da3d_bench.ops.device import choose_device
from da3d_bench.plugin.batch import Setting
from da3d_bench.plugin.dataset import Progress
from da3d_bench.plugin.encoder import Encoder
from da3d_bench.plugin.method import Method
from da3d_bench.plugin.objective import OBJECTIVES
from da3d_bench.plugin.recipe import Recipe
from da3d_bench.results.record import Scores
from da3d_bench.results.scores import score, score_points
from da3d_bench.training.batches import Pool
from da3d_bench.training.device import repeatable
from da3d_bench.training.familiarity import bank_of, features_of, sample
from da3d_bench.training.loop import Trainer
from da3d_bench.training.plan import check_limits


@dataclass(frozen=True)
class Schedule:
    steps: int
    recipe: Recipe
    seed: int
    device: str | None

    def __post_init__(self) -> None:
        check_limits(steps=self.steps, seed=self.seed)
        choose_device(self.device)


def fit(
    make_method: Callable[[Setting], Method],
    card: ModelCard,
    pool: Pool,
    schedule: Schedule,
    progress: Progress,
) -> Method:
    """Train on the pool: as the source if it has labels, and else as the target."""
    source, target = (None, pool) if pool.labels is None else (pool, None)
    batch_size = OBJECTIVES[card.objective].budgets["quick"].batch_size
    setting = setting_of(card, schedule.recipe, schedule.steps, batch_size, len(pool))
    device = choose_device(schedule.device)
    with repeatable(schedule.seed, device):
        trainer = Trainer(make_method(setting), source, target, schedule.seed, device, progress)
        for _ in trainer.train(progress=progress):
            pass
    return trainer.method


def familiar_with(saved: SavedModel, clouds: CloudSet, features_moved: bool = True) -> SavedModel:
    """After training on these scans. Rows of earlier scans are void once the features moved."""
    network, card = saved.network, saved.card
    if card.segments:
        return saved
    pools = [Pool.unlabelled(clouds, np.arange(len(clouds)), seed=0)]
    if card.familiar and (isinstance(network.backbone, Encoder) or not features_moved):
        features = features_of(network, sample(pools)[0], card.points)
        return saved.with_card(familiar=card.familiar.extended(features))
    return saved.with_card(familiar=bank_of(network, pools, card.points))


def unlabelled_scans(saved: SavedModel, given: Scans | None, new: NewScans) -> KeptScans:
    """The given scans, or else those that lie beside the model."""
    if given is not None:
        return KeptScans(unlabelled_draws(new.clouds(new.find(given)), saved.card.points))
    if kept := read_kept_scans(saved.path):
        return kept
    raise Da3dError(
        f"This needs unlabelled scans, and {saved.path.with_suffix(SCANS_SUFFIX)} is missing. "
        "Copy it from the run's folder, or give --scans."
    )


def held_out_scores(
    predicted: Mapping[str, np.ndarray], labels: np.ndarray, card: ModelCard
) -> dict[str, float]:
    """Each set of predictions' balanced accuracy, or a segmenter's mIoU. Empty without labels."""
    known = (labels != UNLABELLED).any(axis=tuple(range(1, labels.ndim)))
    if not known.any():
        return {}
    scorer: Callable[..., Scores] = score_points if card.segments else score
    plants, metric = np.zeros(known.sum(), int), OBJECTIVES[card.objective].metric
    return {
        name: getattr(scorer(labels[known], given[known], plants, len(card.classes)), metric)
        for name, given in predicted.items()
    }
