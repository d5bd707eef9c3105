from math import exp, log, sqrt

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.linear_model import LogisticRegression

from da3d_bench.plugin import Predictions
from da3d_bench.plugin.registry import registry
from da3d_plugins.selectors import SELECTORS
from da3d_plugins.selectors.iwcv import target_log_odds
from da3d_plugins.selectors.shared import narrowed

SURE = 1e-30


def predictions(target, source=(), labels=(), target_features=None, source_features=None):
    """From probabilities. Features are all alike unless given."""
    source = np.reshape(source, (-1, len(target[0])))
    return Predictions(
        np.array(source_features or np.ones((len(source), 1)), np.float32),
        np.log(source).astype(np.float32),
        np.array(labels, int),
        np.array(target_features or np.ones((len(target), 1)), np.float32),
        np.log(target).astype(np.float32),
    )


def score(name, given):
    return registry().load("selector", name)().score(given)


def h(*shares):
    return -sum(share * log(share) for share in shares)


def test_source_val_is_plain_accuracy():
    source = [[0.9, 0.1], [0.8, 0.2], [0.7, 0.3], [0.6, 0.4]]
    assert score("source_val", predictions([[0.5, 0.5]], source, [0, 0, 0, 1])) == 0.75


def test_entropy_and_info_max():
    given = predictions([[0.5, 0.5], [0.9, 0.1]])
    mean = (log(2) + h(0.9, 0.1)) / 2
    assert score("entropy", given) == pytest.approx(-mean)
    assert score("info_max", given) == pytest.approx(h(0.7, 0.3) - mean)


def test_the_selectors_that_prefer_even_shares_of_points_are_those_that_the_docs_name():
    random = np.random.default_rng(0)

    def segmenter(stems):
        given = (np.arange(2048) >= stems).astype(int)
        logits = (4 * np.eye(2)[given]).astype(np.float32)
        features = random.normal(size=(2048, 16)) + 9 * given[:, None]
        return Predictions(features[::4], logits[::4], given[::4], features, logits)

    even, leafy = segmenter(1024), segmenter(300)
    scores = {name: (score(name, even), score(name, leafy)) for name in SELECTORS}
    biased = {name for name, (a, b) in scores.items() if a - b > 0.05 * abs(b)}
    assert biased == {"info_max", "bnm"}


def test_bnm():
    three_and_one = predictions([[1, SURE]] * 3 + [[SURE, 1]])
    assert score("bnm", three_and_one) == pytest.approx((sqrt(3) + 1) / 4)
    assert score("bnm", predictions([[0.8, 0.2], [0.2, 0.8]])) == pytest.approx((1 + 0.6) / 2)


def test_snd_leaves_each_scan_out_of_its_own_neighbourhood():
    near = 1 / (1 + exp((0.96 - 1) / 0.05))  # (3, 4) and (4, 3) have the cosine 24/25.
    given = predictions([[3 / 7, 4 / 7], [3 / 7, 4 / 7], [4 / 7, 3 / 7]])
    assert score("snd", given) == pytest.approx((2 * h(near, 1 - near) + log(2)) / 3, abs=1e-5)


def test_iwcv_is_the_plain_loss_where_the_domains_are_alike():
    given = predictions([[0.5, 0.5]] * 7, [[0.8, 0.2], [0.6, 0.4]], [0, 1])
    assert score("iwcv", given) == pytest.approx((log(0.8) + log(0.4)) / 2)


def test_iwcv_counts_the_source_scans_that_resemble_the_target():
    right, wrong = [[0.9, 0.1]] * 50, [[0.1, 0.9]] * 50
    features = {"source_features": [[0]] * 50 + [[1]] * 50, "target_features": [[1]] * 100}
    good = predictions([[0.5, 0.5]] * 100, wrong + right, [0] * 100, **features)
    bad = predictions([[0.5, 0.5]] * 100, right + wrong, [0] * 100, **features)
    assert score("iwcv", good) == pytest.approx(log(0.9), abs=0.1)
    assert score("iwcv", bad) == pytest.approx(log(0.1), abs=0.1)


def test_iwcv_does_not_reward_separable_domains():
    apart = {"source_features": [[0]] * 50, "target_features": [[9]] * 50}
    given = predictions([[0.5, 0.5]] * 50, [[0.5, 0.5]] * 50, [0] * 50, **apart)
    assert score("iwcv", given) == pytest.approx(-log(2))


@pytest.mark.parametrize(("sources", "shift"), [(40, 0.5), (3, 30.0), (500, 5.0)])
def test_the_domain_classifier_matches_another_solver(sources, shift):
    random = np.random.default_rng(0)
    source, target = random.normal(size=(sources, 6)), random.normal(shift, size=(70, 6))
    rows = np.concatenate([source, target])
    rows = (rows - rows.mean(axis=0)) / sqrt(rows.var(axis=0).sum())
    oracle = LogisticRegression(tol=1e-10).fit(rows, [0] * sources + [1] * 70)
    expected = oracle.decision_function(rows[:sources])
    assert target_log_odds(source, target) == pytest.approx(expected, abs=1e-4)


def test_class_ami():
    features = [[0], [0.1], [5], [5.1]]
    a, b = [0.9, 0.1], [0.1, 0.9]
    scores = [
        score("class_ami", predictions(target, target_features=features))
        for target in ([b, b, a, a], [a, b, a, b], [a, a, a, a])
    ]
    # Two of the six ways to halve four scans match the clusters, so E[MI] = log(2) / 3.
    assert scores == pytest.approx([1, (0 - 1 / 3) / (1 - 1 / 3), 0])


def test_class_ami_finds_unequal_clusters_in_wide_features():
    random = np.random.default_rng(1)
    rows = random.normal(size=(3, 2048)).repeat([60, 30, 10], axis=0)
    rows = (rows + random.normal(scale=0.5, size=rows.shape)).astype(np.float32)
    target = 0.1 + 0.7 * np.eye(3).repeat([60, 30, 10], axis=0)
    given = predictions(target, target_features=rows.tolist())
    assert score("class_ami", given) == pytest.approx(1)
    assert np.median(pdist(narrowed(rows)) / pdist(rows)) == pytest.approx(1, abs=0.15)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("second", [[0.9, 0.1], [0.1, 0.9]])
def test_class_ami_gives_nothing_for_features_that_are_all_alike(second):
    assert score("class_ami", predictions([[0.9, 0.1], second] * 3)) == pytest.approx(0)


@pytest.mark.parametrize("name", ["source_val", "iwcv"])
def test_no_score_without_source_validation(name):
    assert score(name, predictions([[0.5, 0.5]] * 3)) is None


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SELECTORS)
@pytest.mark.parametrize(("scans", "scale"), [(1, 1), (30, 0), (30, 1), (30, 1e4)])
def test_scores_are_finite_and_repeatable(name, scans, scale):
    random = np.random.default_rng(0)
    features, logits = (scale * random.standard_normal((scans, n), np.float32) for n in (100, 3))
    given = Predictions(features, logits, np.arange(scans) % 3, features + 1, logits)
    value = score(name, given)
    assert value == score(name, given)
    assert scans == 1 if value is None else np.isfinite(value)
