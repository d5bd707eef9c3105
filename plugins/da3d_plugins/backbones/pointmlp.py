"""PointMLP, in its small "elite" size."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from da3d_bench import ops
from da3d_bench.nn.head import normalised_head
from da3d_bench.nn.shared import Propagation, SharedLayer
from da3d_bench.plugin import Backbone, option


class Block(nn.Module):
    """A residual bottleneck."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.narrow = SharedLayer(width, width // 4, bias=False)
        self.widen = SharedLayer(width // 4, width, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        return self.widen(self.narrow(features), residual=features)


class Stage(nn.Module):
    """Layers on [α(h_j − h_i)/σ + β, h_i], the max over the neighbours j, and more layers."""

    def __init__(self, inputs: int, width: int, blocks: int) -> None:
        super().__init__()
        self.alpha = nn.Parameter(torch.ones(inputs))
        self.beta = nn.Parameter(torch.zeros(inputs))
        self.transfer = SharedLayer(2 * inputs, width, bias=False)
        self.before = nn.Sequential(*(Block(width) for _ in range(blocks)))
        self.after = nn.Sequential(*(Block(width) for _ in range(blocks)))

    def forward(
        self, features: Tensor, sample: Callable[[Tensor], Tensor], neighbours: Tensor
    ) -> Tensor:
        centres = sample(features)
        on_difference, on_centre = self.transfer.linear.weight.chunk(2, 1)
        deviation = _deviation(features, centres, neighbours)
        # Only differences count, so measuring from one point is free, and avoids cancellation.
        scaled = (features - features[:, :1].detach()) / (deviation + 1e-5)
        sources = ops.linear(scaled, on_difference * self.alpha)
        centres = ops.linear(centres, on_centre, on_difference @ self.beta) - sample(sources)
        edges = self.transfer.on_edges(sources, centres, neighbours)
        return self.after(ops.set_max(self.before(edges)))


def _deviation(features: Tensor, centres: Tensor, neighbours: Tensor) -> Tensor:
    """Each cloud's standard deviation of h_j − h_i over all edges and channels, (B, 1, 1)."""
    means, variances = ops.edge_moments(features, -centres, neighbours)
    variance = (variances + (means - means.mean(1, keepdim=True)).square()).mean(1)
    count = neighbours.shape[1] * neighbours.shape[2] * features.shape[2]
    return (variance * (count / (count - 1))).clamp(min=1e-30).sqrt()[:, None, None]


class PointMLP(Backbone):
    """Four stages, each on half of the points before it, then the max over what remains.

    Sampling starts from the first point, so their order matters. The per-point features are the
    embedding, and the first two stages' interpolated. To segment, it propagates features back
    through every stage, with a residual block after each, and joins them with the pooled ones.

    Unlike the paper, whose main network has 13 million parameters, it is the small "elite" one. Its
    stages' sizes follow the number of points, and its segmentation layers are this project's
    choices.
    """

    reference = "Ma et al., Rethinking Network Design and Local Geometry in Point Cloud, ICLR 2022"
    order_invariant = False
    capturable = True
    out_features = 256
    point_features = 32 + 64 + 128
    neighbours: int = option(24, "Neighbours of each centre, itself included.", at_least=1)

    def build(self) -> None:
        self.embedding = SharedLayer(3, 32, bias=False)
        sizes = [(32, 64, 1), (64, 128, 1), (128, 256, 2), (256, 256, 1)]
        self.stages = nn.ModuleList(Stage(*size) for size in sizes)

    def forward(self, points: Tensor) -> Tensor:
        return ops.set_max(self._levels(points)[-1][1])

    def forward_points(self, points: Tensor) -> tuple[Tensor, Tensor]:
        levels = self._levels(points)
        coarse = [ops.interpolate(points, *level) for level in levels[1:3]]
        return ops.set_max(levels[-1][1]), torch.cat([levels[0][1], *coarse], 2)

    def build_decoder(self) -> int:
        sizes = [(256, 256, 256), (128, 256, 128), (64, 128, 128), (32, 128, 128)]
        self.propagations = nn.ModuleList(Propagation(*size) for size in sizes)
        self.refinements = nn.ModuleList(Block(width) for *_, width in sizes)
        self.join = Propagation(128, self.out_features, 128)
        return 128

    def decode(self, points: Tensor) -> Tensor:
        levels = self._levels(points)
        centres, features = levels.pop()
        pooled = ops.set_max(features)
        for propagation, block in zip(self.propagations, self.refinements, strict=True):
            finer, own = levels.pop()
            centres, features = finer, block(propagation(finer, own, centres, features))
        return self.join.from_cloud(features, pooled)

    def make_head(self, classes: int) -> nn.Sequential:
        return normalised_head(self.out_features, classes, dropout=0.5)

    def _levels(self, points: Tensor) -> list[tuple[Tensor, Tensor]]:
        counts = [max(1, points.shape[1] // share) for share in (2, 4, 8, 16)]
        levels = [(points, self.embedding(points))]
        for stage, sample in zip(self.stages, ops.farthest_levels(points, counts), strict=True):
            points, features = levels[-1]
            centres = sample(points)
            levels.append(
                (centres, stage(features, sample, ops.knn(centres, points, self.neighbours)))
            )
        return levels
