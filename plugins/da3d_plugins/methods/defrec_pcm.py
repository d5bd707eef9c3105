from dataclasses import dataclass, fields, replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from da3d_bench.nn.losses import chamfer
from da3d_bench.nn.shared import SharedLayer
from da3d_bench.plugin import Backbone, Batch, LogUniform, Method, Outputs, View, option
from da3d_plugins.methods._distortions import collapse_voxel, mix


@dataclass(frozen=True)
class Distorted(Batch):
    partner_labels: Tensor
    own_shares: Tensor
    intact_source: Tensor
    intact_target: Tensor
    moved: Tensor


@dataclass(frozen=True)
class PointOutputs(Outputs):
    target_points: Tensor


class DefrecPcm(Method):
    """Rebuilds a collapsed region of each target cloud, and trains on mixed source clouds.

    L = a · CE(z, y) + (1 − a) · CE(z, y') + weight · Chamfer(rebuilt, original)

    DefRec draws the points of one of 27 voxels to its centre, and a decoder restores them from the
    per-point and pooled features. Only the moved points count. PCM makes each source cloud of a
    share a ~ U(0, 1) of its own points, and the rest from another cloud, of class y'.

    Unlike the paper, a is drawn for each cloud, the mixed points are random, not the farthest, a
    voxel needs the same share of the points (40 of 1,024) at any cloud size, and the decoder has
    one layer fewer and no dropout. The authors' weights are 5 to 20 on this scale. They slow the
    classifier too much in a short run, so the default is 2, and 5 under PointDA-10's protocol.

    In segmentation, each mixed point keeps its own label. The collapsed clouds are a view beside
    the intact target, so that batch norm saves the statistics of intact clouds, and the pooled
    feature is the maximum over a cloud's points.
    """

    reference = (
        "Achituve et al., Self-Supervised Learning for Domain Adaptation on Point Clouds, WACV 2021"
    )
    capturable = True
    transform_order = "last"
    weight: float = option(
        2.0, "Weight of the Chamfer distance.", at_least=0, search=LogUniform(0.5, 20)
    )
    mixup: bool = option(True, "Mix the source clouds (PCM).")

    @classmethod
    def skip_reason(cls, backbone: type[Backbone], kind: str) -> str | None:
        has_points = backbone.forward_points is not Backbone.forward_points
        return None if has_points else "it needs per-point features, from `forward_points`"

    def build(self) -> None:
        backbone = self.network.backbone
        self.decoder = Decoder(backbone.point_features, backbone.out_features)

    def transform(self, batch: Batch) -> Batch:
        labels, unmixed, intact = batch.source_labels, batch.source, batch.target
        partners = torch.arange(len(batch.source), device=labels.device)
        own = torch.ones_like(batch.source[..., 0], dtype=torch.bool)
        moved = torch.zeros_like(intact[..., 0], dtype=torch.bool)
        if self.mixup:
            partners = torch.rand_like(batch.source[:, 0, 0]).argsort()
            mixed, own = mix(batch.source, batch.source[partners])
            batch = replace(batch, source=mixed)
        if self.setting.objective.per_point:
            labels = labels.view_as(own)
            return replace(batch, source_labels=labels.where(own, labels[partners]).flatten())
        if self.weight:
            collapsed, moved, _ = collapse_voxel(intact)
            batch = replace(batch, target=collapsed)
        return Distorted(
            **{field.name: getattr(batch, field.name) for field in fields(Batch)},
            partner_labels=labels[partners],
            own_shares=own.to(intact.dtype).mean(1),
            intact_source=unmixed,
            intact_target=intact,
            moved=moved,
        )

    def views(self, batch: Batch) -> dict[str, View]:
        if not (self.weight and self.setting.objective.per_point):
            return {}
        collapsed, moved, _ = collapse_voxel(batch.target)

        def loss(_: Outputs, seen: Outputs) -> Tensor:
            points = seen.features.unflatten(0, moved.shape)
            return self.reconstruction(points, points.amax(1), batch.target, moved)

        return {"reconstruction": View(collapsed, loss)}

    def forward(self, batch: Batch) -> Outputs:
        if self.setting.objective.per_point:
            return super().forward(batch)
        passes = [self.network.backbone.forward_points(clouds) for clouds in self.passes(batch)]
        features, points = (torch.cat(parts) for parts in zip(*passes, strict=True))
        logits = torch.cat([self.network.head(pooled) for pooled, _ in passes])
        return PointOutputs(features, logits, len(batch.source), points[len(batch.source) :])

    def source_loss(self, batch: Batch, outputs: Outputs) -> Tensor:
        if self.setting.objective.per_point:
            return super().source_loss(batch, outputs)
        assert isinstance(batch, Distorted)
        logits, smoothing = outputs.source_logits, self.setting.recipe.label_smoothing
        own, partner = (
            F.cross_entropy(logits, labels, reduction="none", label_smoothing=smoothing)
            for labels in (batch.source_labels, batch.partner_labels)
        )
        return partner.lerp(own, batch.own_shares).mean()

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Tensor]:
        if not self.weight or self.setting.objective.per_point:
            return {}
        assert isinstance(batch, Distorted) and isinstance(outputs, PointOutputs)
        features = outputs.target_points[: len(batch.target)], outputs.target_features
        return {"reconstruction": self.reconstruction(*features, batch.intact_target, batch.moved)}

    def reconstruction(
        self, points: Tensor, pooled: Tensor, intact: Tensor, moved: Tensor
    ) -> Tensor:
        return self.weight * chamfer(self.decoder(points, pooled), intact, moved)


class Decoder(nn.Module):
    """From each point's features, joined to its cloud's, to a position."""

    def __init__(self, point_features: int, cloud_features: int) -> None:
        super().__init__()
        # The first layer in two halves, so that the cloud's half runs once and not for each point.
        self.of_point = nn.Linear(point_features, 256, bias=False)
        self.of_cloud = nn.Linear(cloud_features, 256, bias=False)
        self.layers = nn.Sequential(
            nn.BatchNorm1d(256), nn.ReLU(inplace=True), SharedLayer(256, 128), nn.Linear(128, 3)
        )

    def forward(self, points: Tensor, clouds: Tensor) -> Tensor:
        joined = self.of_point(points) + self.of_cloud(clouds)[:, None]
        return self.layers(joined.flatten(0, 1)).view(len(clouds), -1, 3)
