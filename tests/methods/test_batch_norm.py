import pytest
import torch
from torch import nn

from da3d_bench.errors import UnsupportedError
from da3d_bench.plugin import Backbone
from da3d_bench.plugin.combined import load_method
from da3d_bench.plugin.registry import registry
from tests.methods import tiny


class Plain(Backbone):
    out_features = 8

    def build(self):
        self.layer = nn.Linear(3, 8)

    def forward(self, points):
        return self.layer(points).amax(1)


@pytest.mark.parametrize("name", ["adabn", "tent", "source_bn"])
def test_a_method_that_needs_batch_norm_says_so_before_the_run(name):
    method, state = load_method(name), torch.get_rng_state()
    assert "batch norm" in method.skip_reason(Plain, "closed")
    assert method.skip_reason(registry().load("backbone", "pointnet"), "closed") is None
    assert torch.equal(state, torch.get_rng_state())
    with pytest.raises(UnsupportedError, match="batch norm"):
        tiny.make(name, Plain())


@pytest.mark.parametrize(
    "name", [name for name in tiny.BUILT_IN if "classification" in load_method(name).objectives]
)
def test_every_method_trains_without_batch_norm_or_gives_a_reason(name):
    method = load_method(name)
    kind = "open" if method.predicts_unknown else "closed"
    assert method.skip_reason(Plain, kind) or tiny.train(tiny.make(name, Plain(), steps=2))
