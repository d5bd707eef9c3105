import numpy as np
import pytest

from da3d_bench.data.cleaning import soil_top
from da3d_bench.data.preparation import turn_up
from da3d_bench.plugin.registry import registry
from tests.datasets.archives import plant, soil

GRID = np.mgrid[-1:1:20j, -1:1:20j].reshape(2, -1).T
SLABS = {
    "disc": soil(400)[:, :2] / 60,
    "square": np.random.default_rng(0).uniform(-1, 1, (400, 2)),
    "gridded square": GRID,
    "gridded disc": GRID[np.hypot(*GRID.T) < 1],
    "tray": GRID * [1, 0.3],
}


@pytest.mark.parametrize("shape", SLABS)
@pytest.mark.parametrize("thickness", [0, 0.2])
@pytest.mark.parametrize("radius", [30, 100, 300])
@pytest.mark.parametrize("count", [300, 4000])
def test_a_flat_slab_at_the_very_bottom_is_cut(shape, thickness, radius, count):
    depths = np.random.default_rng(0).uniform(0, thickness, len(SLABS[shape]))
    slab = np.column_stack([radius * SLABS[shape], 10 - depths])
    top = soil_top(np.vstack([plant("maize", count), slab]))
    assert 10 <= top < 12 + 0.1 * radius


@pytest.mark.parametrize("extent", [(2, 0.5), (60, 3)])
def test_a_small_or_narrow_flat_end_is_not_soil(extent):
    end = np.column_stack([GRID * extent, np.full(len(GRID), 10)])
    assert soil_top(np.vstack([plant("maize", 2000) * [1, 0.1, 1], end])) is None


@pytest.mark.parametrize("roughness", [0, 1])
def test_soil_with_next_to_nothing_above_it_stays(roughness):
    assert soil_top(np.vstack([soil(5000, roughness=roughness), plant("maize", 3)])) is None


def test_real_plants_that_lie_in_their_soil_stay_whole(real_data):
    scans = registry().load("dataset", "plant3d")(soil=True).scans(real_data)
    whole = [
        scan.name
        for scan in scans
        if scan.label == "tobacco" and soil_top(turn_up(scan.read(), "y")) is None
    ]
    assert sorted(whole) == [
        "tobacco/144_tobacco_shade_plant1_D02.txt",
        "tobacco/152_tobacco_shade_plant2_D02.txt",
    ]
