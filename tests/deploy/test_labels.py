import csv
import json
import shutil
from collections import Counter

import numpy as np
import pytest
from scipy.stats import binomtest

from da3d_bench import Da3dError, load_model
from da3d_bench.deploy.labels.estimating import estimate, interval
from da3d_bench.deploy.labels.picking import pick
from da3d_bench.deploy.labels.tuning import finetune
from tests.deploy.shapes import altered, always_first_class

CONTRARY = {"disc": "rod", "rod": "disc"}


@pytest.fixture
def table(trial, tmp_path):
    def write(plants, days=(0,), rename=str):
        files = [f"plant{plant:02}_day{day}.npy" for plant in plants for day in days]
        rows = "".join(f"{file},{rename(trial.truth[file])}\n" for file in files)
        (tmp_path / "labels.csv").write_text(f"file,label\n{rows}")
        return tmp_path / "labels.csv"

    return write


def test_from_picking_to_an_estimate(trial, own_run, cli, tmp_path):
    arguments = (own_run, trial.new, "--out", tmp_path / "todo", "--count", 15, "--json")
    picked = json.loads(cli("labels", "pick", *arguments).stdout)
    path = tmp_path / "todo" / "labels.csv"
    rows = list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))
    assert sorted(Counter(row["plant"] for row in rows).values()) == [1] * 9 + [2] * 3
    assert [row["file"] for row in rows] == picked["files"]
    assert (tmp_path / picked["picture"]).read_bytes().startswith(b"\x89PNG")
    assert "has no labels" in cli("labels", "estimate", own_run, trial.new, path).stderr

    lines = [f"{row['file']};{row['plant']}; {trial.truth[row['file']].title()}" for row in rows]
    path.write_text("\r\n".join(["My labels;;", "File;Plant;Class", ";;", *lines]), "utf-16")
    report = json.loads(cli("labels", "estimate", own_run, trial.new, path, "--json").stdout)
    expected = {"value": 1, "low": 0.025 ** (1 / 12), "high": 1, "plants": 12, "scans": 15}
    assert report["accuracy"] == pytest.approx(expected)
    assert "may hold labels" in cli("labels", "pick", *arguments).stderr


def test_the_interval_is_clopper_pearsons_over_plants():
    right, exact = np.arange(10) < 7, binomtest(7, 10).proportion_ci()
    for scans in (1, np.arange(1, 11)):
        plants = np.arange(10).repeat(scans)
        found = interval(right[plants], plants, np.zeros_like(plants))
        assert (found.value, found.low, found.high) == pytest.approx((0.7, *exact))
    assert interval(right, np.arange(10), np.arange(10) < 8).value == pytest.approx(7 / 16)


@pytest.mark.parametrize("mean", [0.5, 0.75, 0.9])
@pytest.mark.parametrize("likeness", [0.1, 5])
def test_the_interval_covers_the_truth(mean, likeness):
    random, plants = np.random.default_rng(0), np.arange(20) % 7
    covered = 0
    for _ in range(200):
        chances = random.beta(mean / likeness, (1 - mean) / likeness, 7)
        found = interval(random.random(20) < chances[plants], plants, plants < 2)
        covered += found.low <= mean <= found.high
    assert covered >= 190


def test_fine_tuning_follows_the_labels(trial, table, cli, tmp_path):
    labels = table([1, 2, 3, 7, 8, 9], rename=CONTRARY.get)
    cli("labels", "finetune", trial.run, trial.new, labels, "--out", tmp_path / "tuned")
    others = table([4, 5, 6, 10, 11, 12], rename=CONTRARY.get)
    assert estimate(tmp_path / "tuned", trial.new, others).accuracy.value == 1


def test_labels_of_one_class_correct_it_and_keep_the_other(trial, table, tmp_path):
    def lean_to_rods(tensors):
        tensors["head.3.bias"][1] += gap

    def labels(model):
        return [each.label for each in load_model(model).predict(trial.new)]

    discs = [p.probabilities for p in load_model(trial.run).predict(trial.new)[:12]]
    gap = float(np.median([np.log(p["disc"] / p["rod"]) for p in discs]))
    leaning = altered(trial.run, tmp_path / "leaning.safetensors", lean_to_rods)
    assert labels(leaning).count("disc") == 6
    tuned = finetune(leaning, trial.new, table([1, 2, 3], days=(0, 1)), tmp_path / "tuned").model
    assert labels(tuned) == list(trial.truth.values())


def test_several_models_are_compared_on_the_plants_that_none_has_learnt(
    trial, own_run, table, cli, tmp_path
):
    stuck = altered(trial.run, tmp_path / "stuck.safetensors", always_first_class)
    labels = table(range(1, 13))
    best, other = json.loads(
        cli("labels", "estimate", stuck, own_run, trial.new, labels, "--json").stdout
    )
    assert (best["model"], best["estimate"]["accuracy"]["value"]) == (str(own_run), 1)
    assert (other["better_on"], other["worse_on"]) == (0, 6)
    assert other["p_value"] == pytest.approx(binomtest(0, 6).pvalue)
    assert len(load_model(stuck).card.lineage.estimated_on.plants) == 12

    tuned = finetune(trial.run, trial.new, table([1, 7]), tmp_path / "tuned", steps=1).model
    printed = cli("labels", "estimate", own_run, tuned, trial.new, table(range(1, 13))).stdout
    assert "in all: 10." in printed and "cannot tell model 1 from 2" in printed


def test_a_plant_that_was_trained_on_is_never_estimated_on(trial, table, tmp_path):
    tuned = finetune(trial.run, trial.new, table([1, 7]), tmp_path / "tuned", steps=1).model
    with pytest.raises(Da3dError, match="already used to train"):
        estimate(tuned, trial.new, table([1, 7], days=[1]))
    notes = []
    assert estimate(tuned, trial.new, table([1, 2, 8]), notify=notes.append).accuracy.plants == 2
    assert "Left out 1 plant" in notes[-1]
    files = pick(tuned, trial.new, tmp_path / "more").files
    assert {int(file[5:7]) for file in files} == {3, 4, 5, 6, 9, 10, 11, 12}

    (renamed := tmp_path / "renamed").mkdir()
    for day in (0, 1):
        np.savetxt(
            renamed / f"pot50_day{day}.xyz", np.load(trial.new / f"plant07_day{day}.npy") * 10
        )
    (tmp_path / "renamed.csv").write_text("file,label\npot50_day1.xyz,rod\n")
    with pytest.raises(Da3dError, match="already used to train"):
        estimate(tuned, renamed, tmp_path / "renamed.csv")


def test_a_plant_that_was_estimated_on_is_never_trained_on(trial, own_run, table, tmp_path):
    estimate(own_run, trial.new, table([1, 7]))
    with pytest.raises(Da3dError, match="already used to estimate"):
        finetune(own_run, trial.new, table([1, 7], days=[1]), tmp_path / "tuned")
    assert load_model(own_run).predict(trial.new) == load_model(trial.run).predict(trial.new)


def test_a_run_on_target_labels_has_spent_its_plants(trial, tmp_path):
    run = trial.train("target_supervised", steps=1)
    files = pick(run.run_dir, trial.field, tmp_path).files
    assert {f"plant{int(f[-11:-9])}" for f in files} == set(run.record.splits["target_test"])


def test_copies_of_a_scan_are_one_plant(trial, own_run, tmp_path):
    for name in ("plant1.npy", "plant2.npy"):
        shutil.copy(trial.new / "plant01_day0.npy", own_run / name)
    (tmp_path / "labels.csv").write_text("file,label\nplant1,disc\nplant2,disc\n")
    assert estimate(own_run, own_run, tmp_path / "labels.csv").accuracy.plants == 1


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("plant01_day0.npy,dsic", "Did you mean 'disc'"),
        ("plant99_day0.npy,disc", "lacks"),
        ("plant01_day0.npy,disc\nplant01_day0.npy,rod", "again, with other values"),
    ],
)
def test_bad_labels_are_refused(trial, tmp_path, rows, message):
    (tmp_path / "labels.csv").write_text(f"file,label\n{rows}\n")
    with pytest.raises(Da3dError, match=message):
        finetune(trial.run, trial.new, tmp_path / "labels.csv", tmp_path / "tuned")
