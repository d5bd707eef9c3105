"""What holds for all the built-in methods."""

import copy
import inspect
import math
from functools import cache

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from da3d_bench import create_backbone
from da3d_bench.plugin import Backbone
from da3d_bench.plugin.combined import load_method
from da3d_bench.plugin.recipe import Recipe
from da3d_bench.plugin.registry import registry
from tests.methods import tiny

BACKBONES = ["pointnet", "pointnet2", "dgcnn", "pointmlp", "point_transformer"]
ADAPTING = [name for name in tiny.BUILT_IN if "weight" in load_method(name).declared_options()]
fresh_backbone = cache(create_backbone)


@pytest.mark.parametrize("name", tiny.BUILT_IN)
@pytest.mark.parametrize("backbone_name", BACKBONES)
def test_every_pair_trains_or_says_why_not(backbone_name, name):
    backbone = copy.deepcopy(fresh_backbone(backbone_name))
    if reason := load_method(name).skip_reason(type(backbone), "open"):
        assert name == "pointdan" and backbone_name != "pointnet" and "pointnet" in reason
        return
    method = tiny.make(name, backbone, steps=2)
    before = copy.deepcopy(method.network.state_dict())
    assert all(map(math.isfinite, tiny.train(method).values()))
    after = method.network.state_dict()
    assert any(not torch.equal(before[key], after[key]) for key in before)
    assert method.network.eval()(tiny.clouds(1)).isfinite().all()


def test_methods_decline_what_they_cannot_do():
    assert "per-point" in load_method("defrec_pcm").skip_reason(Backbone, "closed")
    assert "open-set" in load_method("osbp").skip_reason(Backbone, "closed")
    assert "open-set" in load_method("dann+osbp").skip_reason(Backbone, "partial")


@pytest.mark.parametrize("name", ADAPTING)
def test_each_is_documented_and_searchable(name):
    method = load_method(name)
    assert method.reference and " = " in method.__doc__
    assert any(option.search for option in method.declared_options().values())


@pytest.mark.parametrize("kind", ["method", "backbone"])
def test_whatever_cites_a_paper_says_how_it_differs(kind):
    for name in registry().names(kind):
        plugin = registry().load(kind, name)
        if plugin.reference and name != "plant_adapt":
            assert "\n\nUnlike the paper" in inspect.getdoc(plugin), name


@pytest.mark.parametrize("name", ADAPTING)
def test_the_weight_acts(name):
    options = {"threshold": 0} if name == "self_training" else {}
    on, off = tiny.weights_after(name, **options), tiny.weights_after(name, weight=0)
    assert not torch.equal(on, off)


@pytest.mark.parametrize(
    "name",
    ["dann", "entropy", "deep_coral", "mmd", "cdan", "mcc", "self_training", "contrastive", "gast"],
)
def test_weight_zero_leaves_source_bn(name):
    assert torch.equal(tiny.weights_after(name, weight=0), tiny.weights_after("source_bn"))


@pytest.mark.parametrize("name", ADAPTING)
def test_extreme_logits_and_separate_passes_keep_everything_finite(name):
    method = tiny.make(name, recipe=Recipe(joint_pass=False))
    with torch.no_grad():
        method.network.head[-1].bias[0] = 1e4
    tiny.train(method)
    assert all(value.isfinite().all() for value in method.state_dict().values())


@pytest.mark.parametrize("name", ADAPTING)
def test_the_state_dict_holds_all_that_a_run_needs_to_go_on(name):
    # Long enough that some steps after the pause use what a refresh left before it.
    first, second = (tiny.trainer(tiny.make(name, steps=40)) for _ in range(2))
    first.steps_done = 0 if first.method.refreshes == 1 else 24
    pause = first.steps_done + 1
    next(first.train([pause]))
    second.method.load_state_dict(first.method.state_dict())
    for ours, theirs in zip(second.stepper.optimizers, first.stepper.optimizers, strict=True):
        for own, other in zip(*(o.param_groups[0]["params"] for o in (ours, theirs)), strict=True):
            ours.state[own] = copy.deepcopy(theirs.state[other])
    second.steps_done = pause
    for trainer in (first, second):
        torch.manual_seed(1)
        next(trainer.train([pause + 1]))
    torch.testing.assert_close(
        second.method.state_dict(), first.method.state_dict(), rtol=0, atol=0
    )


class NoWaiting(TorchDispatchMode):
    """Refuses the operations that would make a GPU report back."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        by_mask = "index" in str(operation) and isinstance(args[1], list | tuple)
        assert not (by_mask and any(i is not None and i.dtype == torch.bool for i in args[1]))
        assert not any(word in str(operation) for word in ("local_scalar", "nonzero", "unique"))
        return operation(*args, **kwargs or {})


@pytest.mark.parametrize("name", [n for n in ADAPTING if vars(load_method(n)).get("capturable")])
def test_a_capturable_step_never_reads_a_value(name, monkeypatch):
    # Only on the CPU does the real one read its input, to check the range.
    monkeypatch.setattr(torch.nn.functional, "one_hot", lambda x, k: torch.eye(k).long()[x])
    for objective in load_method(name).objectives:
        method = tiny.make(name, objective=objective)
        batch = tiny.batch(per_point=method.setting.objective.per_point)
        optimizers = method.make_optimizers()
        with NoWaiting():
            assert method.step(batch, optimizers)
            with torch.no_grad():
                method.after_step(batch)
