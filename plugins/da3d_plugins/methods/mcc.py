from torch import Tensor

from da3d_bench.nn.losses import class_confusion
from da3d_bench.plugin import Batch, LogUniform, Method, Outputs, Uniform, option


class Mcc(Method):
    """Lowers how much the target's predictions confuse one class with another.

    L = weight · ramp · (Σ M − tr M) / K, with M = qᵀ diag(u) q and its rows scaled to sum to 1

    q = softmax(z_t / temperature), and u = 1 + exp(−H(q)) is held constant. It expects every
    class in the target's batch.

    Unlike the paper, it comes in on DANN's ramp, since the backbone starts untrained.
    """

    reference = "Jin et al., Minimum Class Confusion for Versatile Domain Adaptation, ECCV 2020"
    capturable = True
    weight: float = option(
        1.0, "Weight of the class confusion.", at_least=0, search=LogUniform(0.1, 3)
    )
    temperature: float = option(
        2.5,
        "Divides the logits, so a higher value softens the predictions.",
        above=0,
        search=Uniform(1, 4),
    )

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Tensor]:
        confusion = class_confusion(outputs.target_logits / self.temperature)
        return {"confusion": self.weight * batch.ramp * confusion}
