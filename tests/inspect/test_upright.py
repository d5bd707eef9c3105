import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from da3d_bench.data.preparation import UP_AXES, prepare, turn_up
from da3d_bench.data.upright import likely_up
from da3d_bench.plugin import Preparation
from da3d_bench.plugin.registry import registry


def drooping_maize(seed, droop, spread=0.4):
    """Leaves leave a leaning stem by turns on either side, and curl by about `droop` degrees."""
    random = np.random.default_rng(seed)
    count, length = random.integers(4, 9), random.uniform(0.9, 1.6)
    around = 0.02 * np.exp(2j * np.pi * random.random(400))
    parts = [np.column_stack([around.real, around.imag, random.random(400)])]
    for leaf, height in enumerate(np.linspace(random.uniform(0.15, 0.4), 1, count)):
        size = length * random.uniform(0.7, 1.1)
        along = np.linspace(0, 1, round(400 * size))
        curl = droop * random.uniform(0.8, 1.2) * along
        slant = np.radians(np.minimum(random.uniform(20, 45) + curl, 175))
        out, up = np.cumsum([np.sin(slant), np.cos(slant)], axis=1) * size / len(along)
        across = 0.05 * np.sin(np.pi * (0.1 + 0.9 * along)) * random.uniform(-1, 1, len(along))
        level = (out + 1j * across) * np.exp(1j * (np.pi * leaf + random.normal(0, spread)))
        parts.append(np.column_stack([level.real, level.imag, height + up]))
    pose = Rotation.from_euler("zxz", random.normal(0, [180, 5, 180]), degrees=True)
    points = pose.apply(np.vstack(parts))
    return points + random.normal(0, 0.008, points.shape)


def votes(plants, up):
    """What each plant is taken for when its file has `up` as the up axis."""
    back = turn_up(np.eye(3), up).T
    return [likely_up(prepare(plant @ back, Preparation())) for plant in plants]


@pytest.mark.parametrize("up", UP_AXES)
@pytest.mark.parametrize(("droop", "spread"), [(150, 0.3), (150, 1.5), (240, 0.3)])
def test_drooping_maize_is_judged_by_its_stem(up, droop, spread):
    assert votes([drooping_maize(seed, droop, spread) for seed in range(10)], up).count(up) >= 8


def test_real_maize_with_its_leaves_bent_to_the_ground(real_data):
    random, plants = np.random.default_rng(0), []
    for scan in list(registry().load("dataset", "syau_maize")().scans(real_data))[::5]:
        points = random.permutation(scan.read())[:2000]
        points -= points[points[:, 2].argmin()]
        out = np.hypot(points[:, 0], points[:, 1])
        points[:, 2] *= 1 - (out / np.quantile(out, 0.99)) ** 2
        plants.append(points + random.normal(0, 0.005 * np.ptp(points), points.shape))
    assert votes(plants, "y").count("y") >= 12


@pytest.mark.parametrize("name", ["simulated_source", "simulated_target", "simulated_clean"])
def test_generated_plants_are_upright(name):
    scans = list(registry().load("dataset", name)(plants=3, scans_per_plant=3).scans(None))
    for label in ("maize", "tomato"):
        found = votes([scan.read() for scan in scans if scan.label == label], "z")
        assert found.count("z") > len(found) / 2


@pytest.mark.parametrize("count", [1, 2, 3, 50])
@pytest.mark.parametrize("extent", [(0, 0, 0), (1, 0, 0), (1, 1, 0), (1, 1, 1)])
def test_any_cloud_gets_an_answer(count, extent):
    assert likely_up(np.random.default_rng(0).random((count, 3)) * extent) in UP_AXES
