import torch
from torch import Tensor
from torch.nn import functional as F
from torch.optim import Optimizer

from da3d_bench.nn.losses import UNSURE, diversity, entropy, pseudo_label_loss
from da3d_bench.plugin import Batch, LogUniform, Outputs, TargetPool, Uniform, option
from da3d_plugins.methods._source_free import SourceFree


class Shot(SourceFree):
    """Freezes a trained network's last layer, and fits the rest to it on the target alone.

    L = weight · [mean H(p) − H(p̄) + pseudo_labels · CE(z, ŷ)]

    p̄ is the batch's mean prediction. Its term pushes towards balanced classes, and is left out in
    a partial task. In each of 15 rounds, ŷ is the class of the nearest centroid by cosine.

    Unlike the paper, it starts from the ordinary source model, which has no bottleneck or
    weight-normalised classifier, with the target's batch-norm statistics. It clusters the centred
    pooled features, trains with Adam and no weight decay, and spreads its rounds over the run's
    steps in place of one for each pass over the target.
    """

    reference = "Liang et al., Do We Really Need to Access the Source Data? (SHOT), ICML 2020"
    objectives = ("classification",)
    limitation = "it keeps one pseudo-label for each scan, and favours classes of equal size"
    capturable = True
    refreshes = 15
    weight: float = option(
        1.0, "Weight of all the terms. At 0, only batch norm's statistics adapt.", at_least=0
    )
    pseudo_labels: float = option(
        0.3, "Weight of the pseudo-labels' loss.", at_least=0, search=Uniform(0, 1)
    )
    lr_factor: float = option(
        0.1, "Multiplies the learning rate.", above=0, search=LogUniform(0.02, 1)
    )

    labels: Tensor

    def build(self) -> None:
        self.train_only([*self.network.backbone.parameters(), *self.network.head[:-1].parameters()])
        self.register_buffer("labels", torch.full((self.setting.target_size,), UNSURE))

    def make_optimizers(self) -> list[Optimizer]:
        return [self.optimizer(self.lr_factor)]

    def refresh(self, target: TargetPool, progress: float) -> None:
        if not progress:
            self.measure_statistics(target)
        self.labels.copy_(centroid_labels(*target.predict(self.network)))

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Tensor]:
        logits, labels = outputs.target_logits, self.labels[batch.target_indices]
        terms = {
            "entropy": entropy(logits).mean(),
            "pseudo_labels": self.pseudo_labels * pseudo_label_loss(logits, labels),
        }
        if self.setting.kind != "partial":
            terms["diversity"] = -diversity(logits)
        return {name: self.weight * term for name, term in terms.items()}


def centroid_labels(features: Tensor, logits: Tensor) -> Tensor:
    """Two rounds of k-means by cosine, from the soft predictions, among the predicted classes."""
    directions = F.normalize(features - features.mean(0))
    members, labels = logits.softmax(1), logits.argmax(1)
    for _ in range(2):
        absent = F.one_hot(labels, logits.shape[1]).sum(0) == 0
        similarity = directions @ F.normalize(members.T @ directions).T
        labels = similarity.masked_fill(absent, -torch.inf).argmax(1)
        members = F.one_hot(labels, logits.shape[1]).to(features.dtype)
    return labels
