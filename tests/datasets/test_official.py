from collections import Counter

import numpy as np
import pytest

from da3d_bench import Da3dError
from da3d_bench.data.domains import DomainDataset
from da3d_bench.data.loading import default_task, load_domain, load_task
from da3d_bench.data.splits import split
from da3d_bench.errors import MissingDataError
from da3d_bench.plugin import Domain
from tests.datasets import archives
from tests.datasets.archives import crops3d_files, pheno4d_files, write_folder, write_zip


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    return archives.write_main_task(tmp_path_factory.mktemp("official"))


def test_the_main_task_counts_each_scan_once_and_knows_its_plants(data_dir):
    assert default_task(data_dir) == ("crops3d_pheno4d", None)
    data = load_task("crops3d_pheno4d", data_dir)
    maize = {f"maize_{number}": 2 for number in (1, 2, 3, 4, 15)}
    assert Counter(data.source.plants) == maize | {
        f"tomato_{n}": 2 for n in ("1-1", "1-55", "10-3")
    }
    assert Counter(data.target.plants) == {
        f"{crop}0{n}": scans for crop, scans in (("Maize", 2), ("Tomato", 3)) for n in (1, 2, 3)
    }
    assert data.target.labels.tolist() == [0] * 6 + [1] * 9
    assert [meta["day"] for meta in data.target.meta[-3:]] == [0, 1, 27]
    assert np.diff(data.target.offsets) == pytest.approx(1000, abs=1)  # One point is a stray.
    assert data.caveat == "not the published data"
    assert "Found 15 scans where the published dataset has 223" in " ".join(data.notes)


def test_the_task_without_soil_keeps_the_plants_alone(data_dir):
    data = load_task("crops3d_pheno4d_nosoil", data_dir)
    for clouds in (data.source, data.target):
        assert set(np.diff(clouds.offsets)) <= {299, 300}


def test_crops3d_has_eight_classes_and_one_plant_for_its_duplicate_wheat(data_dir):
    data = load_domain("crops3d", data_dir)
    assert (len(data.classes), len(data)) == (8, 29)
    assert data.plants[:3] == ["cabbage_01", "cabbage_01", "cabbage_02"]
    assert data.plants[-2:] == ["wheat_79", "wheat_79"]


@pytest.mark.parametrize(
    "place",
    [
        lambda to: write_folder(to, crops3d_files() | pheno4d_files()),
        lambda to: write_folder(to, crops3d_files("crops3d/") | pheno4d_files("")),
        lambda to: (
            write_zip(to / "crops3d.zip", crops3d_files("Crops3D/")),
            write_zip(to / "Pheno4D.zip", pheno4d_files("")),
            write_folder(to, dict(list(pheno4d_files().items())[:4])),
        ),
    ],
    ids=["unpacked", "other top folders", "zips beside a partly unpacked folder"],
)
def test_every_layout_gives_the_same_data(data_dir, tmp_path, place):
    place(tmp_path)
    expected, data = (load_task("crops3d_pheno4d", folder) for folder in (data_dir, tmp_path))
    assert data.source.fingerprint == expected.source.fingerprint
    assert data.target.fingerprint == expected.target.fingerprint


def test_the_data_folder_may_be_the_dataset_itself(tmp_path):
    write_folder(tmp_path, crops3d_files())
    assert len(load_domain("crops3d", tmp_path / "Crops3D")) == 29


def test_only_the_unnamed_task_falls_back(tmp_path):
    write_zip(tmp_path / "Crops3D.zip", crops3d_files())
    (tmp_path / "Pheno4D").mkdir()
    name, notice = default_task(tmp_path)
    assert name == "simulated"
    assert "has no pheno4d. For the real data: da3d-bench data prepare crops3d_pheno4d" in notice
    with pytest.raises(MissingDataError, match="data prepare pheno4d"):
        load_task("crops3d_pheno4d", tmp_path)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda whole: whole[: len(whole) // 2], "damaged or incomplete zip"),
        (lambda whole: b"<!DOCTYPE html>", "web page"),
        (lambda whole: whole.replace(b".txt", b".dat"), "no scans in the layout"),
        (lambda whole: whole[:900] + b"spoilt" + whole[906:], r"(?s)1 of the 15 .*M01_0313_a"),
    ],
)
def test_a_damaged_archive_is_explained(data_dir, tmp_path, monkeypatch, spoil, cause):
    monkeypatch.setenv("DA3D_CACHE", str(tmp_path / "cache"))
    (tmp_path / "Pheno4D.zip").write_bytes(spoil((data_dir / "Pheno4D.zip").read_bytes()))
    with pytest.raises(Da3dError, match=cause):
        load_domain("pheno4d", tmp_path)


def test_crops3d_tells_of_names_that_give_no_plant_and_needs_only_whole_crops(tmp_path):
    names = [f"Crops3D/Tomato/6-{day}_1-1.ply" for day in range(82)] + ["Crops3D/Tomato/odd.ply"]
    write_zip(tmp_path / "Crops3D.zip", dict.fromkeys(names, b""))
    (listed := DomainDataset(Domain("crops3d"))).scans(tmp_path)
    assert listed.caveat() == ""
    assert [note[9:47] for note in listed.notes()] == ["The names Tomato/odd.ply give no plant"]


def test_maize_without_organ_labels_cannot_lose_its_soil(tmp_path):
    scan = archives.crops3d_ply(archives.plant("maize")).replace(b"scalar_sf", b"intensity")
    write_zip(tmp_path / "Crops3D.zip", {"Crops3D/Maize/1-1.ply": scan})
    with pytest.raises(Da3dError, match="no organ labels"):
        load_domain(Domain("crops3d", {"soil": False}), tmp_path)


@pytest.mark.parametrize(("task", "zipped"), [("m2s", False), ("s2r", False), ("r2m", True)])
def test_pointda_is_upright_and_keeps_its_published_splits(tmp_path, task, zipped):
    files = archives.pointda_files()
    write_zip(tmp_path / "PointDA_data.zip", files) if zipped else write_folder(tmp_path, files)
    data = load_task(f"pointda_{task}", tmp_path)
    protocol = data.protocol
    assert (protocol.points, protocol.epochs) == (1024, 150)
    assert (protocol.selector, protocol.metric) == ("source_val", "accuracy")
    for clouds in (data.source, data.target):
        assert {clouds[index].std(axis=0).argmax() for index in range(30)} == {2}
        for name, label in zip(clouds.names, clouds.labels, strict=True):
            _, in_h5, row = name.partition("#")
            assert label == 9 - int(row) if in_h5 else name.startswith(f"{data.classes[label]}/")
    made = split(data, seed=2)
    training = [index for index, name in enumerate(data.source.names) if "train" in name]
    assert made.source_val.tolist() == [training[index] for index in (8, 9, 18, 19)]
    assert (len(made.source_train), len(made.target_train), made.fold) == (16, 16, None)
    assert ["test" in data.target.names[index] for index in made.target_test] == [True] * 10
