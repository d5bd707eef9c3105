"""What a method is given. Nothing here can hold a target label."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

import torch
from torch import Tensor, nn

from da3d_bench.plugin.objective import CLASSIFICATION, Objective
from da3d_bench.plugin.recipe import Recipe


@dataclass(frozen=True)
class Setting:
    """What a method may know of its run."""

    classes: int
    kind: str
    """`closed`, `partial` or `open`."""
    points: int
    steps: int
    batch_size: int
    target_size: int
    """The number of unlabelled target scans."""
    recipe: Recipe
    objective: Objective = CLASSIFICATION
    source_size: int = 0
    """The number of labelled source scans."""
    encoded: bool = False
    """The backbone is an `Encoder`, so embeddings (B, views, width) stand in for all clouds."""
    specimen: str = "plant"
    """What was scanned, as the task declares it."""


@dataclass(frozen=True)
class Batch:
    """Augmented clouds (B, N, 3). A domain that the method does not use has B = 0."""

    source: Tensor
    source_labels: Tensor
    """One for each source row of `Outputs`. A point that does not count has −1."""
    target: Tensor
    target_plain: Tensor
    """The same target points without augmentation."""
    target_indices: Tensor
    """Each target cloud's stable position in the `TargetPool`."""
    progress: Tensor
    """A scalar that goes from 0 to 1 over the run."""
    source_indices: Tensor = field(default_factory=lambda: torch.empty(0).long(), kw_only=True)
    """Each source cloud's stable position, from 0 to `Setting.source_size`."""
    source_copies: Mapping[str, Tensor] = field(default_factory=dict, kw_only=True)
    target_copies: Mapping[str, Tensor] = field(default_factory=dict, kw_only=True)
    """With an encoder, the embeddings of the same scans after each of `Method.copies`."""

    def tensors(self) -> dict[str, Tensor]:
        """The fields that hold one tensor each."""
        return {name: value for name, value in vars(self).items() if isinstance(value, Tensor)}

    @property
    def ramp(self) -> Tensor:
        """2 / (1 + exp(−10 · progress)) − 1: DANN's schedule, from 0 to nearly 1."""
        return torch.tanh(5 * self.progress)


@dataclass(frozen=True)
class Outputs:
    """The network's outputs for a batch's source clouds, followed by its target clouds.

    There is a row for each cloud, or in segmentation for each point, cloud after cloud.
    """

    features: Tensor
    logits: Tensor
    source_size: int
    """The number of source rows."""

    @property
    def source_features(self) -> Tensor:
        return self.features[: self.source_size]

    @property
    def target_features(self) -> Tensor:
        return self.features[self.source_size :]

    @property
    def source_logits(self) -> Tensor:
        return self.logits[: self.source_size]

    @property
    def target_logits(self) -> Tensor:
        return self.logits[self.source_size :]


class ScanPool(Protocol):
    """All the training scans of one domain."""

    def clouds(self, points: int | None = None) -> Tensor:
        """Evaluation's fixed draw of every scan, (n, N, 3), or one of another number of points."""

    def copy(self, name: str) -> Tensor:
        """With an encoder, every scan's embedding after this one of `Method.copies`."""

    def predict(self, network: nn.Module, clouds: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The rows of features and logits of every scan, or of `clouds`, in evaluation mode."""


class TargetPool(ScanPool, Protocol):
    """The whole unlabelled target, in a shuffled order that is fixed for the run."""

    plants: Tensor | None
    """A number for each scan's plant, if the method declares `uses_plant_ids`."""


class SourcePool(ScanPool, Protocol):
    """The whole labelled source, in the order of `Batch.source_indices`."""

    def labels(self, points: int | None = None) -> Tensor:
        """(n,), or in segmentation (n, N) for `clouds(points)`, with −1 where none counts."""
