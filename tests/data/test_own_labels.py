"""Users' own point labels. A point's true organ is its layer, which its height gives away."""

import json
import shlex

import laspy
import numpy as np
import pytest

from da3d_bench import Da3dError
from da3d_bench.data.options import DataOptions
from da3d_bench.data.organ_values import OrganValues
from da3d_bench.data.subject import load_subject
from tests.data.scans import layers, true_layers
from tests.datasets.archives import as_npy, write_folder, write_zip

ORGANS = ("ground", "stem", "leaf")


def text(rows, header="", separator=" "):
    return (header + "".join(separator.join(map(str, row)) + "\n" for row in rows)).encode()


def ply(points, faces=(), **fields):
    names = "".join(f"property float {name}\n" for name in [*"xyz", *fields])
    mesh = f"element face {len(faces)}\nproperty list uchar int vertex_indices\n" * bool(faces)
    header = f"ply\nformat ascii 1.0\nelement vertex {len(points)}\n{names}{mesh}end_header\n"
    rows = np.column_stack([points, *fields.values()])
    return text(rows, header) + text((3, *face) for face in faces)


def labelled(folder, field="scalar_organ", values=(0, 1, 2), names=("plant1", "plant2", "plant3")):
    scans = {name: layers(folder.name + name) for name in names}
    files = {f"{n}.ply": ply(p, **{field: np.array(values)[at]}) for n, (p, at) in scans.items()}
    return write_folder(folder, files)


def by_organ(names, plants=("plant1", "plant2", "plant3"), between="/"):
    files = {}
    for plant in plants:
        points, layer = (rows[2:] for rows in layers(plant))
        part = layer + ((layer == 2) & (points[:, 0] > 0.5))
        for at, name in enumerate(names):
            files[f"{plant}{between}{name}.npy"] = as_npy(points[part == at])
    return files


def load(folder, **options):
    return load_subject(folder, segment=True, **options).domains["dataset"]


def check(clouds, scans=3, leaves=None):
    assert (clouds.classes, len(clouds)) == (ORGANS, scans)
    assert (clouds.point_labels == np.concatenate(list(map(true_layers, clouds)))).all()
    if leaves:
        assert set(clouds.point_leaves[clouds.point_labels == 2]) == leaves
        assert not clouds.point_leaves[clouds.point_labels != 2].any()


def refusal(source, **options):
    target = labelled(source.parent / "target", "intensity", (0.5, 0.25, 1))
    with pytest.raises(Da3dError) as caught:
        DataOptions(source=source, target=target, segment=True, **options).load()
    return str(caught.value)


@pytest.mark.parametrize(
    ("name", "write", "field"),
    [
        ("a.ply", lambda p, v: ply(p, red=v * 0, scalar_Label=v), "LABEL"),
        ("a.ply", lambda p, v: ply(p, label=v), "scalar_label"),
        ("a.ply", lambda p, v: ply(p, scalar_Scalar_field=v), "Scalar field"),
        ("a.csv", lambda p, v: text(np.c_[v, p], "Part;x;y;z\n", ";"), "part"),
        ("a.txt", lambda p, v: text(np.c_[p, v], "x y z part\n"), ["4", "part"]),
        ("a.txt", lambda p, v: text(np.c_[p, p[:, 1], v]), 5),
        ("a.npy", lambda p, v: as_npy(np.c_[p, v]), "4"),
    ],
)
def test_labels_from_a_field_stay_on_their_points(tmp_path, name, write, field):
    points, layer = layers("a")
    values = np.array([9, -4, 20])[layer] + 5 * ((layer == 2) & (points[:, 0] > 0.5))
    folder = write_folder(tmp_path / "scans", {name: write(points, values)})
    check(load(folder, point_labels=field, organs="leaf=2+, Stem=-5--3, ground=0,9"), 1, {1, 2})


@pytest.mark.parametrize("field", ["Classification", "part"])
def test_las_dimensions(tmp_path, field):
    points, layer = (rows[1:] for rows in layers("a"))
    header = laspy.LasHeader(point_format=6)
    header.scales = [1e-4] * 3
    header.add_extra_dim(laspy.ExtraBytesParams("part", "f4"))
    scan = laspy.LasData(header)
    scan.xyz, scan[field.lower()] = points, layer + 2
    scan.write(tmp_path / "a.laz")
    check(load(tmp_path, point_labels=field, organs="ground=2,stem=3,leaf=4"), 1)


def test_a_meshs_new_points_take_their_faces_labels(tmp_path):
    corners = [(x, y, z) for z in (0, 0.5, 1) for x, y in ((0, 0), (1, 0), (0, 1))]
    organ = np.arange(9) // 3
    mesh = ply(corners, [(0, 1, 2), (3, 4, 5), (6, 7, 8)], organ=organ, leaf=6 * (organ == 2))
    clouds = load(write_folder(tmp_path / "scans", {"a.ply": mesh}))
    assert len(clouds[0]) == 4096
    check(clouds, 1, {6})


@pytest.mark.parametrize(
    ("names", "between", "organs"),
    [
        (("Soil", "stem", "leaf_1", "leaf 2"), "/", None),
        (("pot", "stem", "1_leaf", "2_leaf"), "/", None),
        (("ground", "stem", "leaf1", "leaf2"), "_", None),
        (("tray", "stalk", "blade1", "blade2"), "/", "ground=tray,stem=stalk,leaf=blade"),
        (("0", "1", "2", "10"), "/", "ground=0,stem=1,leaf=2+"),
    ],
)
def test_a_file_for_each_organ(tmp_path, names, between, organs):
    clouds = load(
        write_zip(tmp_path / "scans.zip", by_organ(names, between=between)), organs=organs
    )
    check(clouds, 3, {1, 2})
    assert clouds.names == ["plant1", "plant2", "plant3"]


@pytest.mark.parametrize("names", [("pot1", "pot2_soil", "pot3"), ("a/1", "a/2", "b/1")])
def test_whole_scans_are_not_taken_for_organs(tmp_path, names):
    check(load(labelled(tmp_path / "scans", names=names), organs="ground=0,stem=1,leaf=2"))


def test_relabelling_a_target_changes_only_its_labels(tmp_path):
    source, plants = (
        labelled(tmp_path / "source"),
        ("maize/plant1", "tomato/plant1", "maize/plant2"),
    )
    folder = write_folder(tmp_path / "target", by_organ(("soil", "stem", "leaf1", "leaf2"), plants))
    options = DataOptions(source=source, target=folder, segment=True)
    first = options.load().target
    (folder / "maize/plant1/soil.npy").rename(folder / "maize/plant1/leaf3.npy")
    second = options.load().target
    assert len(set(first.plants)) == 3
    assert (first.names, first.blind_plants) == (second.names, second.blind_plants)
    assert (first.points == second.points).all()
    assert (first.point_labels != second.point_labels).sum() == 30
    assert first.fingerprint != second.fingerprint


def test_the_cache_follows_the_field_and_the_mapping(tmp_path):
    points, layer = layers("a")
    folder = write_folder(tmp_path / "scans", {"a.ply": ply(points, up=layer, down=2 - layer)})
    check(load(folder, point_labels="up", organs="ground=0,stem=1,leaf=2"), 1)
    for field, organs in (("down", "ground=0,stem=1,leaf=2"), ("up", "ground=2,stem=1,leaf=0")):
        clouds = load(folder, point_labels=field, organs=organs)
        assert (clouds.point_labels == 2 - true_layers(clouds[0])).all()


def test_each_refusal_gives_the_option_that_leads_on(tmp_path):
    folder = labelled(tmp_path / "source", "scalar_sf", (3, 4, 7))
    for _ in ("prepared", "cached"):
        message = refusal(folder)
        assert "scalar_sf (3, 4, 7)" in message and message.endswith("--point-labels scalar_sf")
    message = refusal(folder, point_labels="sf")
    assert "the values 3, 4, 7." in message and message.endswith("--organs ground=3,stem=4,leaf=7")
    message = refusal(folder, point_labels="sf", organs="ground=3,stem=4")
    assert message.endswith("--organs ground=3,stem=4,ignore=7")
    clouds = load(folder, point_labels="sf", organs=message.split()[-1])
    assert (clouds.labels_of_points(0) == np.array([0, 1, -1])[true_layers(clouds[0])]).all()


@pytest.mark.parametrize(
    ("values", "organs", "expected"),
    [
        ((0, 1, 3), None, "the values 0, 1, 3."),
        ((0, 1, 2.5), "ground=0,stem=1,leaf=2+", "not whole numbers: 2.5"),
        ((0, 1, np.nan), None, "--organs stem=0,leaf=1,ignore=nan"),
        ((0, 1, np.inf), "ground=0,leaf=1+", "not whole numbers: inf"),
        ((2, 2, 2), None, "only the organ leaf"),
        ((0, 1, 2), "ignore=0+", "ignores every point"),
    ],
)
def test_unusable_labels(tmp_path, values, organs, expected):
    assert expected in refusal(labelled(tmp_path / "source", values=values), organs=organs)


def test_one_plants_folder_is_one_scan(tmp_path):
    write_folder(tmp_path, by_organ(("soil", "stem", "1_leaf", "2_leaf"), ["plant1"]))
    check(load(tmp_path / "plant1"), 1, {1, 2})


def test_files_of_no_known_organ(tmp_path):
    folder = write_folder(tmp_path / "a", by_organ(("soil", "stem", "fruit_1", "leaf")))
    assert refusal(folder).endswith("--organs fruit=fruit")
    assert load(folder, organs="fruit=fruit").classes == (*ORGANS, "fruit")
    numbered = write_folder(tmp_path / "b", by_organ("0123"))
    assert refusal(numbered).endswith("--point-labels files --organs ground=0,stem=1,leaf=2+")
    check(load(numbered, point_labels="files", organs="ground=0,stem=1,leaf=2+"))


@pytest.mark.parametrize(
    "text", ["0,1", "1=stem", "stem=", "stem=1.5", "stem=3-1", "stem=1,leaf=0-2", "a=1+,b=5+"]
)
def test_a_mapping_with_no_one_meaning_is_refused(text):
    with pytest.raises(Da3dError, match="In --organs"):
        OrganValues(text)


def test_a_run_on_a_partly_labelled_target_records_its_command(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("one", "two", "field"):
        labelled(tmp_path / name, "label", names=[f"plant{n}" for n in range(3)])
    write_folder(tmp_path / "field", {"plant9.ply": ply(layers("bare")[0])})
    data = (
        "--source one --source two --target field --segment --point-labels label --organs a=0,b=1+"
    )
    result = cli(
        "run",
        *data.split(),
        *[
            "--method",
            "source_only",
            "--backbone",
            "pointnet",
            "--steps",
            "2",
            "--points",
            "64",
            "--json",
        ],
    )
    assert result.exit_code == 0, result.output
    record = json.loads(result.stdout)
    assert shlex.join(record["task_info"]["arguments"]) == data
    assert record["task_info"]["classes"] == ["a", "b"]
    assert "no point labels in 1 of its 4 scans (plant9.ply)" in json.dumps(record)
