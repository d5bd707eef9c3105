from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from da3d_bench import ops
from da3d_bench.nn.adversarial import reverse_gradient
from da3d_bench.nn.losses import discrepancy, mmd
from da3d_bench.nn.shared import SharedLayer
from da3d_bench.plugin import Backbone, Batch, LogUniform, Method, Outputs, option
from da3d_plugins.backbones.pointnet import PointNet

NODES = 64
RADIUS = 0.3


@dataclass(frozen=True)
class NodeOutputs(Outputs):
    nodes: Tensor
    hidden: Tensor
    """What the head's last layer takes."""


class Pointdan(Method):
    """Aligns the features of 64 learned local nodes, and the predictions of two heads.

    L = CE¹ + CE² + weight · [local · MMD(nodes_s, nodes_t) − mean |p¹_t − p²_t|]

    A node layer joins PointNet after its first layer. Each node starts at a farthest point, moves
    by a learned offset, pools its neighbours, and is interpolated back to the points. Each domain
    weights the nodes by its own attention. The two heads are linear, and their mean is scored.
    Their discrepancy reaches the layers below through gradient reversal, scaled by
    sin(π/2 · progress).

    Unlike the paper, it builds on this benchmark's `pointnet`, which lacks the authors' two T-Nets,
    and its two heads share their hidden layer. One update serves both alignments, their weights
    were chosen on the development tasks, and a node pools a sixteenth of the points at any cloud
    size. The MMD is that of `mmd`, on each channel sorted over the nodes: their arbitrary order
    would otherwise drown the difference between the domains.
    """

    reference = "Qin et al., PointDAN, NeurIPS 2019"
    objectives = ("classification",)
    limitation = "its node layer and heads classify whole clouds"
    capturable = True
    alters_network = True
    weight: float = option(
        2.0,
        "Weight of both the local and the global alignment.",
        at_least=0,
        search=LogUniform(0.3, 10),
    )
    local: float = option(
        0.5,
        "Weight of the MMD between the domains' local nodes.",
        at_least=0,
        search=LogUniform(0.1, 10),
    )

    @classmethod
    def skip_reason(cls, backbone: type[Backbone], kind: str) -> str | None:
        return None if issubclass(backbone, PointNet) else "its node layer is made for pointnet"

    def build(self) -> None:
        assert isinstance(self.network.backbone, PointNet)
        self.network.backbone = NodePointNet(self.network.backbone)
        last = self.network.head[-1]
        assert isinstance(last, nn.Linear)
        self.spread = nn.Linear(last.in_features, last.out_features)
        self.source_attention, self.target_attention = NodeAttention(), NodeAttention()

    def forward(self, batch: Batch) -> Outputs:
        backbone, head = self.network.backbone, self.network.head
        assert isinstance(backbone, NodePointNet)
        passes = [backbone.forward_nodes(clouds) for clouds in self.passes(batch)]
        features, nodes = (torch.cat(parts) for parts in zip(*passes, strict=True))
        hidden = head[:-1](features)
        return NodeOutputs(features, head[-1](hidden), len(batch.source), nodes, hidden)

    def both_heads(self, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of two linear heads, whose mean is the network's own last layer."""
        mean, spread = self.network.head[-1](hidden), self.spread(hidden)
        return mean + spread, mean - spread

    def source_loss(self, batch: Batch, outputs: Outputs) -> Tensor:
        assert isinstance(outputs, NodeOutputs)
        first, second = (replace(outputs, logits=z) for z in self.both_heads(outputs.hidden))
        return super().source_loss(batch, first) + super().source_loss(batch, second)

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Tensor]:
        assert isinstance(outputs, NodeOutputs)
        source, target = slice(len(batch.source)), slice(len(batch.source), len(outputs.features))
        hidden = reverse_gradient(outputs.hidden[target], (batch.progress * torch.pi / 2).sin())
        distance = mmd(
            self.source_attention(outputs.nodes[source]),
            self.target_attention(outputs.nodes[target]),
        )
        return {
            "discrepancy": -self.weight * discrepancy(*self.both_heads(hidden)),
            "node_mmd": self.weight * self.local * distance,
        }


class NodePointNet(Backbone):
    """A PointNet whose second layer also takes the nodes' features, at first with zero weights."""

    capturable = True
    order_invariant = False

    def __init__(self, pointnet: PointNet) -> None:
        super().__init__()
        self.layers, self.embedding = pointnet.layers, pointnet.embedding
        self.out_features = pointnet.out_features
        linear = self.layers[1].get_submodule("linear")
        assert isinstance(linear, nn.Linear)
        width = linear.in_features
        linear.weight = nn.Parameter(nn.functional.pad(linear.weight.detach(), (0, width)))
        linear.in_features += width
        self.offsets = nn.Linear(width, 3, bias=False)
        self.node_layer = SharedLayer(width, width)

    def forward(self, points: Tensor) -> Tensor:
        return self.forward_nodes(points)[0]

    def forward_nodes(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The pooled features, and the nodes' (B, `NODES`, width)."""
        features, group = self.layers[0](points), max(1, points.shape[1] // 16)
        centres = ops.farthest_points(points, NODES)
        # The offsets are linear in the features, so they are projected before they are gathered.
        marked = torch.cat([points, self.offsets(features)], 2)
        starts = ops.gather(marked, centres)
        balls = ops.ball_query(starts[..., :3].contiguous(), points, RADIUS, group)
        edges, pulls = (ops.gather(marked, balls) - starts[:, :, None]).chunk(2, dim=3)
        places = starts[..., :3] + (pulls.tanh() * edges).mean(2)
        nodes = ops.gather(self.node_layer(features), ops.knn(places, points, group)).amax(2)
        joined = torch.cat([features, ops.interpolate(points, places, nodes)], 2)
        return self.embedding.max_pooled(self.layers[1](joined)), nodes


class NodeAttention(nn.Module):
    """Scales each node by between 1 and 2, and flattens each channel in sorted order."""

    def __init__(self) -> None:
        super().__init__()
        self.gate = nn.Sequential(
            nn.Linear(NODES, NODES // 8), nn.ReLU(), nn.Linear(NODES // 8, NODES), nn.Sigmoid()
        )

    def forward(self, nodes: Tensor) -> Tensor:
        return (nodes * (1 + self.gate(nodes.mean(2)))[..., None]).sort(1).values.flatten(1)
