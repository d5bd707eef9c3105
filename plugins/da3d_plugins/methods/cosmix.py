from dataclasses import dataclass, fields, replace

import torch
from torch import Tensor

from da3d_bench.nn.losses import UNSURE, confident_labels
from da3d_bench.plugin import Batch, LogUniform, Outputs, Uniform, View, option
from da3d_plugins.methods._teacher import WithTeacher

Labelled = tuple[Tensor, Tensor]
"""Clouds (B, N, 3) and their points' labels (B, N)."""


@dataclass(frozen=True)
class Mixed(Batch):
    mixed_target: Tensor
    mixed_target_labels: Tensor


class Cosmix(WithTeacher):
    """Pastes organs of each domain into the other's clouds, and learns to segment the mixtures.

    L = L_seg(source + confident target points) + weight · L_seg(target + source organs)

    A teacher, the network's running average, labels the target points of which it is confident,
    and the others count in no loss. Half of a source cloud's organs are chosen, the rarer ones more
    often. What is pasted is first thinned by half. The network is scored, and not its teacher.

    Unlike the paper, which starts from a trained network, it trains on the source alone during
    `warm_up`, so it takes as many steps as any other method. A pasted point replaces a random one,
    so that clouds keep their size. A part moves with its own cloud's augmentation, and gets no
    other. L_seg is the benchmark's loss in place of Dice, the organs' shares are those of the
    batch, and the decay is 0.95 in place of 0.99. The unmixed target also passes through the
    network, to give batch norm its statistics.
    """

    reference = "Saltori et al., CoSMix: Compositional Semantic Mix, ECCV 2022"
    objectives = ("segmentation",)
    limitation = "it mixes the labelled parts of clouds, and so needs a label for each point"
    capturable = True
    transform_order = "last"
    weight: float = option(
        1.0, "Weight of the loss on the mixed target.", at_least=0, search=LogUniform(0.1, 3)
    )
    threshold: float = option(
        0.85,
        "The confidence that a prediction needs to become a label.",
        at_least=0,
        at_most=1,
        search=Uniform(0.7, 0.99),
    )
    warm_up: float = option(
        0.5, "Share of the run that passes before clouds are mixed.", at_least=0, at_most=1
    )
    organs: float = option(
        0.5, "Share of a source cloud's organs that are pasted.", above=0, at_most=1
    )
    density: float = option(0.5, "Share of a part's points that are pasted.", at_least=0, at_most=1)

    def transform(self, batch: Batch) -> Batch:
        labels = batch.source_labels.view(len(batch.source), -1)
        logits, smoothing = (
            self.teacher_logits(batch.target_plain),
            self.setting.recipe.label_smoothing,
        )
        guesses = confident_labels(logits, self.threshold, smoothing).view_as(labels)
        guesses = guesses.where(batch.progress >= self.warm_up, UNSURE)
        source, target = (batch.source, labels), (batch.target, guesses)
        organs = choose_organs(labels, self.setting.classes, self.organs)
        mixed_target, target_labels = paste(source, organs, target, self.density)
        mixed_source, source_labels = paste(target, guesses != UNSURE, source, self.density)
        batch = replace(batch, source=mixed_source, source_labels=source_labels.flatten())
        return Mixed(
            **{field.name: getattr(batch, field.name) for field in fields(Batch)},
            mixed_target=mixed_target,
            mixed_target_labels=target_labels.flatten(),
        )

    def views(self, batch: Batch) -> dict[str, View]:
        assert isinstance(batch, Mixed)
        if not self.weight:
            return {}
        setting, labels = self.setting, batch.mixed_target_labels

        def loss(_: Outputs, seen: Outputs) -> Tensor:
            error = setting.objective.loss(seen.logits, labels, setting.recipe)
            return self.weight * (batch.progress >= self.warm_up) * error

        return {"mixed_target": View(batch.mixed_target, loss)}


def choose_organs(labels: Tensor, classes: int, share: float) -> Tensor:
    """Mark the points (B, N) of a share of each cloud's organs, and of at least one organ.

    An organ is drawn in proportion to one less its share of all the labelled points.
    """
    members = labels[..., None] == torch.arange(classes, device=labels.device)
    counts = members.sum(1)
    rarity = (1 - counts.sum(0) / counts.sum().clamp(min=1)).clamp(min=1e-6)
    # Waiting times with these rates end in the order of a weighted draw without replacement.
    waits = torch.empty(counts.shape, device=labels.device).exponential_() / rarity
    places = waits.where(counts > 0, torch.inf).argsort(1).argsort(1)
    wanted = (share * (counts > 0).sum(1, keepdim=True)).floor().clamp(min=1)
    return (members & (places < wanted)[:, None]).any(2)


def paste(donor: Labelled, part: Tensor, host: Labelled, density: float) -> Labelled:
    """The host, with a random share of the donor's points in `part`, each in its own row."""
    pasted = part & (torch.rand(part.shape, device=part.device) < density)
    return donor[0].where(pasted[..., None], host[0]), donor[1].where(pasted, host[1])
