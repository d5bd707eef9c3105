"""The rewritten networks against the textbook ones and PyTorch Geometric's, in float64."""

import pytest
import torch
from torch.testing import assert_close

from benchmarks.speed import pyg
from benchmarks.speed.segmenters import SEGMENTERS
from benchmarks.speed.textbook import TEXTBOOKS, copy_state
from da3d_bench import create_backbone
from da3d_bench.plugin.backbone import PointRows
from tests.ops.forms import every_form, using

POINTDA = {"input_transform": True, "pooling": "max"}
VARIANTS = [*((name, {}) for name in TEXTBOOKS), ("dgcnn", POINTDA)]


def ours_for(name, segments=False, **options):
    """Our network, of which half the batch-norm scales are negative."""
    torch.manual_seed(0)
    ours = create_backbone(name, **options)
    ours = (PointRows(ours) if segments else ours).double()
    for key, tensor in ours.state_dict().items():
        if key.endswith("running_var"):
            tensor.uniform_(0.5, 2)
        elif tensor.ndim == 1:
            tensor.normal_(0, 0.5)
    return ours


def assert_all_close(ours, theirs):
    for (name, mine), other in zip(ours, theirs, strict=True):
        assert_close(mine, other.view_as(mine), rtol=1e-8, atol=1e-8, msg=f"{name}: {{}}".format)


def assert_equivalent(ours, theirs, repeats, device):
    """With our weights, `theirs` gives our outputs, gradients and running statistics."""
    copy_state(ours, theirs.double())
    distinct = (torch.rand(3, 70 - repeats, 3, dtype=torch.float64) * 0.6).to(device)
    distinct.requires_grad_()
    order = torch.randperm(70) % distinct.shape[1]
    rows = 3 * 70 if isinstance(ours, PointRows) else 3
    weights = torch.randn(rows, ours.out_features, dtype=torch.float64).to(device)
    names = ["output", "points", *dict(ours.named_parameters()), *dict(ours.named_buffers())]
    for training in (True, False):
        results = []
        for network in (ours, theirs):
            features = network.to(device).train(training)(distinct[:, order])
            gradients = torch.autograd.grad(features, [distinct, *network.parameters()], weights)
            results.append([features, *gradients, *network.buffers()])
        assert_all_close(zip(names, results[0], strict=True), results[1])


@every_form
@pytest.mark.parametrize("repeats", [0, 40], ids=["distinct", "repeated"])
@pytest.mark.parametrize(("name", "options"), VARIANTS)
def test_outputs_gradients_and_statistics_match(name, options, repeats, form):
    with using(form) as device:
        assert_equivalent(ours_for(name, **options), TEXTBOOKS[name](**options), repeats, device)


@every_form
@pytest.mark.parametrize("name", SEGMENTERS)
def test_decoders_match(name, form):
    with using(form) as device:
        assert_equivalent(ours_for(name, segments=True), SEGMENTERS[name](), 0, device)


@pytest.mark.parametrize(
    ("name", "segments"),
    [*((name, False) for name in pyg.NETWORKS), *((name, True) for name in pyg.SEGMENTERS)],
)
def test_pygs_layers_match(name, segments, monkeypatch):
    monkeypatch.setattr(pyg, "CLUSTER", False)  # Its balls are not padded, so statistics differ.
    theirs = (pyg.SEGMENTERS if segments else pyg.NETWORKS)[name]()
    # PyG joins an edge's two inputs in the other order.
    for layer in theirs.modules():
        if isinstance(layer, pyg.PointNetConv):
            layer.local_nn.register_forward_pre_hook(lambda _, x: x[0].roll(3, 1))
        elif isinstance(layer, pyg.EdgeConv):
            layer.nn.register_forward_pre_hook(lambda _, x: x[0].roll(x[0].shape[1] // 2, 1))
    assert_equivalent(ours_for(name, segments), theirs, 0, "cpu")
