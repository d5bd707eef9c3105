"""plant_adapt's work in segmentation: a label for each point, at first from its shape."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from da3d_bench.data.clouds import evenly
from da3d_bench.plugin import Batch, Network, Setting, SourcePool, TargetPool
from da3d_plugins.methods.plant_adapt.ground import ground_of
from da3d_plugins.methods.plant_adapt.shape import FEWEST_POINTS, MEASURES, measure_shape

FEWEST_ANCHORS = 1024
STUDIED_SCANS = 48
REFITS = 2
SHRINKAGE = 0.5
# The rule's logits are several times those of a network that trains with label smoothing.
RULE_SCALE = 1 / 7
TINY = 1e-6


class PointJudge(nn.Module):
    """Labels a fixed draw of each scan, its anchors. Any other point follows the nearest anchor."""

    rule: Tensor
    anchors: Tensor
    by_shape: Tensor
    beliefs: Tensor

    def __init__(self, setting: Setting, shape: float) -> None:
        super().__init__()
        self.setting, self.shape = setting, shape
        self.count = -(-FEWEST_ANCHORS // setting.points) * setting.points
        rows = setting.target_size, self.count
        self.register_buffer("rule", torch.zeros(MEASURES + 2, setting.classes))
        self.register_buffer("anchors", torch.zeros(*rows, 3))
        self.register_buffer("by_shape", torch.zeros(*rows, setting.classes))
        self.register_buffer("beliefs", torch.zeros(*rows, setting.classes))

    def study(self, source: SourcePool) -> None:
        clouds, labels = source.clouds(self.count), source.labels(self.count)
        some = evenly(len(clouds), STUDIED_SCANS).tolist()
        measures, labels = domain_measures(clouds[some]), labels[some].flatten()
        members = F.one_hot(labels[labels >= 0], self.setting.classes).float()
        self.rule.copy_(linear_rule(measures[labels >= 0], members))

    def start(self, target: TargetPool) -> None:
        self.anchors.copy_(target.clouds(self.count))
        if not self.shape:
            return
        logits = refitted_logits(self.rule, domain_measures(self.anchors))
        self.by_shape.copy_(logits.view_as(self.by_shape))
        self.beliefs.copy_(self.by_shape.softmax(2))

    def renew(self, target: TargetPool, network: Network) -> None:
        pieces = self.setting.recipe.augment(self.anchors).view(-1, self.setting.points, 3)
        logits = torch.cat([target.predict(network, some)[1] for some in pieces.split(64)])
        logits = logits.view_as(self.beliefs) + self.shape * RULE_SCALE * self.by_shape
        self.beliefs.div_(2).add_(logits.softmax(2))

    def transform(self, batch: Batch) -> Batch:
        return batch

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The label and the weight of each target row."""
        scans = batch.target_indices
        nearest = torch.cdist(batch.target_plain, self.anchors[scans]).argmin(2)
        belief, labels = self.beliefs[scans[:, None], nearest].flatten(0, 1).max(1)
        return labels, (belief > 0).float()


def linear_rule(measures: Tensor, members: Tensor) -> Tensor:
    """Linear discriminant analysis of the rows (n, D), given each one's share of each class (n, K).

    The weights (D + 1, K) end with the biases, which hold the logarithm of each class's share.
    """
    counts = members.sum(0) + TINY
    means = measures.T @ members / counts
    spread = (measures.T @ measures - means * counts @ means.T) / len(measures)
    spread = (1 - SHRINKAGE) * spread + (SHRINKAGE * spread.diag() + 0.01).diag()
    weights = torch.linalg.solve(spread, means)
    biases = (counts / counts.sum()).log() - (means * weights).sum(0) / 2
    return torch.cat([weights, biases[None]])


def refitted_logits(rule: Tensor, measures: Tensor) -> Tensor:
    """The rule is fitted again to its own answers, which estimates the organs' new shares."""
    for _ in range(REFITS):
        rule = linear_rule(measures, (measures @ rule[:-1] + rule[-1]).softmax(1))
    return measures @ rule[:-1] + rule[-1]


def domain_measures(clouds: Tensor) -> Tensor:
    """A row for each point: its shape, standardised over the domain, and whether it is ground."""
    ground = ground_of(clouds).cpu().numpy()
    measured = ~ground & ((~ground).sum(1, keepdims=True) >= FEWEST_POINTS)
    rows = np.zeros((*ground.shape, MEASURES), np.float32)
    for cloud, own, plant in zip(clouds.cpu().numpy(), rows, measured, strict=True):
        if plant.any():
            own[plant] = measure_shape(cloud[plant])
    if len(plants := rows[measured]):
        rows[measured] = (plants - plants.mean(0)) / (plants.std(0) + TINY)
    return torch.from_numpy(np.dstack([rows, ground])).flatten(0, 1).to(clouds)
