"""Single leaves and their scores, on plants whose leaves are known."""

import csv
import io
from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs
from scipy.spatial.transform import Rotation

from da3d_bench.phenotype.leaves import separate_leaves
from da3d_bench.results.leaderboard.board import build_board
from da3d_bench.results.leaderboard.publish import render_pages
from da3d_bench.results.load import load_results
from da3d_bench.results.scores import score_leaves
from da3d_bench.training.execute import execute
from tests.results.factory import as_runs, organ_record, save
from tests.training.toy import toy_organ_task, toy_plan

STEM = np.array([(np.cos(a), np.sin(a), z) for z in range(61) for a in range(6)])


def strap(base, azimuth, length=50, width=7, rise=0.6):
    along, across = np.mgrid[1 : length + 1, :width].reshape(2, -1)
    flat = np.column_stack([along, across - (width - 1) / 2, 0 * along])
    return Rotation.from_euler("yz", [-rise, azimuth]).apply(flat) + base


def plant(*blades):
    """Its points, and each one's position among the blades, from 1."""
    parts = [STEM, *blades]
    points = np.concatenate(parts)
    jitter = np.random.default_rng(0).normal(0, 0.05, points.shape)
    return points + jitter, np.repeat(np.arange(len(parts)), list(map(len, parts)))


def whorl():
    """One low leaf, and three that touch at the top of the stem."""
    return plant(strap((0, 0, 20), 1), *(strap((0, 0, 60), turn) for turn in (0, 2, 4)))


def separated(points, is_leaf):
    return separate_leaves(points, ~is_leaf, is_leaf)


def scored(true, found):
    return score_leaves([true], [found], np.zeros(1))


@pytest.mark.parametrize(("stem_up_to", "least"), [(99, 0.97), (15, 0.8), (-1, 0.75)])
def test_leaves_that_touch_are_told_apart_however_much_stem_is_called_leaf(stem_up_to, least):
    points, true = whorl()
    coverage, count_error = scored(
        true, separated(points, (true > 0) | (points[:, 2] > stem_up_to))
    )
    assert coverage > least
    assert count_error == 0


def test_leaves_are_numbered_by_their_attachments_and_not_their_tips():
    points, true = plant(strap((1, 0, 20), 0, rise=0.9), strap((-1, 0, 50), np.pi, rise=-0.6))
    assert (separated(points, true > 0) == true).all()


def test_order_offset_unit_turn_and_repeated_points_change_nothing():
    points, true = whorl()
    order = np.random.default_rng(1).permutation(len(points) + 300) % len(points)
    moved = Rotation.from_euler("z", 2).apply(points[order]) / 1000 + (5e5, 4e6, 90)
    assert (separated(moved, true[order] > 0) == separated(points, true > 0)[order]).all()


def test_a_blade_stays_whole_across_gaps_and_a_band_that_is_called_stem():
    points, true = plant(strap((1, 0, 60), 0, length=80, rise=0))
    seen = (abs(points[:, 0] - 20) > 2.5) & (abs(points[:, 0] - 40) > 2.5)
    points, is_leaf = points[seen], ((true > 0) & (abs(points[:, 0] - 60) > 2.5))[seen]
    assert (separated(points, is_leaf) == is_leaf).all()


def test_a_lobe_belongs_to_its_blade():
    blade, lobe = strap((1, 0, 60), 0, 24, rise=0), strap((15, 3, 60), 1.2, 9, 3, rise=0)
    points, true = plant(blade, lobe)
    assert (separated(points, true > 0) == (true > 0)).all()


def test_specks_on_the_stem_and_other_organs_are_no_leaves():
    points, true = plant(strap((1, 0, 60), 0))
    speck = abs(points[:, 2] - 30.5) < 1
    soil = strap((0, 0, -1), 2, rise=0)
    is_leaf, no_soil = (true > 0) | speck, np.zeros(len(soil), bool)
    found = separate_leaves(np.r_[points, soil], np.r_[~is_leaf, no_soil], np.r_[is_leaf, no_soil])
    assert (found == np.r_[true, no_soil]).all()


@pytest.mark.parametrize(
    ("points", "is_leaf"),
    [
        (np.empty((0, 3)), np.empty(0, bool)),
        (np.ones((50, 3)), np.ones(50, bool)),
        (STEM, np.zeros(len(STEM), bool)),
        (STEM, np.arange(len(STEM)) % 25 == 0),
    ],
)
def test_no_leaf_is_made_up(points, is_leaf):
    assert separated(points, is_leaf).tolist() == [0] * len(points)


def test_the_scores_by_hand():
    # The best IoUs are 2/3 and 2/4 in the first scan, 1 in the second, and 0 in the third.
    true = [[0, 7, 7, 7, 3, 3], [1, 1], [1, 2, 3], [0, 0]]
    found = [[2, 1, 1, 2, 2, 2], [4, 4], [0, 0, 0], [1, 2]]
    scores = score_leaves([*map(np.array, true)], [*map(np.array, found)], np.array([0, 0, 1, 2]))
    assert scores == pytest.approx((((2 / 3 + 2 / 4) / 2 + 1) / 2 / 2, 3 / 2), abs=1e-6)
    assert scored(np.array([1, 1, 1, 1]), np.array([1, 1, 2, 3])) == (0.5, 2)
    assert scored(np.zeros(2, int), np.ones(2, int)) == (None, None)


@pytest.mark.parametrize("numbered", [True, False])
def test_a_run_scores_the_targets_leaves_at_its_end_if_they_are_numbered(numbered, tmp_path):
    """The toy plant's blade lies to both sides of its stem, as two opposite leaves do."""
    data = toy_organ_task()
    source, target = (
        replace(c, point_leaves=numbered * (c.point_labels == 1) * (1 + (c.points[:, 0] > 0)))
        for c in (data.source, data.target)
    )
    data = replace(data, source=source, target=target)
    record = execute(
        toy_plan("source_bn", data, steps=60 if numbered else 2), data, tmp_path
    ).record
    measured = {name for name, s in record.metrics.items() if s.leaf_coverage is not None}
    assert measured == ({"target_train", "target_test"} if numbered else set())
    assert not numbered or record.metrics["target_test"].leaf_coverage > 0.7
    assert record.checkpoints[-1].metrics["target_test"].leaf_coverage is None


def test_the_leaderboard_shows_the_scores_of_the_rows_that_have_them(tmp_path):
    older = [organ_record("source_only", seed, 50) for seed in range(3)]
    pages = render_pages(build_board(as_runs(older)), tmp_path, [])
    assert "leaf_coverage" not in pages["leaderboard.csv"]
    newer = [organ_record("dann", seed, 70) for seed in range(3)]
    for seed, record in enumerate(newer):
        record.metrics["target_test"] = structs.replace(
            record.metrics["target_test"], leaf_coverage=0.7 + seed / 10, leaf_count_error=seed / 2
        )
    pages = render_pages(build_board(as_runs(older + newer)), tmp_path, [])
    lines = {row["method"]: row for row in csv.DictReader(io.StringIO(pages["leaderboard.csv"]))}
    assert (lines["dann"]["leaf_coverage"], lines["dann"]["leaf_count_error"]) == (
        "0.8000",
        "0.5000",
    )
    assert lines["source_only"]["leaf_coverage"] == ""
    assert "| 80.0 | 0.5 |" in pages["README.md"]
    assert '"leaf_coverage":80.0,"leaf_count_error":0.5' in pages["index.html"]
    flat = load_results(save(newer[1:2], tmp_path))
    assert flat[0]["target_test.leaf_count_error"] == 0.5
