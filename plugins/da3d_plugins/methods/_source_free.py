"""What the methods share that adapt a trained network without its source."""

from collections.abc import Iterable

import torch
from torch import Tensor

from da3d_bench.errors import Da3dError
from da3d_bench.plugin import Method, TargetPool
from da3d_bench.plugin.method import batch_norms


class SourceFree(Method):
    uses_source = False
    starts_from = "source_only"

    def train_only(self, parameters: Iterable[Tensor]) -> None:
        trained = set(parameters)
        for parameter in self.network.parameters():
            parameter.requires_grad_(parameter in trained)

    def optimizer(self, lr_factor: float) -> torch.optim.Optimizer:
        """Without weight decay, which Adam would follow at full speed once the loss is small."""
        trained = (parameter for parameter in self.parameters() if parameter.requires_grad)
        optimizer = self.setting.recipe.optimizer(trained, lr_factor)
        optimizer.param_groups[0]["weight_decay"] = 0
        return optimizer

    def normalise_by_batch(self) -> None:
        """Batch norm follows its batches, while dropout is off."""
        self.network.eval()
        for norm in batch_norms(self.network):
            norm.train()

    @torch.no_grad()
    def measure_statistics(self, target: TargetPool) -> None:
        """Replace batch norm's running statistics by the plain average over the whole target."""
        clouds = target.clouds()
        if len(clouds) < 2:
            raise Da3dError("One target scan has no statistics to adapt to. Give at least two.")
        modes = {layer: layer.training for layer in self.network.modules()}
        momenta = {norm: norm.momentum for norm in batch_norms(self.network)}
        for norm in momenta:
            norm.reset_running_stats()
            norm.momentum = None
        self.normalise_by_batch()
        for part in clouds.tensor_split(max(1, len(clouds) // self.setting.batch_size)):
            self.network(part)
        for norm, momentum in momenta.items():
            norm.momentum = momentum
        for layer, mode in modes.items():
            layer.training = mode
