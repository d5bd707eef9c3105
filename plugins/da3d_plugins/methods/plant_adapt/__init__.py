from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from da3d_bench.nn.losses import diversity, entropy
from da3d_bench.plugin import Batch, LogUniform, Method, Outputs, TargetPool, Uniform, option
from da3d_plugins.methods.plant_adapt.ground import find_ground, in_unit_sphere, without
from da3d_plugins.methods.plant_adapt.transplant import transplant

# Earlier labels are often all of one class, and self-training then keeps them so.
FIRST_LABELS_AT = 0.3
DENSE_POINTS = 2048
DENSE_CLOUDS_AT_ONCE = 256


def _share(default: float, help: str) -> float:
    return option(default, help, at_least=0, at_most=1, search=Uniform(0, 1))


class PlantAdapt(Method):
    """Transplants labelled plants into the target's ground and proportions, and self-trains.

    L = CE(transplanted source) + weight · CE(target, ŷ)
        + information · ramp · (mean H(p_t) − H(mean p_t))

    The labels ŷ are renewed ten times, from a third of the way on. Each scan is judged as it is
    and lifted from its ground, then the judgements are averaged over time and within each plant.
    A class counts by the inverse square root of its share of ŷ.
    """

    reference = "This project"
    objectives = ("classification",)
    limitation = "it keeps one pseudo-label for each scan"
    refreshes = 15
    uses_plant_ids = True
    capturable = True
    transform_order = "first"
    weight: float = option(
        1.0, "Weight of the pseudo-labels.", at_least=0, search=LogUniform(0.3, 3)
    )
    ground: float = _share(0.7, help="The share of plants that move into a target scan's ground.")
    reshape: float = _share(0.5, help="The share of plants that are given another habit.")
    plant: float = _share(0.7, help="How far the other scans of its plant pull a scan's label.")
    information: float = option(
        0.3, "Weight of the term for sure and varied predictions.", at_least=0
    )

    beliefs: Tensor
    labels: Tensor
    label_weights: Tensor

    def build(self) -> None:
        scans = self.setting.target_size
        self.register_buffer("beliefs", torch.zeros(scans, self.setting.classes))
        self.register_buffer("labels", torch.zeros(scans, dtype=torch.long))
        self.register_buffer("label_weights", torch.zeros(scans))

    def transform(self, batch: Batch) -> Batch:
        size, plain = len(batch.source), batch.target_plain
        clouds, hosts = torch.cat([batch.source, plain]), torch.cat([plain, plain.roll(1, 0)])
        seen = self.setting.recipe.augment(transplant(clouds, hosts, self.ground, self.reshape))
        return replace(batch, source=seen[:size], target=seen[size:])

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Tensor]:
        logits, scans = outputs.target_logits, batch.target_indices
        smoothing = self.setting.recipe.label_smoothing
        wrong = F.cross_entropy(
            logits, self.labels[scans], reduction="none", label_smoothing=smoothing
        )
        doubt = entropy(logits).mean() - diversity(logits)
        return {
            "pseudo_label": self.weight * (wrong * self.label_weights[scans]).mean(),
            "information": self.information * batch.ramp * doubt,
        }

    def refresh(self, target: TargetPool, progress: float) -> None:
        if progress < FIRST_LABELS_AT or not self.weight or target.plants is None:
            return
        augment, classes = self.setting.recipe.augment, self.setting.classes
        self.beliefs /= 2
        for clouds in (target.clouds(), self._lifted(target)):
            _, logits = target.predict(self.network, augment(clouds))
            self.beliefs += logits[:, :classes].softmax(1)
        shares = within_plants(F.normalize(self.beliefs, p=1), target.plants, self.plant)
        self.labels.copy_(shares.argmax(1))
        rarity = len(self.labels) / F.one_hot(self.labels, classes).sum(0)[self.labels]
        weights = rarity.clamp(max=3 * classes).sqrt()
        self.label_weights.copy_(weights / weights.mean())

    def _lifted(self, target: TargetPool) -> Tensor:
        """The plants alone. Ground can take most of a draw, so they come from a denser one."""
        points = self.setting.points
        if not self.ground:
            return target.clouds()
        dense = target.clouds(max(points, DENSE_POINTS)).split(DENSE_CLOUDS_AT_ONCE)
        return in_unit_sphere(torch.cat([without(c, find_ground(c)[0], points) for c in dense]))


def within_plants(shares: Tensor, plants: Tensor, pull: float) -> Tensor:
    """Move each scan's probabilities toward its plant's mean, where surer scans count for more."""
    sureness = shares.amax(1, keepdim=True) - 1 / shares.shape[1] + 1e-3
    votes = torch.zeros_like(shares).index_add_(0, plants, shares * sureness)[plants]
    return shares.lerp(votes / votes.sum(1, keepdim=True), pull)
