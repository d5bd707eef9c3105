"""The point labels of Crops3D and Pheno4D, on stand-ins whose organs are stacked by height."""

import numpy as np
import pytest

import da3d_bench
from da3d_bench import Da3dError
from da3d_bench.data.loading import load_domain, load_task
from da3d_bench.data.own_labels import Labelling
from da3d_bench.plugin.registry import registry
from da3d_plugins.datasets.crops3d import Crops3D
from da3d_plugins.datasets.pheno4d import Pheno4D
from tests.datasets import archives
from tests.datasets.archives import as_text, by_storey, crops3d_ply, plant, write_zip

TASK = "crops3d_pheno4d_organs"


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    return archives.write_main_task(tmp_path_factory.mktemp("official"))


@pytest.mark.parametrize(
    ("soil", "organs"), [(True, ("ground", "stem", "leaf")), (False, ("stem", "leaf"))]
)
def test_crops3d_labels_maize_and_tomato_alike(data_dir, soil, organs):
    dataset = Crops3D(soil=soil)
    scans = [scan for scan in dataset.scans(data_dir) if scan.read_labelled]
    assert dataset.organs == organs
    assert [scan.label for scan in scans] == ["maize"] * 10 + ["tomato"] * 6
    for scan in scans:
        labelled = scan.read_labelled()
        expected = by_storey(1000 * labelled.points, ["ground", "stem", "leaf", "leaf", "", ""])
        assert np.array_equal(labelled.points, scan.read())
        assert np.array_equal(np.array([*organs, ""])[labelled.organs], expected)
        assert ("ground" in expected) == (soil and scan.label == "maize")
        assert labelled.leaves is None


def test_pheno4d_is_labelled_in_its_a_files_up_to_the_leaf_collars(data_dir):
    for scan in Pheno4D().scans(data_dir):
        assert bool(scan.read_labelled) == scan.name.endswith("_a.txt")
        if scan.read_labelled:
            labelled = scan.read_labelled()
            above_soil = labelled.points - 12
            assert np.array_equal(labelled.points, scan.read())
            assert np.array_equal(labelled.organs, by_storey(above_soil, [0, 1, 2, 2, 2, 2]))
            assert np.array_equal(labelled.leaves, by_storey(above_soil, [0, 0, 1, 2, 2, 2]))


def test_one_pheno4d_scan_swaps_soil_and_stem_and_a_labelled_copy_is_preferred(tmp_path):
    points = plant("tomato", 30)
    rows = as_text(np.column_stack([points, np.resize([0, 1, 7], 30)]))
    files = {"0324_a": rows, "0325_a": rows, "0325": as_text(points)}
    write_zip(tmp_path / "Pheno4D.zip", {f"Tomato02/T02_{n}.txt": f for n, f in files.items()})
    usual, swapped = (scan.read_labelled() for scan in Pheno4D().scans(tmp_path))
    assert (usual.organs[:3].tolist(), swapped.organs[:3].tolist()) == ([0, 1, 2], [1, 0, 2])
    assert usual.leaves[:3].tolist() == swapped.leaves[:3].tolist() == [0, 0, 6]


@pytest.mark.parametrize(
    ("dataset", "name", "value", "message"),
    [
        ("crops3d", "Maize/1-1.ply", 6, r"scalar_sf include 6, but only 0 \(ground\), 1 \(stem\)"),
        ("crops3d", "Tomato/6-2_1-1.ply", 3, r"include 3, but only 0 \(stem\), 1 \(leaf\)"),
        ("crops3d", "Tomato/6-2_1-1.ply", np.nan, "include nan, but"),
        ("pheno4d", "Maize01/M01_0313_a.txt", -1, r"column 4 include -1, .* \(single leaves\)"),
        ("pheno4d", "Maize01/M01_0313_a.txt", 2.5, "include 2.5, but"),
        ("pheno4d", "Maize01/M01_0313_a.txt", None, "no organ labels in column 4"),
    ],
)
def test_unexpected_labels_are_named_and_stop_only_segmentation(
    tmp_path, dataset, name, value, message
):
    points, labels = plant(name), [1] * 299 + [value]
    if dataset == "crops3d":
        files = {f"Crops3D/{name}": crops3d_ply(points, labels)}
    else:
        files = {name: as_text(points if value is None else np.column_stack([points, labels]))}
    write_zip(tmp_path / f"{dataset}.zip", files)
    with pytest.raises(Da3dError, match=f"(?s){name}.*{message}"):
        load_domain(dataset, tmp_path, labelling=Labelling())
    assert len(load_domain(dataset, tmp_path)) == 1


def test_the_main_organ_task_keeps_the_unlabelled_scans_of_its_target(data_dir):
    data = load_task(TASK, data_dir)
    assert (data.classes, len(data.source), len(data.target)) == (Pheno4D.organs, 16, 15)
    for index, name in enumerate(data.target.names):
        labels, heights = data.target.labels_of_points(index), data.target[index][:, 2]
        assert set(labels) == ({0, 1, 2} if name.endswith("_a.txt") else {-1})
        assert (np.diff(labels[np.argsort(heights)]) >= 0).all()


def test_the_main_organ_task_runs_and_scores_only_labelled_scans(data_dir, tmp_path):
    run = da3d_bench.run(
        "entropy", "pointnet", TASK, data_dir=data_dir, steps=2, points=64, out=tmp_path
    )
    record = run.record
    scores = record.metrics["target_test"]
    assert (record.task_info.objective, record.task_info.target.scans) == ("segmentation", 15)
    # A maize plant has one labelled scan of two, and a tomato plant two of three.
    labelled = [1 if name.startswith("Maize") else 2 for name in record.splits["target_test"]]
    assert [scans for _, _, scans in scores.plant_iou] == labelled
    assert sum(count for *_, count in scores.counts) == pytest.approx(1000 * sum(labelled), abs=1)


def test_three_of_the_eight_organ_tasks_are_for_development():
    tasks = {name: registry().load("task", name) for name in registry().names("task")}
    organs = {name: task for name, task in tasks.items() if task.objective == "segmentation"}
    assert len(organs) == 8
    assert {name for name, task in organs.items() if task.development} == {
        "organs_dev_sorghum",
        "organs_dev_tobacco",
        "organs_simulated",
    }
    assert all("generated" in task.caveat for name, task in organs.items() if "sim" in name)
