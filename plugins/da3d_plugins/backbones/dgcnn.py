"""Dynamic graph CNN."""

from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn

from da3d_bench import ops
from da3d_bench.nn.head import normalised_head
from da3d_bench.nn.shared import EdgeConv, Propagation, SharedLayer
from da3d_bench.plugin import Backbone, option

SLOPE = 0.2


class InputTransform(nn.Module):
    """A T-Net on the edges: it predicts a 3×3 matrix for each cloud, and applies it."""

    def __init__(self) -> None:
        super().__init__()
        self.edges = EdgeConv(3, 64, slope=SLOPE)
        self.local = SharedLayer(64, 128, bias=False, slope=SLOPE)
        self.whole = SharedLayer(128, 1024, bias=False, slope=SLOPE)
        self.matrix = normalised_head(1024, 9, dropout=0, slope=SLOPE, first_bias=False)

    def forward(self, points: Tensor, neighbours: Tensor) -> Tensor:
        local = self.local.max_pooled(self.edges.unpooled(points, neighbours))
        return points + points @ self.matrix(self.whole.max_pooled(local)).view(-1, 3, 3)


class DGCNN(Backbone):
    """Four edge convolutions, each among the nearest in the current features, then →1024.

    The per-point features are the four convolutions' outputs. PointDA-10's papers use
    `input_transform=true` and `pooling=max`. To segment, it keeps three convolutions, as its
    authors do, and joins their outputs with the max of their embedding, then →256→128.

    Unlike the paper, it has no T-Net by default, as in the authors' PyTorch code. Its segmentation
    network has one layer in each edge convolution, and one fewer after them.
    """

    reference = "Wang et al., Dynamic Graph CNN for Learning on Point Clouds, ACM TOG 2019"
    capturable = True
    point_features = 512
    neighbours: int = option(20, "Neighbours of each point, itself included.", at_least=1)
    input_transform: bool = option(False, "Align each cloud with a T-Net first.")
    pooling: Literal["max_mean", "max"] = option("max_mean", "How to pool over the points.")

    def build(self) -> None:
        self.transform = InputTransform() if self.input_transform else None
        widths = pairwise((3, 64, 64, 128, 256))
        self.convolutions = nn.ModuleList(EdgeConv(*pair, slope=SLOPE) for pair in widths)
        self.embedding = SharedLayer(self.point_features, 1024, bias=False, slope=SLOPE)
        self.out_features = 1024 if self.pooling == "max" else 2048

    def forward(self, points: Tensor) -> Tensor:
        return self.forward_points(points)[0]

    def forward_points(self, points: Tensor) -> tuple[Tensor, Tensor]:
        features = self._convolved(points)
        if self.pooling == "max":
            return self.embedding.max_pooled(features), features
        return torch.cat(self.embedding.max_and_mean(features), 1), features

    def build_decoder(self) -> int:
        del self.convolutions[3]
        self.embedding = SharedLayer(256, 1024, bias=False, slope=SLOPE)
        self.join = Propagation(256, 1024, 256, slope=SLOPE)
        self.output = SharedLayer(256, 128, bias=False, slope=SLOPE)
        return 128

    def decode(self, points: Tensor) -> Tensor:
        local = self._convolved(points)
        return self.output(self.join.from_cloud(local, self.embedding.max_pooled(local)))

    def make_head(self, classes: int) -> nn.Sequential:
        return normalised_head(
            self.out_features, classes, dropout=0.5, slope=SLOPE, first_bias=False
        )

    def _convolved(self, points: Tensor) -> Tensor:
        features, outputs = points, []
        if self.transform is not None:
            features = self.transform(points, ops.knn(points, points, self.neighbours))
        for convolution in self.convolutions:
            features = convolution(features, ops.knn(features, features, self.neighbours))
            outputs.append(features)
        return torch.cat(outputs, 2)
