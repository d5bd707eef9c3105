import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from torch.nn import functional as F

from da3d_plugins.methods.plant_adapt import points
from da3d_plugins.methods.plant_adapt.ground import Nursery, Parted, lifted
from da3d_plugins.methods.plant_adapt.scans import with_reserves, within_plants
from da3d_plugins.methods.plant_adapt.shape import measure_shape
from da3d_plugins.methods.plant_adapt.transplant import transplant
from tests.methods import tiny

STEM_POINTS = 300


def plant(leaves=3, droop=0.0, seed=0):
    """A thin stem of height 1, then flat blades that leave its top."""
    random = np.random.default_rng(seed)
    turn = random.uniform(0, 2 * math.pi, STEM_POINTS)
    parts = [np.column_stack([np.cos(turn) / 50, np.sin(turn) / 50, random.random(STEM_POINTS)])]
    for number in range(leaves):
        along, across = random.random((2, 300))
        blade = [0.8 * along, (across - 0.5) * 0.3 * np.sin(np.pi * along), 1 - droop * along**2]
        parts.append(Rotation.from_euler("z", 2.1 * number).apply(np.transpose(blade)))
    order = random.permutation(STEM_POINTS + 300 * leaves)
    return np.concatenate(parts)[order], order >= STEM_POINTS


def in_soil():
    cloud, random = plant()[0], np.random.default_rng(0)
    soil = np.column_stack([random.uniform(-1, 1, (1500, 2)), random.normal(0, 0.004, 1500)])
    return torch.tensor(np.concatenate([cloud, soil])).float()[None], len(cloud)


def test_a_lifted_plant_has_lost_its_soil_and_a_bare_one_is_untouched():
    cloud, plant_points = in_soil()
    assert lifted(cloud).shape[1] == pytest.approx(plant_points, abs=20)
    bare = cloud[:, :plant_points]
    assert torch.equal(lifted(bare), bare)


def test_only_plants_are_lifted():
    method = tiny.make("plant_adapt")
    on_objects = type(method)(method.network, replace(method.setting, specimen="object"))
    assert (list(method.copies()), on_objects.copies()) == (["lifted"], {})


def test_a_draw_of_the_plant_alone_repeats_its_points_in_turn():
    nursery = Nursery(1, 5)
    nursery.fill(torch.arange(5.0)[None, :, None].expand(1, 5, 3), seek_ground=False)
    nursery.ground[0, [0, 2]] = True
    drawn = nursery(torch.tensor([0]), 6)
    assert sorted(drawn.plants[0, :, 0].tolist()) == [1, 1, 3, 3, 4, 4]
    assert drawn.ground[0].tolist() == [x in (0, 2) for x in drawn.clouds[0, :, 0].tolist()]


def test_a_plant_takes_on_its_hosts_ground_or_loses_its_own():
    torch.manual_seed(0)
    stem = F.pad(torch.linspace(0.1, 1, 32)[:, None], (2, 0)) + torch.rand(32, 3) / 100
    soil = F.pad(torch.rand(32, 2) - 0.5, (0, 1))
    clouds, stems = (torch.cat(parts).expand(300, -1, -1) for parts in ([soil, stem], [stem, stem]))
    ground = (torch.arange(64) < 32).expand(300, -1)
    potted, bare = Parted(clouds, ground, stems), Parted(stems, ground & False, stems)

    def share_in_ground(own, hosts, moved):
        heights = transplant(own, hosts, moved, 0)[:, :32, 2]
        return (heights.std(1) < 1e-5).float().mean().item()

    assert share_in_ground(bare, potted, 1) == pytest.approx(0.7, abs=0.1)
    assert share_in_ground(bare, potted, 0) == 0
    assert share_in_ground(potted, bare, 1) == 0
    assert share_in_ground(potted, bare, 0) == 1


@settings(max_examples=25)
@given(st.integers(0, 1000), st.tuples(*[st.sampled_from([0.0, 1e-4, 1.0])] * 3))
def test_flat_and_degenerate_clouds_give_finite_results(seed, extent):
    torch.manual_seed(seed)
    odd, usual = (
        Parted(clouds, torch.zeros(4, 64, dtype=torch.bool), clouds)
        for clouds in (torch.rand(4, 64, 3) * torch.tensor(extent), torch.rand(4, 64, 3))
    )
    for own, hosts in [(odd, usual), (usual, odd), (odd, odd)]:
        assert transplant(own, hosts, 1, 1).norm(dim=2).max() <= 1 + 1e-5
    assert np.isfinite(measure_shape(odd.clouds[0].numpy())).all()


def test_sure_scans_outvote_a_doubtful_one_of_their_plant_alone():
    shares = torch.tensor([[0.9, 0.1], [0.4, 0.6], [0.4, 0.6]])
    pooled = within_plants(shares, torch.tensor([0, 0, 1]), pull=0.5)
    plant_mean = (0.9 * 0.401 + 0.4 * 0.101) / 0.502
    expected = [(0.9 + plant_mean) / 2, (0.4 + plant_mean) / 2, 0.4]
    assert pooled[:, 0].tolist() == pytest.approx(expected)


def test_a_class_that_always_comes_second_gets_its_likeliest_scans():
    second = torch.tensor([0.1, 0.2, 0.45, 0.3, 0.49, 0.4, 0.35, 0.25, 0.3, 0.26])
    probabilities = torch.stack([1 - second, second], 1)
    # They add up to 3.1 scans, and 0.7 of that is 2.
    assert with_reserves(probabilities, 0, 0.7).nonzero().flatten().tolist() == [2, 4]
    assert not with_reserves(probabilities, 0, 0).any()


@pytest.mark.parametrize("rare", [0, 2])
def test_a_skewed_target_keeps_its_shares(rare):
    labels = (torch.arange(40) < rare).long()
    smoothed = 0.9 * F.one_hot(labels, 2) + 0.05
    assert torch.equal(with_reserves(smoothed, 0.1, 1), labels)


def test_the_linear_rule_is_scikit_learns_discriminant(monkeypatch):
    monkeypatch.setattr(points, "SHRINKAGE", 0)
    labels = torch.arange(300) % 5 // 2
    torch.manual_seed(0)
    rows = 10 * (torch.randn(300, 4) @ torch.rand(4, 4) + labels[:, None])
    rule = points.linear_rule(rows, F.one_hot(labels).float())
    oracle = LinearDiscriminantAnalysis(solver="lsqr").fit(rows, labels)
    ours = (rows @ rule[:-1] + rule[-1]).softmax(1)
    assert ours.numpy() == pytest.approx(oracle.predict_proba(rows), abs=0.01)


@pytest.mark.parametrize("droop", [0, 1.3])
def test_the_walk_starts_at_the_stems_foot_even_below_hanging_tips(droop):
    cloud, is_leaf = plant(droop=droop)
    load, _, _, walked, *_ = measure_shape(cloud).T
    assert cloud[walked.argmin()] == pytest.approx([0, 0, 0], abs=0.03)
    assert np.median(load[~is_leaf]) > np.quantile(load[is_leaf], 0.9)


def test_shape_tells_the_organs_of_a_plant_with_another_habit():
    (source, labels), (target, truth) = plant(2), plant(5, droop=0.6, seed=1)
    known, new = (points.domain_measures(torch.tensor(c).float()[None]) for c in (source, target))
    rule = points.linear_rule(known, F.one_hot(torch.tensor(labels).long()).float())
    guessed = points.refitted_logits(rule, new).argmax(1).numpy()
    assert (guessed == truth).mean() > 0.93 > truth.mean()
