import numpy as np
import pytest

from da3d_bench.data.domains import DomainDataset
from da3d_bench.plugin.registry import registry
from da3d_plugins.datasets.street import StreetAirborne, StreetMobile, first_hits
from da3d_plugins.datasets.street_shapes import Solid

AXES = np.diag([2.0, 1, 1])


def from_above(solids, places):
    origins = np.array([(x, y, 10.0) for x, y in places])
    down = np.broadcast_to([1e-12, 1e-12, -1.0], origins.shape)
    return first_hits(solids, origins, down, np.random.default_rng(0))


def test_a_ray_ends_on_the_first_solid_in_its_way():
    solids = [Solid((0, 0, 1), AXES), Solid((0, 0, 5), AXES, rounded=True)]
    hits = from_above(solids, [(0, 0), (1.2, 0), (1.9, 0.9), (2.1, 0)])
    assert hits == pytest.approx(np.array([(0, 0, 6), (1.2, 0, 5.8), (1.9, 0.9, 2)]), abs=1e-3)


def test_foliage_lets_rays_through_by_the_law_of_beer_and_lambert():
    hits = from_above([Solid((0, 0, 1), AXES, free_path=2.0)], [(0, 0)] * 4000)
    assert len(hits) / 4000 == pytest.approx(1 - np.exp(-1), abs=0.02)


@pytest.mark.parametrize(("sensor", "on_roof"), [(StreetMobile, 0), (StreetAirborne, 0.9)])
def test_a_car_sees_walls_and_an_aircraft_sees_the_roof(sensor, on_roof):
    house = [Solid((0, 0, 2), np.diag([5.0, 5, 2]))]
    points = sensor().measure(house, 7.1, np.random.default_rng(0))
    assert np.mean(points[:, 2] > 3.9) == pytest.approx(on_roof, abs=0.1)


@pytest.mark.parametrize("sensor", [StreetMobile, StreetAirborne])
def test_scans_are_sparse_and_follow_their_name_and_seed(sensor):
    first, again, other = (
        {scan.name: scan.read() for scan in sensor(**options).scans(None)}
        for options in ({"objects": 1}, {"objects": 2}, {"objects": 1, "seed": 1})
    )
    assert len(first) == 5
    for name, points in first.items():
        assert 64 <= len(points) <= 3000
        assert np.array_equal(points, again[name])
        assert not np.array_equal(points, other[name])


@pytest.mark.parametrize(
    ("name", "unknown"),
    [("objects_dev_open", {"building", "tree"}), ("plants_dev_open", {"tobacco"})],
)
def test_the_open_development_tasks_have_unknown_classes(name, unknown):
    task = registry().load("task", name)
    labels = {scan.label for scan in DomainDataset(task.target).scans(None)}
    assert (task.setting, task.development) == ("open", True)
    assert labels - set(task.classes) == unknown
