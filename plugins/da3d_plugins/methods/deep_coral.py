from torch import Tensor

from da3d_bench.nn.losses import coral
from da3d_bench.plugin import Batch, LogUniform, Method, Outputs, option


class DeepCoral(Method):
    """Matches the covariances C of the two domains' d features.

    L = weight · ‖C_s − C_t‖²_F / (4d²)

    In segmentation, the covariances are those of about 16 points of each cloud.

    Unlike the paper, which aligns the last layer's outputs, it aligns the pooled features. The loss
    is then a mean of d² small squares, so the weight is 30, since 1 does next to nothing.
    """

    reference = "Sun and Saenko, Deep CORAL, ECCV Workshops 2016"
    capturable = True
    weight: float = option(
        30.0, "Weight of the CORAL loss.", at_least=0, search=LogUniform(1, 1000)
    )

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Tensor]:
        outputs = self.sampled(outputs)
        return {"coral": self.weight * coral(outputs.source_features, outputs.target_features)}
