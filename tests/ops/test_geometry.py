import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from torch.testing import assert_close

from da3d_bench import ops
from da3d_bench.ops.cpu.sampling import farthest_point_order
from tests.ops.forms import every_form, using


def lattice(seed, *shape, cells=6):
    """Whole coordinates: distances are exact, and ties and repeated points are common."""
    return np.random.default_rng(seed).integers(0, cells, shape).astype(np.float32)


def greedy_order(cloud, count):
    order, gaps = [0], np.full(len(cloud), np.inf)
    while len(order) < count:
        gaps = np.minimum(gaps, cdist(cloud[order[-1:]], cloud, "sqeuclidean")[0])
        order.append(gaps.argmax())
    return order


@pytest.mark.parametrize("size", [1, 300, 5001])
@pytest.mark.parametrize("cells", [1, 4, 200])
def test_bucketed_sampling_is_exact_with_ties(cells, size):
    cloud = lattice(0, size, 3, cells=cells)
    expected = greedy_order(cloud, 150)
    assert farthest_point_order(cloud, 150).tolist() == expected
    assert ops.farthest_points(torch.tensor(cloud[None]), 150).tolist() == [expected]


@every_form
@given(st.integers(0, 99), st.integers(1, 150), st.integers(1, 40))
def test_farthest_points(form, seed, size, count):
    clouds = lattice(seed, 2, size, 3)
    with using(form) as device:
        chosen = ops.farthest_points(torch.tensor(clouds, device=device), count)
    assert chosen.tolist() == [greedy_order(cloud, count) for cloud in clouds]


@every_form
@given(st.integers(0, 99), st.integers(1, 250), st.integers(1, 90), st.sampled_from([1, 3, 20]))
def test_knn(form, seed, size, k, depth):
    queries, points = lattice(seed + 1, 2, 13, depth), lattice(seed, 2, size, depth)
    with using(form) as device:
        found = ops.knn(torch.tensor(queries).to(device), torch.tensor(points).to(device), k)
    for cloud, nearest in enumerate(found.cpu().numpy()):
        gaps = cdist(queries[cloud], points[cloud])
        assert (np.take_along_axis(gaps, nearest, 1) == np.sort(gaps)[:, :k]).all()
        assert all(len(set(row)) == min(k, size) for row in nearest)


@every_form
@given(st.integers(0, 99), st.integers(1, 250), st.integers(1, 40), st.integers(0, 4))
def test_ball_query(form, seed, size, k, radius):
    queries, points = lattice(seed + 1, 2, 7, 3), lattice(seed, 2, size, 3)
    with using(form) as device:
        found = ops.ball_query(*(torch.tensor(x).to(device) for x in (queries, points)), radius, k)
    for cloud, balls in enumerate(found.tolist()):
        for ball, gaps in zip(balls, cdist(queries[cloud], points[cloud]), strict=True):
            inside = np.flatnonzero(gaps <= radius).tolist() or [0]
            assert ball == (inside + inside[:1] * k)[: min(k, size)]


def test_interpolation_weights_the_three_nearest_by_inverse_squared_distance():
    points = torch.tensor([[[1.0, 0, 0], [0, 2, 0], [9, 9, 9], [0, 0, 2]]])
    features = torch.tensor([[[6.0], [12], [1000], [24]]])
    queries = torch.tensor([[[0.0, 0, 0], [0, 2, 0]]])
    expected = torch.tensor([[[(6 + 12 / 4 + 24 / 4) / 1.5], [12]]])
    assert_close(ops.interpolate(queries, points, features), expected)


def test_torch_cluster_agrees():
    cluster = pytest.importorskip("torch_cluster")
    cloud = torch.rand(1, 400, 3, generator=torch.Generator().manual_seed(0))
    rows = cloud[0]
    assert ops.farthest_points(cloud, 100)[0].equal(cluster.fps(rows, None, 0.25, False))
    assert ops.knn(cloud, cloud, 12).flatten().equal(cluster.knn(rows, rows, 12)[1])
    balls = ops.ball_query(cloud, cloud, 0.15, 64)[0].tolist()
    ours = {(centre, member) for centre, ball in enumerate(balls) for member in ball}
    assert ours == set(zip(*cluster.radius(rows, rows, 0.15, None, None, 64).tolist(), strict=True))
