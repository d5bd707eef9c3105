"""Fine-tuning a saved model on a few labelled target scans."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from da3d_bench.data.domains import no_progress
from da3d_bench.deploy.fitting import Schedule, fit
from da3d_bench.deploy.labels.reading import LabelSource, read_labelled
from da3d_bench.deploy.labels.spent import spend
from da3d_bench.deploy.model import output_names, warn
from da3d_bench.deploy.saved import Saved
from da3d_bench.deploy.scans import Notify
from da3d_bench.errors import Da3dError
from da3d_bench.model.kept_scans import KeptScans, read_kept_scans, unlabelled_draws
from da3d_bench.plugin.dataset import Progress
from da3d_bench.plugin.method import Method
from da3d_bench.plugin.recipe import Recipe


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
    out: str | Path,
    *,
    steps: int = 100,
    seed: int = 0,
    up: str | None = None,
    plant_pattern: str | None = None,
    device: str | None = None,
    progress: Progress = no_progress,
    notify: Notify = warn,
) -> Tuned:
    """Write the fine-tuned model to `out`. Its card names the plants that it has learnt."""
    saved = Saved.open(model, up)
    card, path, names = saved.card, saved.heir_path(out), output_names(saved.card)
    schedule = Schedule(steps, Recipe(), seed, device)
    earlier = read_kept_scans(saved.path)
    source = LabelSource(scans, labels, plant_pattern, progress, notify)
    labelled = read_labelled(source, card, names, card.estimated_on, "to estimate its accuracy")
    present = np.unique(labelled.labels)
    if len(present) < 2:
        raise Da3dError(
            f"Every usable label is {names[present[0]]}, so the model would learn to say nothing "
            "else. Label scans of the other classes too."
        )
    if lacking := [name for number, name in enumerate(names) if number not in present]:
        notify(f"No scan is labelled {' or '.join(lacking)}, so the new model will rarely say so.")
    fit(
        lambda setting: FineTuning(saved.network, setting),
        card,
        labelled.clouds,
        schedule,
        progress,
        labels=labelled.labels,
    )
    spent = spend(card.trained_on, labelled.plants, labelled.signatures)
    # The run's held-out scans stay behind: the model may just have learnt their labels.
    clouds = [*labelled.clouds, *(earlier.unlabelled if earlier else ())]
    kept = KeptScans(unlabelled_draws(clouds, card.points))
    saved.after("finetune", trained_on=spent).save(path, kept)
    return Tuned(str(path), len(labelled.clouds), len(set(labelled.plants)))
