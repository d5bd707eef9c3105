"""Mean teacher and CoSMix, against values worked out by hand."""

from math import exp, log

import pytest
import torch
from torch.testing import assert_close

from da3d_bench.model.weights import load_network
from da3d_bench.plugin import Outputs
from da3d_bench.training.execute import execute
from da3d_plugins.methods.cosmix import choose_organs
from tests.methods import tiny
from tests.training.toy import same_weights, toy_organ_task, toy_plan, trained


def test_the_teacher_is_a_plain_mean_and_then_an_exponential_one():
    method = tiny.make("mean_teacher", options={"decay": 0.6})
    own, taught = (network.backbone.layers[0].norm for network in (method.network, method.teacher))
    for step, (value, expected) in enumerate([(2, 2), (4, 3), (8, 5), (10, 7)]):
        with torch.no_grad():
            own.weight.fill_(value)
            own.running_var.fill_(value)
            method.after_step(tiny.batch(step / 4))
        assert [taught.weight[0], taught.running_var[0]] == pytest.approx([expected] * 2)


@pytest.mark.parametrize(("progress", "ramp"), [(0.0, exp(-5)), (0.125, exp(-1.25)), (0.9, 1)])
def test_the_consistency_by_hand(progress, ramp):
    method = tiny.make("mean_teacher")
    method.teacher_logits = lambda _: torch.tensor([[0.5, 0.25, 0.25], [0.2, 0.2, 0.6]]).log()
    logits = torch.tensor([[1, 1, 1], [0.1, 0.45, 0.45], [0.2, 0.2, 0.6]]).log()
    (loss,) = method.losses(tiny.batch(progress), Outputs(None, logits, 1)).values()
    assert loss.item() == pytest.approx(3 * ramp * (0.16 + 0.04 + 0.04) / 6)


def test_the_teacher_is_what_a_run_saves(tmp_path):
    data = toy_organ_task()
    plan = toy_plan("mean_teacher", data, steps=2)
    saved = load_network(execute(plan, data, tmp_path).run_dir)[0].state_dict()
    assert not same_weights(saved, trained(plan, data)[0])
    plan = toy_plan("mean_teacher", data, steps=2, options={"decay": 0})
    saved = load_network(execute(plan, data, tmp_path).run_dir)[0].state_dict()
    assert_close(saved, trained(plan, data)[0])


def test_whole_organs_are_chosen_and_the_rarer_more_often():
    torch.manual_seed(0)
    labels = torch.tensor([0, 2, 2, 2, -1]).repeat(4000, 1)
    chosen = choose_organs(labels, 3, 0.5)
    assert chosen.unique(dim=0).int().tolist() == [[0, 1, 1, 1, 0], [1, 0, 0, 0, 0]]
    assert chosen[:, 0].float().mean().item() == pytest.approx(3 / 4, abs=0.02)
    assert torch.equal(choose_organs(labels, 3, 1), labels >= 0)
    assert not choose_organs(torch.full((1, 4), -1), 3, 0.5).any()


def mixed(progress, **options):
    """By a teacher that is sure of class 1 for every other point."""
    method, batch = tiny.make("cosmix", options=options), tiny.batch(progress, per_point=True)
    shares = torch.tensor([[0.05, 0.9, 0.05], [0.1, 0.15, 0.75]])
    method.teacher_logits = lambda _: shares.log().repeat(tiny.POINTS, 1)
    return method, batch, method.transform(batch)


def test_cosmix_pastes_points_with_their_labels_both_ways():
    _, batch, seen = mixed(0.5, density=1)
    assert torch.equal(seen.source[:, ::2], batch.target[:, ::2])
    assert torch.equal(seen.source[:, 1::2], batch.source[:, 1::2])
    assert (seen.source_labels[::2] == 1).all()
    assert torch.equal(seen.source_labels[1::2], batch.source_labels[1::2])

    pasted = (seen.mixed_target == batch.source).all(2)
    assert torch.equal(seen.mixed_target[~pasted], batch.target[~pasted])
    for own, labels in zip(pasted, batch.source_labels.view(2, -1), strict=True):
        assert torch.equal(own, labels == labels[own][0])
    guesses = torch.tensor([1, -1]).repeat(tiny.POINTS)
    expected = batch.source_labels.where(pasted.flatten(), guesses)
    assert torch.equal(seen.mixed_target_labels, expected)


def test_cosmix_learns_the_mixed_target_only_after_its_warm_up():
    even = Outputs(None, torch.zeros(2 * tiny.POINTS, 3), 0)
    method, batch, early = mixed(0.49)
    assert torch.equal(early.source, batch.source)
    assert method.views(early)["mixed_target"].loss(None, even) == 0
    # Every class gets a third of each point.
    method, _, late = mixed(0.5, density=0, weight=2)
    loss = method.views(late)["mixed_target"].loss(None, even)
    assert loss.item() == pytest.approx(2 * log(3))
