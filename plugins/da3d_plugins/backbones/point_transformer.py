"""Point Transformer, as in PyTorch Geometric's classification example."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch_geometric.nn import MLP, PointTransformerConv

from da3d_bench import ops
from da3d_bench.nn.shared import Propagation, SharedLayer
from da3d_bench.plugin import Backbone, option

WIDTHS = (32, 64, 128, 256, 512)


class Attention(PointTransformerConv):
    """PyG's layer, on a table of equally many neighbours a point instead of a list of edges."""

    def __init__(self, width: int) -> None:
        pos_nn, attn_nn = (
            MLP([size, 64, width], norm=None, plain_last=False) for size in (3, width)
        )
        super().__init__(width, width, pos_nn, attn_nn, add_self_loops=False)

    def forward(self, features: Tensor, points: Tensor, neighbours: Tensor) -> Tensor:
        first, second = self.pos_nn.lins
        placed = ops.linear(points, first.weight)
        offsets = _relu(second, ops.edge_features(-placed, placed + first.bias, neighbours, 0))
        keys = ops.linear(features, -self.lin_src.weight)
        queries = ops.linear(features, self.lin_dst.weight)
        logits = ops.edge_features(keys, queries, neighbours).add_(offsets)
        for layer in self.attn_nn.lins:
            logits = _relu(layer, logits)
        return ops.attend(logits, offsets, ops.linear(features, self.lin.weight), neighbours)


def _relu(layer: nn.Linear, features: Tensor) -> Tensor:
    return ops.linear(features, layer.weight, layer.bias, slope=0)


class Block(nn.Module):
    """Attention between two linear layers, among each point and its nearest."""

    def __init__(self, width: int, neighbours: int) -> None:
        super().__init__()
        self.neighbours = neighbours
        self.before = nn.Linear(width, width)
        self.attention = Attention(width)
        self.after = nn.Linear(width, width)

    def forward(self, features: Tensor, points: Tensor) -> Tensor:
        nearest = ops.knn(points, points, self.neighbours + 1)
        return _relu(self.after, self.attention(_relu(self.before, features), points, nearest))


class PointTransformer(Backbone):
    """Five attention blocks, each on a quarter of the points before it, then their mean.

    Sampling starts from the first point, so their order matters. The per-point features are the
    first three blocks', interpolated. To segment, it propagates features back through every level,
    with a residual attention block after each.

    Unlike the paper, it is the network of PyTorch Geometric's classification example: its five
    blocks have no residual connection and no batch norm, and its head has one hidden layer of 64.
    Its scores therefore say little about Zhao et al.'s network. The input feature is xyz, since the
    example's constant has no variance for batch norm to divide by.
    """

    reference = "PyTorch Geometric's example, after Zhao et al., Point Transformer, ICCV 2021"
    order_invariant = False
    capturable = True
    out_features = WIDTHS[-1]
    point_features = sum(WIDTHS[:3])
    neighbours: int = option(16, "Neighbours of each point, besides itself.", at_least=1)

    def build(self) -> None:
        self.embedding = SharedLayer(3, WIDTHS[0])
        self.transitions = nn.ModuleList(SharedLayer(*pair) for pair in pairwise(WIDTHS))
        self.blocks = nn.ModuleList(Block(width, self.neighbours) for width in WIDTHS)

    def forward(self, points: Tensor) -> Tensor:
        return self._levels(points)[-1][1].mean(1)

    def forward_points(self, points: Tensor) -> tuple[Tensor, Tensor]:
        levels = self._levels(points)
        coarse = [ops.interpolate(points, *level) for level in levels[1:3]]
        return levels[-1][1].mean(1), torch.cat([levels[0][1], *coarse], 2)

    def build_decoder(self) -> int:
        sizes = [(own, coarse, own) for coarse, own in pairwise(reversed(WIDTHS))]
        self.propagations = nn.ModuleList(Propagation(*size) for size in sizes)
        self.refinements = nn.ModuleList(Block(width, self.neighbours) for *_, width in sizes)
        self.output = SharedLayer(WIDTHS[0], 64, bias=False)
        return 64

    def decode(self, points: Tensor) -> Tensor:
        levels = self._levels(points)
        centres, features = levels.pop()
        for propagation, block in zip(self.propagations, self.refinements, strict=True):
            finer, own = levels.pop()
            joined = propagation(finer, own, centres, features)
            centres, features = finer, joined + block(joined, finer)
        return self.output(features)

    def make_head(self, classes: int) -> nn.Sequential:
        return nn.Sequential(nn.Linear(self.out_features, 64), nn.ReLU(), nn.Linear(64, classes))

    def _levels(self, points: Tensor) -> list[tuple[Tensor, Tensor]]:
        counts = [-(-points.shape[1] // share) for share in (4, 16, 64, 256)]
        first, *blocks = self.blocks
        levels = [(points, first(self.embedding(points), points))]
        samples = ops.farthest_levels(points, counts)
        for transition, block, sample in zip(self.transitions, blocks, samples, strict=True):
            points, features = levels[-1]
            centres = sample(points)
            pooled = ops.gather_max(transition(features), ops.knn(centres, points, self.neighbours))
            levels.append((centres, block(pooled, centres)))
        return levels
