"""Fine-tuning a saved model on a few labelled target scans."""

from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from da3d_bench.data.clouds import CloudSet, evenly
from da3d_bench.deploy.destination import Destination
from da3d_bench.deploy.fitting import Schedule, familiar_with, fit
from da3d_bench.deploy.labels.reading import read_labelled
from da3d_bench.deploy.new_scans import NewScans
from da3d_bench.model.kept_scans import (
    MOST_UNLABELLED,
    KeptScans,
    read_kept_scans,
    unlabelled_draws,
)
from da3d_bench.model.lineage import SpentLabels
from da3d_bench.model.saved import SavedModel
from da3d_bench.plugin.backbone import Network
from da3d_bench.plugin.batch import Batch, Outputs, Setting
from da3d_bench.plugin.dataset import Notify, Progress, log_warning, no_progress
from da3d_bench.plugin.method import Method
from da3d_bench.plugin.recipe import Recipe
from da3d_bench.training.batches import Pool
from da3d_bench.training.familiarity import features_of

CORRECTION_RECIPE = Recipe(lr=3e-4, weight_decay=0)
SETTLED_LOSS = 0.6
"""A labelled scan pulls no further once its class has a probability of 0.55."""


class FineTuning(Method):
    """Cross-entropy on the labelled scans, through the whole network."""

    uses_target = False


class Correction(FineTuning):
    """For labels that lack a class, from which plain fine-tuning would learn never to give it.

    Only the last layer moves, and only until the labelled scans are right. The pool's scans of the
    `lacking` classes are unlabelled ones, and are held to the answers that they had.
    """

    def __init__(self, network: Network, setting: Setting, lacking: np.ndarray) -> None:
        super().__init__(network.requires_grad_(False), setting)
        self.old_head, self.lacking = deepcopy(network.head).eval(), torch.from_numpy(lacking)
        network.head[-1].requires_grad_()

    def forward(self, batch: Batch) -> Outputs:
        self.eval()
        return super().forward(batch)

    def source_loss(self, batch: Batch, outputs: Outputs) -> Tensor:
        logits, labels = outputs.source_logits, batch.source_labels
        corrected = (F.cross_entropy(logits, labels, reduction="none") - SETTLED_LOSS).relu()
        old = self.old_head(outputs.source_features).softmax(1)
        held = F.cross_entropy(logits, old, reduction="none")
        return held.where(torch.isin(labels, self.lacking.to(labels)), corrected).mean()


@dataclass(frozen=True)
class Tuned:
    model: str
    scans: int
    plants: int


def finetune(
    model: str | Path,
    scans: str | Path,
    labels: str | Path,
    out: str | Path | None = None,
    *,
    steps: int = 100,
    seed: int = 0,
    device: str | None = None,
    force: bool = False,
    progress: Progress = no_progress,
    notify: Notify = log_warning,
    **data: Any,
) -> Tuned:
    """Write the fine-tuned model to `out`. Its card names the plants that it has learnt."""
    saved, destination = SavedModel.open(model), Destination(out, "tuned", force)
    card, names = saved.card, saved.card.output_names
    schedule = Schedule(steps, Recipe(), seed, device)
    earlier = read_kept_scans(saved.path)
    new = NewScans.for_classifier("labels", card, data, notify, progress)
    labelled = read_labelled(
        new, scans, labels, names, card.lineage.estimated_on, "to estimate its accuracy"
    )
    pool = Pool.labelled(labelled, np.arange(len(labelled)), labelled.labels)
    if len(lacking := np.setdiff1d(np.arange(len(names)), labelled.labels)):
        notify(
            f"No scan is labelled {' or '.join(names[number] for number in lacking)}. So as not to "
            "forget that, the model is only corrected gently. Labels of every class teach it more."
        )
        pool = _with_reminders(saved, labelled, _other_plants(new, scans, labelled), lacking)
        schedule = replace(schedule, recipe=CORRECTION_RECIPE)
        fit(lambda given: Correction(saved.network, given, lacking), card, pool, schedule, progress)
    else:
        fit(lambda setting: FineTuning(saved.network, setting), card, pool, schedule, progress)
    spent = card.lineage.trained_on + SpentLabels.of(labelled.plants, labelled.signatures)
    tuned = saved.after("finetune", trained_on=spent).with_card(preparation=new.preparation)
    tuned = familiar_with(tuned, labelled, features_moved=not len(lacking))
    if card.known:
        features = features_of(saved.network, labelled, card.points)
        tuned = tuned.with_card(known=card.known.extended(features))
    # The run's held-out scans stay behind: the model may just have learnt their labels.
    clouds = [*labelled, *(earlier.unlabelled if earlier else ())]
    path = destination.save(tuned, KeptScans(unlabelled_draws(clouds, card.points)))
    return Tuned(path, len(labelled), len(set(labelled.plants)))


def _other_plants(new: NewScans, scans: str | Path, labelled: CloudSet) -> list[np.ndarray]:
    """Prepared clouds of the folder's plants that have no label."""
    found, names = new.with_plants(new.find(scans, relative=True), ask=False), set(labelled.names)
    kin = {scan.plant for scan in found if scan.name in names}
    others = [scan for scan in found if scan.plant not in kin]
    chosen = [others[at] for at in evenly(len(others), MOST_UNLABELLED)]
    return list(new.clouds(chosen)) if chosen else []


def _with_reminders(
    saved: SavedModel, labelled: CloudSet, others: list[np.ndarray], lacking: np.ndarray
) -> Pool:
    """The labelled clouds, and those of the others that the model gives a lacking class."""
    given = saved.labels(others) if others else np.empty(0, int)
    reminders = np.flatnonzero(np.isin(given, lacking))
    clouds = [*labelled, *(others[at] for at in reminders)]
    sizes, labels = np.array(list(map(len, clouds))), np.append(labelled.labels, given[reminders])
    return Pool(np.concatenate(clouds), sizes.cumsum() - sizes, sizes, labels)
