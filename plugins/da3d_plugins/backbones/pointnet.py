"""PointNet, without its T-Nets."""

import torch
from torch import Tensor, nn

from da3d_bench.nn.shared import Propagation, SharedLayer
from da3d_bench.plugin import Backbone, option


class PointNet(Backbone):
    """Shared layers 3→64→128→1024, then the max over points.

    The per-point features are the second layer's. To segment, it joins each point's first two
    layers with the pooled features, then →256→128.

    Unlike the paper, it is the network of Fatima et al. (2025): it has neither of the two T-Nets,
    three shared layers in place of five, and one hidden layer in its head in place of two. Its
    segmentation layers are also fewer and narrower.
    """

    reference = "Qi et al., PointNet, CVPR 2017"
    capturable = True
    width: float = option(1.0, "Multiplies the width of every layer.", above=0, at_most=8)

    def build(self) -> None:
        first, second, last = (max(1, round(self.width * size)) for size in (64, 128, 1024))
        self.layers = nn.ModuleList([SharedLayer(3, first), SharedLayer(first, second)])
        self.embedding = SharedLayer(second, last)
        self.point_features, self.out_features = second, last

    def forward(self, points: Tensor) -> Tensor:
        return self.forward_points(points)[0]

    def forward_points(self, points: Tensor) -> tuple[Tensor, Tensor]:
        features = points
        for layer in self.layers:
            features = layer(features)
        return self.embedding.max_pooled(features), features

    def build_decoder(self) -> int:
        first, hidden, width = (max(1, round(self.width * size)) for size in (64, 256, 128))
        self.join = Propagation(first + self.point_features, self.out_features, hidden)
        self.output = SharedLayer(hidden, width, bias=False)
        return width

    def decode(self, points: Tensor) -> Tensor:
        first = self.layers[0](points)
        second = self.layers[1](first)
        local = torch.cat([first, second], 2)
        return self.output(self.join.from_cloud(local, self.embedding.max_pooled(second)))
