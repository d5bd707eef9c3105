from itertools import product

import numpy as np
import pytest
from scipy import stats

from benchmarks.statistics_check import (
    IOU_DESIGNS,
    IOU_WORLDS,
    WORLDS,
    holds,
    simulate,
    simulate_iou,
)
from da3d_bench.results.statistics import holm, negligible, uncertainty


def spread_of(values):
    """Of one class, in which every run tests every plant, and a plant has many scans."""
    values = np.array(values, float)[None]
    plants = np.arange(values.shape[2])
    return uncertainty(values, np.full(values.shape, 1 / len(plants)), plants * 0, plants, 100)


def test_seeds_that_agree_give_the_paired_t_test_over_plants():
    differences = [0.9, -0.6, 0.8, 0.1, 0.7, -0.3, 1.0]
    expected = stats.ttest_1samp(differences, 0)
    for seeds in (6, 60):
        spread = spread_of([differences] * seeds)
        assert spread.p_values(np.mean(differences)) == pytest.approx(expected.pvalue)
        assert 2 * spread.margins() == pytest.approx(np.ptp(expected.confidence_interval()))


def test_plants_that_agree_give_the_t_test_over_seeds():
    by_seed = [0.1, 0.5, 0.9, 0.3]
    spread = spread_of(np.repeat(np.array(by_seed)[:, None], 2000, axis=1))
    expected = stats.ttest_1samp(by_seed, 0).pvalue
    assert spread.p_values(np.mean(by_seed)) == pytest.approx(expected, rel=0.01)


def test_a_perfect_score_on_few_plants_is_not_certain():
    low, high = spread_of(np.ones((3, 6))).intervals(np.ones(1))
    assert (low, high) == (pytest.approx(1 - stats.t.ppf(0.975, 5) * 0.5 / 6), 1)


def test_single_scans_give_wilsons_interval():
    right = np.arange(2000) < 1600
    expected = stats.binomtest(1600, 2000).proportion_ci(method="wilson")
    found = spread_of([right] * 500).intervals(np.array([0.8]))
    assert found.ravel() == pytest.approx(expected, abs=1e-4)


def test_one_seed_or_one_plant_gives_no_interval():
    assert np.isnan(spread_of([[0.2, 0.6, 0.9]]).margins())
    assert np.isnan(spread_of([[0.2], [0.6], [0.9]]).margins())


@pytest.mark.parametrize("world", WORLDS)
def test_intervals_cover_and_equal_methods_are_rarely_called_different(world):
    for plants, seeds in product((3, 7), (3, 9)):
        found = simulate(WORLDS[world], plants, seeds, 1000)
        assert min(found["score covered"], found["gain covered"]) >= 0.9
        assert found["equal called different"] <= 0.07


def test_intervals_are_narrow_enough_to_be_of_use():
    found = simulate(WORLDS["steady runs"], 7, 9, 1000)
    assert found["gain ±"] < 0.11
    assert found["power for 10 points"] > 0.45


@pytest.mark.parametrize("name", IOU_WORLDS)
def test_iou_intervals_cover_and_three_points_are_rarely_called_no_effect(name):
    for design in IOU_DESIGNS:
        found = simulate_iou(IOU_WORLDS[name], *design, 3000)
        assert holds(IOU_WORLDS[name], found), (design, found)


def test_75_plants_decide_three_points_of_iou_either_way():
    found = simulate_iou(IOU_WORLDS["steady runs"], 75, 6, 500)
    assert min(found["power for 3 points"], found["equal called no effect"]) > 0.95


def test_many_plants_rarely_call_three_points_of_accuracy_no_effect():
    assert simulate(WORLDS["steady runs"], 150, 9, 300)["3 points called no effect"] <= 0.07


def test_no_effect_needs_the_whole_interval_within_three_points():
    found = negligible([0.01, -0.01, -0.02, 0.0], [0.019, 0.019, 0.011, np.nan])
    assert found.tolist() == [True, True, False, False]


def test_holm():
    adjusted = holm([0.04, np.nan, 0.01, 0.03, 0.6])
    assert adjusted == pytest.approx([0.09, np.nan, 0.04, 0.09, 0.6], nan_ok=True)
