import torch
from torch import Tensor

from da3d_bench.plugin import Batch, LogUniform, Method, Outputs, option


class NuclearNorm(Method):
    """Raises the sum of the singular values of the target's n × K probabilities P.

    L = −weight · ramp · ‖P‖_* / n
    """

    reference = "Cui et al., Towards Discriminability and Diversity, CVPR 2020"
    weight: float = option(
        1.0, "Weight of the nuclear norm.", at_least=0, search=LogUniform(0.1, 3)
    )

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Tensor]:
        shares = outputs.target_logits.softmax(1)
        norm = torch.linalg.svdvals(shares).sum() / len(shares)
        return {"nuclear_norm": -self.weight * batch.ramp * norm}
