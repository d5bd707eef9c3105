import numpy as np
import pytest
from scipy.spatial import KDTree

from da3d_bench.data.domains import DomainDataset
from da3d_bench.data.loading import load_task
from da3d_bench.plugin.registry import registry
from da3d_plugins.datasets.lab import Lab
from da3d_plugins.datasets.syau_maize import SyauMaize
from da3d_plugins.datasets.trackplant3d import Pheno4DMini, Plant3D


@pytest.mark.parametrize(
    ("name", "plants"),
    [
        ("lab_pheno4d", [91, 6]),
        ("pheno4d_lab", [6, 91]),
        ("plant3d_stress", [11, 17]),
        ("plant3d_age", [9, 19]),
        ("plant3d_soil", [9, 19]),
        ("plant3d_partial", [11, 11]),
        ("plant3d_dev", [11, 8]),
        ("organs_tomato_maize", [16, 75]),
        ("organs_pheno4d_maize", [6, 75]),
        ("organs_maize_tomato", [75, 16]),
        ("organs_sim_maize", [160, 75]),
        ("organs_dev_sorghum", [16, 12]),
        ("organs_dev_tobacco", [75, 8]),
        ("organs_simulated", [24, 18]),
    ],
)
def test_no_plant_is_in_both_domains(real_data, name, plants):
    task = registry().load("task", name)
    listed = [DomainDataset(domain) for domain in (task.source, task.target)]
    source, target = ({scan.plant for scan in domain.scans(real_data)} for domain in listed)
    assert [len(source), len(target)] == plants
    assert not source & target
    assert [*listed[0].notes(), *listed[1].notes()] == []


@pytest.mark.parametrize("archive", [Plant3D.archive, SyauMaize.archive])
def test_the_recorded_checksums_are_those_of_the_real_scans(real_data, archive):
    assert archive.members_digest(real_data / archive.file) == archive.members_sha256


def test_the_open_task_gives_tobacco_the_unknown_label(real_data):
    data = load_task("plant3d_open", real_data)
    assert np.bincount(data.source.labels).tolist() == [23, 45]
    assert np.bincount(data.target.labels).tolist() == [45, 97, 35]
    assert [name.startswith("tobacco") for name in data.target.names] == list(
        data.target.labels == 2
    )


def test_maize_is_turned_so_that_its_stem_stands_below_its_leaves(real_data):
    stems = {
        name["plant"]: file
        for file, name in SyauMaize.archive.find(real_data)
        if name["organ"] == "1"
    }
    for scan in list(SyauMaize().scans(real_data))[::10]:
        points = scan.read()
        stem = points[: len(stems[scan.name.split("/")[1]].points())]
        assert stem[:, 2].std() > 2 * stem[:, :2].std(axis=0).max()
        assert stem[:, 2].mean() < points[:, 2].mean()


def test_simulated_soil_is_a_seeded_disc_at_the_base(real_data):
    bare, potted = (next(Plant3D(soil=soil).scans(real_data)) for soil in (False, True))
    plant, both = bare.read(), potted.read()
    disc = both[len(plant) :] - plant[plant[:, 1].argmin()]
    assert (both == potted.read()).all()
    assert 0.3 <= len(disc) / len(both) <= 0.8
    assert np.hypot(disc[:, 0], disc[:, 2]).max() == pytest.approx(60, abs=0.1)
    assert (disc[:, 1].mean(), disc[:, 1].std()) == pytest.approx((0, 2), abs=0.1)


def test_simulated_soil_is_ground_and_leaves_the_plants_labels_alone(real_data):
    datasets = Plant3D(), Plant3D(soil=True)
    assert [d.organs for d in datasets] == [("stem", "leaf"), ("ground", "stem", "leaf")]
    bare, potted = (next(dataset.scans(real_data)) for dataset in datasets)
    plant, both = bare.read_labelled(), potted.read_labelled()
    disc = [0] * (len(both.points) - len(plant.points))
    assert np.array_equal(both.points, potted.read())
    assert both.organs.tolist() == [*(plant.organs + 1), *disc]
    assert both.leaves.tolist() == [*plant.leaves, *disc]


@pytest.mark.parametrize("dataset", [Plant3D(), Pheno4DMini(), SyauMaize(), Lab()], ids=type)
def test_the_stem_is_the_small_low_central_part_and_each_leaf_is_in_one_place(real_data, dataset):
    assert dataset.organs == ("stem", "leaf")
    for scan in list(dataset.scans(real_data))[::12]:
        labelled = scan.read_labelled()
        points, on_stem, leaves = labelled.points, labelled.organs == 0, labelled.leaves
        assert np.array_equal(points, scan.read())
        assert np.array_equal(labelled.organs, leaves > 0)
        assert 0.04 < on_stem.mean() < 0.45
        up = "xyz".index(scan.up or dataset.up)
        heights, level = points[:, up], np.delete(points, up, axis=1)
        assert heights[on_stem].mean() < heights[~on_stem].mean()
        assert level[on_stem].var(axis=0).sum() < level[~on_stem].var(axis=0).sum() / 2
        neighbours = KDTree(points).query(points[::20], 2)[1][:, 1]
        assert np.mean(leaves[neighbours] == leaves[::20]) > 0.9
        assert len(set(leaves)) >= 3
