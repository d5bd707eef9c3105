from torch import Tensor

from da3d_bench.nn.losses import entropy
from da3d_bench.plugin import Batch, LogUniform, Method, Outputs, option


class Entropy(Method):
    """Makes the target's predictions p confident, which moves the boundary into empty space.

    L = weight · ramp · mean H(p_t)

    Unlike the paper, whose unlabelled data come from the labelled domain, it takes them from the
    target, and the loss comes in on DANN's ramp. Without that, the first steps settle on one class
    for everything. The weight is this project's choice.
    """

    reference = "Grandvalet and Bengio, Semi-supervised Learning by Entropy Minimization, NIPS 2004"
    capturable = True
    weight: float = option(
        0.1, "Weight of the target's entropy.", at_least=0, search=LogUniform(0.01, 1)
    )

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Tensor]:
        return {"entropy": self.weight * batch.ramp * entropy(outputs.target_logits).mean()}
