"""PointNet++, with single-scale grouping."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from da3d_bench import ops
from da3d_bench.nn.head import normalised_head
from da3d_bench.nn.shared import Propagation, SharedLayer
from da3d_bench.plugin import Backbone, option


def _layers(*widths: int) -> list[SharedLayer]:
    return [SharedLayer(*pair) for pair in pairwise(widths)]


class SetAbstraction(nn.Module):
    """Three layers on [xyz − centre, feature] in a ball, then the max over it."""

    def __init__(self, radius: float, size: int, *widths: int) -> None:
        super().__init__()
        self.radius, self.size = radius, size
        self.first, self.second, self.last = _layers(*widths)

    def forward(self, centres: Tensor, points: Tensor, inputs: Tensor) -> Tensor:
        balls = ops.ball_query(centres, points, self.radius, self.size)
        packing, weight = ops.pack_balls(points, balls), self.first.linear.weight
        terms = ops.linear(inputs, weight), ops.linear(centres, -weight[:, :3])
        hidden = self.second(self.first.on_edges(*terms, balls, packing), packing=packing)
        return self.last.max_pooled(hidden, packing).view(*centres.shape[:2], -1)


class PointNet2(Backbone):
    """Balls of 32 around 512 centres, balls of 64 around 128, then the whole cloud.

    Under 1,024 points there are N/2 and N/8 centres. A ball keeps its first points, so their
    order matters. The per-point features are the two levels', interpolated.

    To segment, it uses narrower layers and smaller balls of 32, at 0.5 and 1.5 times `radius`,
    and propagates features back through every level.

    Unlike the paper, whose best results group at several scales and drop points at random, it
    groups at one scale and drops none. Sampling starts from the first point. The segmentation
    layers and balls are this project's choices.
    """

    reference = "Qi et al., PointNet++, NeurIPS 2017"
    order_invariant = False
    capturable = True
    out_features = 1024
    point_features = 128 + 256
    radius: float = option(
        0.2,
        "Radius of the first level's neighbourhoods. The second level's is twice as large.",
        above=0,
    )

    def build(self) -> None:
        self.levels = nn.ModuleList(
            [
                SetAbstraction(self.radius, 32, 3, 64, 64, 128),
                SetAbstraction(2 * self.radius, 64, 3 + 128, 128, 128, 256),
            ]
        )
        self.first, self.second, self.last = _layers(3 + 256, 256, 512, 1024)

    def forward(self, points: Tensor) -> Tensor:
        return self._encode(points)[0]

    def forward_points(self, points: Tensor) -> tuple[Tensor, Tensor]:
        pooled, levels = self._encode(points)
        return pooled, torch.cat([ops.interpolate(points, *level) for level in levels], 2)

    def build_decoder(self) -> int:
        del self.first, self.second
        self.levels = nn.ModuleList(
            [SetAbstraction(1, 32, 3, 32, 32, 64), SetAbstraction(3, 32, 3 + 64, 64, 64, 128)]
        )
        self.last = SharedLayer(3 + 128, 128)
        self.join = Propagation(3 + 128, 128, 64)
        self.to_middle, self.to_points = Propagation(3 + 64, 64, 64), Propagation(3, 64, 64)
        self.output = SharedLayer(64, 64, bias=False)
        return 64

    def decode(self, points: Tensor) -> Tensor:
        # In units of the first ball, offsets are as large as the features beside them, and so are
        # learnt much sooner (Qian et al., PointNeXt, 2022).
        points = points / (self.radius / 2)
        ((middle, own), (top, _)), inputs = self._levels(points)
        features = self.join.from_cloud(inputs, self.last.max_pooled(inputs))
        features = self.to_middle(middle, torch.cat([middle, own], 2), top, features)
        return self.output(self.to_points(points, points, middle, features))

    def make_head(self, classes: int) -> nn.Sequential:
        return normalised_head(self.out_features, classes, dropout=0.4)

    def _encode(self, points: Tensor) -> tuple[Tensor, list[tuple[Tensor, Tensor]]]:
        levels, inputs = self._levels(points)
        return self.last.max_pooled(self.second(self.first(inputs))), levels

    def _levels(self, points: Tensor) -> tuple[list[tuple[Tensor, Tensor]], Tensor]:
        """Each level's centres and features, and the last level's two side by side."""
        counts = [max(1, min(points.shape[1], 1024) // share) for share in (2, 8)]
        inputs, levels = points, []
        for level, sample in zip(self.levels, ops.farthest_levels(points, counts), strict=True):
            centres = sample(points)
            features = level(centres, points, inputs)
            points, inputs = centres, torch.cat([centres, features], 2)
            levels.append((points, features))
        return levels, inputs
