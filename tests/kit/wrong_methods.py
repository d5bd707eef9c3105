"""Methods that are wrong on purpose: class → (the check that must fail, words of its message)."""

from copy import deepcopy

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from da3d_bench.plugin import LogUniform, Method, option

WRONG = {}


def fails(check, *words):
    def note(plugin):
        WRONG[plugin] = (check, words)
        return plugin

    return note


class Sound(Method):
    def losses(self, batch, outputs):
        return {"term": self.term(batch, outputs)}

    def term(self, batch, outputs):
        return outputs.target_features.square().mean()


@fails("options", "weight cannot be 10", "`search`")
class SearchesOutOfBounds(Sound):
    weight: float = option(0.5, "Of the term.", at_most=1, search=LogUniform(0.1, 10))


@fails("shapes", "`term` is (6,)", "scalar")
class ForgetsTheMean(Sound):
    def term(self, batch, outputs):
        return outputs.target_features.sum(1)


@fails("shapes", "returned a Tensor", "dict")
class ReturnsNoDict(Sound):
    def losses(self, batch, outputs):
        return self.term(batch, outputs)


@fails("shapes", "RuntimeError at wrong_methods.py:", "out_features")
class AssumesAWidth(Sound):
    def term(self, batch, outputs):
        return (outputs.target_features @ torch.ones(1024)).mean()


@fails("shapes", "the same terms at every step")
class AddsATermLater(Sound):
    def losses(self, batch, outputs):
        return super().losses(batch, outputs) if batch.progress > 0.5 else {}


@fails("shapes", "`target` in place", "copy")
class DeformsInPlace(Sound):
    def transform(self, batch):
        batch.target.mul_(2)
        return batch


@fails("shapes", "never called", "`refreshes`")
class NeverRefreshes(Sound):
    def refresh(self, target, progress):
        target.clouds()


@fails("shapes", "@classmethod")
class SkipsAsAnInstance(Sound):
    def skip_reason(self, backbone, kind):
        return None


@fails("finite", "±1,000", "`term`", "log_softmax")
class TakesTheLogOfZero(Sound):
    def term(self, batch, outputs):
        shares = outputs.target_logits.softmax(1)
        return -(shares * shares.log()).sum(1).mean()


@fails("finite", "the gradient")
class TakesTheRootOfZero(Sound):
    def term(self, batch, outputs):
        return outputs.target_logits.softmax(1).sqrt().mean()


@fails("finite", "no confident prediction", "mean of a selection")
class AveragesAnEmptySelection(Sound):
    def term(self, batch, outputs):
        confidence, labels = outputs.target_logits.softmax(1).max(1)
        sure = confidence > 0.9
        return F.cross_entropy(outputs.target_logits[sure], labels[sure])


@fails("trained", "`unused.weight`", "requires_grad=False")
class BuildsAnUnusedLayer(Sound):
    def build(self):
        self.unused = nn.Linear(2, 2)


class WithCritic(Sound):
    def build(self):
        self.critic = nn.Linear(self.network.backbone.out_features, 1)

    def term(self, batch, outputs):
        return self.critic(outputs.target_features).square().mean()


@fails("trained", "`critic.weight`", "optimiser")
class LeavesItsCriticOutOfTheOptimiser(WithCritic):
    def make_optimizers(self):
        return [self.setting.recipe.optimizer(self.network.parameters())]


@fails("trained", "`critics[0]`", "nn.ModuleList")
class HidesALayerInAList(Sound):
    def build(self):
        self.critics = [nn.Linear(self.network.backbone.out_features, 1)]

    def term(self, batch, outputs):
        return self.critics[0](outputs.target_features).square().mean()


@fails("trained", "`dead` has no gradient", "detach")
class DetachesATerm(Sound):
    def losses(self, batch, outputs):
        return super().losses(batch, outputs) | {"dead": self.term(batch, outputs).detach()}


@fails("responds_to_target", "batch norm aside", "target_features")
class AlignsTheSourceWithItself(Sound):
    def term(self, batch, outputs):
        return outputs.source_features.square().mean()


@fails("responds_to_target", "the very same network")
class TrainsOnlyItsCritic(WithCritic):
    def term(self, batch, outputs):
        return self.critic(outputs.target_features.detach()).square().mean()


@fails("responds_to_target", "uses_target = False")
class DropsTheTarget(Method):
    def passes(self, batch):
        return [batch.source]


@fails("repeatable", "numpy")
class DrawsFromNumpy(Sound):
    def term(self, batch, outputs):
        return np.random.default_rng().random() * super().term(batch, outputs)


@fails("resuming", "loses `calls`", "buffer")
class CountsItsSteps(Sound):
    calls = 0

    def term(self, batch, outputs):
        self.calls += 1
        return self.calls * super().term(batch, outputs)


@fails("resuming", "AttributeError", "loses `labels`")
class KeepsLabelsInAnAttribute(Sound):
    refreshes = 10

    def refresh(self, target, progress):
        self.labels = target.predict(self.network)[1].argmax(1)

    def term(self, batch, outputs):
        return F.cross_entropy(outputs.target_logits, self.labels[batch.target_indices])


@fails("saving", "alters_network")
class AddsALayerInSecret(Sound):
    def build(self):
        self.network.head.insert(0, nn.LayerNorm(self.network.backbone.out_features))


@fails("saving", "other logits")
class SwapsAnActivationInSecret(Sound):
    def build(self):
        self.network.head[1] = nn.Tanh()


@fails("tiny_batches", "out of range", "clamp")
class WantsFourNeighbours(Sound):
    def term(self, batch, outputs):
        return outputs.target_features.topk(4, dim=0).values.mean()


@fails("shapes", "only in segmentation", '`objectives = ("classification",)`')
class KeepsALabelForEachScan(Sound):
    refreshes = 2

    def build(self):
        self.register_buffer("labels", torch.zeros(self.setting.target_size).long())

    def refresh(self, target, progress):
        self.labels.copy_(target.predict(self.network)[1].argmax(1))

    def term(self, batch, outputs):
        return F.cross_entropy(outputs.target_logits, self.labels[batch.target_indices])


@fails("responds_to_target", "`reported_network`", "`after_step`")
class NeverMovesItsTeacher(Sound):
    def build(self):
        self.teacher = deepcopy(self.network).requires_grad_(False)

    def reported_network(self):
        return self.teacher


@fails("resuming", "changed the result")
class HidesItsTeacher(Sound):
    def build(self):
        self.hidden = [deepcopy(self.network).requires_grad_(False)]

    def after_step(self, batch):
        for old, new in zip(self.hidden[0].parameters(), self.network.parameters(), strict=True):
            old.lerp_(new, 0.5)

    def reported_network(self):
        return self.hidden[0]
