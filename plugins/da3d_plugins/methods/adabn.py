from torch import Tensor
from torch.optim import Optimizer

from da3d_bench.plugin import Batch, TargetPool, Uniform, option
from da3d_bench.plugin.method import batch_norms
from da3d_plugins.methods._batch_norm import NeedsBatchNorm
from da3d_plugins.methods._source_free import SourceFree


class Adabn(SourceFree, NeedsBatchNorm):
    """Gives a trained network's batch norm the target's means and variances. No weight changes.

    statistic = weight · the target's + (1 − weight) · the source's

    The target's come from one shuffled pass without augmentation or dropout, so the number of
    steps does not matter.

    Unlike the paper, the target's variance is the mean of its batches' variances, and `weight` can
    keep a share of the source's statistics. The paper's method is the default, 1.
    """

    reference = "Li et al., Revisiting Batch Normalization for Practical Domain Adaptation, 2016"
    refreshes = 1
    weight: float = option(
        1.0,
        "Share of the new statistics that comes from the target.",
        at_least=0,
        at_most=1,
        search=Uniform(0.3, 1),
    )

    def build(self) -> None:
        super().build()
        self.train_only([])

    def make_optimizers(self) -> list[Optimizer]:
        return []

    def step(self, batch: Batch, optimizers: list[Optimizer]) -> dict[str, Tensor]:
        return {}

    def refresh(self, target: TargetPool, progress: float) -> None:
        statistics = [
            b for norm in batch_norms(self.network) for b in norm.buffers() if b.is_floating_point()
        ]
        of_source = [statistic.clone() for statistic in statistics]
        self.measure_statistics(target)
        for statistic, before in zip(statistics, of_source, strict=True):
            statistic.lerp_(before, 1 - self.weight)
