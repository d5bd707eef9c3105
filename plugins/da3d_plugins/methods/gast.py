import torch
from torch import Tensor
from torch.nn import functional as F

from da3d_bench.nn.losses import UNSURE, confident_labels, pseudo_label_loss
from da3d_bench.plugin import Batch, LogUniform, Method, Outputs, TargetPool, Uniform, View, option
from da3d_plugins.methods._distortions import VOXELS, collapse_voxel, mix

THRESHOLD_RISE = 0.05


class Gast(Method):
    """Two geometric tasks on both domains, and then self-paced training on pseudo-labels.

    L = weight · (rotation · L_rot + location · L_loc + pseudo_labels · L_self)

    L_rot: a share a of a cloud's points is turned about x and the rest about y, each by quarter
    turns, and the loss is a · CE(turns about x) + (1 − a) · CE(turns about y). The turns come after
    the augmentation about z, which would otherwise hide them.
    L_loc: the points of one of 27 voxels collapse to its centre, and the loss is CE(which voxel).
    L_self: after `warm_up`, each round labels the target scans whose confidence passes a threshold,
    which rises by 0.05 over the rounds. The loss is their cross-entropy.
    The authors halve the source loss, so their weights of 0.2 and 0.5 are 0.4 and 1 on this scale.

    Unlike the paper, both stages share one run, in which the source loss keeps its weight. A cloud
    serves one of the two tasks in a step, a task's loss is the mean over both domains in place of
    their sum, and L_loc is not weighted by curvature. No threshold depends on a target score.
    """

    reference = "Zou et al., Geometry-Aware Self-Training (GAST), ICCV 2021"
    objectives = ("classification",)
    limitation = "its tasks and pseudo-labels are for whole clouds"
    capturable = True
    refreshes = 20
    weight: float = option(1.0, "Weight of all three terms.", at_least=0, search=LogUniform(0.2, 2))
    rotation: float = option(0.4, "Weight of the rotation task.", at_least=0)
    location: float = option(1.0, "Weight of the location task.", at_least=0)
    pseudo_labels: float = option(1.0, "Weight of the self-training.", at_least=0)
    warm_up: float = option(
        0.5, "Share of the run that passes before self-training.", above=0, at_most=1
    )
    threshold: float = option(
        0.8,
        "The confidence that a prediction needs to become a label, in the first round.",
        at_least=0,
        at_most=1,
        search=Uniform(0.6, 0.95),
    )

    labels: Tensor

    def build(self) -> None:
        self.turns_head = self.network.backbone.make_head(2 * 4)
        self.voxel_head = self.network.backbone.make_head(VOXELS)
        self.register_buffer("labels", torch.full((self.setting.target_size,), UNSURE))

    def refresh(self, target: TargetPool, progress: float) -> None:
        if progress >= self.warm_up:
            rise = THRESHOLD_RISE * (progress - self.warm_up) / (1 - self.warm_up)
            _, logits = target.predict(self.network)
            smoothing = self.setting.recipe.label_smoothing
            self.labels.copy_(confident_labels(logits, self.threshold + rise, smoothing))

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Tensor]:
        loss = pseudo_label_loss(outputs.target_logits, self.labels[batch.target_indices])
        return {"self_paced": self.weight * self.pseudo_labels * loss}

    def views(self, batch: Batch) -> dict[str, View]:
        # In a sum with `defrec_pcm`, the batch's own clouds are already mixed or collapsed.
        source = getattr(batch, "intact_source", batch.source)
        target = getattr(batch, "intact_target", batch.target)
        halves = zip(source.tensor_split(2), target.tensor_split(2), strict=True)
        to_turn, to_collapse = map(torch.cat, halves)
        views = {}
        if self.weight and self.rotation:
            views["rotation"] = self.rotation_task(to_turn)
        if self.weight and self.location:
            views["location"] = self.location_task(to_collapse)
        return views

    def rotation_task(self, clouds: Tensor) -> View:
        turns = torch.randint(4, (len(clouds), 2), device=clouds.device)
        mixed, about_x = mix(turned(clouds, turns[:, 0], 0), turned(clouds, turns[:, 1], 1))
        shares = about_x.to(clouds.dtype).mean(1)

        def loss(_: Outputs, seen: Outputs) -> Tensor:
            logits = self.turns_head(seen.features).view(-1, 4)
            errors = F.cross_entropy(logits, turns.flatten(), reduction="none").view(-1, 2)
            return self.weight * self.rotation * errors[:, 1].lerp(errors[:, 0], shares).mean()

        return View(mixed, loss)

    def location_task(self, clouds: Tensor) -> View:
        collapsed = collapse_voxel(clouds)

        def loss(_: Outputs, seen: Outputs) -> Tensor:
            logits = self.voxel_head(seen.features)
            return self.weight * self.location * F.cross_entropy(logits, collapsed.voxel)

        return View(collapsed.clouds, loss)


def turned(clouds: Tensor, quarters: Tensor, axis: int) -> Tensor:
    """Each cloud, turned about the axis by its number of quarter turns."""
    angle = quarters[:, None] * (torch.pi / 2)
    cos, sin = angle.cos(), angle.sin()
    fixed, a, b = clouds.roll(-axis, 2).unbind(2)
    return torch.stack([fixed, cos * a - sin * b, sin * a + cos * b], 2).roll(axis, 2)
