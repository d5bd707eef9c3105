"""A few steps of a method in the real training loop, with its logits bent and its updates seen."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from da3d_bench.kit.checks.probes import POINTS, clouds, differing, expect_shape, some
from da3d_bench.kit.checks.suite import CPU, Fault
from da3d_bench.plugin.backbone import Network, create_backbone
from da3d_bench.plugin.batch import Batch, Outputs, Setting
from da3d_bench.plugin.method import Losses, Method
from da3d_bench.plugin.objective import IGNORED, Objective
from da3d_bench.plugin.recipe import Recipe
from da3d_bench.training.batches import Pool
from da3d_bench.training.loop import Trainer

STEPS = 5
MOST_STAGES = 3
"""Stages then begin at steps 0, 1 and 3, so the last step must do with what is remembered."""


def varied(logits: Tensor) -> Tensor:
    """Some rows confident and some not, as after training, so that selections are not empty."""
    centred = logits - logits.mean(0)
    return 6 * centred / (centred.square().mean().sqrt() + 1e-12)


def _certain(classes: Tensor, logits: Tensor) -> Tensor:
    return 1000.0 * (2 * nn.functional.one_hot(classes, logits.shape[-1]) - 1)


HARD_LOGITS: dict[str, Callable[[Tensor], Tensor]] = {
    "logits of ±1,000": lambda logits: _certain(varied(logits).argmax(-1), logits),
    "no confident prediction": torch.zeros_like,
    "one class predicted for everything": lambda z: _certain(z.argmax(-1) * 0, z),
}


@dataclass(frozen=True)
class MethodUnderTest:
    method: type[Method]
    options: Mapping[str, object]
    backbone: str
    backbone_options: Mapping[str, object]
    objective: Objective


@dataclass(frozen=True)
class Conditions:
    kind: str
    classes: int = 5
    batch_size: int = 6
    scans: int = 12
    target_seed: int = 1
    joint_pass: bool = True
    logits: Callable[[Tensor], Tensor] | None = None
    """Replaces the value of every logit. Gradients still pass."""


class Trial:
    def __init__(self, tested: MethodUnderTest, conditions: Conditions) -> None:
        torch.manual_seed(0)
        has_unknown = tested.method.predicts_unknown and conditions.kind == "open"
        self.outputs = conditions.classes + has_unknown
        backbone = create_backbone(tested.backbone, **tested.backbone_options)
        setting = Setting(
            classes=conditions.classes,
            kind=conditions.kind,
            points=POINTS,
            steps=STEPS,
            batch_size=conditions.batch_size,
            target_size=conditions.scans,
            recipe=Recipe(**{"joint_pass": conditions.joint_pass, **tested.objective.recipe}),
            objective=tested.objective,
            source_size=conditions.scans,
        )
        network = tested.objective.network(backbone, self.outputs)
        self.method = tested.method(network, setting, **tested.options)
        for method in (part for part in self.method.modules() if isinstance(part, Method)):
            vars(method)["refreshes"] = min(method.refreshes, MOST_STAGES)
        self._bent = self._bend(conditions.logits) if conditions.logits else []
        numbers = np.arange(conditions.scans)
        source = _pool(conditions.scans, 0, labels=numbers % conditions.classes)
        if tested.objective.per_point:
            labels = np.random.default_rng(0).integers(IGNORED, setting.classes, len(source.points))
            source = replace(source, point_labels=labels)
        target = _pool(conditions.scans, conditions.target_seed, plants=numbers // 2)
        self.trainer = Trainer(self.method, source, target, 0, CPU)
        self.reported = self.method.reported_network()
        """Asked for once, before the first step, as a run does."""

        self.terms: list[str] = []
        self.constant_terms: set[str] = set()
        """Terms that had a value but no gradient."""
        self.updated: set[Tensor] = set()
        self._step, self._losses = self.method.step, self.method.losses
        vars(self.method).update(step=self._watched_step, losses=self._watched_losses)
        for optimizer in self.trainer.stepper.optimizers:
            optimizer.register_step_pre_hook(self._before_update)

    def run(self, until: int = STEPS) -> "Trial":
        next(self.trainer.train({until}))
        return self

    def straighten(self) -> Network:
        """The reported network, with its own logits again."""
        for hook in self._bent:
            hook.remove()
        return self.reported

    def state(self) -> dict[str, Tensor]:
        """Also the reported network's, which a faulty method may keep outside its own."""
        return self.method.state_dict() | self.reported.state_dict(prefix="reported_network().")

    def _bend(self, bent: Callable[[Tensor], Tensor]) -> list[Any]:
        def bend(_: nn.Module, __: object, logits: Tensor) -> Tensor:
            return logits - logits.detach() + bent(logits.detach())

        return [
            layer.register_forward_hook(bend)
            for layer in self.method.modules()
            if isinstance(layer, nn.Linear) and layer.out_features == self.outputs
        ]

    def _watched_losses(self, batch: Batch, outputs: Outputs) -> Losses:
        return self._checked("losses", self._losses(batch, outputs))

    def _watched_step(self, batch: Batch, optimizers: list[Optimizer]) -> Losses:
        before = {name: tensor.clone() for name, tensor in batch.tensors().items()}
        terms = self._checked("step", self._step(batch, optimizers))
        if changed := differing(before, batch.tensors()):
            advice = (
                "Work on a copy, and return `dataclasses.replace(batch, ...)` from `transform`."
            )
            raise Fault(f"It changed the batch's {some(changed)} in place.", advice)
        self.terms = list(terms)
        # A method's own `step` may well return its terms detached.
        if type(self.method).step is Method.step:
            self.constant_terms |= {n for n, t in terms.items() if t != 0 and not t.requires_grad}
        return terms

    def _checked(self, hook: str, terms: Losses) -> Losses:
        if not isinstance(terms, dict):
            raise Fault(f"`{hook}` returned a {type(terms).__name__}, not a dict of named terms.")
        for name, term in terms.items():
            expect_shape(f"The term `{name}`", term, ())
        if broken := [name for name, term in terms.items() if not term.isfinite()]:
            raise NotFinite(f"the term {some(broken)}")
        return terms

    def _before_update(self, optimizer: Optimizer, *_: object) -> None:
        held = [weight for group in optimizer.param_groups for weight in group["params"]]
        gradients = {weight: weight.grad for weight in held if weight.grad is not None}
        self.updated |= gradients.keys()
        if not all(gradient.sum().isfinite() for gradient in gradients.values()):
            raise NotFinite("the gradient")


class NotFinite(Fault):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"It made {what} NaN or infinite.",
            "Use log_softmax, not the log of a softmax; divide a masked sum by a count clamped to "
            "1, rather than take the mean of a selection; add an epsilon under a root.",
        )


def _pool(scans: int, seed: int, **known: Any) -> Pool:
    size = 2 * POINTS
    points = clouds(scans, size, seed).flatten(0, 1).numpy()
    return Pool(points, np.arange(scans) * size, np.full(scans, size), **known)
