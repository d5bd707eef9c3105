"""What a network is trained to answer: one label for each cloud, or one for each point.

Either way its outputs are rows, so one loop and most losses serve both.
"""

from collections.abc import Mapping
from typing import ClassVar, NamedTuple

from torch import Tensor
from torch.nn import functional as F

from da3d_bench.plugin.backbone import Backbone, Network, PointRows
from da3d_bench.plugin.encoder import Encoder
from da3d_bench.plugin.recipe import Recipe

IGNORED = -1
"""The label of a row that counts in no loss and no score."""


class Budget(NamedTuple):
    points: int
    steps: int
    batch_size: int
    """Clouds from each domain."""


class Objective:
    name: ClassVar[str]
    per_point: ClassVar[bool]
    """Whether a cloud of N points gives N rows, and not one."""
    metric: ClassVar[str]
    """The score that ranks."""
    budgets: ClassVar[Mapping[str, Budget]]
    recipe: ClassVar[Mapping[str, object]] = {}
    """The training options whose defaults differ from those of `Recipe`."""

    def skip_reason(self, backbone: type[Backbone]) -> str | None:
        return None

    def network(self, backbone: Backbone, outputs: int) -> Network:
        raise NotImplementedError

    def loss(self, logits: Tensor, labels: Tensor, recipe: Recipe) -> Tensor:
        """Of labelled rows."""
        raise NotImplementedError


class Classification(Objective):
    name, per_point, metric = "classification", False, "balanced_accuracy"
    budgets: ClassVar = {"quick": Budget(256, 300, 16), "full": Budget(1024, 2000, 32)}

    def network(self, backbone: Backbone, outputs: int) -> Network:
        return Network(backbone, outputs)

    def loss(self, logits: Tensor, labels: Tensor, recipe: Recipe) -> Tensor:
        return F.cross_entropy(logits, labels, label_smoothing=recipe.label_smoothing)


class Segmentation(Objective):
    name, per_point, metric = "segmentation", True, "miou"
    budgets: ClassVar = {"quick": Budget(512, 300, 8), "full": Budget(2048, 2000, 16)}
    recipe: ClassVar = {
        "lr": 5e-3,
        "balance_classes": False,
        "joint_pass": False,
        "target_statistics": True,
    }

    def skip_reason(self, backbone: type[Backbone]) -> str | None:
        if issubclass(backbone, Encoder):
            return "a frozen encoder describes whole scans, so it cannot segment"
        hooks = ("decode", "forward_points")
        if any(getattr(backbone, hook) is not getattr(Backbone, hook) for hook in hooks):
            return None
        return "the backbone cannot segment, since it has neither `decode` nor `forward_points`"

    def network(self, backbone: Backbone, outputs: int) -> Network:
        return Network(PointRows(backbone), outputs)

    def loss(self, logits: Tensor, labels: Tensor, recipe: Recipe) -> Tensor:
        smoothing, counted = recipe.label_smoothing, (labels != IGNORED).sum().clamp(min=1)
        each = F.cross_entropy(
            logits, labels, ignore_index=IGNORED, reduction="none", label_smoothing=smoothing
        )
        return each.sum() / counted


CLASSIFICATION, SEGMENTATION = Classification(), Segmentation()
OBJECTIVES = {objective.name: objective for objective in (CLASSIFICATION, SEGMENTATION)}
