"""The rewritten layers obey their batch norm's settings, on which test-time adaptation acts."""

import copy

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from benchmarks.speed.textbook import index
from da3d_bench.nn.shared import EdgeConv, Propagation, SharedLayer
from tests.ops.forms import every_form, using


def cumulative(norm):
    norm.momentum = None


def untracked(norm):
    norm.track_running_stats = False


def stateless(norm):
    norm.track_running_stats, norm.running_mean, norm.running_var = False, None, None
    norm.eval()


def zero_scale(norm):
    norm.weight.data[::2] = 0


def by_its_modules(layer, features):
    rows = layer.norm(layer.linear(features).flatten(0, -2))
    return nn.functional.leaky_relu(rows, layer.slope).unflatten(0, features.shape[:-1])


def edges_of(features, near):
    own = features[:, :, None].expand(*near.shape, -1)
    return torch.cat([index(features, near) - own, own], 3)


@pytest.mark.parametrize("setting", [cumulative, untracked, stateless, zero_scale, nn.Module.eval])
@pytest.mark.parametrize("rewrite", ["folded", "dense", "pooled", "edges"])
def test_batch_norm_settings(rewrite, setting):
    torch.manual_seed(0)
    ours = EdgeConv(4, 6) if rewrite == "edges" else SharedLayer(4, 3 if rewrite == "dense" else 9)
    ours.double().norm.bias.data.normal_()
    setting(ours.norm)
    plain = copy.deepcopy(ours)
    for offset in range(3):
        features, near = torch.randn(2, 7, 4).double() + offset, torch.randint(7, (2, 7, 3))
        if rewrite == "edges":
            expected = by_its_modules(plain, edges_of(features, near)).amax(2)
            assert_close(ours(features, near), expected)
        elif rewrite == "pooled":
            assert_close(ours.max_pooled(features), by_its_modules(plain, features).amax(1))
        else:
            assert_close(ours(features), by_its_modules(plain, features))
    assert_close(ours.state_dict(), plain.state_dict())


def interpolated(points, centres, coarse):
    squares, near = (points[:, :, None] - centres[:, None]).square().sum(3).sort(2)
    weights = nn.functional.normalize(1 / squares[:, :, :3], p=1, dim=2)
    return torch.einsum("bnk,bnkc->bnc", weights, index(coarse, near[:, :, :3]))


@every_form
@pytest.mark.parametrize("count", [1, 2, 5], ids=["whole_cloud", "two_centres", "five_centres"])
def test_propagation_is_the_layer_on_the_joined_features(count, form):
    torch.manual_seed(0)
    with using(form) as device:
        ours = Propagation(4, 7, 6, slope=0.2).to(device, torch.float64)
        ours.norm.weight.data.normal_()
        plain = copy.deepcopy(ours)
        points, own, centres, coarse, upstream = (
            torch.randn(2, *shape, dtype=torch.float64, device=device, requires_grad=True)
            for shape in [(9, 3), (9, 4), (count, 3), (count, 7), (9, 6)]
        )
        for training in (True, False):
            ours.train(training)
            joined = torch.cat([own, interpolated(points, centres, coarse)], 2)
            expected = by_its_modules(plain.train(training), joined)
            if count == 1:
                found = ours.from_cloud(own, coarse[:, 0])
            else:
                found = ours(points, own, centres, coarse)
            assert_close(found, expected)
            assert_close(
                torch.autograd.grad(found, [own, coarse, *ours.parameters()], upstream),
                torch.autograd.grad(expected, [own, coarse, *plain.parameters()], upstream),
            )
            assert_close(ours.state_dict(), plain.state_dict())
