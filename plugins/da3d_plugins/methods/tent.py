from torch import Tensor
from torch.optim import Optimizer

from da3d_bench.nn.losses import entropy
from da3d_bench.plugin import Batch, LogUniform, TargetPool, option
from da3d_bench.plugin.method import batch_norms, descend
from da3d_plugins.methods._batch_norm import NeedsBatchNorm
from da3d_plugins.methods._source_free import SourceFree


class Tent(SourceFree, NeedsBatchNorm):
    """Makes a trained network confident on the target, changing batch norm alone.

    L = weight · mean H(p_t), over batch norm's scales and shifts, on each batch's own statistics

    It passes over the shuffled target once, with one update for each batch, so the number of steps
    does not matter. There is no augmentation, weight decay or decay of the learning rate.

    Unlike the paper, which predicts each batch as it adapts, it measures the target's statistics
    after the pass and then predicts, so that a scan's answer does not depend on its batch. Its
    batches have the run's size in place of 64 to 200, and dropout is off.
    """

    reference = "Wang et al., Tent: Fully Test-Time Adaptation by Entropy Minimization, ICLR 2021"
    refreshes = 1
    weight: float = option(
        1.0, "Weight of the entropy. At 0, only batch norm's statistics adapt.", at_least=0
    )
    lr_factor: float = option(
        1.0, "Multiplies the learning rate.", above=0, search=LogUniform(0.1, 10)
    )
    epochs: int = option(1, "Number of passes over the target.", at_least=1)

    def build(self) -> None:
        super().build()
        self.train_only(p for norm in batch_norms(self.network) for p in norm.parameters())

    def make_optimizers(self) -> list[Optimizer]:
        return []

    def step(self, batch: Batch, optimizers: list[Optimizer]) -> dict[str, Tensor]:
        return {}

    def refresh(self, target: TargetPool, progress: float) -> None:
        scans, optimizers = target.clouds(), [self.optimizer(self.lr_factor)]
        batches = scans.tensor_split(max(1, len(scans) // self.setting.batch_size))
        self.normalise_by_batch()
        # One scan has no statistics, which `measure_statistics` explains.
        for clouds in batches * self.epochs if len(scans) > 1 else ():
            descend({"entropy": self.weight * entropy(self.network(clouds)).mean()}, optimizers)
        self.measure_statistics(target)
