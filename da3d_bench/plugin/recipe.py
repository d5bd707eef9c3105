"""The training options that every method shares."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor

from da3d_bench.plugin.options import Configurable, option


class Recipe(Configurable):
    lr: float = option(
        1e-3, "Adam's learning rate at the start. It then falls along a cosine.", above=0
    )
    weight_decay: float = option(5e-5, "Adam's weight decay.", at_least=0)
    label_smoothing: float = option(
        0.1, "Label smoothing of the source loss.", at_least=0, at_most=1
    )
    rotate: bool = option(True, "Turn each cloud about z by a random angle.")
    scale: float = option(
        0.2, "Scale each cloud by a random factor within 1 ± this.", at_least=0, at_most=0.9
    )
    noise: float = option(0.01, "Standard deviation of the noise on each point.", at_least=0)
    noise_limit: float = option(
        0.0, "Clip the noise at this distance. 0 means no limit.", at_least=0
    )
    balance_classes: bool = option(True, "Draw each source class equally often.")
    joint_pass: bool = option(True, "Pass both domains through the network together.")
    target_statistics: bool = option(
        False, "Where the domains pass apart, batch norm saves only the target's statistics."
    )
    patience: int = option(
        0,
        "Stop after this many checkpoints without a better selector score. 0 never stops.",
        at_least=0,
    )

    def __init__(self, **options: object) -> None:
        self.configure(options)

    def augment(self, clouds: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """A random view of each of the clouds (B, N, 3). Embeddings stay as they are."""
        if clouds.shape[-1] != 3:
            return clouds
        device = clouds.device
        turn, size = torch.rand(2, len(clouds), 1, generator=generator, device=device)
        angle = turn * (2 * math.pi * self.rotate)
        factor = 1 + (2 * size - 1) * self.scale
        cos, sin = factor * angle.cos(), factor * angle.sin()
        x, y, z = clouds.unbind(-1)
        moved = torch.stack([cos * x - sin * y, sin * x + cos * y, factor * z], dim=-1)
        noise = torch.randn(clouds.shape, generator=generator, device=device)
        if self.noise and self.noise_limit:
            noise.clamp_(-self.noise_limit / self.noise, self.noise_limit / self.noise)
        return moved.add_(noise, alpha=self.noise)

    def optimizer(
        self, parameters: Iterable[Tensor], lr_factor: float = 1.0
    ) -> torch.optim.Optimizer:
        parameters = list(parameters)
        return torch.optim.Adam(
            parameters,
            lr=self.lr * lr_factor,
            weight_decay=self.weight_decay,
            fused=parameters[0].device.type in ("cpu", "cuda"),
        )
