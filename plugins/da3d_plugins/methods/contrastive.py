import torch
from torch import Tensor, nn

from da3d_bench.nn.losses import nt_xent
from da3d_bench.plugin import Batch, LogUniform, Method, Outputs, View, option
from da3d_bench.plugin.method import Edit
from da3d_plugins.methods._distortions import strong_copy, strong_view


class Contrastive(Method):
    """Two views of each cloud of either domain must find each other among that domain's clouds.

    L = weight · ½ [NT-Xent(g(f_s), g(f'_s)) + NT-Xent(g(f_t), g(f'_t))]

    g is a two-layer projection, and the second view is cropped and jittered.

    Unlike the paper, which learns from images without labels, it trains beside the classifier, not
    before it. Negatives come from a cloud's own domain, since the other's would push the domains
    apart. The weight, the temperature and the views are this project's choices.

    On a frozen encoder, each scan has one fixed second view, which is cropped but not jittered.
    """

    reference = "Chen et al., A Simple Framework for Contrastive Learning (SimCLR), ICML 2020"
    objectives = ("classification",)
    limitation = "it contrasts the features of whole clouds"
    capturable = True
    weight: float = option(
        0.5, "Weight of the contrastive loss.", at_least=0, search=LogUniform(0.03, 3)
    )
    temperature: float = option(
        0.2, "Temperature of the NT-Xent loss.", above=0, search=LogUniform(0.05, 1)
    )
    crop: float = option(
        0.3, "Largest share of a cloud that is cut off its second view.", at_least=0, at_most=0.9
    )
    jitter: float = option(
        0.05, "Largest standard deviation of the second view's noise.", at_least=0
    )

    def build(self) -> None:
        features = self.network.backbone.out_features
        self.projection = nn.Sequential(
            nn.Linear(features, 256, bias=False),
            nn.BatchNorm1d(256),
            nn.ReLU(),
            nn.Linear(256, 128),
        )

    def copies(self) -> dict[str, Edit]:
        return {"contrastive": strong_copy(self.setting.recipe, self.crop)}

    def views(self, batch: Batch) -> dict[str, View]:
        if not self.weight:
            return {}
        if self.setting.encoded:
            second = torch.cat(
                [batch.source_copies["contrastive"], batch.target_copies["contrastive"]]
            )
        else:
            clouds = torch.cat([batch.source, batch.target])
            second, _ = strong_view(clouds, self.setting.recipe, self.crop, self.jitter)
        return {"contrastive": View(second, self.contrast)}

    def contrast(self, outputs: Outputs, second_view: Outputs) -> Tensor:
        first, second = self.projection(torch.cat([outputs.features, second_view.features])).chunk(
            2
        )
        domains = slice(outputs.source_size), slice(outputs.source_size, None)
        source, target = (nt_xent(first[own], second[own], self.temperature) for own in domains)
        return self.weight * (source + target) / 2
