from dataclasses import replace

from torch import Tensor
from torch.optim import Optimizer

from da3d_bench.nn.losses import entropy
from da3d_bench.plugin import Batch, LogUniform, Outputs, TargetPool, option
from da3d_bench.plugin.method import batch_norms
from da3d_plugins.methods._batch_norm import NeedsBatchNorm
from da3d_plugins.methods._source_free import SourceFree


class Tent(SourceFree, NeedsBatchNorm):
    """Makes a trained network confident on the target, changing batch norm alone.

    L = weight · mean H(p_t), over batch norm's scales and shifts, on each batch's own statistics

    There is no augmentation, dropout or weight decay. Unlike the paper, which predicts each batch
    as it adapts, it keeps the target's running statistics and predicts afterwards, so that a
    scan's answer does not depend on its batch.
    """

    reference = "Wang et al., Tent: Fully Test-Time Adaptation by Entropy Minimization, ICLR 2021"
    capturable = True
    refreshes = 1
    weight: float = option(
        1.0, "Weight of the entropy. At 0, only the statistics adapt.", at_least=0
    )
    lr_factor: float = option(
        1.0, "Multiplies the learning rate.", above=0, search=LogUniform(0.1, 10)
    )

    def build(self) -> None:
        super().build()
        self.train_only(p for norm in batch_norms(self.network) for p in norm.parameters())

    def make_optimizers(self) -> list[Optimizer]:
        return [self.optimizer(self.lr_factor)]

    def refresh(self, target: TargetPool, progress: float) -> None:
        self.measure_statistics(target)

    def forward(self, batch: Batch) -> Outputs:
        self.normalise_by_batch()
        return super().forward(replace(batch, target=batch.target_plain))

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Tensor]:
        return {"entropy": self.weight * entropy(outputs.target_logits).mean()}
