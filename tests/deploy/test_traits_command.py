"""`traits`, and the files that it shares with `predict --out`."""

import csv
import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import da3d_bench
from da3d_bench.data.folders import WITHIN, find_scans
from da3d_bench.data.readers import read_scan
from da3d_bench.deploy import trait_files
from da3d_bench.deploy.growth import growth_curves, with_plants_and_days
from da3d_bench.deploy.labelled_files import paths_below
from da3d_bench.plugin import Scan
from tests.phenotype.test_traits import LENGTH, STEM, blade, labelled, stem

FOURTH = ("--point-labels", 4, "--organs", "stem=0,leaf=1+")


def plant(size=1):
    """Rows of x, y, z and 0 for the stem or a leaf's number. It is 85 times `size` high."""
    random = np.random.default_rng(0)
    lower = blade(500, random) * (-1, 1, 1) - (0, 0, 30)
    points, _, leaves = labelled(stem(300, random), lower, blade(500, random))
    return np.c_[points * size, leaves]


def rows(text):
    return list(csv.DictReader(text.splitlines()))


def test_the_files_hold_every_point_and_leaf_and_can_be_read_back(cli, tmp_path):
    scans, out = tmp_path / "scans", tmp_path / "out"
    scans.mkdir()
    given = np.vstack([[np.nan, 0, 0, 0], plant() + np.array([5e5, 4e6, 0, 0])])
    np.save(scans / "=plant1_day3.npy", given)
    np.save(scans / "=plant1_day10.npy", plant(2))
    (scans / "=plant2_day3.ply").write_text("junk")
    result = cli("traits", scans, *FOURTH, "--out", out, "--csv", "--scale", 0.1, "--unit", "cm")
    assert result.exit_code == 1 and "=plant2_day3.ply" in result.stderr
    assert result.stdout == (out / "traits.csv").read_text()
    late, early = rows(result.stdout)
    assert (float(early["height"]), float(late["height"])) == pytest.approx((8.5, 17), rel=0.01)
    assert (early["day"], late["day"], late["unit"]) == ("3", "10", "cm")
    assert early["plant"] == late["plant"] and not late["plant"].startswith("=")
    leaves = rows((out / "leaf_traits.csv").read_text())[2:]
    assert [float(leaf["length"]) for leaf in leaves] == pytest.approx([LENGTH / 10] * 2, rel=0.03)
    assert [float(leaf["attachment_height"]) for leaf in leaves] == pytest.approx([3, 6], abs=0.3)

    columns = ["scalar_organ", "scalar_leaf", "red", "green", "blue"]
    stored = read_scan(out / "=plant1_day3.ply", columns=columns)
    organs, numbers, *colours = stored.columns.values()
    assert b"element vertex 1301\n" in (out / "=plant1_day3.ply").read_bytes()
    assert (stored.points == given[1:, :3]).all() and (numbers == given[1:, 3]).all()
    assert (organs == np.minimum(numbers, 1) + 1).all()
    assert (
        len(np.unique(np.c_[numbers, *colours], axis=0)) == len(np.unique(colours, axis=1).T) == 3
    )
    assert Image.open(out / "growth.png").width > 500

    again = cli("traits", out, "--csv", "--scale", 0.1)
    assert again.exit_code == 0
    assert [row["leaves"] for row in rows(again.stdout)] == [late["leaves"], early["leaves"]]


def test_leaves_without_numbers_are_separated_whichever_axis_is_up(tmp_path):
    x, y, z, leaves = plant().T
    np.savetxt(path := tmp_path / "a.txt", np.c_[x, z, -y, leaves > 0])
    (result,) = da3d_bench.measure_traits(path, point_labels=4, organs="stem=0,leaf=1", up="y")
    assert result.leaf_count == 2 and np.mean(result.leaf_numbers == leaves) > 0.98
    assert result.stem_length == pytest.approx(STEM, rel=0.03)


def test_a_missing_organ_leaves_cells_empty_and_unclear_labels_are_explained(cli, tmp_path):
    np.save(tmp_path / "bare.npy", plant()[:300])
    (row,) = rows(cli("traits", tmp_path, *FOURTH, "--csv").stdout)
    assert [row[name] for name in ("leaf_count", "leaf_area", "leaves")] == ["", "", ""]
    (row,) = json.loads(cli("traits", tmp_path, *FOURTH, "--json").stdout)
    assert (row["leaf_count"], row["leaves"], row["note"]) == (None, [], "No leaf was found.")
    np.save(tmp_path / "bare.npy", plant())
    for options, message in [
        ((), "--point-labels 4"),
        (FOURTH[:2], "--organs ground=0"),
        ((*FOURTH, "--scale", 0), "above 0"),
    ]:
        result = cli("traits", tmp_path, *options)
        assert result.exit_code == 1 and message in result.stderr


def test_a_users_own_table_is_left_alone_and_the_sheet_is_bounded(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(trait_files, "_SHEET_SCANS", 6)
    scans, out = tmp_path / "scans", tmp_path / "out"
    for folder in (scans, out):
        folder.mkdir()
    for number in range(7):
        np.save(scans / f"{number}a.npy", plant()[:300])
    (out / "traits.csv").write_text("mine")
    assert "--force" in cli("traits", scans, *FOURTH, "--out", out).stderr
    assert [path.read_text() for path in out.iterdir()] == ["mine"]
    assert cli("traits", scans, *FOURTH, "--out", out, "--force").exit_code == 0
    assert Image.open(out / "contact_sheet.png").height < 400
    assert not (out / "growth.png").exists() and len(list(out.glob("*.ply"))) == 7


def test_a_registered_dataset_brings_its_labels_plants_and_days():
    from da3d_bench.deploy.labelled_scans import stream_traits

    stream = stream_traits("simulated_target")
    first, *_, last = results = [next(stream) for _ in range(7)]
    stream.close()
    assert first.plant == last.plant and first.day < last.day and first.height < last.height
    (curve,) = growth_curves(results).axes[0].collections[0].get_segments()
    assert curve.tolist() == [[each.day, each.height] for each in results]


@pytest.mark.parametrize(
    ("names", "days"),
    [
        (["plant1_D0.ply", "plant1_D12.ply"], [0, 12]),
        (["2026-04-28/plant1.ply", "2026-05-03/plant1.ply"], [0, 5]),
        (["field3/plant1.ply", "bed2/3d_plant2.ply"], [None, None]),
    ],
)
def test_days_come_from_names(names, days):
    scans = with_plants_and_days([Scan(n, list, meta={WITHIN: n}) for n in names], None, print)
    assert [scan.meta.get("day") for scan in scans] == days
    assert scans[0].plant == scans[1].plant


def test_each_scan_is_written_below_its_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a/x/1.npy", "b/2.npy"):
        (tmp_path / name).parent.mkdir(parents=True)
        np.save(name, plant())
    for given, below in [
        (["a/", tmp_path / "b/2.npy"], ["x/1.npy", "2.npy"]),
        (".", ["a/x/1.npy", "b/2.npy"]),
        (["b/../a", plant()[:, :3]], ["x/1.npy", "array 1"]),
    ]:
        assert paths_below(find_scans(given, print), given) == below


def test_measuring_imports_nothing_heavy_without_need(tmp_path):
    np.save(tmp_path / "a.npy", plant())
    script = (
        "import sys, da3d_bench, da3d_bench.deploy.segmenting;"
        "da3d_bench.measure_traits('a.npy', point_labels=4, organs='stem=0,leaf=1+', out='out');"
        "print(*{'torch', 'matplotlib', 'h5py', 'sklearn'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stdout.strip()) == (0, b"")
