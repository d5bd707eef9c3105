"""plant_adapt's work in classification: transplanted batches, and a label for each scan."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from da3d_bench.plugin import Batch, Network, Setting, SourcePool, TargetPool
from da3d_plugins.methods.plant_adapt.ground import Nursery, Parted, in_unit_sphere
from da3d_plugins.methods.plant_adapt.transplant import transplant

DENSE_POINTS = 2048


class ScanJudge(nn.Module):
    """Judges each scan as it is and lifted from its ground, over time and within its plant."""

    beliefs: Tensor
    labels: Tensor
    weights: Tensor

    def __init__(
        self, setting: Setting, ground: float, reshape: float, pull: float, reserve: float
    ) -> None:
        super().__init__()
        self.setting, self.ground, self.reshape = setting, ground, reshape
        self.pull, self.reserve = pull, reserve
        self.dense = 0 if setting.encoded else max(setting.points, DENSE_POINTS)
        self.source = Nursery(setting.source_size, self.dense)
        self.target = Nursery(setting.target_size, self.dense)
        self.register_buffer("beliefs", torch.zeros(setting.target_size, setting.classes))
        self.register_buffer("labels", torch.zeros(setting.target_size, dtype=torch.long))
        self.register_buffer("weights", torch.zeros(setting.target_size))

    def study(self, source: SourcePool) -> None:
        if self.dense:
            self.source.fill(source.clouds(self.dense), self.ground > 0)

    def start(self, target: TargetPool) -> None:
        if self.dense:
            self.target.fill(target.clouds(self.dense), self.ground > 0)

    def transform(self, batch: Batch) -> Batch:
        size, points = len(batch.source), self.setting.points
        if self.setting.encoded and not self.ground:
            return batch
        if self.setting.encoded:
            chosen = torch.rand(size, 1, 1, device=batch.source.device) < self.ground
            return replace(batch, source=batch.source_copies["lifted"].where(chosen, batch.source))
        source = self.source(batch.source_indices, points)
        target = self.target(batch.target_indices, points)
        own = Parted(*map(torch.cat, zip(source, target, strict=True)))
        hosts = Parted(*(torch.cat([part, part.roll(1, 0)]) for part in target))
        seen = self.setting.recipe.augment(transplant(own, hosts, self.ground, self.reshape))
        return replace(batch, source=seen[:size], target=seen[size:])

    def renew(self, target: TargetPool, network: Network) -> None:
        recipe, classes = self.setting.recipe, self.setting.classes
        self.beliefs /= 2
        for clouds in self._views(target):
            _, logits = target.predict(network, recipe.augment(clouds))
            self.beliefs += logits[:, :classes].softmax(1)
        assert target.plants is not None
        beliefs = within_plants(F.normalize(self.beliefs, p=1), target.plants, self.pull)
        self.labels.copy_(with_reserves(beliefs, recipe.label_smoothing, self.reserve))
        rarity = len(self.labels) / F.one_hot(self.labels, classes).sum(0)[self.labels]
        weights = rarity.clamp(max=3 * classes).sqrt()
        self.weights.copy_(weights / weights.mean())

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The label and the weight of each target row."""
        return self.labels[batch.target_indices], self.weights[batch.target_indices]

    def _views(self, target: TargetPool) -> list[Tensor]:
        if self.setting.encoded:
            # An encoder has never seen the source's plants in the target's ground.
            return [target.copy("lifted") if self.ground else target.clouds()]
        drawn = self.target(
            torch.arange(len(self.labels), device=self.labels.device), self.setting.points
        )
        return [drawn.clouds, in_unit_sphere(drawn.plants)]


def within_plants(shares: Tensor, plants: Tensor, pull: float) -> Tensor:
    """Move each scan's probabilities toward its plant's mean, where surer scans count for more."""
    sureness = shares.amax(1, keepdim=True) - 1 / shares.shape[1] + 1e-3
    votes = torch.zeros_like(shares).index_add_(0, plants, shares * sureness)[plants]
    return shares.lerp(votes / votes.sum(1, keepdim=True), pull)


def with_reserves(probabilities: Tensor, smoothing: float, reserve: float) -> Tensor:
    """Each row's likeliest class, but no class gets less than `reserve` of its estimated share.

    A class that always comes second would otherwise be lost. One that the target lacks dwindles
    with each renewal, since its estimate is cut every time.
    """
    rows, classes = probabilities.shape
    shares = (probabilities.mean(0) - smoothing / classes).clamp(min=0)
    labels = probabilities.argmax(1)
    for label in shares.argsort(descending=True):
        due = int(reserve * rows * shares[label] / shares.sum().clamp(min=1e-6))
        margins = probabilities[:, label] - probabilities.amax(1)
        if (labels == label).sum() < due:
            labels[margins.topk(due).indices] = label
    return labels
