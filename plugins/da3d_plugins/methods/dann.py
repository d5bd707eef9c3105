from torch import Tensor

from da3d_bench.nn.adversarial import Discriminator, domain_loss, reverse_gradient
from da3d_bench.plugin import Batch, LogUniform, Method, Outputs, option


class Dann(Method):
    """A discriminator D learns to tell the domains' features f apart, and the backbone to fool it.

    L = weight · ½ [BCE(D(R(f_s)), 1) + BCE(D(R(f_t)), 0)]

    R reverses the gradient and scales it by the ramp 2 / (1 + exp(−10 · progress)) − 1.
    In segmentation, D judges the features of about 16 points of each cloud.

    Unlike the paper, D is the d→512→128→1 network of Fatima et al. (2025) and judges the pooled
    features, with no bottleneck layer before it.
    """

    reference = "Ganin et al., Domain-Adversarial Training of Neural Networks, JMLR 2016"
    capturable = True
    weight: float = option(
        1.0, "Weight of the domain loss.", at_least=0, search=LogUniform(0.03, 3)
    )

    def build(self) -> None:
        self.discriminator = Discriminator(self.network.backbone.out_features)

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Tensor]:
        return self.adversarial(batch, self.sampled(outputs).features)

    def adversarial(
        self, batch: Batch, inputs: Tensor, weights: Tensor | None = None
    ) -> dict[str, Tensor]:
        """The domain term, from as many rows of `inputs` and `weights` for each cloud."""
        if not self.weight:
            return {}
        verdicts = self.discriminator(reverse_gradient(inputs, batch.ramp))
        source_size = len(inputs) * len(batch.source) // (len(batch.source) + len(batch.target))
        return {"domain": self.weight * domain_loss(verdicts, source_size, weights)}
