"""Ordinary folder layouts, and what a run makes of them."""

import json
import re
import shlex

import numpy as np
import pytest

from da3d_bench import Da3dError
from da3d_bench.data.clouds import UNLABELLED
from da3d_bench.data.options import DataOptions
from tests.data.scans import class_folders, scan_files
from tests.datasets.archives import as_npy, plant, write_folder, write_zip
from tests.deploy.shapes import shape

SMALL = ("--backbone", "pointnet", "--steps", 2, "--points", 64, "--set", "width=0.125")


@pytest.fixture
def folder(tmp_path):
    return lambda name, paths: write_folder(
        tmp_path / name, scan_files([f"{path}.npy" for path in paths], name)
    )


@pytest.fixture
def source(tmp_path):
    return class_folders(tmp_path / "lab")


def load(source, target, **options):
    return DataOptions(source=source, target=target, **options).load(notify=str)


def partition(clouds, ids):
    groups = {}
    for name, id in zip(clouds.names, ids, strict=True):
        groups.setdefault(id, set()).add(name.removesuffix(".npy"))
    return sorted(map(sorted, groups.values()))


def test_classes_keep_the_sources_spelling(tmp_path):
    lab = class_folders(tmp_path / "lab", ("Grass", "B73"))
    data = load(lab, class_folders(tmp_path / "field", ("GRASS", "b73")))
    assert data.classes == ("B73", "Grass")
    assert {data.target.names[i][:3] for i in data.target.by_class()["B73"]} == {"b73"}


def test_several_sources_are_pooled(tmp_path, source):
    other = class_folders(tmp_path / "more" / "lab", ("Maize", "wheat"), plants=2)
    write_folder(other, scan_files(["Maize/plant0_day0.npy"], "other"))
    for path in other.rglob("*.npy"):
        np.save(path, plant(str(path), 100))
    data = load([source, other], class_folders(tmp_path / "field"))
    assert (data.name, data.classes) == ("lab+lab_2-to-field", ("maize", "tomato", "wheat"))
    assert np.bincount(data.source.labels).tolist() == [10, 6, 4]
    assert len(set(data.source.plants)) == 10


def test_each_pooled_source_may_hold_one_class(tmp_path):
    parts = [class_folders(tmp_path / name, (name,)) for name in ("maize", "tomato")]
    assert (
        load(parts, class_folders(tmp_path / "field")).source.labels.tolist() == [0] * 6 + [1] * 6
    )


@pytest.mark.parametrize("option", [("--target", "b"), ("--seed", 1), ("--up", "y")])
def test_repeating_a_single_valued_option_is_an_error(cli, option):
    result = cli("run", "--method", "dann", *SMALL, *option, *option)
    assert result.exit_code == 2 and f"{option[0]} takes one value" in result.stderr


@pytest.mark.parametrize(
    "layout",
    [
        "{split}/{label}/{name}",
        "{label}/{split}/{name}",
        "{date}/{label}/{name}",
        "x/{label}/{name}",
    ],
)
def test_classes_are_found_beside_splits_and_dates(folder, source, layout):
    paths = [
        layout.format(split=split, date=date, label=label, name=f"plant{number}_day{number}")
        for number, (split, date) in enumerate([("train", "2024-05-01"), ("Test", "2024-05-08")])
        for label in ("maize", "tomato")
    ]
    nested = folder("nested", paths)
    for data, side in ((load(nested, source), "source"), (load(source, nested), "target")):
        clouds = getattr(data, side)
        assert data.classes == ("maize", "tomato")
        assert all(
            data.classes[n] in name for n, name in zip(clouds.labels, clouds.names, strict=True)
        )


def test_splits_alone_are_no_classes_and_sites_are_asked_about(folder, source):
    with pytest.raises(Da3dError, match="no class folders"):
        load(folder("a", ["train/a", "test/b"]), source)
    sites = folder(
        "b", [f"{site}/{c}/plant1" for site in ("bonn", "kiel") for c in ("maize", "tomato")]
    )
    with pytest.raises(Da3dError, match="a --source of its own"):
        load(sites, source)


def test_a_target_in_folders_of_dates_and_plants_is_unlabelled(folder, source):
    field = folder("field", [f"2024-05-0{d}/M0{p}/scan" for d in (1, 8) for p in (1, 2, 3)])
    target = load(source, field).target
    assert set(target.labels) == {UNLABELLED}
    assert partition(target, target.plants)[0] == ["2024-05-01/M01/scan", "2024-05-08/M01/scan"]


def test_timestamps_in_class_folders_tell_a_method_nothing(folder, source):
    times = [f"Scan_2024-05-01_10-0{minute}-00" for minute in range(6)]
    data = load(
        source, folder("f", [f"{('maize', 'tomato')[n % 2]}/{t}" for n, t in enumerate(times)])
    )
    assert len(set(data.target.plants)) == len(set(data.target.blind_plants)) == 6
    assert any("a plant of its own" in note for note in data.notes)


def test_one_number_in_two_classes_is_two_plants_for_a_method_too(source, tmp_path):
    target = load(source, class_folders(tmp_path / "field")).target
    assert partition(target, target.blind_plants) == partition(target, target.plants)
    assert len(set(target.plants)) == 6


def test_a_pattern_that_captures_the_class_folder_tells_a_method_nothing(source, tmp_path):
    target = load(source, class_folders(tmp_path / "field"), plant_pattern=r"^(\w+)/").target
    assert (len(set(target.plants)), len(set(target.blind_plants))) == (2, 12)


def test_twelve_plants_scanned_once_are_twelve_plants(folder, source):
    data = load(source, folder("field", [f"plant{number}" for number in range(1, 13)]))
    assert any(note.startswith("field: 12 scans of 12 plants") for note in data.notes)


def test_unclear_names_stop_a_run_with_options_that_work(folder, cli, tmp_path):
    lab = folder(
        "lab", [f"{c}/{v}-{n}" for c in ("maize", "tomato") for v in (1, 2) for n in (4, 5, 6)]
    )
    field = folder("field", [f"T{visit}_00{number}" for visit in (1, 2) for number in (1, 2, 3)])
    command = ("run", "--method", "source_only", *SMALL, "--source", lab, "--target", field)
    result = cli(*command, "--out", tmp_path / "runs")
    assert result.exit_code == 1 and not (tmp_path / "runs").exists()
    lab_options, field_options = (
        {int(n): shlex.split(option) for n, option in re.findall(r"(\d+) plants.*\n *(--.*)", part)}
        for part in result.stderr.split("The names in")[1:]
    )
    assert 3 in field_options and len(field_options) > 1
    for plants, pasted in field_options.items():
        done = cli(*command, *lab_options[3], *pasted, "--out", tmp_path / "runs", "--json")
        info = json.loads(done.stdout)["task_info"]
        assert (info["source"]["plants"], info["target"]["plants"]) == (6, plants)
    run_dir = json.loads(done.stdout)["run_dir"]

    assert cli("predict", run_dir, field).exit_code == 0
    audit = json.loads(cli("data", "audit", field, "--json").stdout)
    asked = [
        cli("predict", run_dir, field, "--by-plant").stderr,
        cli("labels", "pick", run_dir, field, "--out", tmp_path / "todo").stderr,
        audit["warnings"][0],
    ]
    assert all(shlex.join(field_options[3]) in message for message in asked)
    pooled = json.loads(cli("predict", run_dir, field, *field_options[3], "--json").stdout)
    assert len({each["plant"] for each in pooled}) == 3


def test_a_manifest_without_a_plant_column_has_its_columns_named(folder, source):
    field = write_folder(folder("field", ["a", "b"]), {"manifest.csv": b"file,Topf\na,1\nb,1\n"})
    assert any("If one of topf holds the plants" in note for note in load(source, field).notes)


@pytest.mark.parametrize("offset", [0, 5.6e6])
def test_a_stray_point_changes_nothing_but_a_note(source, tmp_path, offset):
    clean = {f"plant{n}.npy": shape("rod", n, 500) + offset for n in range(4)}
    far = [[0, 0, 0]] if offset else [[900, 0, 0], [0, -700, 50]]
    strayed = {name: np.vstack([far, points]) for name, points in clean.items()}
    first, second, kept = (
        load(
            source, write_folder(tmp_path / name, {k: as_npy(v) for k, v in scans.items()}), **more
        )
        for name, scans, more in (
            ("a", clean, {}),
            ("b", strayed, {}),
            ("c", strayed, {"keep_strays": True}),
        )
    )
    assert first.target.fingerprint == second.target.fingerprint != kept.target.fingerprint
    assert f"b: Dropped {4 * len(far)} stray points" in " ".join(second.notes)
    assert "Dropped" not in " ".join(n for n in first.notes + kept.notes if not n.startswith("lab"))


def test_a_zip_among_the_scans_is_one_if_it_holds_one(folder, source):
    field = folder("field", ["a"])
    write_zip(field / "b.zip", scan_files(["model.npy"]) | {"texture.jpg": b""})
    write_zip(field / "backup.zip", scan_files(["c.npy", "d.npy"]))
    assert sorted(load(source, field).target.names) == ["a.npy", "b.zip"]


def test_repeated_points_are_noted_in_the_record(cli, source, tmp_path):
    pair = ("--source", source, "--target", class_folders(tmp_path / "field"), "--out", tmp_path)
    options = ("--backbone", "pointnet", "--steps", 1, "--points", 128, "--json")
    record = json.loads(cli("run", "--method", "source_only", *pair, *options).stdout)
    assert any("12 of the 12 target scans have fewer than the 128" in n for n in record["notes"])
