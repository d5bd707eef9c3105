import torch
from torch import Tensor

from da3d_bench.nn.adversarial import Discriminator
from da3d_bench.nn.losses import certainty_weights
from da3d_bench.plugin import Batch, Outputs, option
from da3d_plugins.methods.dann import Dann

WIDEST_PRODUCT = 4096
SKETCH_WIDTH = 1024


class Cdan(Dann):
    """DANN whose discriminator also sees the predictions p, so that it aligns class with class.

    L = weight · ½ [BCE(D(R(p_s ⊗ f_s)), 1) + BCE(D(R(p_t ⊗ f_t)), 0)], with p held constant

    Past 4,096 values, the outer product gives way to the paper's random map of 1,024.
    In segmentation, D judges about 16 points of each cloud.

    Unlike the paper, D is that of `dann` and judges the pooled features, with no bottleneck layer
    before it. The paper's best results are those of `entropy_conditioning=true`.
    """

    reference = "Long et al., Conditional Adversarial Domain Adaptation, NeurIPS 2018"
    capturable = True
    entropy_conditioning: bool = option(
        False, "Give confident predictions more weight, by 1 + exp(−entropy), as CDAN+E does."
    )

    class_map: Tensor
    feature_map: Tensor

    def build(self) -> None:
        classes, features = self.setting.classes, self.network.backbone.out_features
        self.sketched = classes * features > WIDEST_PRODUCT
        self.discriminator = Discriminator(SKETCH_WIDTH if self.sketched else classes * features)
        if self.sketched:
            self.register_buffer("class_map", torch.randn(classes, SKETCH_WIDTH))
            self.register_buffer("feature_map", torch.randn(features, SKETCH_WIDTH))

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Tensor]:
        outputs = self.sampled(outputs)
        shares = outputs.logits.detach().softmax(1)[:, : self.setting.classes]
        weights = certainty_weights(outputs.logits) if self.entropy_conditioning else None
        return self.adversarial(batch, self.conditioned(shares, outputs.features), weights)

    def conditioned(self, shares: Tensor, features: Tensor) -> Tensor:
        if self.sketched:
            return (shares @ self.class_map) * (features @ self.feature_map) / SKETCH_WIDTH**0.5
        return (shares[:, :, None] * features[:, None, :]).flatten(1)
