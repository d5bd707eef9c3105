"""What sets each method apart, and the ways in which each is easily got wrong."""

import copy
from math import log, tanh
from types import SimpleNamespace

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from da3d_bench import Da3dError, create_backbone
from da3d_bench.nn.losses import UNSURE
from da3d_bench.plugin import Backbone, Outputs
from da3d_bench.plugin.recipe import Recipe
from da3d_plugins.methods._distortions import collapse_voxel, mix, strong_view
from da3d_plugins.methods.gast import turned
from da3d_plugins.methods.shot import centroid_labels
from tests.methods import tiny


def predicting(*shares):
    """A target pool with these predictions."""
    return SimpleNamespace(predict=lambda _: (None, torch.tensor(shares).log()))


def changed_by_training(method):
    before = copy.deepcopy(dict(method.network.named_parameters()))
    tiny.train(method)
    return {k for k, v in method.network.named_parameters() if not torch.equal(v, before[k])}


@pytest.mark.parametrize("name", ["dann", "cdan", "pada", "osbp"])
def test_the_ramp_scales_what_reaches_the_backbone_and_not_the_adversary(name):
    method = tiny.make(name).eval()
    features = torch.rand(4, 128, requires_grad=True)
    adversary = method.network.head[-1] if name == "osbp" else method.discriminator[0]

    def gradients(progress):
        outputs = Outputs(features, method.network.head(features), 2)
        (loss,) = method.losses(tiny.batch(progress), outputs).values()
        return loss, *torch.autograd.grad(loss, [features, adversary.weight])

    (_, early, early_own), (loss, late, late_own) = gradients(0.1), gradients(0.5)
    assert_close(early * tanh(2.5) / tanh(0.5), late)
    assert_close(early_own, late_own)
    outputs = Outputs(features - late, method.network.head(features), 2)
    assert next(iter(method.losses(tiny.batch(), outputs).values())) > loss


def test_cdan_conditions_on_the_outer_product_or_a_sketch_of_it():
    narrow = tiny.make("cdan")
    product = narrow.conditioned(torch.tensor([[0.25, 0.75]]), torch.tensor([[4.0, 8.0]]))
    assert product.tolist() == [[1, 2, 3, 6]]
    wide = tiny.make("cdan", create_backbone("pointnet", width=2))
    sketch = wide.conditioned(torch.eye(3)[:1], torch.full((1, 2048), 2048**-0.5))
    assert sketch.shape == (1, 1024) and sketch.norm().item() == pytest.approx(1, abs=0.2)


def test_mcd_raises_the_discrepancy_with_the_heads_and_lowers_it_with_the_backbone():
    method, batch = tiny.make("mcd", options={"weight": 1000, "balance": 0}).eval(), tiny.batch()
    seen = []

    def watched(optimizer):
        def step():
            before = method.disagreement(*method.both_heads(method(batch)))
            optimizer.step()
            seen.append(method.disagreement(*method.both_heads(method(batch))) > before)

        optimizer.param_groups[0]["lr"] = 1e-5
        return SimpleNamespace(zero_grad=optimizer.zero_grad, step=step)

    method.step(batch, list(map(watched, method.make_optimizers())))
    assert seen[2:] == [True, False, False, False, False]


@pytest.mark.parametrize(("kind", "expected"), [("closed", 0.0), ("partial", log(3))])
def test_self_training_distrusts_one_class_for_all_unless_the_task_is_partial(kind, expected):
    (view,) = tiny.make("self_training", kind=kind).views(tiny.batch(1.0)).values()
    weak = Outputs(None, torch.tensor([[9.0, 0, 0]]).repeat(4, 1), 2)
    found = view.loss(weak, Outputs(None, torch.zeros(2, 3), 0))
    assert found.item() == pytest.approx(tanh(5) * expected)


def test_pada_weights_the_source_by_the_targets_predictions():
    method = tiny.make("pada")
    assert method.class_weights.tolist() == [1, 1, 1]
    method.refresh(predicting([0.8, 0.1, 0.1], [0.4, 0.5, 0.1]), 0.5)
    assert method.class_weights.tolist() == pytest.approx([1.8, 0.9, 0.3])
    loss = method.source_loss(tiny.batch(), Outputs(None, torch.zeros(4, 3), 2))
    assert loss.item() == pytest.approx(1.35 * log(3))


@pytest.mark.parametrize(("steps", "stages"), [(1, []), (301, [151]), (2000, [500, 1000, 1500])])
def test_pada_reweights_every_500_steps_or_half_way(steps, stages):
    assert sorted(tiny.make("pada", steps=steps).refresh_steps()) == stages


def test_gasts_tasks_start_from_intact_clouds_beside_defrec():
    def clouds(name):
        method = tiny.make(name)
        batch = method.transform(tiny.batch())
        torch.manual_seed(1)
        return [view.clouds for view in method.views(batch).values()]

    assert_close(clouds("defrec_pcm+gast"), clouds("gast"))


def test_gast_labels_after_its_warm_up_with_a_rising_threshold():
    method = tiny.make("gast", recipe=Recipe(label_smoothing=0))
    target = predicting(*[[0.05, 0.9, 0.05], [0.82, 0.1, 0.08], [0.4, 0.3, 0.3]] * 2)
    for progress, labels in [(0.45, [UNSURE] * 2), (0.5, [1, 0]), (0.95, [1, UNSURE])]:
        method.refresh(target, progress)
        assert method.labels[:3].tolist() == [*labels, UNSURE]


def test_gasts_turns_can_be_read_from_the_up_axis_whatever_the_turn_about_z():
    up = Recipe(scale=0, noise=0).augment(torch.tensor([[[0.0, 0, 1]]]).repeat(4, 1, 1))
    about_x, about_y = (turned(up, torch.arange(4), axis)[:, 0].round() for axis in (0, 1))
    assert about_x.tolist() == [[0, 0, 1], [0, -1, 0], [0, 0, -1], [0, 1, 0]]
    assert about_y.tolist() == [[0, 0, 1], [1, 0, 0], [0, 0, -1], [-1, 0, 0]]


def test_a_well_filled_voxel_collapses_and_nothing_else_moves():
    torch.manual_seed(0)
    clouds = torch.tensor([[0.9, 0.1, -0.9]] * 63 + [[-1.2, 1.2, 0]]).repeat(20, 1, 1)
    collapsed, moved, voxel = collapse_voxel(clouds)
    assert voxel.tolist() == [2 * 9 + 1 * 3 + 0] * 20
    assert moved[:, :63].all() and torch.equal(collapsed[:, 63], clouds[:, 63])
    assert collapsed[moved].mean(0).tolist() == pytest.approx([2 / 3, 0, -2 / 3], abs=0.01)
    assert collapsed[moved].var(0).tolist() == pytest.approx([0.001] * 3, rel=0.2)


def test_a_mixed_cloud_counts_for_each_class_by_its_share_of_the_points():
    mixed, own = mix(torch.ones(8, 64, 3), torch.zeros(8, 64, 3))
    assert_close(mixed.mean((1, 2)), own.float().mean(1))
    method = tiny.make("defrec_pcm", recipe=Recipe(label_smoothing=0))
    batch = method.transform(tiny.batch())
    batch.partner_labels.fill_(2)
    batch.own_shares.copy_(torch.tensor([0.25, 1]))
    logits = torch.tensor([[0.5, 0.25, 0.25]]).log().repeat(4, 1)
    expected = (0.25 * log(2) + 0.75 * log(4) + log(4)) / 2
    assert method.source_loss(batch, Outputs(None, logits, 2)).item() == pytest.approx(expected)


def test_a_strong_view_loses_at_most_its_crop():
    torch.manual_seed(0)
    views, _ = strong_view(tiny.clouds(30), Recipe(noise=0), crop=0.25, jitter=0)
    kept = [len(view.unique(dim=0)) for view in views]
    assert 48 <= min(kept) < 52 and max(kept) > 60


def test_pointdan_starts_as_the_same_function_as_every_other_method():
    plain, altered = (tiny.make(name).network.eval() for name in ("source_bn", "pointdan"))
    assert_close(altered(tiny.clouds(2)), plain(tiny.clouds(2)))


@pytest.mark.parametrize("weight", [1, 0.25])
def test_adabn_takes_the_whole_targets_mean_and_changes_no_weight(weight):
    method = tiny.make("adabn", options={"weight": weight})
    first = method.network.backbone.layers[0]
    first.norm.running_mean.fill_(8)
    assert not changed_by_training(method)
    expected = first.linear(tiny.target_clouds()).mean((0, 1))
    assert_close(first.norm.running_mean, weight * expected + (1 - weight) * 8)
    assert first.norm.momentum == 0.1


def test_tent_trains_batch_norm_alone_with_dropout_off():
    method = tiny.make("tent")
    names = dict(method.network.named_parameters())
    assert changed_by_training(method) == {name for name in names if ".norm." in name}
    assert not any(m.training for m in method.modules() if isinstance(m, nn.Dropout))


@pytest.mark.parametrize(("steps", "epochs"), [(1, 1), (20, 1), (1, 2)])
def test_tent_takes_one_step_of_adam_for_each_batch_whatever_the_budget(steps, epochs):
    method = tiny.make("tent", steps=steps, options={"epochs": epochs})
    network = copy.deepcopy(method.network).eval()
    norms = [m.train() for m in network.modules() if isinstance(m, nn.BatchNorm1d)]
    adam = torch.optim.Adam([p for norm in norms for p in norm.parameters()], lr=1e-3)
    for clouds in tiny.target_clouds().split(2) * epochs:
        adam.zero_grad()
        torch.distributions.Categorical(logits=network(clouds)).entropy().mean().backward()
        adam.step()
    tiny.train(method)
    assert_close(list(method.network.parameters()), list(network.parameters()), atol=1e-4, rtol=0)


def test_shot_freezes_the_last_layer_alone():
    method = tiny.make("shot")
    changed = changed_by_training(method)
    assert {name for name in changed if "head" in name} == {"head.0.weight", "head.0.bias"}
    assert "backbone.layers.0.linear.weight" in changed
    assert "diversity" not in tiny.train(tiny.make("shot", kind="partial"))


def test_shots_centroids_correct_a_stray_prediction_and_invent_no_class():
    features = torch.tensor([[1, 0], [1, 0.1], [1, 0.2], [0, 1], [0.1, 1]])
    shares = torch.tensor([[0.8, 0.1, 0.1]] * 2 + [[0.3, 0.4, 0.3]] + [[0.1, 0.8, 0.1]] * 2)
    assert centroid_labels(features, shares.log()).tolist() == [0, 0, 0, 1, 1]


@pytest.mark.parametrize("name", ["adabn", "tent"])
def test_adapting_batch_norm_needs_batch_norm_and_two_scans(name):
    class Bare(Backbone):
        out_features = 3

    with pytest.raises(Da3dError, match="has none"):
        tiny.make(name, Bare())
    with pytest.raises(Da3dError, match="at least two"):
        tiny.make(name).refresh(SimpleNamespace(clouds=lambda: tiny.clouds(1)), 0)
