"""The backbones as segmenters."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from benchmarks.speed.contenders import leafy_clouds
from benchmarks.speed.textbook import TEXTBOOKS
from da3d_bench import create_backbone
from da3d_bench.deploy.onnx_graphs import trace
from da3d_bench.plugin import Backbone
from tests.ops.forms import every_device

every_backbone = pytest.mark.parametrize("name", TEXTBOOKS)


class Decoder(nn.Module):
    def __init__(self, name, **options):
        super().__init__()
        torch.manual_seed(0)
        self.backbone = create_backbone(name, **options)
        self.width = self.backbone.build_decoder()

    def forward(self, points):
        return self.backbone.decode(points)

    def fitted(self):
        """In evaluation, with the statistics of real input."""
        for module in self.modules():
            if isinstance(module, nn.BatchNorm1d):
                module.momentum = None
        with torch.no_grad():
            self(leafy_clouds(4, 128))
        return self.eval()


def test_by_default_the_per_point_features_segment():
    class Doubling(Backbone):
        point_features = 3

        def forward_points(self, points):
            return points.amax(1), 2 * points

    assert Backbone().build_decoder() == 0
    assert Doubling().build_decoder() == 3
    assert Doubling().decode(torch.tensor([[[1.0, 2, 3]]])).tolist() == [[[2, 4, 6]]]


@every_device
@every_backbone
@pytest.mark.parametrize(("clouds", "points"), [(1, 64), (2, 333), (1, 4096)])
def test_every_point_gets_features_of_its_own(name, clouds, points, device):
    decoder = Decoder(name).fitted().to(device)
    with torch.no_grad():
        rows = decoder(leafy_clouds(clouds, points).to(device))
    assert rows.shape == (clouds, points, decoder.width) and rows.isfinite().all()
    assert len(rows[0].unique(dim=0)) > 0.9 * points


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in TEXTBOOKS),
        ("pointnet", {"width": 0.25}),
        ("dgcnn", {"input_transform": True, "pooling": "max"}),
    ],
)
def test_every_parameter_learns_even_beside_a_degenerate_cloud(name, options):
    decoder, clouds = Decoder(name, **options), leafy_clouds(3, 512)
    clouds[0] = 0.5
    decoder(clouds).sin().sum().backward()
    for key, parameter in decoder.named_parameters():
        assert parameter.grad.isfinite().all(), key
        assert parameter.ndim == 1 or parameter.grad.any(), key


@every_backbone
def test_evaluation_ignores_the_other_clouds(name):
    decoder, clouds = Decoder(name).fitted().double(), leafy_clouds(3, 128).double()
    assert_close(decoder(clouds[1:2]), decoder(clouds)[1:2])


@every_backbone
def test_no_step_reads_a_value_or_assumes_a_device(name):
    decoder = Decoder(name).to("meta")
    decoder(torch.empty(2, 64, 3, device="meta")).sum().backward()
    assert all(parameter.grad.is_meta for parameter in decoder.parameters())


def test_onnx_gives_the_same_features_for_another_batch_size():
    """An export is slow, and this decoder uses propagation in both of its forms."""
    runtime = pytest.importorskip("onnxruntime")
    decoder, clouds = Decoder("pointnet2").fitted(), leafy_clouds(3, 128)
    session = runtime.InferenceSession(trace(decoder, 128).SerializeToString())
    (exported,) = session.run(None, {"points": clouds.numpy()})
    np.testing.assert_allclose(exported, decoder(clouds).detach(), rtol=1e-3, atol=1e-3)
