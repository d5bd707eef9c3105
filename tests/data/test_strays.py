import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from da3d_bench.data.strays import strays
from da3d_bench.plugin.registry import registry
from tests.datasets.archives import soil


def plant(name, count):
    """A cone on its tip, slender for maize. Unlike a normal distribution it has no strays."""
    random = np.random.default_rng(list(name.encode()))
    width, height = (15, 200) if name == "maize" else (60, 90)
    heights = random.uniform(10, height, count)
    spread = random.uniform(-width, width, (count, 2)) * heights[:, None] / height
    return np.column_stack([spread, heights])


SHAPES = {
    "maize": lambda count: plant("maize", count),
    "tomato": lambda count: plant("tomato", count),
    "flat": lambda count: soil(count, roughness=0),
    "line": lambda count: np.linspace([0, 0, 0], [0, 0, 100], count),
    "in wide soil": lambda count: np.vstack([plant("tomato", count // 5), 5 * soil(count)]),
    "in dense soil": lambda count: np.vstack([plant("maize", count // 5), soil(count) / 3]),
}


def beyond(points, sizes, random):
    """For each of `sizes`, a point that many times the scan's longest side from the scan."""
    directions = random.normal(size=(len(sizes), 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    outermost = points[(points @ directions.T).argmax(axis=0)]
    return outermost + directions * np.array(sizes)[:, None] * np.ptp(points, axis=0).max()


def assert_only_added_go(points, added, random):
    order = random.permutation(len(points) + len(added))
    found = strays(np.vstack([points, added])[order])
    assert found.tolist() == np.flatnonzero(order >= len(points)).tolist()


@settings(max_examples=150)
@given(
    shape=st.sampled_from(list(SHAPES)),
    count=st.sampled_from([100, 129, 2000, 20_000]),
    sizes=st.lists(st.floats(1, 5) | st.sampled_from([30, 1e4, 1e30, 1e200]), max_size=5),
    repeats=st.sampled_from([1, 1, 20, 3000]),
    unit=st.sampled_from([1e-3, 1, 25.4]),
    offset=st.sampled_from([0, 5e6]),
    seed=st.integers(0, 1000),
)
def test_exactly_the_added_points_go(shape, count, sizes, repeats, unit, offset, seed):
    random = np.random.default_rng(seed)
    points = Rotation.random(random_state=seed).apply(SHAPES[shape](count)) * unit + offset
    added = beyond(points, sizes, random)
    assert_only_added_go(points, np.vstack([added, added[:1].repeat(repeats - 1, axis=0)]), random)


@given(st.integers(0, 1000), st.integers(0, 3))
def test_a_scan_of_thirty_points(seed, added):
    random, points = np.random.default_rng(seed), plant(f"tomato{seed}", 30)
    assert_only_added_go(points, beyond(points, random.uniform(2, 50, added), random), random)


@pytest.mark.parametrize(("count", "distance"), [(15, 1), (90, 20)])
def test_a_clump_goes_and_a_larger_one_if_it_is_remote(count, distance):
    random, points = np.random.default_rng(0), plant("tomato", 2000)
    clump = beyond(points, [distance], random) + random.normal(0, 1, (count, 3))
    assert_only_added_go(points, clump, random)


@pytest.mark.parametrize("zeros", [1, 150, 5000, 500_000])
def test_the_invalid_points_of_a_georeferenced_scan_go(zeros):
    points = plant("maize", 2000) / 1000 + [512_345, 5_612_345, 80]
    assert_only_added_go(points, np.zeros((zeros, 3)), np.random.default_rng(0))


@pytest.mark.parametrize("count", [2000, 500_000])
@pytest.mark.parametrize(
    "part",
    [
        np.linspace([0, 0, 10], [0, 0, -150], 12),
        plant("leaf", 10) / 10 + [0, 0, 115],
        plant("tomato2", 400) + np.array([2000, 0, 0]),
        np.tile([0.0, 0, 10], (5000, 1)),
    ],
    ids=["a sparse stem", "a detached leaf", "a second plant", "repeats in the plant"],
)
def test_real_parts_stay(part, count):
    # A part's share of a dense scan is that of a sparse one, unless it has only a few points.
    copies = count // 2000 if len(part) == 400 else 1
    part = np.vstack([part + 1e-3 * copy for copy in range(copies)])
    bush = np.random.default_rng(0).uniform([-40, -40, 10], [40, 40, 90], (count, 3))
    assert strays(np.vstack([bush, part])).size == 0


@pytest.mark.parametrize(
    "points", [np.empty((0, 3)), np.eye(3), np.ones((500, 3)), np.eye(3).repeat(99, axis=0) * 1e300]
)
def test_a_scan_without_a_shape_has_no_strays(points):
    assert strays(points).size == 0


def check_dataset(name, options, data_dir):
    random = np.random.default_rng(0)
    scans = list(registry().load("dataset", name)(**options).scans(data_dir))
    assert scans
    for scan in scans:
        points = np.asarray(scan.read(), np.float64)
        assert strays(points).size == 0, scan.name
        assert_only_added_go(points, beyond(points, [0.75], random), random)


@pytest.mark.parametrize(
    ("name", "options"),
    [("plant3d", {}), ("pheno4d_mini", {}), ("syau_maize", {})],
)
def test_real_scans_lose_an_added_point_and_none_of_their_own(name, options, real_data):
    check_dataset(name, options, real_data)


@pytest.mark.parametrize("name", ["simulated_source", "simulated_target", "simulated_clean"])
def test_generated_scans_lose_an_added_point_and_none_of_their_own(name):
    check_dataset(name, {"plants": 3}, None)
