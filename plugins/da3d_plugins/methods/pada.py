import torch
from torch import Tensor
from torch.nn import functional as F

from da3d_bench.plugin import Batch, LogUniform, Outputs, TargetPool, option
from da3d_plugins.methods.dann import Dann


class Pada(Dann):
    """DANN for a target that lacks some classes: a source class counts as much as it is predicted.

    L = mean v[y] · CE(z_s, y) + weight · ½ [mean v[y] · BCE_s + mean v[y] · mean BCE_t]

    v is the whole target's mean of softmax(z / temperature), scaled to a mean of 1. It starts
    even, and is measured again after every `interval` steps.

    Unlike the paper, it starts from an untrained network, and a run of under two intervals measures
    v once, half-way, since it would otherwise end as plain `dann`. D is that of `dann`. The
    target's side of the domain loss has the mean weight of the batch's source clouds, where the
    authors give it their largest.
    """

    reference = "Cao et al., Partial Adversarial Domain Adaptation, ECCV 2018"
    objectives = ("classification",)
    limitation = "it would take a small organ for a class that the target lacks"
    capturable = True
    temperature: float = option(
        1.0,
        "Below 1, it sharpens the predictions that weight the classes.",
        above=0,
        search=LogUniform(0.1, 1),
    )
    interval: int = option(500, "Steps between measurements of the class weights.", at_least=1)

    class_weights: Tensor

    def build(self) -> None:
        super().build()
        self.register_buffer("class_weights", torch.ones(self.setting.classes))

    def refresh_steps(self) -> set[int]:
        steps = self.setting.steps
        interval = min(self.interval, (steps + 1) // 2)
        return set(range(interval, steps, interval))

    def refresh(self, target: TargetPool, progress: float) -> None:
        logits = target.predict(self.network)[1][:, : self.setting.classes]
        shares = (logits / self.temperature).softmax(1).mean(0)
        self.class_weights.copy_(shares / shares.mean())

    def source_loss(self, batch: Batch, outputs: Outputs) -> Tensor:
        smoothing = self.setting.recipe.label_smoothing
        errors = F.cross_entropy(
            outputs.source_logits, batch.source_labels, reduction="none", label_smoothing=smoothing
        )
        return (self.class_weights[batch.source_labels] * errors).mean()

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Tensor]:
        of_source = self.class_weights[batch.source_labels]
        weights = torch.cat([of_source, of_source.mean().expand(len(batch.target))])
        return self.adversarial(batch, outputs.features, weights)
