"""Nothing is replaced unasked, and every command prepares scans as a run does."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import numpy as np
import pytest

from da3d_bench import Da3dError, load_model
from da3d_bench.deploy.destination import Destination
from da3d_bench.model.kept_scans import read_kept_scans
from da3d_bench.model.saved import SavedModel
from da3d_plugins.datasets.generated import SimulatedClean
from tests.datasets.archives import plant, soil
from tests.deploy.shapes import shape


@pytest.mark.parametrize("command", ["adapt", "distill", "export", "finetune", "pick", "show"])
def test_a_file_is_replaced_only_with_force(trial, cli, tmp_path, command):
    labels = tmp_path / "given.csv"
    labels.write_text("file,label\nplant01_day0,disc\nplant07_day0,rod\n")
    short = ("--steps", 1, "--out", tmp_path)
    file, arguments = {
        "adapt": ("model.scans", ("adapt", trial.run, trial.new, "--method", "adabn", *short)),
        "distill": ("model.safetensors", ("distill", trial.run, *short)),
        "export": ("a.onnx", ("export", trial.run, "--onnx", tmp_path / "a.onnx")),
        "finetune": (
            "model.safetensors",
            ("labels", "finetune", trial.run, trial.new, labels, *short),
        ),
        "pick": ("labels.csv", ("labels", "pick", trial.run, trial.new, "--out", tmp_path)),
        "show": ("new-unlabelled-up_z.png", ("data", "show", trial.new, "--out", tmp_path)),
    }[command]
    (tmp_path / file).write_text("mine")
    result = cli(*arguments)
    assert result.exit_code == 1 and "--force" in result.stderr
    assert (tmp_path / file).read_text() == "mine"
    assert cli(*arguments, "--force").exit_code == 0
    assert (tmp_path / file).read_bytes() != b"mine"
    assert cli(*arguments).exit_code == (command != "show")


def test_models_that_are_saved_at_once_never_share_a_file(trial, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, together = SavedModel.open(trial.run), Barrier(4)

    def save(out):
        destination = Destination(out, "shot", force=False)
        together.wait()
        try:
            return Path(destination.save(model, read_kept_scans(model.path))).parent.name
        except Da3dError:
            return "refused"

    with ThreadPoolExecutor(4) as pool:
        saved = sorted(pool.map(save, [None, None, "same", "same"]))
    assert saved == ["refused", "same", "shot-1", "shot-2"]


def test_predict_drops_strays_and_says_so(trial):
    model, rod, notes = load_model(trial.run), shape("rod", 5), []
    strayed = np.vstack([rod, [[300, 0, 0]]])
    assert model.predict(strayed, up="z", notify=notes.append) == model.predict(rod, up="z")
    assert notes[0].startswith("Dropped 1 stray point")
    assert model.predict(strayed, up="z", keep_strays=True) != model.predict(rod, up="z")


def test_predict_names_the_likely_up_axis(trial, cli, tmp_path):
    for scan in SimulatedClean(plants=3, scans_per_plant=1).scans(tmp_path):
        np.save(tmp_path / scan.name, scan.read())
    assert "likely z, not y" in cli("predict", trial.run, tmp_path).stderr
    assert "likely" not in cli("predict", trial.run, tmp_path, "--up", "y").stderr


@pytest.mark.parametrize("flag", [["--remove-soil"], ["--remove-soil", "target"]])
def test_soil_can_be_removed_for_a_saved_model(trial, cli, tmp_path, flag):
    (potted := tmp_path / "potted").mkdir()
    for number in range(4):
        above = plant(f"p{number}", 600) if number % 2 else shape("disc", number, 600) * 5
        np.save(potted / f"{number}.npy", np.vstack([soil(2000), np.add(above, (0, 0, 30))]))

    def predicted(model, *options):
        return json.loads(cli("predict", model, *options, potted, "--up", "z", "--json").stdout)

    assert predicted(trial.run, *flag) != predicted(trial.run)
    options = ("--method", "tent", "--steps", 1, "--up", "z", "--out", tmp_path / "new")
    assert cli("adapt", trial.run, *flag, potted, *options, "--accept-worse").exit_code == 0
    assert predicted(tmp_path / "new") == predicted(tmp_path / "new", *flag)


def test_a_plugins_prints_break_no_document(trial, cli, tmp_path, plugins):
    (tmp_path / "loud.py").write_text(
        "from da3d_bench.plugin import Method, hookimpl\nprint('loading')\n"
        "class Loud(Method):\n    def build(self):\n        print('building')\n"
        "@hookimpl\ndef register_methods(register):\n    register('loud', '', Loud)\n"
    )
    pair = ("--source", trial.field.with_name("lab"), "--target", trial.field, "--out", tmp_path)
    options = ("--plugin", tmp_path / "loud.py", "--steps", 1, "--points", 64, "--json")
    result = cli("run", "--method", "loud", "--backbone", "pointnet", *pair, *options)
    assert json.loads(result.stdout)["method"] == "loud"
    assert "loading" in result.stderr and "building" in result.stderr
