"""Teaching a narrow network what a saved model predicts on the unlabelled scans."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from msgspec import structs
from torch import Tensor, nn
from torch.nn import functional as F

from da3d_bench.data.folders import Scans
from da3d_bench.deploy.destination import Destination
from da3d_bench.deploy.fitting import Schedule, fit, held_out_scores, unlabelled_scans
from da3d_bench.deploy.new_scans import NewScans
from da3d_bench.errors import Da3dError
from da3d_bench.model.inference import infer
from da3d_bench.model.saved import SavedModel
from da3d_bench.plugin.backbone import Network, create_backbone
from da3d_bench.plugin.batch import Batch, Outputs, Setting
from da3d_bench.plugin.dataset import Notify, Progress, log_warning, no_progress
from da3d_bench.plugin.encoder import Encoder
from da3d_bench.plugin.method import Method
from da3d_bench.plugin.recipe import Recipe
from da3d_bench.plugin.registry import registry
from da3d_bench.training.batches import Pool
from da3d_bench.training.embeddings import Embeddings
from da3d_bench.training.familiarity import bank_of

TEMPERATURE = 2.0
FAITHFUL = 0.9
PLANT_BLOCKS = 10
"""Kept scans name no plant, but lie in order, so each of so many blocks is taken for one."""
STUDENT_POINTS = 512
"""For an encoder's student. Any other sees as many points as its teacher."""


class Distillation(Method):
    """T² · KL(teacher ‖ student) at temperature T, with both on the same augmented clouds.

    An encoder is too slow for that, so it judges each whole scan once, from `embeddings`.

    Hinton et al., Distilling the Knowledge in a Neural Network, 2015.
    """

    uses_source = False

    def __init__(
        self, student: Network, setting: Setting, teacher: Network, embeddings: Tensor | None
    ) -> None:
        super().__init__(student, setting)
        self.teacher = teacher.requires_grad_(False)
        self.embeddings = None if embeddings is None else nn.Buffer(embeddings)

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Tensor]:
        seen = batch.target if self.embeddings is None else self.embeddings[batch.target_indices]
        taught = infer(self.teacher, seen)[1]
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
    out: str | Path | None = None,
    *,
    scans: Scans | None = None,
    backbone: str | None = None,
    width: float = 0.25,
    steps: int = 1000,
    seed: int = 0,
    device: str | None = None,
    force: bool = False,
    progress: Progress = no_progress,
    notify: Notify = log_warning,
    **data: Any,
) -> Distilled:
    """Write the student to `out`. It learns from `scans`, or else the run's unlabelled ones."""
    teacher = SavedModel.open(model)
    card, destination = teacher.card, Destination(out, "student", force)
    new = NewScans.for_classifier("distill", card, data, notify, progress)
    backbone = backbone or registry().defaults("backbone")[0]
    if issubclass(plugin := registry().load("backbone", backbone), Encoder):
        raise Da3dError(f"{backbone} is frozen, so it cannot be narrowed. Give another --backbone.")
    options = plugin.resolve_options({"width": width})
    schedule = Schedule(steps, Recipe(lr=3e-3), seed, device)
    kept = unlabelled_scans(teacher, scans, new)
    count, size, _ = kept.unlabelled.shape
    points = kept.unlabelled.reshape(-1, 3).astype(np.float32)
    starts = size * np.random.default_rng(seed).permutation(count)
    pool = Pool(points, starts, np.full(count, size))
    embeddings = None
    if isinstance(encoder := teacher.network.backbone, Encoder):
        embeddings = Embeddings(encoder, progress=progress).of(pool.by_cloud(points))
        card = structs.replace(card, points=STUDENT_POINTS)

    def make_method(setting: Setting) -> Method:
        network = Network(create_backbone(backbone, **options), card.outputs)
        return Distillation(network, setting, teacher.network, embeddings)

    network = fit(make_method, card, pool, schedule, progress).network
    student = replace(teacher, network=network).after(
        f"distill from {card.backbone}", altered_by=()
    )
    blocks = replace(pool, plants=starts // size * PLANT_BLOCKS // count)
    student = student.with_card(
        backbone=backbone,
        backbone_options=options,
        points=card.points,
        familiar=bank_of(network, [blocks], card.points),
        known=None,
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
    return Distilled(
        destination.save(student, kept),
        card.task,
        {name: sum(map(torch.numel, each.network.parameters())) for name, each in pair.items()},
        held_out_scores(predicted, kept.labels, card),
        agreement,
        len(compared),
    )
