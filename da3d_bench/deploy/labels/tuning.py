"""Fine-tuning a saved model on a few labelled target scans."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from da3d_bench.deploy.destination import Destination
from da3d_bench.deploy.fitting import Schedule, fit
from da3d_bench.deploy.labels.reading import read_labelled
from da3d_bench.deploy.new_scans import NewScans
from da3d_bench.errors import Da3dError
from da3d_bench.model.kept_scans import KeptScans, read_kept_scans, unlabelled_draws
from da3d_bench.model.lineage import SpentLabels
from da3d_bench.model.saved import SavedModel
from da3d_bench.plugin.dataset import Notify, Progress, log_warning, no_progress
from da3d_bench.plugin.method import Method
from da3d_bench.plugin.recipe import Recipe
from da3d_bench.training.batches import Pool


class FineTuning(Method):
    """Cross-entropy on the labelled scans, through the whole network."""

    uses_target = False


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
    present = np.unique(labelled.labels)
    if len(present) < 2:
        raise Da3dError(
            f"Every usable label is {names[present[0]]}, so the model would learn to say nothing "
            "else. Label scans of the other classes too."
        )
    if lacking := [name for number, name in enumerate(names) if number not in present]:
        notify(f"No scan is labelled {' or '.join(lacking)}, so the new model will rarely say so.")
    pool = Pool.labelled(labelled, np.arange(len(labelled)), labelled.labels)
    fit(lambda setting: FineTuning(saved.network, setting), card, pool, schedule, progress)
    spent = card.lineage.trained_on + SpentLabels.of(labelled.plants, labelled.signatures)
    tuned = saved.after("finetune", trained_on=spent).with_card(preparation=new.preparation)
    # The run's held-out scans stay behind: the model may just have learnt their labels.
    clouds = [*labelled, *(earlier.unlabelled if earlier else ())]
    path = destination.save(tuned, KeptScans(unlabelled_draws(clouds, card.points)))
    return Tuned(path, len(labelled), len(set(labelled.plants)))
