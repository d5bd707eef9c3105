"""What a user stored with the first release still opens whole, and predicts alike."""

import csv
import json
import shutil
from dataclasses import fields
from pathlib import Path

import msgspec
import numpy as np
import pytest
from safetensors.numpy import load_file

import da3d_bench
from da3d_bench.deploy.adapting import adapt
from da3d_bench.deploy.exporting import export
from da3d_bench.deploy.labels.estimating import estimate
from da3d_bench.deploy.labels.tuning import finetune
from da3d_bench.model.kept_scans import read_kept_scans
from da3d_bench.results.outputs import read_outputs
from da3d_bench.results.record import read_record

STORED = Path(__file__).with_name("v1")
EXPECTED = json.loads((STORED / "expected.json").read_text())


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(STORED, tmp_path / "v1")


def holds(now, then):
    """Whether everything that was stored is still there. Fields may have been added."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


@pytest.mark.parametrize("model", EXPECTED["predictions"])
def test_a_model_predicts_alike_also_on_a_scan_with_a_stray_point(model):
    answers = da3d_bench.load_model(STORED / model).predict(
        [STORED / "scans", STORED / "stray.npy"]
    )
    expected = EXPECTED["predictions"][model]
    assert [Path(each.file).name for each in answers] == list(expected)
    for each, (label, shares) in zip(answers, expected.values(), strict=True):
        assert each.label == label
        assert each.probabilities == pytest.approx(shares, abs=1e-4)


def test_a_record_opens_whole_and_reaches_the_leaderboard_and_a_report(stored, cli):
    record = json.loads(msgspec.json.encode(read_record(stored / "run")))
    assert holds(record, json.loads((stored / "run/record.json").read_text()))
    (row,) = da3d_bench.load_results(stored)
    assert row["target_test.accuracy"] == record["metrics"]["target_test"]["accuracy"]
    assert cli("leaderboard", stored).exit_code == 0
    assert "dann" in [row["method"] for row in csv.DictReader((stored / "leaderboard.csv").open())]
    assert cli("report", stored / "run").exit_code == 0


def test_outputs_and_kept_scans_open_whole():
    outputs = read_outputs(STORED / "run")
    with np.load(STORED / "run/outputs.npz") as arrays:
        for key in set(arrays) - {"format"}:
            split, name = key.split(".")
            np.testing.assert_array_equal(getattr(outputs[split], name), arrays[key])
    kept = read_kept_scans(STORED / "run/model.safetensors")
    arrays = load_file(STORED / "run/model.scans")
    assert set(arrays) - {"format"} <= {field.name for field in fields(kept)}
    for name in set(arrays) - {"format"}:
        np.testing.assert_array_equal(getattr(kept, name), arrays[name])


def test_a_model_remembers_whose_labels_it_has_used(stored):
    with pytest.raises(da3d_bench.Da3dError, match="already used to estimate"):
        finetune(stored / "tuned", stored / "scans", stored / "estimated.csv", stored / "new")
    with pytest.raises(da3d_bench.Da3dError, match="already used to train"):
        estimate(stored / "tuned", stored / "scans", stored / "tuned.csv")


def test_a_model_can_still_be_adapted_and_exported(stored):
    before = da3d_bench.load_model(stored / "run")
    adapt(stored / "run", stored / "scans", "adabn", stored / "adapted")
    assert da3d_bench.load_model(stored / "adapted").card.preparation == before.card.preparation
    export(stored / "run", stored / "again.onnx")
    (now,) = da3d_bench.load_model(stored / "again.onnx").predict(stored / "stray.npy")
    _, then = EXPECTED["predictions"]["run"]["stray.npy"]
    assert now.probabilities == pytest.approx(then, abs=1e-4)


def test_a_suite_names_the_same_runs(tmp_path):
    jobs = da3d_bench.sweep(STORED / "suite.toml", out=tmp_path, dry_run=True, device="cpu").jobs
    plans = [job.plan for job in jobs]
    named = [[p.task, p.backbone, p.method, p.seed, p.variant, p.overrides] for p in plans]
    assert named == EXPECTED["jobs"]
