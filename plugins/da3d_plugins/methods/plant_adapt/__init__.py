from torch import Tensor
from torch.nn import functional as F

from da3d_bench.plugin import (
    Batch,
    LogUniform,
    Method,
    Outputs,
    SourcePool,
    TargetPool,
    Uniform,
    option,
)
from da3d_bench.plugin.method import Edit
from da3d_plugins.methods.plant_adapt.ground import lifted
from da3d_plugins.methods.plant_adapt.points import PointJudge
from da3d_plugins.methods.plant_adapt.scans import ScanJudge

# Earlier labels are often all of one class, and self-training then keeps them so.
FIRST_LABELS_AT = 0.3


def _share(default: float, help: str) -> float:
    return option(default, help, at_least=0, at_most=1, search=Uniform(0, 1))


class PlantAdapt(Method):
    """Self-trains on labels that come from what all plants have in common.

    L = CE(source) + weight · CE(target, ŷ)

    The labels ŷ are renewed ten times, from a third of the way on, and averaged over time. Nothing
    assumes that the target's classes are as even as the source's.

    To classify, it transplants the labelled plants into the target's ground and proportions. Each
    target scan is judged as it is and lifted from its ground, together with its plant's other
    scans. A class counts by the inverse square root of its share of ŷ. An encoder's cached copies
    are lifted, and not transplanted.

    To segment, the first labels come from each point's shape: how narrow and round the plant is
    there, and how much of the plant it carries. The source shows which shape each organ has.
    """

    reference = "This project"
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
    reserve: float = _share(0.7, help="How much of its estimated share a class is sure to get.")
    shape: float = option(
        1.0, "In segmentation, how far a point's shape counts in its label.", at_least=0
    )

    def build(self) -> None:
        # A roof or a car would be taken for a tray or a pot.
        self.moved = self.ground if self.setting.specimen == "plant" else 0.0
        self.judge: PointJudge | ScanJudge = (
            PointJudge(self.setting, self.shape)
            if self.setting.objective.per_point
            else ScanJudge(self.setting, self.moved, self.reshape, self.plant, self.reserve)
        )

    def copies(self) -> dict[str, Edit]:
        return {"lifted": lifted} if self.moved else {}

    def transform(self, batch: Batch) -> Batch:
        return self.judge.transform(batch)

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Tensor]:
        labels, weights = self.judge(batch)
        smoothing = self.setting.recipe.label_smoothing
        wrong = F.cross_entropy(
            outputs.target_logits, labels, reduction="none", label_smoothing=smoothing
        )
        return {"pseudo_label": self.weight * (wrong * weights).mean()}

    def study(self, source: SourcePool) -> None:
        self.judge.study(source)

    def refresh(self, target: TargetPool, progress: float) -> None:
        if progress == 0:
            self.judge.start(target)
        elif progress >= FIRST_LABELS_AT and self.weight:
            self.judge.renew(target, self.network)
