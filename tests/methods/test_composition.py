from dataclasses import replace

import pytest
import torch

from da3d_bench import Da3dError
from da3d_bench.plugin import Combined, Method
from da3d_bench.plugin.combined import load_method
from da3d_bench.training.option_router import OptionRouter
from da3d_plugins.methods.defrec_pcm import DefrecPcm
from da3d_plugins.methods.mean_teacher import MeanTeacher
from da3d_plugins.methods.plant_adapt import PlantAdapt
from tests.methods import tiny


def first_terms(name):
    method = tiny.make(name).eval()
    return {term: v.item() for term, v in method.step(tiny.batch(), []).items()}


def test_a_sum_has_the_terms_of_its_parts():
    assert first_terms("dann+deep_coral") == first_terms("dann") | first_terms("deep_coral")


def test_the_papers_method_is_dann_plus_entropy():
    assert torch.equal(tiny.weights_after("dann_entropy"), tiny.weights_after("dann+entropy"))


@pytest.mark.parametrize(("off", "left"), [("entropy", "dann"), ("dann", "entropy")])
def test_switching_a_term_off_leaves_exactly_the_other_method(off, left):
    options = OptionRouter("dann_entropy", "pointnet").resolve({f"{off}.weight": "0"})["method"]
    ablated = tiny.weights_after("dann_entropy", **options)
    assert torch.equal(ablated, tiny.weights_after(left))
    assert not torch.equal(ablated, tiny.weights_after("dann_entropy"))


@pytest.mark.parametrize(
    ("name", "terms"),
    [
        ("dann+cdan", ["domain", "cdan.domain"]),
        ("dann_entropy+mmd", ["domain", "entropy", "mmd"]),
        ("defrec_pcm+self_training", ["reconstruction", "pseudo_labels"]),
        ("contrastive+gast", ["self_paced", "contrastive", "rotation", "location"]),
        ("contrastive+pointdan", ["discrepancy", "node_mmd", "contrastive"]),
        ("pada+osbp+cdan", ["domain", "boundary", "cdan.domain"]),
    ],
)
def test_a_sum_trains_on_one_pass_a_step(name, terms):
    method = tiny.make(name, steps=3)
    assert list(tiny.train(method)) == ["source", *terms]
    assert method.network.backbone.embedding.norm.num_batches_tracked == 3


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("dann+mcd", "mcd takes its own steps"),
        ("tent+shot", "tent takes its own steps"),
        ("defrec_pcm+pointdan", "more than one replaces `forward`"),
        ("defrec_pcm+pada", "more than one replaces `source_loss`"),
        ("dann+target_supervised", "they differ in `reads_target_labels`"),
        ("cosmix+gast", "share none of their `objectives`"),
        ("dann_entropy+dann", "holds dann twice"),
        ("dann+corall", "deep_coral"),
    ],
)
def test_a_sum_that_cannot_work_says_why(name, message):
    with pytest.raises(Da3dError, match=message):
        load_method(name)


def summed(steps=4, **parts):
    plain = tiny.make("source_only", steps=steps)
    return type("Sum", (Combined,), {"parts": parts})(plain.network, plain.setting)


class Shift(Method):
    def transform(self, batch):
        return replace(batch, target=batch.target + 100)


@pytest.mark.parametrize("name", ["defrec_pcm+plant_adapt", "plant_adapt+defrec_pcm"])
def test_the_cloud_to_rebuild_is_the_one_that_was_collapsed(name):
    seen = tiny.make(name).transform(tiny.batch())
    assert seen.moved.any()
    assert torch.equal((seen.target != seen.intact_target).any(2), seen.moved)


def test_no_transform_is_lost_in_a_sum():
    seen = summed(defrec=DefrecPcm, shift=Shift, ours=PlantAdapt).transform(tiny.batch())
    assert seen.intact_target.min() > 90


def test_transforms_that_undermine_each_other_are_refused():
    with pytest.raises(Da3dError, match="more than one must `transform` first"):
        summed(one=PlantAdapt, other=PlantAdapt)
    undeclared = type("Undeclared", (DefrecPcm,), {"transform_order": "any"})
    with pytest.raises(Da3dError, match="Shift changes the clouds"):
        summed(defrec=undeclared, shift=Shift).transform(tiny.batch())


def test_a_sum_serves_the_objectives_that_all_its_parts_do():
    assert load_method("dann+mmd").objectives == ("classification", "segmentation")
    assert load_method("dann+cosmix").objectives == ("segmentation",)
    limited = load_method("dann+contrastive")
    assert limited.objectives == ("classification",)
    assert limited.limitation == "in contrastive, it contrasts the features of whole clouds"


def test_a_sum_moves_and_reports_its_parts_teacher():
    alone, beside = tiny.make("mean_teacher"), tiny.make("source_bn+mean_teacher")
    for method in (alone, beside):
        torch.manual_seed(0)
        tiny.train(method)
    assert beside.reported_network() is not beside.network
    teachers = (method.reported_network().state_dict() for method in (alone, beside))
    torch.testing.assert_close(*teachers, rtol=0, atol=0)
    with pytest.raises(Da3dError, match="more than one replaces `reported_network`"):
        summed(one=MeanTeacher, other=MeanTeacher)


def test_a_teacher_has_the_layers_that_a_later_part_adds():
    method = tiny.make("mean_teacher+pointdan")
    assert method.reported_network().state_dict().keys() == method.network.state_dict().keys()


def test_a_sum_with_its_own_after_step_does_not_inherit_the_promise_of_a_graph():
    parts = {"teacher": MeanTeacher}
    assert type("Sum", (Combined,), {"parts": parts}).capturable
    assert not type("Sum", (Combined,), {"parts": parts, "after_step": print}).capturable


def test_each_part_keeps_its_own_refreshes():
    calls = {0: [], 2: [], 3: []}

    class Staged(Method):
        def refresh(self, target, progress):
            calls[self.refreshes].append(progress)

    parts = {f"part{n}": type("Part", (Staged,), {"refreshes": n}) for n in calls}
    tiny.train(summed(steps=6, **parts))
    assert calls == {0: [], 2: [0, 1 / 2], 3: [0, 1 / 3, 2 / 3]}
