"""PCD, LAS, E57 and arrays, written by their own libraries."""

import ast
import io
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import h5py
import laspy
import numpy as np
import pye57
import pypcd4
import pytest
from scipy.spatial.transform import Rotation

from da3d_bench.data.readers import read_cloud, read_scan
from da3d_bench.errors import Da3dError
from tests.readers.scans import EXPECTED, FORMS, assert_expected, scan_from

X, Y, Z = EXPECTED.T
NAMED = np.rec.fromarrays([Z, X, Y], names="Z,X,Y")


@pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed"])
def test_pcd_with_fields_in_another_order(encoding, tmp_path):
    label = np.arange(300) % 3
    cloud = pypcd4.PointCloud.from_points(
        [label, Z, X, Y], ("label", "z", "x", "y"), (np.uint8, np.float64, np.float32, np.float32)
    )
    cloud.save(tmp_path / "a.pcd", pypcd4.Encoding(encoding))
    scan = read_scan(tmp_path / "a.pcd", columns=["label"])
    assert_expected(scan.points)
    np.testing.assert_array_equal(scan.columns["label"], label)


@pytest.mark.parametrize("suffix", [".las", ".laz"])
@pytest.mark.parametrize("point_format", [0, 3, 6, 8, 9, 10])
def test_las_of_several_chunks(suffix, point_format, tmp_path):
    points = np.tile(EXPECTED, (170, 1)) + np.array([412345, 5612345, 61])
    las = laspy.create(point_format=point_format)
    las.header.scales, las.header.offsets = [1e-6] * 3, points[0]
    las.x, las.y, las.z = points.T
    las.classification = np.full(len(points), 2)
    las.write(path := tmp_path / f"a{suffix}")
    np.testing.assert_allclose(read_cloud(path), points, atol=1e-6, rtol=0)
    assert set(read_scan(path, columns=["classification"]).columns["classification"]) == {2}


@pytest.mark.parametrize("name", ["las_1_4_extra_bytes.las", "laz_1_4.laz"])
@pytest.mark.parametrize(("offset", "value"), [(100, 2**32 - 1), (247, 150_000_000), (96, 2**31)])
def test_las_header_that_promises_too_much(name, offset, value):
    content = bytearray((FORMS / name).read_bytes())
    struct.pack_into("<I", content, offset, value)
    with pytest.raises(Da3dError, match="cut short"):
        scan_from(bytes(content), name)


def test_laz_layer_of_gigabytes_is_refused_before_it_is_allocated():
    content = bytearray((FORMS / "laz_1_4.laz").read_bytes())
    header = laspy.LasHeader.read_from(io.BytesIO(content))
    first_layer = header.offset_to_point_data + 8 + header.point_format.size + 4
    struct.pack_into("<I", content, first_layer, 2**32 - 1)
    with pytest.raises(Da3dError, match="chunk is damaged"):
        scan_from(bytes(content), "a.laz")


def test_e57_joins_its_scans_by_their_poses(tmp_path):
    with pye57.E57(str(tmp_path / "a.e57"), "w") as file:
        for seed, part in enumerate(np.split(EXPECTED, 2)):
            turn, shift = Rotation.random(random_state=seed), np.array([0.1, 0.2, seed])
            local = turn.inv().apply(part - shift)
            data = {f"cartesian{axis}": local[:, at].copy() for at, axis in enumerate("XYZ")}
            file.write_scan_raw(data, rotation=np.roll(turn.as_quat(), 1), translation=shift)
    assert_expected(read_cloud(tmp_path / "a.e57"))


def save(path, arrays):
    if path.suffix == ".npz":
        np.savez(path, **arrays)
    else:
        with h5py.File(path, "w") as file:
            file.update(arrays)
    return path


@pytest.mark.parametrize("name", ["a.npz", "a.h5"])
@pytest.mark.parametrize(
    "arrays",
    [
        {"colors": EXPECTED[::-1], "normals": EXPECTED[::-1], "plant/scan": EXPECTED},
        {"a": EXPECTED[::-1], "XYZ": np.asfortranarray(EXPECTED).astype(">f4")},
        {"pose": np.eye(4), "data": EXPECTED[None]},
        {"data": np.vstack([EXPECTED.T, EXPECTED.T])},
        {"z": Z, "x": X, "y": Y, "rgb": EXPECTED[::-1]},
        {"table": NAMED},
    ],
)
def test_the_points_are_found_among_the_arrays(name, arrays, tmp_path):
    assert_expected(read_cloud(save(tmp_path / name, arrays)))


@pytest.mark.parametrize("name", ["a.npz", "a.h5"])
@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"day1": EXPECTED, "day2": EXPECTED}, "several"),
        ({"data": np.stack([EXPECTED] * 2), "label": np.zeros((2, 1))}, "one scan a file"),
        ({"points": EXPECTED[:, :2], "other": EXPECTED}, r"\(300, 2\)"),
        ({"normals": EXPECTED}, "no N × 3"),
        ({"points": EXPECTED[:0]}, "no points"),
        ({"points": EXPECTED.astype(complex)}, "no N × 3"),
    ],
)
def test_unclear_arrays_are_refused(name, arrays, cause, tmp_path):
    with pytest.raises(Da3dError, match=cause):
        read_cloud(save(tmp_path / name, arrays))


def test_nothing_is_unpickled(tmp_path):
    class Trace:
        def __reduce__(self):
            return (tmp_path / "unpickled").touch, ()

    np.save(tmp_path / "a.npy", np.array([Trace()]))
    with pytest.raises(Da3dError, match="pickled"):
        read_cloud(tmp_path / "a.npy")
    assert_expected(read_cloud(save(tmp_path / "a.npz", {"meta": [Trace()], "points": EXPECTED})))
    assert not (tmp_path / "unpickled").exists()


def test_npy_header_that_promises_too_much():
    stream = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**8, 3)}
    np.lib.format.write_array_header_1_0(stream, header)
    with pytest.raises(Da3dError, match="100,000,000 points"):
        scan_from(stream.getvalue() + bytes(240), "a.npy")


@pytest.mark.parametrize("way", ["link", "external", "virtual", "unwritten", "unwritten chunks"])
def test_hdf5_gives_only_points_that_the_file_holds(way, tmp_path):
    other = str(save(tmp_path / "other.h5", {"points": EXPECTED}))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        if way == "link":
            file["points"] = h5py.ExternalLink(other, "points")
        elif way == "external":
            file.create_dataset("points", (30, 3), "u1", external=[(other, 0, 90)])
        elif way == "virtual":
            layout = h5py.VirtualLayout((300, 3), "f8")
            layout[:] = h5py.VirtualSource(other, "points", (300, 3))
            file.create_virtual_dataset("points", layout)
        else:
            file.create_dataset("points", (10**8, 3), "f8", chunks="chunks" in way or None)
    with pytest.raises(Da3dError, match=r"of its own|ends before"):
        read_cloud(tmp_path / "a.h5")


def test_no_two_threads_parse_an_npy_header_at_once(monkeypatch):
    parse, alone = ast.literal_eval, threading.Lock()

    def fragile(text):
        assert alone.acquire(blocking=False)
        time.sleep(0.002)
        alone.release()
        return parse(text)

    monkeypatch.setattr(ast, "literal_eval", fragile)
    np.save(stream := io.BytesIO(), np.asfortranarray(points := np.arange(30.0).reshape(10, 3)))
    with ThreadPoolExecutor(4) as pool:
        scans = pool.map(lambda _: scan_from(stream.getvalue(), "a.npy"), range(12))
        assert all((scan.points == points).all() for scan in scans)
