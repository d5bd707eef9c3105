import random
import subprocess
import sys
import zipfile
from contextlib import suppress

import numpy as np
import pytest

from da3d_bench.data.readers import read_cloud, read_scan, scan, surface_points
from da3d_bench.errors import Da3dError
from tests.readers.fuzz import mutate
from tests.readers.scans import FORMS, OUTCOMES, READABLE, assert_expected, scan_from

CAUSES = {
    "empty.ply": "is empty",
    "ply_header_only.ply": "ends before the 300 points",
    "ply_cut_binary.ply": "ends before the 300 points",
    "ply_cut_ascii.ply": "ends before the 300 points",
    "las_cut.las": "ends before the 300 points",
    "ply_absurd_count.ply": "4,294,967,295 points",
    "lfs_pointer.ply": "Git LFS pointer",
    "html_page.ply": "web page",
    "._plant.ply": "macOS resource file",
    "txt_two_columns.txt": "only two columns",
    "txt_ragged.txt": "line 101 holds 2 values",
    "txt_words_in_data.txt": "line 151",
    "pcd_all_nan.pcd": "no point has finite coordinates",
    "ply_no_xyz.ply": "no x, y and z",
    "npy_pickled_dict.npy": "pickled",
    "preview.png": "not a supported point cloud format",
    "mat_v5.mat": "writematrix",
}
DECLARE_THEIR_SIZE = [
    name
    for name in READABLE
    if not name.startswith(("txt", "xyz", "asc", "csv", "points3D", "pts_no_count", "obj"))
]


def test_every_form_is_covered():
    assert len(OUTCOMES) == 79
    assert sorted([*READABLE, *CAUSES]) == sorted(OUTCOMES)


@pytest.mark.parametrize("name", READABLE)
def test_form_gives_the_cloud_from_a_path_and_from_a_zip(name, tmp_path):
    points = read_cloud(FORMS / name)
    assert_expected(points)
    with zipfile.ZipFile(tmp_path / "scans.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(FORMS / name, name)
        with archive.open(name) as member:
            zipped = read_scan(member, name=name, size=archive.getinfo(name).file_size)
    np.testing.assert_array_equal(zipped.points, points)


@pytest.mark.parametrize(("name", "cause"), CAUSES.items())
def test_refusal_names_the_file_and_the_cause(name, cause):
    with pytest.raises(Da3dError, match=f"{name}: .*{cause}"):
        read_cloud(FORMS / name)


@pytest.mark.parametrize("name", DECLARE_THEIR_SIZE)
def test_cut_file_is_refused(name):
    content = (FORMS / name).read_bytes()
    for share in (0.01, 0.1, 0.37, 0.5, 0.66):
        with pytest.raises(Da3dError):
            scan_from(content[: int(share * len(content.rstrip(b"\0")))], name)


@pytest.mark.parametrize("name", READABLE)
def test_points_beyond_the_limit_are_refused(name, monkeypatch):
    monkeypatch.setattr(scan, "MAX_POINTS", 299)
    with pytest.raises(Da3dError, match="limit of 299"):
        read_cloud(FORMS / name)


@pytest.mark.parametrize("name", [n for n in READABLE if not n.endswith((".h5", ".laz"))])
def test_mutated_file_gives_finite_points_or_a_refusal(name):
    content, chance = (FORMS / name).read_bytes(), random.Random(name)
    for _ in range(8):
        with suppress(Da3dError):
            points = surface_points(scan_from(mutate(content, chance), name))
            assert points.shape[1] == 3
            assert np.isfinite(points).all()


@pytest.mark.parametrize(
    "name", ["ply_big_endian.ply", "txt_pheno4d_3col.txt", "npy_n3.npy", "las_1_2.las"]
)
def test_damaged_zip_member_is_refused(name, tmp_path):
    path = tmp_path / "scans.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.write(FORMS / name, name)
    content = bytearray(path.read_bytes())
    content[3000] ^= 1
    path.write_bytes(content)
    with zipfile.ZipFile(path) as archive, pytest.raises(Da3dError, match="CRC"):
        read_scan(archive.open(name), name=name, size=archive.getinfo(name).file_size)


def test_signature_overrules_the_extension():
    assert_expected(scan_from((FORMS / "ply_big_endian.ply").read_bytes(), "scan.txt").points)


def test_missing_file_and_folder(tmp_path):
    with pytest.raises(Da3dError, match="No such file"):
        read_cloud(tmp_path / "absent.ply")
    with pytest.raises(Da3dError, match="not a file"):
        read_cloud(tmp_path)


def test_binary_ply_imports_no_format_library():
    code = (
        "import sys; from da3d_bench.data.readers import read_cloud; read_cloud(sys.argv[1]);"
        "print(*{'pyarrow', 'laspy', 'pye57', 'lzf', 'torch'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, FORMS / "ply_big_endian.ply"]
    assert subprocess.check_output(command).strip() == b""


def test_ply_with_a_bool_property():
    header = "ply\nformat binary_little_endian 1.0\nelement vertex 1\nproperty bool is_green\n"
    header += "".join(f"property uchar {axis}\n" for axis in "xyz") + "end_header\n"
    read = scan_from(header + "\1\2\3\4", "scan.ply", ["is_green"])
    assert (read.points.tolist(), list(read.columns["is_green"])) == ([[2, 3, 4]], [1])


def test_e57_without_its_library_says_what_to_do(monkeypatch):
    monkeypatch.setitem(sys.modules, "pye57", None)
    monkeypatch.delitem(sys.modules, "da3d_bench.data.readers.e57", raising=False)
    with pytest.raises(Da3dError, match=r"pye57, which is not installed.*export the scan as PLY"):
        read_cloud(FORMS / "e57_plain.e57")
