import gzip
import random
import zipfile
from contextlib import suppress

import numpy as np
import pytest

from da3d_bench.data.listed_files import list_files
from da3d_bench.data.readers import packed, read_cloud
from da3d_bench.errors import Da3dError
from tests.datasets.archives import write_zip
from tests.readers.fuzz import mutate
from tests.readers.scans import FORMS, READABLE, assert_expected, rows_text, scan_from

PLY = (FORMS / "ply_big_endian.ply").read_bytes()
TEXT = rows_text("{x};{y};{z}\n").encode()
BESIDE = {
    "README.txt": b"Exported by version 3 2 1 of the app.\nUnits: metres\n",
    "log.csv": b"key,value\npoints,300\n",
    "textures/0.jpg": b"\xff\xd8",
    "scan.mtl": b"newmtl leaf",
    "__MACOSX/._scan.ply": b"\0\5\x16\7",
}


@pytest.mark.parametrize("name", READABLE)
def test_every_form_may_be_gzipped_or_zipped(name, tmp_path):
    content, expected = (FORMS / name).read_bytes(), read_cloud(FORMS / name)
    np.testing.assert_array_equal(scan_from(gzip.compress(content), f"{name}.GZ").points, expected)
    path = write_zip(tmp_path / "export.zip", {f"export/{name}": content} | BESIDE)
    np.testing.assert_array_equal(read_cloud(path), expected)


def test_packed_scans_are_read_from_a_listed_folder_or_zip(tmp_path):
    one = write_zip(tmp_path / "scans" / "one.zip", {"a.xyz.gz": gzip.compress(TEXT)} | BESIDE)
    many = write_zip(
        tmp_path / "all.zip", {"a.zip": one.read_bytes(), "b.txt": gzip.compress(TEXT)}
    )
    files = list_files(one.parent) + list_files(many)
    assert [file.name for file in files] == ["one.zip", "a.zip", "b.txt"]
    for file in files:
        assert_expected(file.points())


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"a.ply": PLY, "b.txt": TEXT} | BESIDE, r"2 scans \(a.ply, b.txt\).*Unpack it, or name"),
        ({"scan.glb": b"glTF"}, "no scan, only scan.glb"),
        ({}, "no scan"),
        ({"a.ply": PLY[:-9]}, "cut short"),
        ({"a.ply.gz": gzip.compress(gzip.compress(PLY))}, "archives within archives"),
        ({"a.tar.gz": gzip.compress(bytes(512))}, "tar archive"),
    ],
)
def test_a_zip_without_one_good_scan_is_refused(tmp_path, members, cause):
    with pytest.raises(Da3dError, match=f"export.zip: .*{cause}"):
        read_cloud(write_zip(tmp_path / "export.zip", members))


def test_a_bomb_is_stopped_at_the_limit_of_the_outermost_file(tmp_path, monkeypatch):
    monkeypatch.setattr(packed, "ALWAYS_ALLOWED_BYTES", 1_000_000)
    rows = b"1 2 3\n" * 500_000
    (tmp_path / "a.xyz.gz").write_bytes(gzip.compress(rows))
    write_zip(tmp_path / "b.zip", {"a.xyz.gz": gzip.compress(rows, 1)})
    with zipfile.ZipFile(tmp_path / "c.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.xyz", rows)
    for name in ("a.xyz.gz", "b.zip", "c.zip"):
        with pytest.raises(Da3dError, match="unpacks to more than 1 MB"):
            read_cloud(tmp_path / name)


@pytest.mark.parametrize("name", ["a.ply.gz", "a.zip"])
def test_a_damaged_file_gives_the_scan_or_a_refusal(tmp_path, name):
    zipped = write_zip(tmp_path / "a.zip", {"a.ply": PLY}).read_bytes()
    content, chance = zipped if name == "a.zip" else gzip.compress(PLY, mtime=0), random.Random(0)
    with pytest.raises(Da3dError, match="archive is damaged"):
        scan_from(content[:-5], name)
    for _ in range(100):
        with suppress(Da3dError):
            assert_expected(scan_from(mutate(content[::-1], chance)[::-1], name).points)
