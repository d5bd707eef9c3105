import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from da3d_bench import Da3dError
from da3d_bench.data.cleaning import outliers, soil_top
from da3d_bench.data.clouds import evaluation_draw
from da3d_bench.data.duplicates import TOLERANCE, duplicate_pairs, signature
from da3d_bench.data.preparation import UP_AXES, prepare, prepare_scan, turn_up
from da3d_bench.plugin import Preparation
from tests.datasets.archives import plant, soil

PLAIN = Preparation()


def test_a_small_cloud_keeps_its_finite_points_in_the_unit_sphere():
    cloud = prepare([[1, 5, 5], [np.nan, 0, 0], [3, 5, 5], [0, np.inf, 0], [8, 5, 5]], PLAIN)
    assert cloud.dtype == np.float32
    assert sorted(cloud.tolist()) == [[-0.75, 0, 0], [-0.25, 0, 0], [1, 0, 0]]
    assert (evaluation_draw(cloud, 7) == cloud[[0, 1, 2, 0, 1, 2, 0]]).all()


def test_sampling_evens_out_the_density_and_any_prefix_is_a_random_draw():
    random = np.random.default_rng(0)
    dense, sparse = random.random((90_000, 3)), random.random((10_000, 3)) + np.array([1, 0, 0])
    cloud = prepare(np.concatenate([dense, sparse]), PLAIN)
    assert cloud.shape == (4096, 3)
    assert 0.4 < (cloud[:, 0] > 0).mean() < 0.6
    assert 0.35 < (cloud[:256, 0] > 0).mean() < 0.65

    def spacing(points):
        return KDTree(points).query(points, 2)[0][:, 1].mean()

    assert spacing(cloud[:256]) == pytest.approx(spacing(random.permutation(cloud)[:256]), rel=0.15)


@pytest.mark.parametrize("up", UP_AXES)
def test_each_up_axis_is_turned_to_z_without_mirroring(up):
    turn = turn_up(np.eye(3), up)
    assert turn["xyz".index(up[-1])].tolist() == [0, 0, -1 if up[0] == "-" else 1]
    assert np.linalg.det(turn) == pytest.approx(1)


def test_y_up_follows_the_convention_of_pointda():
    assert turn_up(np.array([[1.0, 2, 3]]), "+Y").tolist() == [[1, -3, 2]]


@pytest.mark.parametrize("steps", [PLAIN, Preparation(remove_soil=True, remove_outliers=True)])
@pytest.mark.parametrize("gridded", [False, True])
def test_units_and_offsets_change_nothing(steps, gridded):
    points = np.concatenate([plant("tomato", 6000), soil(4000)])
    points = np.unique(points.round(), axis=0) if gridded else points
    utm = points / 1000 + np.array([512_345, 5_612_345, 80])
    np.testing.assert_allclose(prepare(utm, steps), prepare(points, steps), atol=1e-5)


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        (np.ones((9, 3)) / 3, "one place"),
        (np.full((9, 3), np.nan), "no finite"),
        (np.ones((9, 2)), "shape"),
        (np.eye(3) * 1e300, "too large"),
    ],
)
def test_a_cloud_without_a_shape_is_refused(points, cause):
    with pytest.raises(Da3dError, match=cause):
        prepare(points, Preparation(remove_soil=True, remove_outliers=True))


@pytest.mark.parametrize("name", ["maize", "tomato"])
@pytest.mark.parametrize(("roughness", "slope"), [(0, 0), (2, 0), (1, 0.07)])
@pytest.mark.parametrize("count", [1500, 17_000])
def test_the_soil_goes_and_the_plant_stays(name, roughness, slope, count):
    ground = soil(count, roughness=roughness)
    ground[:, 2] += slope * ground[:, 0]
    top = soil_top(np.concatenate([plant(name, 3000), ground]))
    assert (ground[:, 2] > top).mean() < 0.002
    assert top < 11


def test_a_plant_without_soil_is_not_cut():
    assert soil_top(plant("tomato", 3000)) is None


def test_soil_is_cut_along_the_up_axis_and_before_thinning():
    points = np.concatenate([plant("maize", 3000) + np.array([0, 0, 5]), soil(200_000)])
    cloud = prepare(turn_up(points, "y"), Preparation("-y", remove_soil=True))
    assert 3000 <= len(cloud) < 3030


def test_strays_go_and_the_surface_stays():
    sheet = np.repeat(soil(2000), 10, axis=0)
    strays = np.array([[0, 0, 80], [0, 1, 80], [300, 0, 0]])
    assert np.flatnonzero(outliers(np.concatenate([strays, sheet]))).tolist() == [0, 1, 2]


@given(st.integers(0, 1000), st.sampled_from([1e-3, 1, 25.4]))
def test_a_copy_is_recognised_in_any_unit_pose_and_order(seed, unit):
    random = np.random.default_rng(seed)
    points, other = plant(f"tomato{seed}"), plant(f"tomato{seed + 1}")
    copy = (
        Rotation.random(random_state=seed).apply(random.permutation(points)).round(2) * unit + 5e6
    )
    assert duplicate_pairs(np.array([signature(p) for p in (points, other, copy)])) == [(0, 2)]


@pytest.mark.parametrize("count", [1000, 200_000])
def test_a_copy_that_was_rounded_is_recognised(count):
    points = plant("maize", count)
    assert duplicate_pairs(np.array([signature(points), signature(points.round(1))])) == [(0, 1)]


@pytest.mark.parametrize("shape", [(300, 64), (300, 1024), (10, 50_000)])
def test_other_samples_of_one_shape_are_not_copies(shape):
    spheres = np.random.default_rng(0).normal(size=(*shape, 3))
    spheres /= np.linalg.norm(spheres, axis=2, keepdims=True)
    assert duplicate_pairs(np.array([signature(sphere) for sphere in spheres])) == []


@given(st.integers(0, 1000))
def test_the_search_for_copies_misses_no_pair_that_comparing_all_would_find(seed):
    random = np.random.default_rng(seed)
    signatures = random.random((5, 25))[random.integers(5, size=40)]
    signatures += random.uniform(0, 1.3 * TOLERANCE, signatures.shape)
    signatures[:, 0] = random.integers(100, 102, 40)
    assert duplicate_pairs(signatures) == sorted(KDTree(signatures).query_pairs(TOLERANCE, np.inf))


@given(st.sampled_from(list(UP_AXES)), st.booleans(), st.booleans(), st.sampled_from([64, 4096]))
def test_the_indices_lead_back_to_the_scans_own_points(up, cut_soil, cut_outliers, points):
    scene = np.concatenate([[[np.nan, 0, 0], [9e3, 0, 0]], soil(1500), plant("a", 600)])
    stored = scene @ turn_up(np.eye(3), up).T + 1e6
    prepared = prepare_scan(stored, Preparation(up, cut_soil, cut_outliers, points))
    own = scene[prepared.indices] - scene[prepared.indices].mean(axis=0)
    assert (prepared.strays, prepared.soil_was_cut) == (1, cut_soil)
    assert len(set(prepared.indices)) == len(prepared.cloud)
    np.testing.assert_allclose(prepared.cloud, own / np.linalg.norm(own, axis=1).max(), atol=1e-5)
