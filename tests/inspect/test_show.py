import json
from pathlib import Path

import numpy as np
from matplotlib.image import imread

from da3d_bench.data.pictures import organ_colours, side_view
from tests.data.test_own_labels import labelled


def shown(cli, *arguments):
    return json.loads(cli("data", "show", *arguments, "--json").stdout)


def test_side_view_has_z_up_and_the_widest_side_across():
    stem, top = np.linspace([0, 0, -1], [0, 0, 1], 500), np.linspace([0, -0.5, 1], [0, 0.5, 1], 500)
    widths = (side_view(np.vstack([stem, top]), 116) != 245).any(axis=2).sum(axis=1)
    assert (widths[8], widths[58], widths[108], widths[112]) == (52, 2, 2, 0)


def test_one_sheet_for_each_class_whatever_its_name(cli, write_plants, tmp_path):
    for seed, name in enumerate(["$\\broken{$", "a b", "a+b", "玉米"]):
        write_plants(f"scans/{name}", 2, seed=seed)
    sheets = shown(cli, tmp_path / "scans", "--out", tmp_path / "out", "--scans", 3)
    assert [(sheet["shown"], sheet["scans"]) for sheet in sheets] == [(3, 4)] * 4
    assert len({sheet["path"] for sheet in sheets}) == 4
    assert {Path(sheet["path"]) for sheet in sheets} == set((tmp_path / "out").iterdir())


def test_previews_lie_side_by_side_and_differ(cli, write_plants, tmp_path):
    path = write_plants("scans", 1) / "plant0_day0.npy"
    soil = np.random.default_rng(0).uniform(-1, 1, (2000, 3)) * [0.6, 0.6, 0.005]
    np.save(path, np.vstack([np.load(path), soil, [[0, 0.3, 1.6]]]))
    pictures = {}
    for options in [(), ("--up", "y"), ("--remove-soil",), ("--keep-strays",)]:
        (sheet,) = shown(cli, path.parent, "--out", tmp_path / "out", *options)
        pictures[sheet["path"]] = imread(sheet["path"])[64:244].tobytes()
    assert len(set(pictures.values())) == 4


def test_a_side_view_shows_the_nearest_points_organ():
    cloud = np.array([[-1, 0, 0], [1, 0, 0], [0, 0.1, 1], [0, -0.1, 1], [0, 0, -1.0]])
    picture = side_view(cloud, 56, np.array([0, 0, 1, 1, -1]), ["Leaf", "ear"])
    seen = picture[[28, 8, 48], [8, 28, 28]]
    expected = np.vstack([organ_colours(["leaf", "ear"]), [190] * 3]) * [[7 / 8], [3 / 4], [7 / 8]]
    assert np.abs(seen - expected).max() <= 1


def test_organ_sheets_have_each_colour_in_the_legend_and_the_picture(cli, tmp_path):
    (sheet,) = shown(cli, labelled(tmp_path / "scans"), "--segment", "--out", tmp_path / "out")
    image = imread(sheet["path"])[..., :3] * 255
    for colour in organ_colours(["ground", "stem", "leaf"]):
        for part in (image[:88], image[88:268]):
            assert (np.abs(part - colour).max(axis=2) < 12).any()
