"""Our segmenting PointNet++ and DGCNN as textbook networks. Each gives a row for each point."""

import torch
from torch import Tensor, nn

from benchmarks.speed import textbook
from benchmarks.speed.textbook import Textbook, graph_features, index, layer, nearest, stack

FIRST_RADIUS = 0.1
BALLS = ((1, 32), (3, 32))


def interpolated(queries: Tensor, points: Tensor, features: Tensor) -> Tensor:
    near = nearest(queries, points, 3)
    weights = 1 / (index(points, near) - queries[:, :, None]).square().sum(3).clamp(min=1e-8)
    return (index(features, near) * (weights / weights.sum(2, keepdim=True))[..., None]).sum(2)


def with_pooled(features: Tensor, embedded: Tensor) -> Tensor:
    """Each point's features (B, C, N) beside the max of its cloud's `embedded` ones."""
    pooled = embedded.max(2, keepdim=True).values
    return torch.cat([features, pooled.expand_as(embedded)], 1)


class PointNet2(Textbook):
    counts = textbook.PointNet2.counts

    def __init__(self) -> None:
        super().__init__()
        self.levels = nn.ModuleList([stack(2, 3, 32, 32, 64), stack(2, 67, 64, 64, 128)])
        self.whole = layer(131, 128, 1)
        self.join, self.to_middle, self.to_points, self.output = (
            layer(inputs, 64, 1, False) for inputs in (259, 131, 67, 64)
        )

    def encode(self, points: Tensor, samples: list[Tensor]) -> Tensor:
        points = points / FIRST_RADIUS
        levels = textbook.abstracted(points, samples, self.levels, BALLS)
        (middle, own), (top, features) = levels
        features = torch.cat([top, features], 2).mT
        features = self.join(with_pooled(features, self.whole(features))).mT
        features = torch.cat([middle, own, interpolated(middle, top, features)], 2)
        features = self.to_middle(features.mT).mT
        features = torch.cat([points, interpolated(points, middle, features)], 2)
        return self.output(self.to_points(features.mT)).mT.flatten(0, 1)


class DGCNN(Textbook):
    def __init__(self) -> None:
        super().__init__()
        sizes = [(6, 64), (128, 64), (128, 128)]
        self.convolutions = nn.ModuleList(layer(*size, 2, False, 0.2) for size in sizes)
        self.embedding, self.join, self.output = (
            layer(*size, 1, False, 0.2) for size in [(256, 1024), (1280, 256), (256, 128)]
        )

    def encode(self, points: Tensor, samples: list[Tensor]) -> Tensor:
        outputs = [points.mT]
        for convolution in self.convolutions:
            outputs.append(convolution(graph_features(outputs[-1])).max(3).values)
        local = torch.cat(outputs[1:], 1)
        return self.output(self.join(with_pooled(local, self.embedding(local)))).mT.flatten(0, 1)


SEGMENTERS: dict[str, type[Textbook]] = {"pointnet2": PointNet2, "dgcnn": DGCNN}
