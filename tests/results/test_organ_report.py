"""The report of a segmenter, from short runs on the toy task."""

from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from da3d_bench.data.pictures import side_view
from da3d_bench.results.load import read_run
from da3d_bench.results.outputs import read_outputs
from da3d_bench.results.record import write_record
from da3d_bench.results.report import organs
from da3d_bench.results.report.analysis import ReportedRun
from da3d_bench.results.report.predictions import by_plant
from da3d_bench.results.report.summary import summary
from da3d_bench.results.rescoring import rescored
from da3d_bench.training.execute import execute
from tests.results.factory import INFO, make_record, organ_record
from tests.training.toy import toy_organ_task, toy_plan


def trained(data, folder):
    return execute(toy_plan("source_bn", data), data, folder)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return trained(toy_organ_task(), tmp_path_factory.mktemp("runs"))


def test_the_pictures_are_of_the_worst_and_the_best_plants(run):
    record, outputs = run.record, read_outputs(run.run_dir)
    ranked = sorted(
        (iou, record.splits[split][plant], split)
        for split in ("target_train", "target_test")
        for plant, iou, _ in record.metrics[split].plant_iou
    )
    reported = ReportedRun(record, outputs)
    for draw, expected in ((organs.worst_plants, ranked[:3]), (organs.best_plants, ranked[:2:-1])):
        axes = draw(reported).axes
        titles = [plot.get_title() for plot in axes if plot.get_title()]
        assert titles == [f"{plant}\nmIoU {100 * iou:.1f}" for iou, plant, _ in expected]
        part = outputs[expected[0][2]]
        at = part.plants[part.mistakes].tolist().index(expected[0][1])
        for plot, labels in ((axes[0], part.cloud_labels), (axes[4], part.cloud_predicted)):
            picture = side_view(
                part.mistake_clouds[at], organs.PIXELS, labels[at], ["stem", "leaf"]
            )
            assert np.array_equal(plot.images[0].get_array(), picture)
    widths = [bar.get_width() for bar in by_plant(reported).axes[0].patches]
    assert widths == pytest.approx([100 * iou for iou, *_ in ranked[::-1]])


def test_a_labelled_and_an_unlabelled_segmenter_side_by_side(run, tmp_path, cli, monkeypatch):
    # Laying the figures out takes most of the time, and the classifier's test does that.
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
    data = toy_organ_task()
    blank = {
        name: np.full_like(getattr(data.target, name), -1) for name in ("labels", "point_labels")
    }
    other = trained(replace(data, target=replace(data.target, **blank)), tmp_path)
    assert cli("report", run.run_dir, other.run_dir, "--out", tmp_path / "out").exit_code == 0
    drawn = {path.stem for path in (tmp_path / "out" / "figures").iterdir()}
    alone = {name for name in drawn if name.endswith("_a") and f"{name[:-1]}b" not in drawn}
    assert alone == {"worst_plants_a", "best_plants_a", "by_plant_a"}
    assert {"predicted_organs_b", "scores_b", "tsne_by_class_b"} <= drawn
    assert not {"mistakes_a", "by_age_a"} & drawn


def test_a_classifier_is_not_set_beside_a_segmenter(run, tmp_path, cli):
    write_record(make_record(), tmp_path)
    assert "Make a report for each" in cli("report", run.run_dir, tmp_path).stderr


@pytest.mark.parametrize("selector", ["source_val", "iwcv"])
def test_rescoring_leaves_out_source_points_without_a_label(run, selector):
    (again,) = rescored([read_run(run.run_dir)], selector)
    assert again.record.checkpoints == run.record.checkpoints


def test_a_class_that_a_split_lacks_has_empty_cells():
    info = structs.replace(INFO, classes=("maize", "tomato", "rice"))
    scans, points = (
        summary(ReportedRun(record, None))["classes"]["target_test"]
        for record in (make_record(task_info=info), organ_record("dann", 0, 50))
    )
    assert scans[2] == ["rice", "", "", "", "0"]
    assert points[:2] == [
        ["ground", "", "", "", "", "0"],
        ["stem", "50.0", "100.0", "50.0", "66.7", "600"],
    ]
