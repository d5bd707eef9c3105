import csv
import io
import json

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

import da3d_bench
from da3d_bench import Da3dError, load_model
from da3d_bench.deploy.adapting import adapt
from da3d_bench.deploy.distilling import distill
from da3d_bench.deploy.exporting import export
from da3d_bench.deploy.labels.estimating import estimate
from da3d_bench.deploy.labels.tuning import finetune
from da3d_bench.model.bank import MOST_ROWS, Bank
from da3d_bench.model.decisions import decide
from tests.deploy.shapes import altered, shape, write_scans
from tests.encoders.test_encoders import Corners, add

LINE = np.array([[0.0], [1], [50], [51], [254], [255]])


class Reach(Corners):
    def embed(self, model, drawn):
        return torch.cat([drawn.amax(1), -drawn.amin(1)], 1)[:, None]


def cube(seed):
    return np.random.default_rng(seed).uniform(-1, 1, (200, 3))


def marks(model, scans, **options):
    return [each.unfamiliar for each in load_model(model).predict(scans, up="z", **options)]


def test_the_limit_leaves_a_scans_own_plant_out():
    # The other plants' nearest rows are 50, 49, 49, 50, 203 and 204 away.
    bank = Bank.of(LINE, list("aabbcc"), margin=2, width=1)
    assert bank.limit == 100
    assert bank.distances(np.array([[101.0], [-300]])).tolist() == [0.5, 3]
    assert Bank.of(LINE, list("aaaaaa"), 2, 1) is Bank.of(0 * LINE, list("abcdef"), 2, 1) is None


def test_a_bank_is_bounded_and_keeps_its_rare_rows():
    features = np.random.default_rng(0).normal(size=(600, 8))
    features[301] += 9
    bank = Bank.of(features, np.arange(600), 1.5, width=8)
    grown = bank.extended(features[:50] - 9)
    assert len(bank.content) == len(grown.content) == MOST_ROWS * 8
    assert grown.distances(np.stack([features[301], features[0] - 9])).max() < 0.5
    nearest = cdist(features, bank.rows).min(axis=1)
    assert bank.distances(features) * bank.limit == pytest.approx(nearest, abs=1e-6)


def test_rounded_features_widen_the_limit_by_their_drift():
    bank = Bank.of(LINE, list("aabbcc"), 2, 1)
    assert bank.allowing_for(np.array([[60.0]]), np.array([[70.0]])).limit == pytest.approx(110)


def test_a_distance_overrules_the_entropy_but_not_an_output_for_unknown():
    shares, distances = np.array([[0.5, 0.4, 0.1], [0, 1, 0]]), np.array([0.9, 1.1])
    assert decide(shares, 3, True, distances)[0].tolist() == [0, 3]
    assert decide(shares, 2, True, distances)[0].tolist() == [0, 1]


def test_every_output_marks_a_cube_among_a_plants_scans(trial, cli, tmp_path):
    for day, cloud in enumerate([shape("rod", 50), shape("rod", 51), cube(0)]):
        np.save(tmp_path / f"plant1_day{day}.npy", cloud)
    given = (tmp_path, "--up", "z", "--plant-pattern", r"(plant\d)")
    table = cli("predict", trial.run, *given)
    assert ["unfamiliar" in line for line in table.stdout.splitlines()] == [0, 0, 0, 1]
    assert "doubtful, 1 unfamiliar." in table.stderr
    rows = csv.DictReader(io.StringIO(cli("predict", trial.run, trial.run, *given, "--csv").stdout))
    assert [row["unfamiliar"] for row in rows] == ["false", "false", "true"]
    listed = json.loads(cli("predict", trial.run, *given, "--json").stdout)
    assert [each["unfamiliar"] for each in listed] == [False, False, True]


def test_a_model_without_a_bank_says_once_that_it_cannot_tell(trial, cli, tmp_path):
    old = altered(trial.run, tmp_path / "old.safetensors", familiar=None)
    result = cli("predict", old, trial.run, trial.new, "--json")
    assert {each["unfamiliar"] for each in json.loads(result.stdout)} == {None}
    assert result.stderr.count("cannot tell") == 1
    assert cli("predict", old, trial.new, "--csv").stdout.splitlines()[1].endswith(",")


def test_a_damaged_bank_is_refused(trial, tmp_path):
    bank = {"content": "AAAA", "width": 2, "low": 0, "step": 1, "limit": 1}
    with pytest.raises(Da3dError, match="damaged"):
        load_model(altered(trial.run, tmp_path / "a.safetensors", familiar=bank))


def test_int8_and_a_student_still_mark(trial, tmp_path):
    export(trial.run, tmp_path / "a.onnx", int8=True)
    student = distill(trial.run, tmp_path / "student", steps=40, notify=str).model
    for model in (tmp_path / "a.onnx", student):
        assert marks(model, [shape("disc", 50), cube(0)]) == [False, True]


def test_adapting_a_point_backbone_keeps_only_the_new_scans(trial, tmp_path):
    cubes = [cube(seed) for seed in range(8)]
    adapted = adapt(trial.run, cubes, "adabn", tmp_path, steps=5, accept_worse=True, up="z").model
    assert marks(adapted, [cube(0), shape("rod", 50)]) == [False, True]


def test_an_encoder_tells_unknown_by_the_source_alone(plugins, tmp_path):
    add(plugins, "backbone", reach=Reach)
    write_scans(tmp_path / "lab", 0)
    truth = write_scans(field := tmp_path / "field", 100)
    (field / "cube").mkdir()
    for plant in range(20, 26):
        np.save(field / f"cube/plant{plant}_day0.npy", cube(plant))
        truth[f"cube/plant{plant}_day0.npy"] = "unknown"
    data = {"source": tmp_path / "lab", "target": field, "setting": "open", "out": tmp_path}
    run = da3d_bench.run("source_only", "reach", steps=40, options={"lr": 0.01}, **data)
    assert run.record.metrics["target_test"].open_set.unk == 1
    stored = list(csv.DictReader((run.run_dir / "predictions.csv").read_text().splitlines()))
    export(run.run_dir, tmp_path / "a.onnx")
    for model in (run.run_dir, tmp_path / "a.onnx"):
        given = [(p.label, str(p.unfamiliar).lower()) for p in load_model(model).predict(field)]
        assert given == [(row["label"], row["unfamiliar"]) for row in stored]
    assert marks(run.run_dir, cube(20)) == [True]

    adapted = adapt(run.run_dir, field / "cube", "shot", tmp_path / "a", steps=2, accept_worse=True)
    new, old = load_model(adapted.model).predict([cube(20), shape("rod", 12)])
    assert (new.label, new.unfamiliar, old.unfamiliar) == ("unknown", False, False)

    def table(*files):
        lines = [f"{file},{file.split('_')[0]},{truth[file]}" for file in files]
        (tmp_path / "labels.csv").write_text("\n".join(["file,plant,label", *lines]))
        return tmp_path / "labels.csv"

    judged = estimate(run.run_dir, field, table("cube/plant20_day0.npy", "cube/plant21_day0.npy"))
    assert judged.accuracy.value == 1
    labels = table("disc/plant01_day0.npy", "rod/plant07_day0.npy")
    tuned = load_model(finetune(run.run_dir, field, labels, tmp_path / "t", steps=2).model).card
    before = load_model(run.run_dir).card
    assert [len(tuned.banks[k].rows) - len(bank.rows) for k, bank in before.banks.items()] == [2, 2]
