"""A saved segmenter through `predict`, `adapt` and `export`."""

import csv
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import jaccard_score

from da3d_bench import Da3dError, load_model
from da3d_bench.data.clouds import pieces
from da3d_bench.data.pictures import organ_colours
from da3d_bench.data.preparation import prepare_scan
from da3d_bench.data.readers import read_scan
from da3d_bench.deploy import adapting
from da3d_bench.deploy.exporting import self_check
from da3d_bench.deploy.onnx_graphs import random_clouds
from da3d_bench.model.kept_scans import read_kept_scans
from da3d_bench.model.weights import load_network
from da3d_bench.plugin import Method
from da3d_bench.plugin.task import Preparation
from da3d_bench.training.execute import execute
from tests.deploy.shapes import altered
from tests.deploy.test_export import WITHOUT_TORCH
from tests.training.toy import register, toy_organ_task, toy_plan


def with_prepared_points(clouds):
    each = [prepare_scan(cloud, clouds.preparation) for cloud in clouds]
    labels = [clouds.labels_of_points(at)[own.indices] for at, own in enumerate(each)]
    points = np.concatenate([own.cloud for own in each])
    return replace(clouds, points=points, point_labels=np.concatenate(labels))


@pytest.fixture(scope="module")
def organs(tmp_path_factory):
    """A run that tells stem from leaf, and its target as files."""
    root, raw = tmp_path_factory.mktemp("organs"), toy_organ_task()
    source, target = map(with_prepared_points, (raw.source, raw.target))
    data = replace(raw, source=source, target=target)
    for name, cloud in zip(target.names, raw.target, strict=True):
        (path := root / "field" / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(path.with_suffix(".npy"), cloud)
    run = execute(toy_plan("source_bn", data, steps=60), data, root / "runs")
    return SimpleNamespace(run=run.run_dir, field=root / "field", target=raw.target)


def plant(count):
    """The points of a stem, and then twice as many of its blade."""
    random = np.random.default_rng(0)
    stem = random.uniform(-1, 1, (count, 3)) * (0.02, 0.02, 0.35)
    return np.vstack([stem, random.uniform(-1, 1, (2 * count, 3)) * (0.6, 0.3, 0.01) + (0, 0, 0.4)])


def test_the_shares_are_those_of_the_runs_table(organs, cli):
    recorded = list(csv.DictReader((organs.run / "predictions.csv").read_text().splitlines()))
    printed = cli("predict", organs.run, organs.field, "--csv", "--remove-soil", "none").stdout
    printed = list(csv.DictReader(printed.splitlines()))
    for share in ("share_stem", "share_leaf"):
        assert [float(row[share]) for row in printed] == [float(row[share]) for row in recorded]
    assert len(printed) == 12
    assert float(printed[0]["share_stem"]) == pytest.approx(40 / 130, abs=0.05)


def test_a_segmenter_measures_the_plant_in_every_form(organs, cli, tmp_path):
    np.save(scan := tmp_path / "a.npy", plant(2000))
    arguments = ("predict", organs.run, scan, "--scale", 100, "--unit", "cm")
    (answer,) = json.loads(cli(*arguments, "--json").stdout)
    assert answer["height"] == pytest.approx(76, rel=0.02) and answer["unit"] == "cm"
    assert answer["leaf_area"] == pytest.approx(sum(leaf["area"] for leaf in answer["leaves"]))
    assert answer["leaf_area"] == pytest.approx(120 * 60, rel=0.15)
    (row,) = csv.DictReader(cli(*arguments, "--csv").stdout.splitlines())
    assert float(row["height"]) == pytest.approx(answer["height"], rel=1e-5)
    assert len(json.loads(row["leaves"])) == int(row["leaf_count"]) == answer["leaf_count"]
    height, *_, file = cli(*arguments).stdout.splitlines()[1].split()
    assert (height, file) == (f"{answer['height']:.4g}", str(scan))
    (result,) = load_model(organs.run).predict(scan)
    assert result.height == pytest.approx(answer["height"] / 100)
    assert set(result.leaf_numbers[result.labels != 2]) == {0}


def test_the_page_on_measuring_runs_from_python(organs, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "measure-plants.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    Path("my_scans").mkdir()
    np.save("my_scans/a.npy", np.vstack([[np.nan, 0, 0], plant(300), [90, 90, 90]]))
    exec(page.split("```py\n")[1].split("```")[0], names := {"RUN": organs.run})
    assert names["scans"][0].leaves == names["scan"].leaves != ()
    assert b"element vertex 902\n" in Path("labelled/a.ply").read_bytes()


def test_every_point_takes_the_organ_of_its_nearest_prepared_point(organs, tmp_path):
    few = Preparation(up="z", points=200)
    model = load_model(altered(organs.run, tmp_path / "few.safetensors", preparation=vars(few)))
    body = plant(500)
    points = np.vstack([[np.nan, 0, 0], [90, 90, 90], body])
    (result,) = model.predict(points)
    prepared = prepare_scan(points, few)
    own = model.members[0].logits(pieces(prepared.cloud, 64)).argmax(2).ravel()
    nearest = np.linalg.norm(body[:, None] - points[prepared.indices], axis=2).argmin(1)
    assert model.organs == ("ground", "stem", "leaf")
    assert result.labels.tolist() == [-1, -1, *(1 + own[nearest])]
    assert set(result.labels[2:]) == {1, 2}


def test_soil_that_was_cut_is_ground(organs):
    soil = np.random.default_rng(1).uniform(-1, 1, (3000, 3)) * (0.7, 0.7, 0.002) - (0, 0, 0.35)
    x, y, z = np.vstack([soil, plant(300)]).T
    (result,) = load_model(organs.run).predict(np.c_[x, z, -y], up="y", remove_soil=True)
    assert (result.labels[:3000] == 0).all() and (result.labels[z > -0.2] > 0).all()


def test_models_are_averaged_by_the_organs_names(organs, trial, tmp_path):
    def swap(tensors):
        tensors.update({key: tensors[key].flip(0) for key in ("head.0.weight", "head.0.bias")})

    def sure_of_stem(tensors):
        tensors["head.0.bias"][0] += 1000

    swapped = altered(organs.run, tmp_path / "a.safetensors", swap, classes=["leaf", "stem"])
    stuck = altered(organs.run, tmp_path / "b.safetensors", sure_of_stem)
    (alone,), (both,) = (
        load_model(*m).predict(plant(40)) for m in ([swapped], [organs.run, swapped])
    )
    assert alone.shares == both.shares and (alone.labels == both.labels).all()
    assert load_model(organs.run, stuck, stuck).predict(plant(40))[0].shares["stem"] == 1
    with pytest.raises(Da3dError, match="is for classification"):
        load_model(organs.run, trial.run)


@pytest.mark.parametrize(("offset", "kind"), [(0, "float"), (5e6, "double")])
def test_out_holds_every_point_in_its_own_coordinates(organs, cli, tmp_path, offset, kind):
    model = altered(organs.run, tmp_path / "m.safetensors", classes=["Stem", "frü\nit"])
    points = np.vstack([plant(50), [90, 90, 90]]).astype(np.float32).astype(float) + offset
    (tmp_path / "in/day.1").mkdir(parents=True)
    np.save(tmp_path / "in/day.1/a.b.npy", points)
    assert cli("predict", model, tmp_path / "in", "--out", tmp_path / "out").exit_code == 0
    path = tmp_path / "out/day.1/a.b.ply"
    stored = read_scan(path, columns=["scalar_organ", "red", "green", "blue"])
    labels, *colours = stored.columns.values()
    assert (stored.points == points).all() and f"property {kind} x".encode() in path.read_bytes()
    assert (labels == load_model(model).predict(points)[0].labels).all()
    assert [np.median(labels[:50]), np.median(labels[50:]), labels[-1]] == [1, 3, -1]
    assert (np.transpose(colours)[labels == 1] == organ_colours(["stem"])).all()
    assert b'comment scalar_organ 3 is "fr\\u00fc\\nit"\n' in path.read_bytes()


def test_out_replaces_only_its_own_work(organs, cli, tmp_path):
    scan, out = tmp_path / "a.npy", tmp_path / "out"

    def predict(*more, model=organs.run):
        return cli("predict", model, *more, "--out", out)

    np.save(scan, plant(40))
    assert predict(scan).exit_code == predict(scan).exit_code == 0
    written = (out / "a.ply").read_bytes()
    other = altered(organs.run, tmp_path / "m.safetensors", task="another")
    np.save(tmp_path / "0.npy", plant(30))
    np.savetxt(tmp_path / "A.xyz", plant(30))
    for result, message in [
        (predict(tmp_path / "0.npy", scan, model=other), "--force"),
        (predict(scan, "--up", "x"), "--force"),
        (predict(tmp_path / "0.npy", scan, tmp_path / "A.xyz", "--force"), "would both be"),
        (predict(out / "a.ply", "--force"), "one of the scans"),
    ]:
        assert result.exit_code == 1 and message in result.stderr and not result.stdout
    np.save(scan, plant(41))
    assert "--force" in predict(scan).stderr
    assert [path.read_bytes() for path in out.glob("*.ply")] == [written]
    assert predict(scan, "--force").exit_code == 0 and len(read_scan(out / "a.ply").points) == 123


def test_what_serves_one_objective_says_so(organs, trial, cli, tmp_path, plugins):
    class Whole(Method):
        uses_source, objectives, limitation = False, ("classification",), "it clusters whole scans"

    register(plugins, whole=Whole)
    run, out = organs.run, ("--out", tmp_path / "out")
    for arguments, message in [
        (("predict", trial.run, trial.new, *out), "gives a whole scan one label"),
        (("predict", run, organs.field, "--by-plant"), "Omit --by-plant"),
        (("distill", run, *out), "labels each point"),
        (("labels", "pick", run, organs.field, *out), "labels each point"),
        (("labels", "estimate", run, organs.field, "a.csv"), "labels each point"),
        (("labels", "finetune", run, organs.field, "a.csv", *out), "labels each point"),
        (("adapt", run, organs.field, "--method", "whole", *out), "it clusters whole scans"),
    ]:
        result = cli(*arguments)
        assert result.exit_code == 1 and message in " ".join(result.stderr.split())
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("method", ["adabn", "tent"])
def test_adapt_gives_shares_of_points(organs, cli, tmp_path, monkeypatch, method):
    recipes, fit = [], adapting.fit
    monkeypatch.setattr(adapting, "fit", lambda *a: recipes.append(a[3].recipe) or fit(*a))
    options = ("--method", method, "--steps", 3, "--set", "noise=0", "--out", tmp_path, "--json")
    report = json.loads(cli("adapt", organs.run, organs.field, *options).stdout)
    for key, model in (("before", organs.run), ("after", tmp_path)):
        labels = np.concatenate([each.labels for each in load_model(model).predict(organs.field)])
        shares = {"stem": np.mean(labels == 1), "leaf": np.mean(labels == 2)}
        assert report[key] == pytest.approx(shares)
    assert (recipes[0].lr, recipes[0].noise) == (5e-3, 0)
    means = (load_network(m)[0].state_dict().items() for m in (organs.run, tmp_path))
    assert any(
        "running_mean" in k and (a != b).any() for (k, a), (_, b) in zip(*means, strict=True)
    )


def test_int8_is_scored_on_points_and_labels_them_without_torch(organs, cli, tmp_path):
    pytest.importorskip("onnx")
    path, original = tmp_path / "small.onnx", load_model(organs.run)
    report = json.loads(cli("export", organs.run, "--onnx", path, "--int8", "--json").stdout)[
        "int8"
    ]
    kept = read_kept_scans(original.members[0].path)
    given = original.members[0].logits(kept.held_out).argmax(2)
    ious = [
        jaccard_score(true[true >= 0], own[true >= 0], average="macro")
        for true, own in zip(kept.labels, given, strict=True)
    ]
    assert report["miou"]["float"] == pytest.approx(np.mean(ious), abs=1e-6)
    assert report["miou"]["int8"] > 0.85 and not report["balanced_accuracy"]

    np.save(scan := tmp_path / "a.npy", plant(2000))
    command = [sys.executable, "-c", WITHOUT_TORCH, "predict", path, scan, "--out", tmp_path]
    subprocess.run(command, capture_output=True, check=True)
    (labels,) = read_scan(tmp_path / "a.ply", columns=["scalar_organ"]).columns.values()
    assert np.mean(labels == original.predict(scan)[0].labels) > 0.95


def test_the_self_check_excuses_a_few_points_in_any_nudge_but_not_a_wrong_one():
    random, clouds = np.random.default_rng(0), random_clouds(4, 256, seed=0)

    def tied(batch):
        return batch + (random.random((*batch.shape[:2], 1)) < 0.02)

    assert self_check(np.copy, tied, clouds).ties == 4
    with pytest.raises(Da3dError, match="logits differ"):
        self_check(np.copy, lambda batch: batch + (np.arange(256) == 7)[:, None], clouds)
