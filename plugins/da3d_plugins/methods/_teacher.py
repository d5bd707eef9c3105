"""What the methods share that learn from a running average of their own network."""

from copy import deepcopy

import torch
from torch import Tensor

from da3d_bench.plugin import Batch, Method, Uniform, option


class WithTeacher(Method):
    """The teacher follows the network's weights and batch-norm statistics after each step.

    It is their plain mean at first, until that would move more slowly than `decay` allows.
    """

    decay: float = option(
        0.95,
        "Share of its own weights that the teacher keeps at each step.",
        at_least=0,
        at_most=1,
        search=Uniform(0.9, 0.99),
    )

    def build(self) -> None:
        self.teacher = deepcopy(self.network).requires_grad_(False)

    @torch.no_grad()
    def teacher_logits(self, clouds: Tensor) -> Tensor:
        """The teacher's rows, in evaluation mode."""
        return self.teacher.eval()(clouds).flatten(0, -2)

    def after_step(self, batch: Batch) -> None:
        steps_done = (batch.progress * self.setting.steps).round() + 1
        share = steps_done.reciprocal().clamp(min=1 - self.decay)
        averages, latest = ([*n.parameters(), *n.buffers()] for n in (self.teacher, self.network))
        for average, value in zip(averages, latest, strict=True):
            if average.is_floating_point():
                average.lerp_(value, share)
            else:
                average.copy_(value)
