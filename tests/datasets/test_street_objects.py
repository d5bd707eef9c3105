import io
import zipfile

import numpy as np
import pytest
from scipy.io import savemat

from da3d_bench import Da3dError
from da3d_bench.data.loading import load_task
from da3d_plugins.datasets.dales import Dales
from da3d_plugins.datasets.sydney import Sydney
from tests.datasets.archives import as_text, plant, write_folder, write_zip


def cell_array(name, entries):
    cells = np.empty((1, len(entries)), object)
    for at, entry in enumerate(entries):
        cells[0, at] = entry
    savemat(stream := io.BytesIO(), {name: cells})
    return stream.getvalue()


CLOUD = np.arange(12.0).reshape(3, 4)
SYDNEY = {
    "lidarData.mat": cell_array("lidarData", [CLOUD, CLOUD + 1]),
    "lidarLabel.mat": cell_array("lidarLabel", ["van", "trunk"]),
}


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


def test_the_unpacked_repository_is_read_without_intensities(tmp_path):
    write_folder(tmp_path / "Lidar-Classifier-main", SYDNEY)
    van, trunk = scans = list(Sydney().scans(tmp_path))
    assert [(s.name, s.label) for s in scans] == [("van000", "car"), ("trunk001", "trunk")]
    assert van.read().tolist() == [[0, 1, 2], [4, 5, 6], [8, 9, 10]]
    assert np.array_equal(trunk.read(), van.read() + 1)
    assert Sydney().caveat(scans) == "not the published data"


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("lidarData.mat", b"", "is damaged"),
        ("lidarData.mat", b"<html>Not found</html>" * 20, "is damaged"),
        ("lidarData.mat", SYDNEY["lidarData.mat"][:-40], "is damaged"),
        ("lidarData.mat", SYDNEY["lidarLabel.mat"], "holds lidarData"),
        ("lidarData.mat", cell_array("lidarData", [CLOUD]), "for each object"),
        ("lidarData.mat", cell_array("lidarData", [CLOUD, CLOUD.T]), "for each object"),
        ("lidarLabel.mat", cell_array("lidarLabel", ["van", 3]), "for each object"),
        ("lidarLabel.mat", None, "lidarLabel.mat is missing"),
    ],
    ids=["empty", "page", "cut", "swapped", "short", "turned", "number", "missing"],
)
def test_a_damaged_matlab_file_is_named(tmp_path, name, content, problem):
    files = {key: value for key, value in (SYDNEY | {name: content}).items() if value is not None}
    write_zip(tmp_path / "sydney.zip", files)
    with pytest.raises(Da3dError, match=f"{problem}.*Get sydney.zip again"):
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
