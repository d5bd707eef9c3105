"""The networks as published: convolution, batch norm, gather and max, with no rewrite.

They are the baseline for speed and the oracle for correctness. Each lists its parameters in the
same order as our backbone, and samples from the first point as ours does.
"""

from contextlib import nullcontext
from itertools import pairwise

import torch
from torch import Tensor, nn

from da3d_bench.plugin import Backbone

Balls = tuple[tuple[float, int], ...]
"""Each level's radius, and the most points in a ball."""


def layer(
    inputs: int, outputs: int, dims: int, bias: bool = True, slope: float = 0.0
) -> nn.Sequential:
    convolution, norm = (nn.Conv1d, nn.BatchNorm1d) if dims == 1 else (nn.Conv2d, nn.BatchNorm2d)
    activation = nn.LeakyReLU(slope, inplace=True) if slope else nn.ReLU(inplace=True)
    return nn.Sequential(convolution(inputs, outputs, 1, bias=bias), norm(outputs), activation)


def stack(dims: int, *widths: int) -> nn.Sequential:
    return nn.Sequential(*(layer(*pair, dims) for pair in pairwise(widths)))


def index(values: Tensor, indices: Tensor) -> Tensor:
    clouds = torch.arange(len(values), device=values.device)
    return values[clouds.view(-1, *[1] * (indices.ndim - 1)), indices]


@torch.no_grad()
def squared_distances(a: Tensor, b: Tensor) -> Tensor:
    """Those of coordinates stay in float32, since in bfloat16 a ball can miss its own centre."""
    with torch.autocast(a.device.type, enabled=False) if a.shape[2] == 3 else nullcontext():
        return -2 * a @ b.mT + a.square().sum(2)[:, :, None] + b.square().sum(2)[:, None]


def nearest(queries: Tensor, points: Tensor, k: int) -> Tensor:
    k = min(k, points.shape[1])
    return squared_distances(queries, points).topk(k, largest=False, sorted=False).indices


def balls(centres: Tensor, points: Tensor, radius: float, size: int) -> Tensor:
    count = points.shape[1]
    places = torch.arange(count, device=points.device)
    inside = torch.where(squared_distances(centres, points) > radius**2, count, places)
    first = inside.topk(min(size, count), largest=False).values
    return torch.where(first == count, first[:, :, :1], first)


def farthest_step(points: Tensor, distances: Tensor, latest: Tensor) -> tuple[Tensor, Tensor]:
    distances = distances.minimum((points - index(points, latest)).square().sum(2))
    return distances, distances.argmax(1, keepdim=True)


class Sampler:
    """Farthest-point sampling. The loop is too long to compile, but its step can be."""

    def __init__(self) -> None:
        self.step = farthest_step

    def __call__(self, points: Tensor, count: int) -> Tensor:
        points, distances = points.detach(), torch.full_like(points[:, :, 0], torch.inf)
        chosen = [points.new_zeros(len(points), 1, dtype=torch.int64)]
        for _ in range(count - 1):
            distances, latest = self.step(points, distances, chosen[-1])
            chosen.append(latest)
        return torch.cat(chosen, 1)


class Textbook(nn.Module):
    """The sampling comes first, so that `encode` compiles as one graph."""

    def __init__(self) -> None:
        super().__init__()
        self.sampler = Sampler()

    def counts(self, points: int) -> list[int]:
        return []

    def forward(self, points: Tensor) -> Tensor:
        samples, level = [], points
        for count in self.counts(points.shape[1]):
            samples.append(self.sampler(level, count))
            level = index(level, samples[-1])
        return self.encode(points, samples)

    def encode(self, points: Tensor, samples: list[Tensor]) -> Tensor:
        raise NotImplementedError


class PointNet(Textbook):
    def __init__(self) -> None:
        super().__init__()
        self.layers = stack(1, 3, 64, 128, 1024)

    def encode(self, points: Tensor, samples: list[Tensor]) -> Tensor:
        return self.layers(points.mT).max(2).values


def abstracted(
    points: Tensor, samples: list[Tensor], levels: nn.ModuleList, shapes: Balls
) -> list[tuple[Tensor, Tensor]]:
    """The centres and features of each PointNet++ level."""
    features, found = None, []
    for layers, sample, (radius, size) in zip(levels, samples, shapes, strict=True):
        centres = index(points, sample)
        members = balls(centres, points, radius, size)
        groups = index(points, members) - centres[:, :, None]
        if features is not None:
            groups = torch.cat([groups, index(features, members)], 3)
        points, features = centres, layers(groups.permute(0, 3, 1, 2)).max(3).values.mT
        found.append((points, features))
    return found


class PointNet2(Textbook):
    BALLS = ((0.2, 32), (0.4, 64))

    def __init__(self) -> None:
        super().__init__()
        self.levels = nn.ModuleList([stack(2, 3, 64, 64, 128), stack(2, 131, 128, 128, 256)])
        self.whole = stack(1, 259, 256, 512, 1024)

    def counts(self, points: int) -> list[int]:
        return [min(512, points // 2), min(128, points // 8)]

    def encode(self, points: Tensor, samples: list[Tensor]) -> Tensor:
        points, features = abstracted(points, samples, self.levels, self.BALLS)[-1]
        return self.whole(torch.cat([points, features], 2).mT).max(2).values


def graph_features(features: Tensor) -> Tensor:
    """[h_j − h_i, h_i] as (B, 2C, N, 20), from (B, C, N)."""
    rows = features.mT.contiguous()
    neighbours = index(rows, nearest(rows, rows, 20))
    own = rows[:, :, None].expand_as(neighbours)
    return torch.cat([neighbours - own, own], 3).permute(0, 3, 1, 2)


class TNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.edges = nn.Sequential(layer(6, 64, 2, False, 0.2), layer(64, 128, 2, False, 0.2))
        self.whole = layer(128, 1024, 1, False, 0.2)
        self.matrix = nn.Sequential(
            layer(1024, 512, 1, False, 0.2), layer(512, 256, 1, True, 0.2), nn.Conv1d(256, 9, 1)
        )

    def forward(self, points: Tensor) -> Tensor:
        local = self.edges(graph_features(points.mT)).max(3).values
        matrix = self.matrix(self.whole(local).max(2, keepdim=True).values).view(-1, 3, 3)
        return points @ (matrix + torch.eye(3, device=points.device))


class DGCNN(Textbook):
    def __init__(self, input_transform: bool = False, pooling: str = "max_mean") -> None:
        super().__init__()
        self.pooling = pooling
        self.transform = TNet() if input_transform else nn.Identity()
        sizes = [(6, 64), (128, 64), (128, 128), (256, 256)]
        self.convolutions = nn.ModuleList(layer(*size, 2, False, 0.2) for size in sizes)
        self.embedding = layer(512, 1024, 1, False, 0.2)

    def encode(self, points: Tensor, samples: list[Tensor]) -> Tensor:
        outputs = [self.transform(points).mT]
        for convolution in self.convolutions:
            outputs.append(convolution(graph_features(outputs[-1])).max(3).values)
        embedded = self.embedding(torch.cat(outputs[1:], 1))
        largest = embedded.max(2).values
        return largest if self.pooling == "max" else torch.cat([largest, embedded.mean(2)], 1)


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.narrow = layer(width, width // 4, 1, False)
        self.widen = layer(width // 4, width, 1, False)[:2]

    def forward(self, features: Tensor) -> Tensor:
        return (self.widen(self.narrow(features)) + features).relu_()


class MLPStage(nn.Module):
    def __init__(self, inputs: int, width: int, blocks: int) -> None:
        super().__init__()
        self.alpha, self.beta = nn.Parameter(torch.ones(inputs)), nn.Parameter(torch.zeros(inputs))
        transfer = layer(2 * inputs, width, 1, False)
        self.before = nn.Sequential(transfer, *(Residual(width) for _ in range(blocks)))
        self.after = nn.Sequential(*(Residual(width) for _ in range(blocks)))

    def forward(self, own: Tensor, neighbours: Tensor) -> Tensor:
        differences = neighbours - own[:, :, None]
        deviation = differences.flatten(1).std(1)[:, None, None, None]
        normalised = self.alpha * (differences / (deviation + 1e-5)) + self.beta
        groups = torch.cat([normalised, own[:, :, None].expand_as(neighbours)], 3)
        pooled = self.before(groups.flatten(0, 1).mT).max(2).values
        return self.after(pooled.unflatten(0, own.shape[:2]).mT).mT


class PointMLP(Textbook):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = layer(3, 32, 1, False)
        sizes = [(32, 64, 1), (64, 128, 1), (128, 256, 2), (256, 256, 1)]
        self.stages = nn.ModuleList(MLPStage(*size) for size in sizes)

    def counts(self, points: int) -> list[int]:
        return [points // 2**stage for stage in range(1, 5)]

    def encode(self, points: Tensor, samples: list[Tensor]) -> Tensor:
        features = self.embedding(points.mT).mT
        for stage, sample in zip(self.stages, samples, strict=True):
            centres = index(points, sample)
            neighbours = index(features, nearest(centres, points, 24))
            points, features = centres, stage(index(features, sample), neighbours)
        return features.max(1).values


def perceptron(*widths: int) -> nn.Sequential:
    return nn.Sequential(
        *(part for pair in pairwise(widths) for part in (nn.Linear(*pair), nn.ReLU()))
    )


class TransformerBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.before = perceptron(width, width)
        self.position, self.weigh = perceptron(3, 64, width), perceptron(width, 64, width)
        self.value, self.key, self.query = (nn.Linear(width, width, bias=False) for _ in range(3))
        self.after = perceptron(width, width)

    def forward(self, features: Tensor, points: Tensor) -> Tensor:
        features, near = self.before(features), nearest(points, points, 17)
        delta = self.position(points[:, :, None] - index(points, near))
        relations = self.query(features)[:, :, None] - index(self.key(features), near) + delta
        weights = self.weigh(relations).softmax(2)
        return self.after((weights * (index(self.value(features), near) + delta)).sum(2))


class PointTransformer(Textbook):
    def __init__(self) -> None:
        super().__init__()
        widths = (3, 32, 64, 128, 256, 512)
        self.transitions = stack(1, *widths)
        self.blocks = nn.ModuleList(TransformerBlock(width) for width in widths[1:])

    def counts(self, points: int) -> list[int]:
        return [-(-points // 4**level) for level in range(1, 5)]

    def encode(self, points: Tensor, samples: list[Tensor]) -> Tensor:
        features = points
        for down, block, sample in zip(
            self.transitions, self.blocks, [None, *samples], strict=True
        ):
            features = down(features.mT).mT
            if sample is not None:
                centres = index(points, sample)
                points, features = (
                    centres,
                    index(features, nearest(centres, points, 16)).max(2).values,
                )
            features = block(features, points)
        return features.mean(1)


TEXTBOOKS: dict[str, type[Textbook]] = {
    "pointnet": PointNet,
    "pointnet2": PointNet2,
    "dgcnn": DGCNN,
    "pointmlp": PointMLP,
    "point_transformer": PointTransformer,
}


@torch.no_grad()
def copy_state(ours: Backbone, other: nn.Module) -> None:
    """Give another form of the network our weights and statistics, in order."""
    for mine, theirs in zip(ours.state_dict().values(), other.state_dict().values(), strict=True):
        theirs.copy_(mine.view_as(theirs))
