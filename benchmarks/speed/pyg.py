"""The networks on PyTorch Geometric's layers, as in its examples. It has no PointMLP.

Sampling and search are torch-cluster's if it is installed, and otherwise the textbook's.
"""

from importlib.util import find_spec
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch_geometric.nn import MLP, EdgeConv, PointNetConv, PointTransformerConv
from torch_geometric.utils import scatter

from benchmarks.speed import segmenters, textbook
from benchmarks.speed.textbook import Textbook, index

CLUSTER = find_spec("torch_cluster") is not None
if CLUSTER:
    import torch_cluster


def _flat(clouds: Tensor) -> tuple[Tensor, Tensor]:
    batch = torch.arange(len(clouds), device=clouds.device)
    return clouds.flatten(0, 1), batch[:, None].expand(clouds.shape[:2]).flatten()


def _edges(queries: Tensor, points: Tensor, k: int, radius: float | None = None) -> Tensor:
    """From each neighbour to its query, in PyG's flat numbering."""
    (x, x_batch), (y, y_batch), clouds = _flat(points), _flat(queries), len(points)
    if CLUSTER and radius is None:
        return torch_cluster.knn(x, y, k, x_batch, y_batch, batch_size=clouds).flip(0)
    if CLUSTER:
        return torch_cluster.radius(x, y, radius, x_batch, y_batch, k, batch_size=clouds).flip(0)
    if radius is None:
        table = textbook.nearest(queries, points, k).flatten(0, 1)
    else:
        table = textbook.balls(queries, points, radius, k).flatten(0, 1)
    targets = torch.arange(len(y), device=y.device)[:, None].expand_as(table)
    return torch.stack([table + y_batch[:, None] * points.shape[1], targets]).flatten(1)


def cluster_sample(points: Tensor, count: int) -> Tensor:
    clouds, size, _ = points.shape
    chosen = torch_cluster.fps(*_flat(points), (count - 0.5) / size, False, clouds)
    return chosen.view(clouds, count) % size


def _mlp(*widths: int, **options: object) -> nn.Sequential:
    """One MLP a layer, so that the parameters come in our order."""
    return nn.Sequential(
        *(MLP(list(pair), plain_last=False, **options) for pair in pairwise(widths))
    )


def _leaky(*widths: int) -> nn.Sequential:
    return _mlp(*widths, bias=False, act=nn.LeakyReLU(0.2, inplace=True))


def _abstractions(*widths: tuple[int, ...]) -> nn.ModuleList:
    return nn.ModuleList(PointNetConv(_mlp(*each), add_self_loops=False) for each in widths)


def _abstracted(
    points: Tensor, samples: list[Tensor], levels: nn.ModuleList, shapes: textbook.Balls
) -> list[tuple[Tensor, Tensor]]:
    features, found = None, []
    for level, sample, (radius, size) in zip(levels, samples, shapes, strict=True):
        centres = index(points, sample)
        places = points.flatten(0, 1), centres.flatten(0, 1)
        features = level((features, None), places, _edges(centres, points, size, radius))
        points = centres
        found.append((points, features))
    return found


def _convolved(points: Tensor, convolutions: nn.ModuleList) -> Tensor:
    outputs = [points.flatten(0, 1)]
    for convolution in convolutions:
        clouds = outputs[-1].detach().unflatten(0, points.shape[:2]).to(points.dtype)
        outputs.append(convolution(outputs[-1], _edges(clouds, clouds, 20)))
    return torch.cat(outputs[1:], 1)


def _interpolated(queries: Tensor, points: Tensor, features: Tensor) -> Tensor:
    """PyG's `knn_interpolate`, whose own search needs pyg-lib."""
    sources, targets = _edges(queries, points, 3)
    queries, points = queries.flatten(0, 1), points.flatten(0, 1)
    squares = (points[sources] - queries[targets]).square().sum(1, keepdim=True)
    weights = 1 / squares.clamp(min=1e-8)
    total = scatter(features[sources] * weights, targets, dim_size=len(queries))
    return total / scatter(weights, targets, dim_size=len(queries))


def _with_pooled(rows: Tensor, embedded: Tensor, clouds: int) -> Tensor:
    pooled = embedded.unflatten(0, (clouds, -1)).max(1).values
    return torch.cat([rows, pooled.repeat_interleave(len(rows) // clouds, 0)], 1)


class PointNet(Textbook):
    def __init__(self) -> None:
        super().__init__()
        self.layers = _mlp(3, 64, 128, 1024)

    def encode(self, points: Tensor, samples: list[Tensor]) -> Tensor:
        return self.layers(points.flatten(0, 1)).unflatten(0, points.shape[:2]).max(1).values


class PointNet2(Textbook):
    counts = textbook.PointNet2.counts

    def __init__(self) -> None:
        super().__init__()
        self.levels = _abstractions((3, 64, 64, 128), (131, 128, 128, 256))
        self.whole = _mlp(259, 256, 512, 1024)

    def encode(self, points: Tensor, samples: list[Tensor]) -> Tensor:
        points, features = _abstracted(points, samples, self.levels, textbook.PointNet2.BALLS)[-1]
        rows = self.whole(torch.cat([points.flatten(0, 1), features], 1))
        return rows.unflatten(0, points.shape[:2]).max(1).values


class DGCNN(Textbook):
    def __init__(self) -> None:
        super().__init__()
        sizes = [(6, 64), (128, 64), (128, 128), (256, 256)]
        self.convolutions = nn.ModuleList(EdgeConv(_leaky(*size)) for size in sizes)
        self.embedding = _leaky(512, 1024)

    def encode(self, points: Tensor, samples: list[Tensor]) -> Tensor:
        rows = self.embedding(_convolved(points, self.convolutions))
        embedded = rows.unflatten(0, points.shape[:2])
        return torch.cat([embedded.max(1).values, embedded.mean(1)], 1)


class TransformerBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.before = nn.Linear(width, width)
        position, weigh = _mlp(3, 64, width, norm=None), _mlp(width, 64, width, norm=None)
        self.attention = PointTransformerConv(width, width, position, weigh, add_self_loops=False)
        self.after = nn.Linear(width, width)

    def forward(self, features: Tensor, points: Tensor) -> Tensor:
        rows = self.before(features.flatten(0, 1)).relu()
        rows = self.attention(rows, points.flatten(0, 1), _edges(points, points, 17))
        return self.after(rows).relu().view_as(features)


class PointTransformer(textbook.PointTransformer):
    def __init__(self) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(TransformerBlock(width) for width in (32, 64, 128, 256, 512))


class PointNet2Segmenter(Textbook):
    counts = textbook.PointNet2.counts

    def __init__(self) -> None:
        super().__init__()
        self.levels = _abstractions((3, 32, 32, 64), (67, 64, 64, 128))
        self.whole = _mlp(131, 128)
        self.join, self.to_middle = _mlp(259, 64, bias=False), _mlp(131, 64, bias=False)
        self.to_points = _mlp(67, 64, 64, bias=False)

    def encode(self, points: Tensor, samples: list[Tensor]) -> Tensor:
        points = points / segmenters.FIRST_RADIUS
        (middle, own), (top, rows) = _abstracted(points, samples, self.levels, segmenters.BALLS)
        rows = torch.cat([top.flatten(0, 1), rows], 1)
        rows = self.join(_with_pooled(rows, self.whole(rows), len(points)))
        rows = torch.cat([middle.flatten(0, 1), own, _interpolated(middle, top, rows)], 1)
        rows = _interpolated(points, middle, self.to_middle(rows))
        return self.to_points(torch.cat([points.flatten(0, 1), rows], 1))


class DGCNNSegmenter(Textbook):
    def __init__(self) -> None:
        super().__init__()
        sizes = [(6, 64), (128, 64), (128, 128)]
        self.convolutions = nn.ModuleList(EdgeConv(_leaky(*size)) for size in sizes)
        self.embedding, self.output = _leaky(256, 1024), _leaky(1280, 256, 128)

    def encode(self, points: Tensor, samples: list[Tensor]) -> Tensor:
        local = _convolved(points, self.convolutions)
        return self.output(_with_pooled(local, self.embedding(local), len(points)))


SEGMENTERS: dict[str, type[Textbook]] = {"pointnet2": PointNet2Segmenter, "dgcnn": DGCNNSegmenter}
NETWORKS: dict[str, type[Textbook]] = {
    "pointnet": PointNet,
    "pointnet2": PointNet2,
    "dgcnn": DGCNN,
    "point_transformer": PointTransformer,
}
