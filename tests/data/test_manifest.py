import pytest

from da3d_bench import Da3dError
from da3d_bench.data.listed_files import list_files
from da3d_bench.data.manifest import read_manifest

ACCENTED = "file,plant\na.ply,Bä\nb.ply,Bö\n"


def rows_of(folder, content):
    (folder / "manifest.csv").write_bytes(content)
    (manifest,) = list_files(folder)
    return read_manifest(manifest, ["a.ply", "b.ply"])[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_plants_that_differ_in_an_accent_stay_apart(tmp_path, encoding):
    rows = rows_of(tmp_path, ACCENTED.encode(encoding))
    assert rows == {"a.ply": {"plant": "Bä"}, "b.ply": {"plant": "Bö"}}


def test_an_older_encoding_is_refused_with_the_way_out(tmp_path):
    with pytest.raises(Da3dError, match=r"line 2 is not UTF-8.*Windows-1252.*'CSV UTF-8'"):
        rows_of(tmp_path, ACCENTED.encode("cp1252"))


@pytest.mark.parametrize(
    "heading", ["Plant No.", "plant_name", "pot", "Plant ID", "specimen", "Pot #", "id_plant"]
)
def test_the_plant_column_may_have_any_usual_heading(tmp_path, heading):
    rows = rows_of(tmp_path, f"file;{heading};plant height\na.ply;7;30\n".encode())
    assert rows == {"a.ply": {"plant": "7", "plant height": "30"}}


def test_a_column_named_plant_wins(tmp_path):
    rows = rows_of(tmp_path, b"file,pot,Plant,plant_id\na.ply,1,2,3\n")
    assert rows == {"a.ply": {"pot": "1", "plant": "2", "plant_id": "3"}}


def test_rival_plant_columns_are_named(tmp_path):
    with pytest.raises(Da3dError, match=r"give the plant \(pot, plant no\.\)"):
        rows_of(tmp_path, b"file,Pot,Plant No.\na.ply,1,2\n")
