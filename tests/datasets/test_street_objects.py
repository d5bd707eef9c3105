import zipfile

import numpy as np
import pytest

from da3d_bench import Da3dError
from da3d_bench.data.loading import load_task
from da3d_plugins.datasets.dales import Dales
from da3d_plugins.datasets.sydney import Sydney
from tests.datasets.archives import as_text, plant, write_folder, write_zip


@pytest.fixture(scope="module")
def task(real_data):
    return load_task("sydney_dales", real_data)


@pytest.mark.parametrize("dataset", [Sydney(), Dales()], ids=type)
def test_the_real_archives_are_the_recorded_ones(real_data, dataset):
    archive = dataset.archive
    assert archive.members_digest(real_data / archive.file) == archive.members_sha256
    assert dataset.is_complete(list(dataset.scans(real_data)))
    with zipfile.ZipFile(real_data / archive.file) as opened:
        *_, repository, _, commit = archive.url.removesuffix(".zip").split("/")
        assert opened.namelist()[0].startswith(f"{repository}-{commit}/")


def test_the_task_has_260_and_399_distinct_objects_of_64_points_or_more(task):
    assert task.classes == ("building", "car", "pole", "tree")
    assert np.bincount(task.source.labels).tolist() == [20, 120, 87, 33]
    assert np.bincount(task.target.labels).tolist() == [99, 100, 100, 100]
    for clouds in (task.source, task.target):
        assert len(set(clouds.plants)) == len(clouds)
        assert clouds.signatures[:, 0].min() >= 64
    assert (task.specimen, task.caveat, task.development) == ("object", "", False)


@pytest.mark.parametrize(("side", "top_heavy"), [("source", "tree"), ("target", "building")])
def test_objects_are_in_metres_with_crowns_and_roofs_on_top(task, side, top_heavy):
    clouds = getattr(task, side)
    members = clouds.by_class()
    assert 1 < np.median(clouds.sizes[members["car"], 2]) < 2
    heights = [clouds[index][:, 2] for index in members[top_heavy]]
    assert np.mean([np.median(z) > (z.min() + z.max()) / 2 for z in heights]) > 0.75


@pytest.fixture
def sydney_files(real_data):
    with zipfile.ZipFile(real_data / "sydney.zip") as archive:
        return {name.split("/")[1]: archive.read(name) for name in archive.namelist()}


def test_the_unpacked_repository_is_read_without_intensities(sydney_files, tmp_path):
    write_folder(tmp_path / "Lidar-Classifier-main", sydney_files)
    scans = {scan.name: scan for scan in Sydney().scans(tmp_path)}
    sizes = [scan.read().shape for scan in scans.values()]
    assert (len(scans), min(sizes), max(sizes)) == (523, (13, 3), (8455, 3))
    assert scans["van517"].label == "car"


@pytest.mark.parametrize("name", ["lidarData.mat", "lidarLabel.mat"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: b"<html>Not found</html>",
        lambda whole: whole[:-40],
        lambda whole: whole[:240] + b"\xee" + whole[241:],
    ],
    ids=["page", "cut", "one byte"],
)
def test_a_damaged_matlab_file_is_named(sydney_files, tmp_path, name, damage):
    write_folder(tmp_path / "sydney", sydney_files | {name: damage(sydney_files[name])})
    with pytest.raises(Da3dError, match=f"{name} is damaged.*Get sydney.zip again"):
        list(Sydney().scans(tmp_path))


def test_a_missing_matlab_file_is_named(tmp_path):
    write_zip(tmp_path / "sydney.zip", {"lidarLabel.mat": b""})
    with pytest.raises(Da3dError, match=r"lidarData\.mat is missing"):
        list(Sydney().scans(tmp_path))


def test_dales_takes_the_class_from_the_first_digit_and_leaves_out_060(tmp_path):
    numbers = ["059", "060", "160", "200", "399", "460"]
    files = {f"top/scene_objects/data/{n}.xyz": as_text(plant(n)) for n in numbers}
    write_zip(tmp_path / "dales500.zip", files)
    assert {scan.name: scan.label for scan in Dales().scans(tmp_path)} == {
        "059.xyz": "building",
        "160.xyz": "car",
        "200.xyz": "fence",
        "399.xyz": "pole",
        "460.xyz": "tree",
    }
