from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from da3d_bench.results.outputs import write_outputs
from da3d_bench.results.record import EVALUATED_SPLITS, write_record
from da3d_bench.results.report.analysis import ReportedRun, proxy_a_distance, reliability
from da3d_bench.results.report.predictions import by_age, by_plant
from da3d_bench.results.report.sections import SECTIONS
from da3d_bench.results.report.style import told_apart
from da3d_bench.results.report.summary import comparison, summary
from tests.results.factory import (
    INFO,
    failed_record,
    made_up_outputs,
    make_record,
    unlabelled_run,
)

LABELS, PREDICTED = [0, 0, 0, 0, 1, 1, 1, 1], [0, 0, 0, 1, 1, 0, 1, 0]
OUTPUTS = dict.fromkeys(EVALUATED_SPLITS, made_up_outputs(LABELS, PREDICTED))


def test_a_labelled_and_an_unlabelled_run_side_by_side(tmp_path, cli):
    info = structs.replace(INFO, classes=("<b>maize", r"$\tomato$"))
    write_record(make_record("dann", 1, task_info=info), tmp_path / "dann")
    write_outputs(OUTPUTS, tmp_path / "dann")
    other = unlabelled_run(tmp_path, "shot", PREDICTED, {})
    assert cli("report", tmp_path / "dann", other.run_dir, "--out", tmp_path / "out").exit_code == 0

    page = (tmp_path / "out" / "index.html").read_text()
    assert page.count('src="data:image/png;base64,') == page.count("src=") == 2 * len(SECTIONS)
    assert len(list((tmp_path / "out" / "figures").glob("*.pdf"))) == 2 * len(SECTIONS)
    assert "&lt;b&gt;maize" in page
    for text in ("Most confident mistakes", "Least certain scans", "They differ in: seed."):
        assert page.count(f">{text}<") + page.count(f" {text}<") == 1


def test_a_record_alone_gives_what_it_can(tmp_path, cli):
    write_record(make_record(), tmp_path)
    assert [cli("report", path).exit_code for path in (tmp_path, tmp_path / "record.json")] == [
        0,
        0,
    ]
    drawn = {path.stem for path in (tmp_path / "report" / "figures").iterdir()}
    assert drawn == {"scores", "losses", "confusions", "predicted_shares"}
    assert "needs the run&#39;s outputs.npz" in (tmp_path / "report" / "index.html").read_text()


def test_refusals_name_their_cause(tmp_path, cli):
    write_record(failed_record("dann", 0), tmp_path / "failed")
    assert "The loss turned NaN" in cli("report", tmp_path / "failed").stderr
    assert f"such as {tmp_path / 'failed'}" in cli("report", tmp_path).stderr


@pytest.mark.parametrize("name", ["index.html", "figures/losses.pdf", "figures/scores.png"])
def test_somebody_elses_file_is_never_replaced(tmp_path, cli, name):
    write_record(make_record(), tmp_path / "run")
    (tmp_path / "figures").mkdir()
    (tmp_path / name).write_text("Mine")
    assert cli("report", tmp_path / "run", "--out", tmp_path).exit_code == 1
    assert (tmp_path / name).read_text() == "Mine"
    if name == "figures/losses.pdf":
        assert cli("report", tmp_path / "run", "--out", tmp_path, "--force").exit_code == 0
        assert (tmp_path / name).read_bytes().startswith(b"%PDF")


def test_accuracy_by_plant_and_by_age():
    run = ReportedRun(make_record(), OUTPUTS)
    (plot,) = by_plant(run).axes
    names = [tick.get_text() for tick in plot.get_yticklabels()]
    widths = [bar.get_width() for bar in plot.patches]
    expected = {"plant00": 100, "plant01": 50, "plant10": 100, "plant11": 0}
    assert dict(zip(names, widths, strict=True)) == expected
    lines = [line.get_ydata().tolist() for line in by_age(run).axes[0].lines]
    assert lines == [[100, 100, 100, 0], [100, 0, 100, 0]]


def test_a_plant_that_is_given_two_classes_has_both_colours():
    outputs = dict.fromkeys(EVALUATED_SPLITS, made_up_outputs([-1] * 4, [0, 0, 1, 0]))
    (plot,) = by_plant(ReportedRun(make_record(metrics={}), outputs)).axes
    _, first, second = plot.patches
    assert first.get_facecolor() != second.get_facecolor()
    assert first.get_width() == pytest.approx(second.get_width()) == second.get_x()


def test_of_many_plants_the_lowest_are_named():
    many = made_up_outputs([0] * 40, [0] * 38 + [1] * 2)
    many = replace(many, plants=np.array([f"p{n:02}" for n in range(40)]))
    (plot,) = by_plant(ReportedRun(make_record(), dict.fromkeys(EVALUATED_SPLITS, many))).axes
    assert [tick.get_text() for tick in plot.get_yticklabels()][-2:] == ["p38", "p39"]
    assert plot.get_title() == "the 30 lowest of 40"


def test_long_names_never_read_alike():
    stressed = ["heat-stressed tomato", "shade-stressed tomato", "maize", "maize"]
    assert told_apart(stressed, 12) == ["heat-s…omato", "shade-…omato", "maize", "maize"]
    trials = [f"greenhouse_{row}_plant_{n}_of_the_first_trial" for row in "AB" for n in range(12)]
    assert len(set(told_apart(trials, 16))) == 24


def test_a_reused_folder_loses_the_earlier_figures_and_undrawn_names_are_explained(tmp_path, cli):
    # None of the report's fonts has cuneiform.
    info = structs.replace(INFO, classes=("maize \U00012000", "tomato"))
    write_record(make_record(task_info=info), tmp_path)
    (figures := tmp_path / "report" / "figures").mkdir(parents=True)
    for name in ("mistakes.pdf", "scores_b.pdf", "kept for the paper.pdf"):
        (figures / name).write_text("Generated by da3d-bench report")
    (figures / "best_plants.pdf").write_text("Mine")
    assert cli("report", tmp_path).exit_code == 0
    drawn = {"scores", "losses", "confusions", "predicted_shares"}
    assert {path.stem for path in figures.iterdir()} == drawn | {
        "best_plants",
        "kept for the paper",
    }
    assert "as boxes" in (tmp_path / "report" / "index.html").read_text()


def test_the_command_marks_the_paths_and_plugins_that_it_needs():
    info = structs.replace(INFO, arguments=("--source", "plant3d", "--target", "new scans"))
    command = summary(ReportedRun(make_record("dann+mine", task_info=info), None))["command"]
    assert command.startswith("da3d-bench run --source plant3d --target '<path to new scans>' ")
    assert command.endswith(" --seed 0 --plugin '<file that defines mine>'")


def test_two_runs_of_one_method_are_told_apart_and_their_scores_subtracted():
    runs = [
        make_record("dann", right=right, config={"method": {"weight": weight}})
        for weight, right in ((1, 0.8), (3, 0.6))
    ]
    compared = comparison(*runs)
    assert compared["tags"] == ["dann, dann.weight 1", "dann, dann.weight 3"]
    assert list(compared["settings"]) == ["dann.weight", "run"]
    assert compared["gaps"]["accuracy"] == ["-20.0"] * 3


def test_a_class_without_scans_has_no_ratios():
    info = structs.replace(INFO, classes=("maize", "tomato", "tobacco"))
    rows = summary(ReportedRun(make_record(task_info=info), None))["classes"]["target_test"]
    assert rows[2] == ["tobacco", "", "", "", "0"]


@pytest.mark.parametrize(("shift", "expected"), [(0, 0), (2, 1.365), (20, 2)])
def test_proxy_a_distance_follows_the_bayes_error(shift, expected):
    is_target = np.arange(3000) >= 600
    features = np.random.default_rng(0).normal(size=(3000, 4))
    features[is_target, 0] += shift
    assert proxy_a_distance(features, is_target) == pytest.approx(expected, abs=0.1)


def test_expected_calibration_error():
    bins, error = reliability(np.array([0.55, 0.9, 1.0, 0.95]), np.array([1, 1, 0, 1]))
    assert bins.ravel() == pytest.approx([0.55, 0.95, 1, 2 / 3, 0.25, 0.75])
    assert error == pytest.approx(0.25 * 0.45 + 0.75 * (0.95 - 2 / 3))
