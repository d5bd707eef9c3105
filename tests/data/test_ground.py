import numpy as np
import pytest

from da3d_bench.data.folders import find_scans
from da3d_bench.data.ground import find_ground
from da3d_bench.data.preparation import GROUND, for_segmenter, prepare_scan, turn_up
from da3d_bench.data.reading import PreparationNotes
from da3d_bench.data.voxels import EXACT_POINTS, FINEST_GRID, nearest
from da3d_bench.plugin.task import Preparation


def uniform(*shape, low=0.0, high=1.0):
    return np.random.default_rng(shape[0]).uniform(low, high, shape)


def plant(droop=0.0):
    """A stem 2 high, and four arching blades. A droop of 1 takes their tips to below z = 0."""
    along, across, leaf = uniform(3, 2400)
    angle = np.floor(4 * leaf) * 1.7
    places = (1.7 * along + 0.2j * (across - 0.5)) * np.exp(1j * angle)
    heights = 1 + angle / 8 + 2 * along - (2 + 1.6 * droop) * along**3
    stem = uniform(400, 3) * (0.04, 0.04, 2)
    return np.vstack([stem, np.c_[places.real, places.imag, heights]])


def soil(roughness=0.01, slope=0.0, count=3000):
    radii, turns = uniform(2, count)
    places = np.sqrt(radii) * np.exp(2j * np.pi * turns)
    clods = np.random.default_rng(0).normal(0, roughness, count)
    return np.c_[places.real, places.imag, slope * places.real + clods]


def wall(rim, foot, square=False):
    heights, turns = np.random.default_rng(1).uniform((foot, 0), (rim, 2 * np.pi), (6000, 2)).T
    places = (1 + 0.1 * heights) * np.exp(1j * turns)
    if square:
        places /= np.maximum(abs(np.cos(turns)), abs(np.sin(turns)))
    return np.c_[places.real, places.imag, heights]


POT = np.vstack([soil(), wall(0.2, -1.5)])
GROUNDS = {
    "rough soil": soil(0.04),
    "sloping soil": soil(slope=0.25),
    "pot": POT,
    "half a pot": POT[POT[:, 0] > -0.1],
    "square pot with hidden soil": wall(0.5, -1, square=True),
    "tall pot": np.vstack([soil(), wall(0.4, -3.5)]),
    "pot on a floor": np.vstack([POT, uniform(9000, 3, low=-1) * (5, 5, 0.01) - (0, 0, 1.5)]),
}


@pytest.mark.parametrize("name", GROUNDS)
@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (0.05, 5e6)])
def test_ground_goes_and_the_plant_stays(name, unit, offset):
    ground = GROUNDS[name]
    found = find_ground(np.vstack([ground, plant()]) * unit + offset)
    assert found[: len(ground)].mean() > 0.99
    assert found[len(ground) :].mean() < 0.03


def test_leaves_that_hang_beside_the_pot_stay():
    hanging = plant(droop=1)
    is_low = (hanging[:, 2] < 0.2) & (np.hypot(*hanging.T[:2]) > 1.3)
    found = find_ground(np.vstack([POT, hanging]))
    assert is_low.sum() > 100 and not found[len(POT) :][is_low].any()
    assert found[: len(POT)].mean() > 0.99


@pytest.mark.parametrize("leaves", [2, 3, 5, 8])
def test_flat_leaves_at_the_very_bottom_are_not_ground(leaves):
    x, y, z = soil(0.004, count=800).T
    blade = 0.5 + 0.5 * x + 0.2j * y
    places = np.outer(np.exp(2j * np.pi * np.arange(leaves) / leaves), blade).ravel()
    rosette = np.c_[places.real, places.imag, np.tile(z, leaves)]
    assert not find_ground(np.vstack([rosette, uniform(300, 3) * (0.02, 0.02, 1)])).any()


@pytest.mark.parametrize(
    "points", [plant(), plant(1), uniform(3, 3), np.ones((99, 3)), uniform(500, 1) * (0, 0, 1)]
)
def test_nothing_is_taken_from_a_scan_without_ground(points):
    assert not find_ground(points).any()


def test_ground_is_set_aside_before_sampling_and_counted():
    stored = turn_up(np.vstack([POT, plant()]), "-y")
    preparation = Preparation("y", points=512, find_ground=True)
    prepared = prepare_scan(stored, preparation)
    assert len(prepared.cloud) == 512 and (prepared.indices >= len(POT)).mean() > 0.98
    assert (prepared.set_aside[: len(POT)] == GROUND).mean() > 0.99
    notes = PreparationNotes(preparation)
    notes.add("potted", prepared)
    notes.add("bare", prepare_scan(turn_up(plant(), "-y"), preparation))
    (note,) = notes
    assert "in 1 of 2 scans" in note


@pytest.mark.parametrize(
    ("given", "organs", "sought"),
    [
        (Preparation(), ("stem", "leaf"), True),
        (Preparation(), ("Ground", "leaf"), False),
        (Preparation(find_ground=False), ("stem", "leaf"), False),
        (Preparation(remove_soil=True, find_ground=False), ("ground", "leaf"), True),
    ],
)
def test_when_a_segmenter_seeks_ground(given, organs, sought):
    assert bool(for_segmenter(given, organs).find_ground) == sought


def test_in_a_large_cloud_the_anchor_is_the_nearest_to_within_a_cube():
    points, anchors = uniform(EXACT_POINTS + 1, 3) * (1, 1, 0.001), uniform(20, 3)
    distances = np.linalg.norm(points[:, None] - anchors, axis=2)
    excess = distances[np.arange(len(points)), nearest(anchors, points)] - distances.min(axis=1)
    assert excess.max() < 2 * np.sqrt(3) / FINEST_GRID and (excess == 0).mean() > 0.98


def test_a_users_file_keeps_its_rows_that_are_not_finite(tmp_path):
    points = plant()
    points[5, 1] = np.nan
    np.save(tmp_path / "scan.npy", points)
    (scan,) = find_scans(tmp_path, print)
    assert np.array_equal(scan.read(), points, equal_nan=True)
    assert np.flatnonzero(prepare_scan(scan.read(), Preparation()).set_aside).tolist() == [5]
