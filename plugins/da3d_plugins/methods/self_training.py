from torch import Tensor

from da3d_bench.nn.losses import confident_labels, log_mean_shares, pseudo_label_loss
from da3d_bench.plugin import Batch, LogUniform, Method, Outputs, Uniform, View, option
from da3d_bench.plugin.method import Edit
from da3d_plugins.methods._distortions import strong_copy, strong_view

# The full jitter would blur a stem into the leaves beside it.
JITTER_SHARE_ON_POINTS = 0.3


class SelfTraining(Method):
    """A confident prediction for a target cloud becomes the label of a harder view of it.

    L = weight · ramp · mean over the whole batch of [max p > threshold] · CE(z_strong, argmax p)

    The strong view is cropped and jittered. The threshold is a share of the highest probability
    that label smoothing trains for, so it means the same at any number of classes.

    Unlike the paper, the threshold is 0.9 in place of 0.95, a batch holds as many unlabelled clouds
    as labelled ones in place of seven times as many, and the network is scored in place of its
    running average. The loss comes in on DANN's ramp, and p is first divided by its batch mean and
    rescaled (distribution alignment), except in a partial task. That favours balanced classes, but
    without it one class takes the whole target under a large shift.

    In segmentation, each point of the strong view takes the label of the point that it came from.
    The jitter is 0.3 times as large, and p is not aligned, since organs differ much in size.

    On a frozen encoder, each scan has one fixed strong view, which is cropped but not jittered.
    """

    reference = "Sohn et al., FixMatch, NeurIPS 2020"
    capturable = True
    weight: float = option(
        1.0, "Weight of the pseudo-label loss.", at_least=0, search=LogUniform(0.1, 3)
    )
    threshold: float = option(
        0.9,
        "The confidence that a prediction needs to become a label.",
        at_least=0,
        at_most=1,
        search=Uniform(0.7, 0.99),
    )
    crop: float = option(
        0.3, "Largest share of a cloud that is cut off its strong view.", at_least=0, at_most=0.9
    )
    jitter: float = option(
        0.05, "Largest standard deviation of the strong view's noise.", at_least=0
    )
    align: bool = option(
        True, "In classification, even out the classes by dividing predictions by their batch mean."
    )

    def copies(self) -> dict[str, Edit]:
        return {"self_training": strong_copy(self.setting.recipe, self.crop)}

    def views(self, batch: Batch) -> dict[str, View]:
        if not self.weight:
            return {}
        recipe, per_point = self.setting.recipe, self.setting.objective.per_point
        jitter = self.jitter * (JITTER_SHARE_ON_POINTS if per_point else 1)
        if self.setting.encoded:
            clouds = batch.target_copies["self_training"]
        else:
            clouds, origins = strong_view(batch.target_plain, recipe, self.crop, jitter)

        def loss(weak: Outputs, strong: Outputs) -> Tensor:
            logits = weak.target_logits.detach()
            if self.align and self.setting.kind != "partial" and not per_point:
                logits = logits - log_mean_shares(logits)
            labels = confident_labels(logits, self.threshold, recipe.label_smoothing)
            if per_point:
                labels = labels.view_as(origins).gather(1, origins).flatten()
            return self.weight * batch.ramp * pseudo_label_loss(strong.logits, labels)

        return {"pseudo_labels": View(clouds, loss)}
