"""`adapt` and `distill`."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
import torch

from da3d_bench import Da3dError, load_model
from da3d_bench.data.clouds import evaluation_draw
from da3d_bench.data.preparation import prepare
from da3d_bench.deploy.adapting import adapt
from da3d_bench.deploy.distilling import Distillation, distill
from da3d_bench.model.kept_scans import read_kept_scans
from da3d_bench.model.weights import load_network, setting_of
from da3d_bench.plugin import Batch, Outputs
from da3d_bench.plugin.recipe import Recipe
from tests.deploy.shapes import altered, always_first_class, write_scans


@pytest.mark.parametrize("method", ["adabn", "tent", "shot"])
def test_adapt_writes_a_new_model_for_the_new_scanner(trial, cli, tmp_path, method):
    truth = write_scans(tmp_path / "upright", 300, flat=True)
    original = (trial.run / "model.safetensors").read_bytes()
    options = ("--method", method, "--steps", 4, "--up", "z", "--out", tmp_path / "new", "--json")
    report = json.loads(cli("adapt", trial.run, tmp_path / "upright", *options).stdout)
    model = load_model(report["model"])
    assert [each.label for each in model.predict(tmp_path / "upright")] == list(truth.values())
    assert report["after"] == {"disc": 12, "rod": 12}
    assert (model.card.lineage.steps, model.card.preparation.up) == ((f"adapt {method}",), "z")
    assert (trial.run / "model.safetensors").read_bytes() == original
    assert len(read_kept_scans(model.members[0].path).unlabelled) == 24


def test_adabn_takes_the_statistics_of_the_new_scans(trial, tmp_path):
    network, card = load_network(adapt(trial.run, trial.new, "adabn", tmp_path, steps=1).model)
    clouds = [prepare(np.load(file), card.preparation) for file in trial.new.iterdir()]
    points = torch.from_numpy(np.concatenate([evaluation_draw(cloud, 64) for cloud in clouds]))
    first = network.backbone.layers[0]
    torch.testing.assert_close(first.norm.running_mean, first.linear(points).mean(0))


def test_a_model_that_splits_the_large_class_is_saved_only_when_accepted(trial, cli, tmp_path):
    files = [trial.new / name for name in list(trial.truth)[:12]]
    arguments = ("adapt", trial.run, *files, "--out", tmp_path / "new", "--method")
    splitting = (*arguments, "shot", "--steps", 30, "--set", "lr_factor=1")
    result = cli(*splitting, "--force")
    assert result.exit_code == 1 and not any(tmp_path.iterdir()) and not result.stdout
    assert "disc 12 →" in result.stderr and "No model was written" in result.stderr
    assert json.loads(cli(*splitting, "--accept-worse", "--json").stdout)["after"]["rod"] > 0

    kept = " ".join(cli(*arguments, "adabn", "--set", "weight=0", "--force").stdout.split())
    assert "disc 12 (100%) 12 (100%)" in kept and "no need to adapt" in kept and "Saved" in kept


def test_a_run_on_unlabelled_scans_counts_its_changes_from_source_only(trial, cli, tmp_path):
    folders = ("--source", trial.field, "--target", trial.new, "--out", tmp_path)
    arguments = ("run", *folders, "--backbone", "pointnet", "--steps", 2, "--points", 64)
    arguments += ("--set", "width=0.25", "--set", "weight=2", "--method")
    report = json.loads(cli(*arguments, "dann", "--json").stdout)
    before, after = (
        np.array([each.label for each in load_model(report[key]).predict(trial.new)])
        for key in ("unadapted_dir", "run_dir")
    )
    assert report["change"]["changed"] == (before != after).sum()
    assert report["change"]["before"]["rod"] == (before == "rod").sum()
    record = Path(report["unadapted_dir"], "record.json")
    written = record.stat().st_mtime_ns
    assert "before" in cli(*arguments, "mmd").stdout and record.stat().st_mtime_ns == written


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"method": "dann"}, "needs labelled scans"),
        ({"options": {"width": 2}}, "option of the backbone"),
        ({"steps": 0}, "steps must be"),
        ({"scans": np.eye(3)}, "at least two"),
        ({"scans": "nowhere"}, "does not exist"),
        ({"out": "new.onnx"}, "Name a folder"),
    ],
)
def test_adapt_refuses(trial, tmp_path, changes, message):
    with pytest.raises(Da3dError, match=message):
        adapt(trial.run, **{"scans": trial.new, "method": "tent", "out": tmp_path} | changes)


def test_no_model_replaces_its_parent_or_a_runs(trial, own_run, tmp_path):
    loose = altered(trial.run, tmp_path / "loose.safetensors")
    with pytest.raises(Da3dError, match="exists already"):
        adapt(loose, trial.new, "adabn", loose)
    with pytest.raises(Da3dError, match="would replace"):
        adapt(loose, trial.new, "adabn", own_run, force=True)


def test_distill_scores_both_on_the_runs_test_scans(trial, cli, tmp_path):
    options = ("--width", 0.125, "--steps", 60, "--out", tmp_path, "--json")
    report = json.loads(cli("distill", trial.run, *options).stdout)
    recorded = trial.record.metrics["target_test"].balanced_accuracy
    assert report["balanced_accuracy"] == {"teacher": recorded, "student": 1}
    assert (
        report["parameters"]["student"] < report["parameters"]["teacher"] == trial.record.parameters
    )
    assert (report["scans"], report["agreement"]) == (8, 1)
    assert [p.label for p in load_model(tmp_path).predict(trial.new)] == list(trial.truth.values())


def test_a_student_learns_from_its_teacher_and_not_from_labels(trial, tmp_path):
    stuck = altered(trial.run, tmp_path / "stuck.safetensors", always_first_class)
    with pytest.raises(Da3dError, match="give --scans"):
        distill(stuck, tmp_path)
    report = distill(stuck, tmp_path, scans=trial.new, steps=10)
    assert report.balanced_accuracy == {}
    assert {each.label for each in load_model(tmp_path).predict(trial.new)} == {"disc"}


def test_the_distillation_loss_by_hand(trial):
    teacher, card = load_network(trial.run)
    with torch.no_grad():
        teacher.head[-1].weight.zero_()
        teacher.head[-1].bias.copy_(torch.tensor([2 * math.log(3), 0]))
    batch = Batch(None, None, torch.rand(2, 64, 3), None, None, None)
    method = Distillation(teacher, setting_of(card, Recipe()), teacher, None)
    terms = method.losses(batch, Outputs(None, torch.zeros(2, 2), 0))
    expected = 4 * (0.75 * math.log(0.75 / 0.5) + 0.25 * math.log(0.25 / 0.5))
    assert terms["distillation"].item() == pytest.approx(expected, rel=1e-5)


def test_damaged_kept_scans_are_refused(own_run, tmp_path):
    (own_run / "model.scans").write_bytes(b"cut short")
    with pytest.raises(Da3dError, match=r"model\.scans"):
        distill(own_run, tmp_path)
