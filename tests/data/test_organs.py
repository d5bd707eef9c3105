"""Segmentation tasks of registered datasets."""

from dataclasses import replace

import numpy as np
import pytest

from da3d_bench import Da3dError
from da3d_bench.data.loading import load_task
from da3d_bench.data.splits import split
from da3d_bench.plugin import Dataset, Domain, Preparation, Scan, Task, hookimpl
from da3d_bench.plugin.dataset import LabelledPoints
from tests.data.scans import NO_DATA, layers, true_layers


def layered(salt, names, labelled=lambda plant, day: True, plants=6):
    class Layers(Dataset):
        organs = names
        order = np.arange(3)

        def scans(self, data_dir):
            for plant, day in np.ndindex(plants, 2):
                points, layer = layers(f"{salt}{plant}{day}")
                given = LabelledPoints(points, self.order[layer], np.where(layer == 2, 7, 0))
                scan = Scan(f"{plant}-{day}", points.copy, "ab"[plant % 2], str(plant))
                yield (
                    replace(scan, read_labelled=(lambda g=given: g))
                    if labelled(plant, day)
                    else scan
                )

    return Layers


@pytest.fixture
def load(plugins):
    def load(*sources, target, **task):
        named = {f"d{id(kind)}": kind for kind in (*sources, target)}

        class Hooks:
            @hookimpl
            def register_datasets(self, register):
                for name, kind in named.items():
                    register(name, "For a test", kind)

        if not set(named) <= set(plugins.names("dataset")):
            plugins.add(Hooks(), f"a test {id(target)}")
        *pooled, last = named
        few = Preparation(points=60)
        domains = Domain(tuple(pooled), preparation=few), Domain(last, preparation=few)
        return load_task(Task(*domains, **{"objective": "segmentation", **task}), NO_DATA)

    return load


def test_labels_follow_their_points_and_map_by_name(load):
    sources = layered("a", ("Soil", "stem", "leaf", "ear")), layered("b", ("fruit", "STEM", "soil"))
    target = layered("c", ("soil", "tassel", "Leaf"))
    for _ in ("prepared", "cached"):
        data = load(*sources, target=target)
        assert data.classes == ("Soil", "stem", "leaf", "fruit")
        for scan, table in enumerate([[0, 1, 2]] * 12 + [[3, 1, 0]] * 12):
            expected = np.array(table)[true_layers(data.source[scan])]
            assert (data.source.labels_of_points(scan) == expected).all()
        layer = np.concatenate(list(map(true_layers, data.target)))
        assert (data.target.point_labels == np.array([0, -1, 2])[layer]).all()
        assert (data.target.point_leaves == 7 * (layer == 2)).all()
    assert any("Only the target" in note and "tassel" in note for note in data.notes)
    with pytest.raises(Da3dError, match=r"No point of the source .* is labelled ear"):
        load(*sources, target=target, classes=("stem", "ear"))


def test_only_a_segmentation_fingerprint_covers_the_labels(load):
    source, target = (layered(salt, ("ground", "stem", "leaf")) for salt in "ab")
    kinds = ("segmentation", "classification")
    before = [load(source, target=target, objective=kind).target for kind in kinds]
    target.order = np.array([1, 0, 2])
    after = [load(source, target=target, objective=kind).target for kind in kinds]
    assert before[0].fingerprint != after[0].fingerprint
    assert (before[0].points == after[0].points).all()
    assert before[1].fingerprint == after[1].fingerprint
    assert after[1].point_labels is None


def test_partly_labelled_domains(load):
    organs = ("ground", "stem", "leaf")
    source = layered("a", organs, lambda plant, day: day == 1)
    target = layered("b", organs, lambda plant, day: plant < 6 and day == 1, plants=9)
    data = load(source, target=target)
    assert data.source.names == [f"{plant}-1" for plant in range(6)]
    assert (data.source.labels_of_points(5) == true_layers(data.source[5])).all()
    assert sum("6 of its 12 scans" in n or "12 of its 18 scans" in n for n in data.notes) == 2
    tests = [split(data, seed).target_test for seed in range(3)]
    assert sorted(np.concatenate(tests)) == list(range(18))
    for scans in tests:
        assert sorted(data.target.labels[scans]) == [-1, -1, -1, -1, 0, 1]
