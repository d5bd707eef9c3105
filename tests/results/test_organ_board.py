"""Segmentation on the leaderboard, from made-up points."""

import csv
import io
from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs
from scipy import stats

from da3d_bench.errors import Da3dError
from da3d_bench.results.leaderboard import wording
from da3d_bench.results.leaderboard.board import build_board
from da3d_bench.results.leaderboard.paper import Layout, paper_tables
from da3d_bench.results.leaderboard.publish import render_pages
from da3d_bench.results.load import find_runs, load_results
from da3d_bench.results.outputs import read_outputs, write_outputs
from da3d_bench.results.unlabelled import recommend
from tests.results.factory import (
    ORGANS,
    as_runs,
    organ_record,
    save,
    seeds_of,
    unlabelled_run,
)


def iou(found):
    """The mIoU of a scan with 100 stem and 900 leaf points, of whose stem `found` are found."""
    return (found / 100 + 900 / (1000 - found)) / 2


def organ_seeds(method, found, seeds=3, **changes):
    return [organ_record(method, seed, found, **changes) for seed in range(seeds)]


def rows_of(records, selector=None):
    (ranking,) = build_board(as_runs(records), selector).rankings
    return {row.group.method: row for row in ranking.rows}


def test_a_gain_is_the_paired_t_test_of_the_plants_ious():
    ours, theirs = np.array([90, 20, 75, 99, 35, 80]), np.array([30, 45, 60, 10, 40, 25])
    records = organ_seeds("dann", ours, 60, plants=6)
    rows = rows_of(records + organ_seeds("source_only", theirs, 60, plants=6))
    expected, gain = stats.ttest_rel(iou(ours), iou(theirs)), rows["dann"].gains["source_only"]
    assert rows["dann"].score == pytest.approx(iou(ours).mean(), abs=1e-5)
    assert rows["dann"].class_iou(1) == pytest.approx(ours.mean() / 100, abs=1e-5)
    # The folds' runs differ, which adds a little to the error.
    assert gain.p_t == pytest.approx(expected.pvalue, rel=0.05)
    assert 2 * gain.margin == pytest.approx(np.ptp(expected.confidence_interval()), rel=0.05)


@pytest.mark.parametrize(
    ("plants", "found", "verdict"),
    [(30, 51, "no effect"), (300, 53, "no effect"), (72, 55, "helps"), (12, 51, "unclear")],
)
def test_plants_that_agree_have_the_floor_and_its_verdict(plants, found, verdict):
    records = organ_seeds("dann", found, plants=plants)
    gain = rows_of(records + organ_seeds("source_only", 50, plants=plants))["dann"].gains
    assert gain["source_only"].verdict == verdict
    floor = stats.t.ppf(0.975, plants - 1) * max(0.25 / plants, 0.06 / plants**0.5)
    assert gain["source_only"].margin == pytest.approx(floor)
    assert (gain["source_only"].p_t < 0.05) == (plants > 30)


@pytest.mark.parametrize(("plants", "verdict"), [(3, "too few plants"), (6, "unclear")])
def test_too_few_plants_means_that_no_gain_in_iou_could_be_shown(plants, verdict):
    records = [
        record
        for method in ("source_only", "a", "b", "c")
        for record in organ_seeds(method, 50, plants=plants)
    ]
    assert wording.verdict(rows_of(records)["a"]) == verdict


def test_a_collapse_is_an_organ_that_is_never_predicted():
    rows = rows_of(organ_seeds("source_only", 5) + organ_seeds("entropy", 0))
    assert [len(rows[method].collapsed) for method in ("source_only", "entropy")] == [0, 3]


def test_a_selector_its_regret_and_the_oracle_go_by_iou():
    records = organ_seeds("dann", 40, curve=[(80, {"bnm": 1}), (60, {"bnm": 3}), (40, {"bnm": 2})])
    row = rows_of(records, "bnm")["dann"]
    assert (row.score, row.oracle) == pytest.approx((iou(60), iou(80)), abs=1e-5)
    regret = build_board(as_runs(records)).rankings[0].regrets[0]
    assert (regret.selector, regret.mean) == ("bnm", pytest.approx(iou(80) - iou(60), abs=1e-5))


@pytest.fixture
def mixed():
    records = seeds_of("source_only", 0.6) + seeds_of("dann", 0.8)
    for task, found in (("stems", 70), ("twigs", 90)):
        records += organ_seeds("source_only", 50, task=task) + organ_seeds("dann", found, task=task)
    return records


def test_averages_never_mix_objectives(mixed):
    board = build_board(as_runs(mixed))
    scans, points, gains = paper_tables(board, Layout())
    assert (scans.header[3:], points.header[3:]) == (
        ["garden", "average"],
        ["stems", "twigs", "average"],
    )
    assert points.title.startswith("mIoU (%)")
    assert gains.rows[0][2:4] == [f"+{50 * (iou(70) + iou(90)) - 100 * iou(50):.1f} ±3.0", "helps"]
    assert paper_tables(board, Layout("miou")) == [points, gains]
    with pytest.raises(Da3dError, match="leave out --metric miou"):
        paper_tables(build_board(as_runs(mixed[:6])), Layout("miou"))


def test_every_output_gives_each_organs_iou(mixed, tmp_path, cli):
    pages = render_pages(build_board(as_runs(mixed)), tmp_path, [])
    lines = {
        (r["task"], r["method"]): r for r in csv.DictReader(io.StringIO(pages["leaderboard.csv"]))
    }
    names = ("miou", "iou_ground", "iou_stem")
    assert [lines["stems", "dann"][name] for name in names] == [f"{iou(70):.4f}", "", "0.7000"]
    assert [lines["garden", "dann"][name] for name in names] == ["", "", ""]
    assert "| ground IoU | stem IoU | leaf IoU |" in pages["README.md"]
    shown = cli("leaderboard", save(mixed, tmp_path), "--task", "stems").stdout
    assert "mIoU (%) on 18 held-out plants" in shown
    assert " 70.0 " in shown
    flat = {(row["task"], row["method"]): row for row in load_results(tmp_path)}["twigs", "dann"]
    assert (flat["target_test.iou_stem"], flat["target_test.iou_ground"]) == (0.9, None)


def test_ious_of_plants_that_were_not_tested_are_damage(tmp_path):
    record = organ_record("dann", 0, 50)
    scores = structs.replace(record.metrics["target_test"], plant_iou=[(99, 0.5, 1)])
    save([structs.replace(record, metrics={"target_test": scores})], tmp_path)
    runs, (problem,) = find_runs(tmp_path)
    assert not runs
    assert "its IoUs do not fit" in problem


def segmenter(folder, method, predicted):
    """An unlabelled run whose rows are all points of one scan."""
    run = unlabelled_run(folder, method, [0] * len(predicted), {}, task_info=ORGANS)
    outputs = read_outputs(run.run_dir)
    names, predicted = np.full(len(predicted), "scan.ply"), np.array(predicted)
    rows = {"names": names, "predicted": predicted, "logits": 3.0 * np.eye(3)[predicted]}
    outputs["target_train"] = replace(outputs["target_train"], **rows)
    write_outputs(outputs, run.run_dir)
    checkpoint = structs.replace(run.record.checkpoints[0], predicted_shares=[0, 0.5, 0.5])
    return replace(run, record=structs.replace(run.record, checkpoints=[checkpoint]))


def test_an_unlabelled_target_compares_the_same_points_and_may_lack_an_organ(tmp_path):
    leaves = [2] * 21
    given = {
        "source_only": [1, 1, 2, 2, *leaves],
        "sparing": [1, 2, 2, 2, *leaves],
        "all_leaf": [2, 2, 2, 2, *leaves],
    }
    found = recommend([segmenter(tmp_path, *pair) for pair in given.items()]).candidates
    changes = {c.run.record.method: (c.change.changed, c.change.lost) for c in found}
    assert changes == {"source_only": (0, []), "sparing": (0.04, []), "all_leaf": (0.08, ["stem"])}
    assert found[-1].run.record.method == "all_leaf"
