import csv
import io
import json
import shutil

import numpy as np
import pytest

from da3d_bench import Da3dError, load_model
from da3d_bench.data.reading import SCANS_AHEAD_PER_WORKER, read_each, worker_count
from tests.deploy.shapes import altered, shape


def shares(predictions):
    return np.array([list(each.probabilities.values()) for each in predictions])


def test_it_reproduces_the_runs_predictions(trial, cli):
    result = cli("predict", trial.run, trial.field, "--csv")
    ours = list(csv.DictReader(io.StringIO(result.stdout)))
    runs = list(csv.DictReader(io.StringIO((trial.run / "predictions.csv").read_text())))
    assert result.exit_code == 0 and len(ours) == 24
    for own, stored in zip(ours, runs, strict=True):
        assert own["file"] == f"{trial.field.as_posix()}/{stored['file']}"
        assert own["label"] == stored["label"] == stored["file"].split("/")[0]
        assert float(own["p_rod"]) == pytest.approx(float(stored["p_rod"]), abs=1.5e-6)


def test_format_unit_offset_and_up_axis_do_not_matter(trial, tmp_path):
    model, rod = load_model(trial.run), shape("rod", 7, points=5000)
    np.savetxt(tmp_path / "far.xyz", rod * 1000 + 5e6)
    np.save(tmp_path / "small.npy", (rod / 1000).astype(np.float32))
    archive = shutil.make_archive(tmp_path / "zipped", "zip", tmp_path, "far.xyz")
    given = [rod, tmp_path / "far.xyz", str(tmp_path / "small.npy"), archive]
    predictions = model.predict(given, up="z") + model.predict(rod * (1, -1, -1), up="-Z")
    assert [each.label for each in predictions] == ["rod"] * 5
    assert predictions[3].file.endswith("zipped.zip/far.xyz")
    assert np.ptp(shares(predictions), axis=0).max() < 0.01
    assert abs(shares(model.predict(rod)) - shares(predictions[:1])).max() > 0.05


def test_arrays_come_singly_stacked_or_as_lists(trial):
    model, disc, rod = load_model(trial.run), shape("disc", 1), shape("rod", 2)
    labels = [
        [p.label for p in model.predict(g, up="z")]
        for g in (rod.tolist(), np.stack([disc, rod]), [])
    ]
    assert labels == [["rod"], ["disc", "rod"], []]
    with pytest.raises(Da3dError, match=r"array 0.*N × 3"):
        model.predict(np.ones((5, 2)))


def test_a_manifest_gives_a_scan_its_own_up_axis(trial, tmp_path):
    model, rod = load_model(trial.run), shape("rod", 3)
    np.save(tmp_path / "a.npy", rod)
    (tmp_path / "manifest.csv").write_text("file,up\na.npy,z\n")
    assert shares(model.predict(tmp_path)) == pytest.approx(shares(model.predict(rod, up="z")))


def test_unreadable_files_are_reported_and_the_rest_predicted(trial, cli, tmp_path):
    (tmp_path / "cut.ply").write_text("ply\nformat ascii 1.0\n")
    np.save(tmp_path / "dot.npy", np.ones((9, 3)))
    good = trial.new / "plant07_day0.npy"
    result = cli("predict", trial.run, tmp_path, tmp_path / "gone.ply", good, "--json")
    (only,) = json.loads(result.stdout)
    assert (only["file"], only["label"]) == (good.as_posix(), "rod")
    assert sum(only["probabilities"].values()) == pytest.approx(1)
    assert result.exit_code == 1 and "3 could not be read" in result.stderr
    assert all(name in result.stderr for name in ("cut.ply", "dot.npy", "gone.ply"))
    assert json.loads(cli("predict", trial.run, tmp_path, "--json").stdout) == []


def test_models_are_averaged_by_class_name(trial, cli, tmp_path):
    contrary = altered(trial.run, tmp_path / "contrary.safetensors", classes=["rod", "disc"])
    result = cli("predict", trial.run, contrary, trial.new, "--json")
    for each in json.loads(result.stdout):
        assert (
            each["probabilities"] == pytest.approx({"disc": 0.5, "rod": 0.5}) and each["doubtful"]
        )
    other = altered(trial.run, tmp_path / "other.safetensors", classes=["rod", "ball"])
    with pytest.raises(Da3dError, match="same outputs"):
        load_model(trial.run, other)
    tipped = altered(trial.run, tmp_path / "tipped.safetensors", preparation={"up": "x"})
    with pytest.raises(Da3dError, match="different up axes"):
        load_model(trial.run, tipped).predict(trial.new)


def test_a_plants_scans_share_their_mean(trial):
    model = load_model(trial.run)
    means = shares(model.predict(trial.new)).reshape(12, 2, 2).mean(axis=1).repeat(2, axis=0)
    pooled = sorted(model.predict(trial.new, by_plant=True), key=lambda each: each.file)
    assert shares(pooled) == pytest.approx(means, abs=1e-6)
    assert [each.plant for each in pooled[1:3]] == ["plant1", "plant2"]


def test_plants_are_joined_across_days_but_not_across_classes(trial, tmp_path):
    names = ("Rod/plant1_day1", "Rod/plant1_day2", "disc/plant1_day1", "disc/plant4_day1")
    for seed, name in enumerate(names):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        np.save(tmp_path / name, shape("rod", seed))
    for given in (tmp_path, sorted(tmp_path.glob("*/*.npy"), key=str)):
        found = load_model(trial.run).predict(given, by_plant=True)
        assert [each.plant for each in found] == ["disc/plant1", "plant4", *["rod/plant1"] * 2]


def test_doubt_follows_the_threshold(trial, cli):
    confidences = sorted(each.confidence for each in load_model(trial.run).predict(trial.new))
    result = cli("predict", trial.run, trial.new, "--doubt-below", np.mean(confidences[4:6]))
    assert result.stdout.count("doubtful") == 5 and "24 scans, 5 doubtful" in result.stderr
    assert "from 0 to 1" in cli("predict", trial.run, trial.new, "--doubt-below", 80).stderr


def test_an_open_set_model_says_unknown_where_it_is_unsure(trial, tmp_path):
    def undecided(tensors):
        tensors["head.3.weight"].zero_()
        tensors["head.3.bias"].zero_()

    model = load_model(altered(trial.run, tmp_path / "open.safetensors", undecided, setting="open"))
    assert model.predict(shape("rod", 0))[0].label == "unknown"


def test_a_name_stays_text_in_a_spreadsheet(trial, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("=1+1,x.npy", shape("rod", 0))
    assert '"\'=1+1,x.npy",' in cli("predict", trial.run, ".", "--csv").stdout


def test_reading_stays_a_few_scans_ahead():
    taken = []
    stream = read_each((taken.append(n) or n for n in range(10**6)), lambda n: -n)
    assert [next(stream), next(stream)] == [(0, 0), (1, -1)]
    assert len(taken) <= SCANS_AHEAD_PER_WORKER * worker_count() + 1


@pytest.mark.parametrize(
    ("card", "message"),
    [
        ({"format": 99}, "newer version"),
        ({"preparation_version": 99}, "prepared differently"),
        ({"backbone": "os.system"}, "Unknown backbone"),
        ({"backbone_options": {"width": 1e9}}, "cannot be"),
        ({"backbone_options": {"width": 0.5}}, "do not fit"),
        ({"points": 10**9}, "damaged"),
        ({"outputs": 10**9}, "outputs for 2 classes"),
        ({"classes": ["rod", "rod"]}, "a class twice"),
        ({"preparation": {"up": "w"}}, "impossible"),
        ({"weights": lambda tensors: tensors["head.3.bias"].fill_(np.nan)}, "not finite"),
    ],
)
def test_a_bad_model_file_is_refused(trial, tmp_path, card, message):
    with pytest.raises(Da3dError, match=message):
        load_model(altered(trial.run, tmp_path / "bad.safetensors", **card))


@pytest.mark.parametrize("name", ["cut.safetensors", "cut.onnx", "cut.pt"])
def test_a_file_that_is_no_whole_model_is_refused(trial, tmp_path, name):
    with pytest.raises(Da3dError, match=name):
        load_model(tmp_path / name)
    (tmp_path / name).write_bytes((trial.run / "model.safetensors").read_bytes()[:5000])
    with pytest.raises(Da3dError, match="damaged"):
        load_model(tmp_path / name)
