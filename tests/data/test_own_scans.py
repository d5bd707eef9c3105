import json

import numpy as np
import pytest

from da3d_bench import Da3dError
from da3d_bench.data.clouds import UNLABELLED
from da3d_bench.data.loading import load_domain
from da3d_bench.data.options import DataOptions
from da3d_bench.plugin import Domain, Preparation
from tests.data.scans import NO_DATA, class_folders, scan_files
from tests.datasets.archives import as_text, crops3d_ply, plant, write_folder, write_zip


@pytest.fixture
def source(tmp_path):
    return class_folders(tmp_path / "lab")


def load(source, target, **options):
    return DataOptions(source=source, target=target, **options).load()


def test_classes_match_by_name_in_any_case(source, tmp_path):
    data = load(source, class_folders(tmp_path / "field", ("Tomato", "maize ")))
    assert (data.name, data.classes) == ("lab-to-field", ("maize", "tomato"))
    assert [data.target.names[i][0] for i in data.target.by_class()["tomato"]] == ["T"] * 6
    assert data.source.plants[:3] == ["maize/plant0", "maize/plant0", "maize/plant1"]
    assert str(tmp_path) not in repr(data)


def test_the_arguments_rebuild_the_task(source, tmp_path):
    target = write_zip(tmp_path / "field.zip", scan_files(["p1.npy"]))
    cut = Preparation("y", remove_soil=True)
    data = load(source, target, target_up="y", remove_soil="target", plant_pattern=r"\d")
    expected = (
        r"--source lab --target field.zip --target-up y --remove-soil target --plant-pattern \d"
    )
    assert data.arguments == tuple(expected.split())
    assert data.target.preparation == cut
    assert any("No soil was found in 1 scan" in note for note in data.notes)


def test_a_class_that_the_source_lacks_is_named(source, tmp_path):
    with pytest.raises(Da3dError, match=r"field has tomatoes\. Only the source has tomato\."):
        load(source, class_folders(tmp_path / "field", ("maize", "tomatoes")))


def test_a_target_with_one_class_keeps_its_label(source, tmp_path):
    data = load(source, class_folders(tmp_path / "field", ("Tomato",)))
    assert (data.setting, data.scored_setting, set(data.target.labels)) == (
        "closed",
        "partial",
        {1},
    )
    assert "has no maize" in data.notes[-1]


@pytest.mark.parametrize("write", [write_folder, write_zip])
def test_a_flat_target_is_unlabelled_and_junk_is_passed_over(source, tmp_path, write):
    junk = ["README.txt", "x/Read me.txt", "x/._a.npy", "__MACOSX/x/a.npy", "x/.git/b.txt"]
    junk += ["x/Thumbs.db", "x/a.JPG", "LICENSE", "x/a.bin"]
    files = scan_files(["x/a.npy", "x/b.NPY"]) | dict.fromkeys(junk, b"junk")
    data = load(source, write(tmp_path / "field", files))
    assert (sorted(data.target.names), set(data.target.labels)) == (
        ["a.npy", "b.NPY"],
        {UNLABELLED},
    )
    assert "field: Passed over, as not in a scan format: x/a.bin." in data.notes
    assert any("a plant of its own" in note for note in data.notes)


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["a.npy", "b.npy"], "no class folders"),
        (["maize/a.npy", "tomato/a.npy", "c.npy"], "outside them: c.npy"),
        (["a.jpg"], "holds no scans"),
    ],
)
def test_a_source_without_classes_is_refused(source, tmp_path, names, cause):
    with pytest.raises(Da3dError, match=cause):
        load(write_folder(tmp_path / "odd", scan_files(names)), source)


def test_a_mistyped_dataset_gets_a_suggestion(source):
    with pytest.raises(Da3dError, match="Did you mean 'pheno4d'"):
        load(source, "pheno4")


def test_unreadable_scans_of_both_domains_are_listed_at_once(source, tmp_path):
    write_folder(source, {"maize/empty.ply": b"", "tomato/dot.xyz": b"1 2 3\n1 2 3\n1 2 3\n"})
    files = {"cut.ply": crops3d_ply(plant("a"))[:-9], "mesh.stl": b"solid"} | scan_files(["a.npy"])
    with pytest.raises(Da3dError) as raised:
        load(source, write_zip(tmp_path / "field.zip", files))
    for part in ("2 of the 14", "empty.ply", "dot.xyz", "2 of the 3", "cut.ply", "mesh.stl"):
        assert part in str(raised.value)


def test_a_scan_in_both_domains_stops_a_run_even_in_another_format(source, tmp_path):
    copy = as_text(np.load(source / "maize/plant1_day0.npy")[::-1] / 1000, "%.5f")
    target = write_folder(tmp_path / "field", scan_files(["a.npy"]) | {"b.xyz": copy})
    with pytest.raises(Da3dError, match=r"share 1 scan.*maize/plant1_day0\.npy = b\.xyz"):
        load(source, target, target_up="y", remove_outliers="target")


def test_copies_within_a_domain_are_one_plant(tmp_path):
    files = scan_files(["a.npy", "b.npy"])
    data = load_domain(
        str(write_folder(tmp_path / "f", files | {"c.npy": files["a.npy"]})), NO_DATA
    )
    assert data.plants == ["a", "b", "a"]
    assert "a.npy = c.npy" in data.notes[-1]


def test_a_single_scan_is_not_taken_for_a_damaged_zip(source):
    with pytest.raises(Da3dError, match=r"single file\. Give a folder"):
        load(source, source / "maize/plant0_day0.npy")


def test_a_plant_pattern_must_fit_every_scan(tmp_path):
    folder = str(write_folder(tmp_path / "f", scan_files(["1-7.npy", "2-7.npy", "2-8.npy"])))
    plants = load_domain(Domain(folder, plant_pattern=r"-(\d+)"), NO_DATA).plants
    assert plants == ["7", "7", "8"]
    for pattern, cause in (("-7", "no plant in 2-8.npy"), ("(", "not a regular expression")):
        with pytest.raises(Da3dError, match=cause):
            load_domain(Domain(folder, plant_pattern=pattern), NO_DATA)


def with_manifest(folder, manifest):
    files = scan_files(["maize/a.npy", "maize/b.npy", "tomato/a.npy"])
    return load_domain(str(write_folder(folder, files | {"manifest.csv": manifest})), NO_DATA)


@pytest.mark.parametrize(
    "manifest",
    [
        b"file,plant,up,day\nmaize/a.npy,p,,1\nmaize/b.npy,p,y,2\ntomato/a.npy,q,z,3\n",
        "My scans\r\n\r\nDay;Plant ID;File name;Up\r\n1;P;Maize\\a.npy;\r\n;;;\r\n2;p;b; Y\r\n"
        "3;q;C:\\scans\\tomato\\a.npy;+Z".encode("utf-16"),
    ],
)
def test_a_manifest_gives_plants_axes_and_days(tmp_path, manifest):
    clouds = with_manifest(tmp_path / "f", manifest)
    assert clouds.plants == ["p", "p", "q"]
    assert [meta["day"] for meta in clouds.meta] == [1, 2, 3]
    assert [clouds[index].std(axis=0).argmax() for index in range(2)] == [2, 1]


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        ("file,plant\nb.npy,1\n", "no plant for maize/a.npy, tomato/a.npy"),
        ("file,plant\na.npy,1\n", "line 2: a.npy could be"),
        ("file,up\nb.npy,north\n", "line 2: Unknown up axis 'north'"),
        ("file,up\nb.npy,y\nb.npy,z\n", "line 3 lists b.npy again"),
        ("file,up\nc.npy,y\n", "none of them is there"),
        ("b.npy,1\n", "no header row"),
    ],
)
def test_a_faulty_manifest_is_explained(tmp_path, manifest, cause):
    with pytest.raises(Da3dError, match=cause):
        with_manifest(tmp_path / "f", manifest.encode())


def test_data_prepare_sums_up_a_folder(cli, source):
    assert (
        "lab is ready: 12 scans of 6 plants (maize 6, tomato 6)."
        in cli("data", "prepare", source).stdout
    )
    (summary,) = json.loads(cli("data", "prepare", source, "--json").stdout)
    assert summary["classes"] == {"maize": 6, "tomato": 6}


def test_a_folder_named_like_a_dataset_is_never_silently_passed_over(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert DataOptions(source="lab", target="field").chosen_task().source.dataset == "lab"
    (tmp_path / "lab").mkdir()
    with pytest.raises(Da3dError, match=r"Write \./lab for the folder"):
        DataOptions(source="lab", target="field").chosen_task()
    assert DataOptions(source="./lab", target="field").chosen_task().source.dataset == "./lab"
