from torch import Tensor

from da3d_bench.nn.losses import mmd
from da3d_bench.plugin import Batch, LogUniform, Method, Outputs, option


class Mmd(Method):
    """Matches the two domains' feature distributions through their maximum mean discrepancy.

    L = weight · ramp · [mean k(s, s') + mean k(t, t') − 2 · mean k(s, t)], without self-pairs

    k is a sum of five Gaussian kernels, whose widths follow the batch's mean squared distance.
    In segmentation, it compares the features of about 16 points of each cloud.

    Unlike the paper, it weights the kernels equally, uses every pair of the batch, aligns the
    pooled features alone, and comes in on DANN's ramp.
    """

    reference = (
        "Long et al., Learning Transferable Features with Deep Adaptation Networks, ICML 2015"
    )
    capturable = True
    weight: float = option(1.0, "Weight of the MMD.", at_least=0, search=LogUniform(0.1, 10))

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Tensor]:
        outputs = self.sampled(outputs)
        distance = mmd(outputs.source_features, outputs.target_features)
        return {"mmd": self.weight * batch.ramp * distance}
