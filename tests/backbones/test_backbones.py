import copy
import subprocess
import sys

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.testing import assert_close

from benchmarks.speed.contenders import captured, leafy_clouds
from benchmarks.speed.textbook import TEXTBOOKS
from da3d_bench import create_backbone
from da3d_bench.plugin import Network
from tests.ops.forms import every_device

every_backbone = pytest.mark.parametrize("name", TEXTBOOKS)
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no GPU.")


def fitted(name, device="cpu"):
    """A backbone in evaluation, whose statistics are those of real input."""
    torch.manual_seed(0)
    backbone = create_backbone(name).to(device)
    for module in backbone.modules():
        if isinstance(module, torch.nn.BatchNorm1d):
            module.momentum = None
    backbone(leafy_clouds(4, 128).to(device))
    return backbone.eval()


def gradients(backbone, clouds):
    features = backbone(clouds)
    return [features, *torch.autograd.grad(features.sin().sum(), list(backbone.parameters()))]


@pytest.mark.parametrize(
    ("name", "options", "classes", "count"),
    [
        ("pointnet", {}, 2, 143_104 + 262_914),
        ("pointnet", {"width": 0.25}, 2, 96 + 608 + 8_960 + 66_306),
        ("pointnet2", {}, 40, 1_475_688),
        ("dgcnn", {}, 40, 1_809_576),
        ("pointmlp", {}, 40, 716_232),
        ("point_transformer", {}, 40, 2_154_472 + 64),
    ],
)
def test_parameter_counts_are_the_published_ones(name, options, classes, count):
    network = Network(create_backbone(name, **options), classes)
    assert sum(parameter.numel() for parameter in network.parameters()) == count


@every_device
@every_backbone
@pytest.mark.parametrize(("clouds", "points"), [(1, 64), (2, 333), (1, 4096)])
def test_per_point_features_come_with_the_same_pooled_ones(name, clouds, points, device):
    backbone, batch = fitted(name, device), leafy_clouds(clouds, points).to(device)
    with torch.no_grad():
        pooled, each = backbone.forward_points(batch)
        assert pooled.equal(backbone(batch))
    assert pooled.shape == (clouds, backbone.out_features)
    assert each.shape == (clouds, points, backbone.point_features)
    assert each.isfinite().all() and each.std(1).max() > 0


@every_device
@every_backbone
def test_evaluation_ignores_the_batch_the_seed_and_where_claimed_the_order(name, device):
    backbone, clouds = fitted(name, device), leafy_clouds(3, 128).to(device)
    together = backbone(clouds)
    torch.manual_seed(1)
    assert_close(backbone(clouds[1:2]), together[1:2], rtol=1e-4, atol=1e-4)
    reordered = backbone(clouds.flip(1))
    assert torch.allclose(reordered, together, atol=1e-4) == backbone.order_invariant


@every_device
@every_backbone
def test_float32_is_close_to_float64(name, device):
    backbone, clouds = fitted(name, device).train(), leafy_clouds(4, 128).to(device)
    exact = gradients(copy.deepcopy(backbone).double(), clouds.double())
    single = gradients(backbone, clouds)
    assert_close(single[0].double(), exact[0], rtol=0, atol=1e-3)
    single, exact = (torch.cat([each.flatten() for each in side[1:]]) for side in (single, exact))
    assert (single - exact).norm() < 0.02 * exact.norm()


@every_device
@every_backbone
def test_degenerate_clouds_train_and_broken_ones_do_not_crash(name, device):
    backbone, clouds = fitted(name, device).train(), leafy_clouds(3, 64).to(device)
    clouds[0] = 0.5
    assert all(each.isfinite().all() for each in gradients(backbone, clouds))
    for broken in (torch.nan, torch.inf):
        clouds[1, ::2], clouds[2] = broken, broken
        assert not gradients(backbone, clouds)[0].isfinite().all()


@every_backbone
def test_no_step_reads_a_value_or_assumes_a_device(name):
    backbone = create_backbone(name).to("meta")
    pooled, each = backbone.forward_points(torch.empty(2, 64, 3, device="meta"))
    (pooled.sum() + each.sum()).backward()
    assert all(parameter.grad.is_meta for parameter in backbone.parameters())


def test_fake_tensors_never_reach_a_kernel():
    with FakeTensorMode():
        assert create_backbone("dgcnn")(torch.empty(2, 64, 3)).shape == (2, 2048)


@needs_gpu
@every_backbone
def test_a_cuda_graph_repeats_the_step_bit_for_bit(name, monkeypatch):
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    backbone, clouds, runs = fitted(name, "cuda").train(), leafy_clouds(4, 256).cuda(), []

    def step():
        pooled, each = backbone.forward_points(clouds)
        loss = pooled.sin().sum() + each.sin().sum()
        runs.append(torch.autograd.grad(loss, list(backbone.parameters())))

    captured(step, deterministic=True)()
    assert all(eager.equal(replayed) for eager, replayed in zip(*runs, strict=True))


def test_kernels_are_cached_for_a_read_only_install_and_need_no_torch(tmp_path, monkeypatch):
    monkeypatch.setenv("DA3D_CACHE", str(tmp_path))
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    script = """
import os, sys, numpy
os.access = lambda *_: False
from da3d_bench.ops.cpu.sampling import _first_largest as kernel
print(kernel(numpy.array([1, 3, 3]), 3), len(kernel.stats.cache_hits), "torch" in sys.modules)
"""
    runs = [subprocess.check_output([sys.executable, "-c", script], text=True) for _ in range(2)]
    assert runs == ["1 0 False\n", "1 1 False\n"]
    assert list((tmp_path / "kernels").rglob("*.nbc"))
