"""The method interface. A method says what loss a batch gives; the core does the rest."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.optim import Optimizer

from da3d_bench.errors import Da3dError
from da3d_bench.plugin.backbone import Backbone, Network
from da3d_bench.plugin.batch import Batch, Outputs, Setting, SourcePool, TargetPool
from da3d_bench.plugin.encoder import Encoder
from da3d_bench.plugin.options import Configurable

Losses = dict[str, Tensor]
Edit = Callable[[Tensor], Tensor]

SAMPLED_POINTS = 16


@dataclass(frozen=True)
class View:
    """More clouds for the step. They join the target's pass, so that batch norm is the same for
    both, unless it is to save the target's statistics: then each view passes alone."""

    clouds: Tensor
    loss: Callable[[Outputs, Outputs], Tensor]
    """A weighted term, from the batch's outputs and those of `clouds`."""


class Method(nn.Module, Configurable):
    """Most methods override `losses` alone. State belongs in parameters and buffers, which is
    what lets an interrupted run resume."""

    reference: ClassVar[str] = ""
    objectives: ClassVar[tuple[str, ...]] = ("classification", "segmentation")
    """Those that it can be used for. Elsewhere it is skipped, with `limitation` as the reason."""
    limitation: ClassVar[str] = ""
    uses_source: ClassVar[bool] = True
    uses_target: ClassVar[bool] = True
    starts_from: ClassVar[str | None] = None
    """The method whose trained network this one adapts, usually `source_only`."""
    refreshes: ClassVar[int] = 0
    """How many evenly spaced times `refresh` is called, the first before the first step."""
    transform_order: ClassVar[Literal["first", "any", "last"]] = "any"
    """Where `transform` must come in a sum of methods: first if it starts again from
    `target_plain`, and last if a loss needs the network to see exactly the clouds that it made."""
    predicts_unknown: ClassVar[bool] = False
    """In an open-set task, the network gets one more output, for "unknown"."""
    alters_network: ClassVar[bool] = False
    """`build` changes the network's layers, so loading a saved model needs this method."""
    uses_plant_ids: ClassVar[bool] = False
    reads_target_labels: ClassVar[bool] = False
    """The labelled clouds are the target's. Such a row is a reference and is never ranked."""
    capturable: ClassVar[bool] = False
    """A step has fixed shapes, never waits for the GPU, and keeps all its state in tensors that it
    updates in place, so a CUDA graph can replay it. A subclass must declare this again."""

    def __init__(self, network: Network, setting: Setting, **options: object) -> None:
        super().__init__()
        self.network = network
        self.setting = replace(setting, encoded=isinstance(network.backbone, Encoder))
        self.configure(options)
        # A method's own modules leave the random stream alone, so that ablations stay paired.
        with torch.random.fork_rng([]):
            self.build()

    @classmethod
    def skip_reason(cls, backbone: type[Backbone], kind: str) -> str | None:
        """Why this cannot work with the backbone, or on this kind of task, if it cannot."""
        return None

    @classmethod
    def needs_points(cls) -> bool:
        """Whether it edits points at each step, which an encoder is too slow to follow."""
        # Inherited copies were not made for a subclass's own edits.
        hooks = (vars(owner).keys() & {"transform", "views", "copies"} for owner in cls.__mro__)
        return "copies" not in next(filter(None, hooks))

    def build(self) -> None:
        """Create any extra modules. `network`, `setting` and the options are already set."""

    def losses(self, batch: Batch, outputs: Outputs) -> Losses:
        """The weighted terms, by name, that are added to the source loss."""
        return {}

    def views(self, batch: Batch) -> dict[str, View]:
        """The terms, by name, that need the network to see other clouds than the batch's."""
        return {}

    def source_loss(self, batch: Batch, outputs: Outputs) -> Tensor:
        objective, recipe = self.setting.objective, self.setting.recipe
        return objective.loss(outputs.source_logits, batch.source_labels, recipe)

    def transform(self, batch: Batch) -> Batch:
        """Change the clouds before the network sees them. Leave the given tensors as they are."""
        return batch

    def copies(self) -> dict[str, Edit]:
        """With an encoder: edits, by name, from one whole cloud (1, N, 3) to another (1, M, 3).

        Each is made once for each scan, on the CPU, with a seed from the scan and the name.
        """
        return {}

    def rows(self, clouds: Tensor) -> int:
        """How many rows of `Outputs` these clouds give."""
        return clouds.shape[:2].numel() if self.setting.objective.per_point else len(clouds)

    def sampled(self, outputs: Outputs) -> Outputs:
        """The rows of about 16 points of each cloud, for a loss too costly for every point.

        Where each cloud has one row, these are the same outputs.
        """
        if not self.setting.objective.per_point:
            return outputs
        points = self.setting.points
        features, logits = (
            rows.unflatten(0, (-1, points))[:, :: max(1, points // SAMPLED_POINTS)]
            for rows in (outputs.features, outputs.logits)
        )
        source_size = outputs.source_size // points * logits.shape[1]
        return Outputs(features.flatten(0, 1), logits.flatten(0, 1), source_size)

    def passes(self, batch: Batch) -> Iterator[Tensor]:
        """The source and target clouds, grouped as they go through the network.

        Send each group through the backbone before taking the next, since batch norm may be told
        meanwhile not to save its statistics.
        """
        domains = [clouds for clouds in (batch.source, batch.target) if len(clouds)]
        recipe = self.setting.recipe
        if recipe.joint_pass:
            domains = [torch.cat(domains)]
        elif recipe.target_statistics and len(domains) == 2:
            with unsaved_statistics(self.network):
                yield domains.pop(0)
        yield from domains

    def forward(self, batch: Batch) -> Outputs:
        features = [self.network.backbone(clouds) for clouds in self.passes(batch)]
        logits = [self.network.head(rows) for rows in features]
        return Outputs(torch.cat(features), torch.cat(logits), self.rows(batch.source))

    def make_optimizers(self) -> list[Optimizer]:
        """The core decays their learning rates. It calls this once the method is on its device."""
        return [self.setting.recipe.optimizer(p for p in self.parameters() if p.requires_grad)]

    def step(self, batch: Batch, optimizers: list[Optimizer]) -> Losses:
        """One update. It returns the same terms every time, for the curves."""
        with explaining_rows(self):
            batch = self.transform(batch)
            views = self.views(batch)
            outputs, *seen = self._outputs(batch, [view.clouds for view in views.values()])
            terms = {"source": self.source_loss(batch, outputs)} if self.uses_source else {}
            terms |= self.losses(batch, outputs)
            for (name, view), of_view in zip(views.items(), seen, strict=True):
                terms[name] = view.loss(outputs, of_view) + terms.get(name, 0)
        descend(terms, optimizers)
        return terms

    def after_step(self, batch: Batch) -> None:
        """Called after each update, without gradients: the place to move a teacher's weights."""

    def reported_network(self) -> Network:
        """The network that is scored and saved. It may be a teacher with the same layers."""
        return self.network

    def study(self, source: SourcePool) -> None:
        """Look at the whole labelled source, once, before the first step and `refresh`."""

    def refresh(self, target: TargetPool, progress: float) -> None:
        """Look at the whole unlabelled target, as a stage begins."""

    def refresh_steps(self) -> set[int]:
        """The steps before which `refresh` is called."""
        return {self.setting.steps * n // self.refreshes for n in range(self.refreshes)}

    def _outputs(self, batch: Batch, views: list[Tensor]) -> list[Outputs]:
        """The batch's outputs, then each view's. The views go through `forward` as target."""
        if not views:
            return [self(batch)]
        if self.setting.recipe.target_statistics and not self.setting.recipe.joint_pass:
            outputs, no_source = self(batch), replace(batch, source=batch.source[:0])
            with unsaved_statistics(self.network):
                return [outputs, *(self(replace(no_source, target=view)) for view in views)]
        joint = self(replace(batch, target=torch.cat([batch.target, *views])))
        sizes = [self.rows(batch.source) + self.rows(batch.target), *map(self.rows, views)]
        own, *others = zip(joint.features.split(sizes), joint.logits.split(sizes), strict=True)
        return [
            replace(joint, features=own[0], logits=own[1]),
            *(Outputs(features, logits, 0) for features, logits in others),
        ]


@contextmanager
def explaining_rows(method: Method) -> Iterator[None]:
    """Where shapes clash in segmentation, say what a method made for whole clouds must declare."""
    try:
        yield
    except (RuntimeError, ValueError, IndexError) as error:
        if not (method.setting.objective.per_point and re.search("size|shape", str(error))):
            raise
        raise Da3dError(
            f"{type(method).__name__} failed with: {str(error).rstrip('.')}. In segmentation, the "
            "outputs have a row for each point, while `target_indices` and `len(batch.source)` "
            "count clouds. If the method needs one row for each cloud, give it "
            '`objectives = ("classification",)` and a `limitation` that says why.'
        ) from error


def batch_norms(network: nn.Module) -> list[_BatchNorm]:
    return [layer for layer in network.modules() if isinstance(layer, _BatchNorm)]


@contextmanager
def unsaved_statistics(network: nn.Module) -> Iterator[None]:
    """Batch norm still normalises by the batch, but its running statistics stay as they are."""
    norms = batch_norms(network)
    momenta = [norm.momentum for norm in norms]
    for norm in norms:
        norm.momentum = 0.0
    try:
        yield
    finally:
        for norm, momentum in zip(norms, momenta, strict=True):
            norm.momentum = momentum


def descend(terms: Losses, optimizers: list[Optimizer]) -> None:
    """Take one step of these optimisers down the sum of the terms, from fresh gradients."""
    for optimizer in optimizers:
        optimizer.zero_grad()
    torch.stack(list(terms.values())).sum().backward()
    for optimizer in optimizers:
        optimizer.step()
