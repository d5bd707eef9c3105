"""Each device's float32 kernels, against autograd through the definitions in float64."""

from functools import partial

import pytest
import torch
from torch.nn.functional import leaky_relu
from torch.testing import assert_close

from benchmarks.speed.textbook import index
from da3d_bench import ops
from da3d_bench.ops.dense import affine, affine_max_mean
from da3d_bench.ops.statistics import with_covariance, with_variance
from tests.ops.forms import every_device

# Clouds, points, centres, neighbours, inputs, outputs: single, odd, and wide enough for threads.
SIZES = pytest.mark.parametrize(
    "sizes", [(1, 1, 1, 1, 1, 1), (3, 37, 11, 5, 3, 17), (5, 301, 130, 9, 70, 197)], ids=str
)


@pytest.fixture(autouse=True)
def three_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(before)


def agree(fast, definition, shapes, device):
    # Eighths multiply and add exactly, so both precisions see the same signs, maxima and ties.
    inputs = [(torch.randn(shape) * 8).round() / 8 for shape in shapes]
    results = []
    for function, dtype in ((fast, torch.float32), (definition, torch.float64)):
        leaves = [each.to(device, dtype, copy=True).requires_grad_() for each in inputs]
        outputs = function(*leaves)
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        loss = sum(
            (each * torch.arange(each.numel()).sin().view_as(each).to(each)).sum()
            for each in outputs
        )
        results.append([*outputs, *torch.autograd.grad(loss, leaves)])
    for ours, expected in zip(*results, strict=True):
        assert_close(
            ours.double(), expected, rtol=0, atol=1e-5 * max(1, expected.abs().max().item())
        )


def first_max(values, dim):
    return values.gather(dim, values.cpu().argmax(dim, True).to(values.device)).squeeze(dim)


@every_device
@SIZES
def test_products(sizes, device):
    clouds, points, _, _, inputs, outputs = sizes
    features, weight = (clouds, points, inputs), (outputs, inputs)
    agree(ops.linear, torch.nn.functional.linear, [features, weight, outputs], device)
    agree(
        lambda x, w, b, r: ops.linear(x, w, b, slope=0.25, residual=r),
        lambda x, w, b, r: leaky_relu(x @ w.T + b + r, 0.25),
        [features, weight, outputs, (clouds, points, outputs)],
        device,
    )
    agree(ops.linear_max, lambda x, w: first_max(x @ w.T, 1), [features, weight], device)


@every_device
@SIZES
@pytest.mark.parametrize("full", [False, True], ids=["variance", "covariance"])
def test_statistics_far_from_the_origin(full, sizes, device):
    def fast(rows, scale, shift):
        rows, *statistics = (with_covariance if full else with_variance)(rows + 20, None)
        return affine(rows, scale, shift, 0), *statistics

    def definition(rows, scale, shift):
        rows = rows + 20
        centred = rows - rows.mean(0)
        spread = centred.T @ centred / len(rows)
        return (rows * scale + shift).relu(), rows.mean(0), spread if full else spread.diag()

    agree(fast, definition, [(sizes[0] * sizes[1], sizes[5]), sizes[5], sizes[5]], device)


@every_device
@SIZES
def test_pooling_by_max_and_mean(sizes, device):
    def definition(sets, scale, shift):
        values = leaky_relu(sets * scale + shift, 0.25)
        return first_max(values, 1), values.mean(1)

    shapes = [(*sizes[:2], sizes[5]), sizes[5], sizes[5]]
    agree(lambda *inputs: affine_max_mean(*inputs, 0.25), definition, shapes, device)


@every_device
@SIZES
def test_edges(sizes, device):
    clouds, points, centres, size, _, width = sizes
    near = torch.randint(points, (clouds, centres, size)).to(device)

    def fast(sources, own):
        features = ops.edge_features(sources, own, near, 0.25)
        pooled = ops.gather_max(sources, near), ops.set_max(sources)
        return features, *ops.edge_moments(sources, own, near), *pooled

    def definition(sources, own):
        edges = index(sources, near) + own[:, :, None]
        pooled = first_max(index(sources, near), 2), first_max(sources, 1)
        return leaky_relu(edges, 0.25), edges.mean((1, 2)), edges.var((1, 2), correction=0), *pooled

    agree(fast, definition, [(clouds, points, width), (clouds, centres, width)], device)


@every_device
@SIZES
@pytest.mark.parametrize("sharpness", [1, 64])
def test_attention(sharpness, sizes, device):
    clouds, points, centres, size, _, width = sizes
    near = torch.randint(points, (clouds, centres, size)).to(device)

    def fast(logits, offsets, sources):
        return ops.attend(logits * sharpness, offsets, sources, near)

    def definition(logits, offsets, sources):
        return ((logits * sharpness).softmax(2) * (index(sources, near) + offsets)).sum(2)

    edges = (*near.shape, width)
    agree(fast, definition, [edges, edges, (clouds, points, width)], device)


def test_attention_weights_are_as_exact_as_float32():
    gaps = torch.linspace(-86, 0, 4001)
    logits = torch.stack([gaps, 0 * gaps])[None, None]
    first = torch.tensor([1.0, 0])[:, None].expand_as(logits)
    near = torch.zeros(1, 1, 2, dtype=torch.int64)
    weights = ops.attend(logits, first, torch.zeros(1, 1, len(gaps)), near).flatten()
    assert_close(weights.double(), gaps.double().sigmoid(), rtol=4e-7, atol=0)


@every_device
@SIZES
def test_interpolation(sizes, device):
    clouds, count, centres, _, _, width = sizes
    queries, points = (torch.rand(clouds, size, 3).to(device) for size in (count, centres))

    def definition(features):
        squares = torch.cdist(queries.double(), points.double()).square()
        closest, near = squares.topk(min(3, centres), largest=False)
        weights = (1 / closest) / (1 / closest).sum(2, keepdim=True)
        return (index(features, near) * weights[..., None]).sum(2)

    agree(partial(ops.interpolate, queries, points), definition, [(clouds, centres, width)], device)


def test_arguments_that_would_read_out_of_bounds_are_refused():
    features = torch.randn(2, 5, 4)
    with pytest.raises(ValueError, match="takes 3 channels"):
        ops.linear(features, torch.randn(8, 3))
    with pytest.raises(ValueError, match="float64"):
        ops.linear_max(features.double(), torch.randn(8, 4))
    for stranger in (-1, 5):
        with pytest.raises(IndexError, match="5 points"):
            ops.gather_max(features, torch.full((2, 3, 2), stranger))
    with pytest.raises(ValueError, match="for these clouds"):
        ops.edge_features(features, features, torch.zeros(3, 5, 2, dtype=torch.int64))
    with pytest.raises(ValueError, match="Cannot find"):
        ops.knn(features[:, :, :3], features, 2)
    with pytest.raises(ValueError, match="do not fit"):
        ops.attend(features[:, None], features[:, None], features, torch.zeros(2, 1, 6).long())
    with pytest.raises(ValueError, match="for points"):
        ops.interpolate(features, features, features[:1])
