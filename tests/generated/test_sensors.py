import numpy as np
import pytest
from numpy.random import default_rng

from da3d_plugins.datasets.generated.ground import Ground
from da3d_plugins.datasets.generated.organs import Organ, Outline, direction
from da3d_plugins.datasets.generated.sensors import ON_GROUND, Sensor, visible
from da3d_plugins.datasets.generated.surface import Surface

ABOVE = (1.55, 1.55)


def level_blade(height, length=100):
    return Organ(Outline.LANCE, np.array([-length / 2, 0, height]), length, length / 2, 0, 0)


@pytest.mark.parametrize(("azimuth", "shadow"), [(0, (-20, 0)), (np.pi / 2, (0, -20))])
def test_a_roof_hides_the_floor_where_its_shadow_falls(azimuth, shadow):
    grid = np.mgrid[-40:40:0.5, -40:40:0.5, 0:1].reshape(3, -1).T
    roof = grid[np.abs(grid).max(axis=1) <= 10] + (0, 0, 20)
    seen = visible(np.concatenate([grid, roof]), direction(azimuth, np.pi / 4), pixel=1)
    from_shadow = np.abs(grid[:, :2] - shadow).max(axis=1)
    assert seen[len(grid) :].all()
    assert not seen[: len(grid)][from_shadow < 8].any()
    assert seen[: len(grid)][from_shadow > 12].all()


def test_a_covered_leaf_shows_only_from_the_side():
    plant = Surface([level_blade(100), level_blade(0, length=80)])

    def lower_share(elevations):
        points, _ = Sensor(3, elevations, noise=0).scan(plant, None, 2000, default_rng(0))
        return np.mean(points[:, 2] < 50)

    assert lower_share((0.7, 0.7)) == pytest.approx(0.64 / 1.64, abs=0.03)
    assert lower_share(ABOVE) < 0.2


def test_noise_lies_along_the_line_of_sight():
    plant = Surface([level_blade(0)])
    clean, noisy = (
        Sensor(1, ABOVE, noise).scan(plant, None, 2000, default_rng(0))[0] for noise in (0, 0.02)
    )
    assert (noisy - clean).std(axis=0) == pytest.approx([0, 0, 2], abs=0.12)


def test_soil_never_drowns_a_seedling():
    plant = Surface([level_blade(30, length=10)])
    points, _ = Sensor(3, (0.7, 0.7), 0).scan(plant, Ground(60), 2000, default_rng(0))
    assert np.mean(points[:, 2] > 20) == pytest.approx(0.15, abs=0.03)


def test_each_point_keeps_the_part_that_it_was_measured_on():
    stalk = Organ(Outline.STALK, np.array([0, 0, 40]), 20, 8, 0, np.pi / 2)
    plant = Surface([level_blade(80), stalk, level_blade(120)])
    sensor = Sensor(3, (0.3, 0.7), noise=0.002, strays=0.02)
    points, parts = sensor.scan(plant, Ground(60, pot_height=50), 2000, default_rng(0))
    storeys = np.digitize(points[:, 2], [25, 70, 100])
    assert set(zip(storeys, parts, strict=True)) == {(0, ON_GROUND), (1, 0), (2, 1), (3, 2)}
