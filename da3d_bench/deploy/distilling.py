"""Teaching a narrow PointNet what a saved model predicts on the unlabelled scans."""

from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from da3d_bench.data.domains import no_progress
from da3d_bench.deploy.fitting import Schedule, fit
from da3d_bench.deploy.model import warn
from da3d_bench.deploy.saved import Saved, balanced_accuracies
from da3d_bench.deploy.scans import Notify, Scans
from da3d_bench.model.inference import infer
from da3d_bench.plugin.backbone import Network, create_backbone
from da3d_bench.plugin.batch import Batch, Outputs, Setting
from da3d_bench.plugin.dataset import Progress
from da3d_bench.plugin.method import Method
from da3d_bench.plugin.recipe import Recipe
from da3d_bench.plugin.registry import registry

STUDENT = "pointnet"
TEMPERATURE = 2.0
FAITHFUL = 0.9


class Distillation(Method):
    """T² · KL(teacher ‖ student) at temperature T, with both on the same augmented clouds.

    Hinton et al., Distilling the Knowledge in a Neural Network, 2015.
    """

    uses_source = False

    def __init__(self, student: Network, setting: Setting, teacher: Network) -> None:
        super().__init__(student, setting)
        self.teacher = teacher.requires_grad_(False)

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Tensor]:
        taught = infer(self.teacher, batch.target)[1]
        own, taught = ((z / TEMPERATURE).log_softmax(1) for z in (outputs.target_logits, taught))
        divergence = F.kl_div(own, taught, reduction="batchmean", log_target=True)
        return {"distillation": TEMPERATURE**2 * divergence}


@dataclass(frozen=True)
class Distilled:
    model: str
    task: str
    parameters: dict[str, int]
    """Of the `teacher` and the `student`."""
    balanced_accuracy: dict[str, float]
    """Of both, on the run's `target_test`. Empty if no labelled scans were held out."""
    agreement: float
    scans: int
    """On which the agreement was measured: the held-out ones, or else those trained on."""


def distill(
    model: str | Path,
    out: str | Path,
    *,
    scans: Scans | None = None,
    width: float = 0.25,
    steps: int = 1000,
    seed: int = 0,
    device: str | None = None,
    progress: Progress = no_progress,
    notify: Notify = warn,
) -> Distilled:
    """Write the student to `out`. It learns from `scans`, or else the run's unlabelled ones."""
    teacher = Saved.open(model)
    card, path = teacher.card, teacher.heir_path(out)
    options = registry().load("backbone", STUDENT).resolve_options({"width": width})
    schedule = Schedule(steps, Recipe(lr=3e-3), seed, device)
    kept = teacher.unlabelled_scans(scans, progress, notify)

    def make_method(setting: Setting) -> Method:
        network = Network(create_backbone(STUDENT, **options), card.outputs)
        return Distillation(network, setting, teacher.network)

    network = fit(make_method, card, list(kept.unlabelled), schedule, progress).network
    student = replace(teacher, network=network).after(
        f"distill from {card.backbone}", backbone=STUDENT, backbone_options=options, altered=False
    )
    pair = {"teacher": teacher, "student": student}
    compared = kept.held_out if len(kept.held_out) else kept.unlabelled
    predicted = {name: each.labels(compared) for name, each in pair.items()}
    agreement = float((predicted["teacher"] == predicted["student"]).mean())
    if agreement < FAITHFUL:
        notify(
            f"The student gives its teacher's label to only {agreement:.0%} of the scans. "
            "Raise --steps or --width before relying on it."
        )
    student.save(path, kept)
    return Distilled(
        str(path),
        card.task,
        {name: sum(map(torch.numel, each.network.parameters())) for name, each in pair.items()},
        balanced_accuracies(predicted, kept.labels, card),
        agreement,
        len(compared),
    )
