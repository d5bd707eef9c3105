"""The methods in segmentation, where each point is a row."""

from dataclasses import replace
from math import log, tanh

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from da3d_bench import Da3dError
from da3d_bench.nn.losses import pseudo_label_loss
from da3d_bench.plugin import Method, Outputs
from da3d_bench.plugin.combined import load_method
from da3d_bench.plugin.recipe import Recipe
from tests.methods import tiny

WHOLE_CLOUDS = {"contrastive", "gast", "pointdan", "shot", "pada", "osbp"}
ROWS = 2 * tiny.POINTS


def segmenting(name, **arguments):
    return tiny.make(name, objective="segmentation", **arguments)


def test_a_method_that_lacks_an_objective_says_why():
    methods = {name: load_method(name) for name in tiny.BUILT_IN}
    assert {n for n, m in methods.items() if "segmentation" not in m.objectives} == WHOLE_CLOUDS
    assert {n for n, m in methods.items() if m.limitation} == WHOLE_CLOUDS | {"cosmix"}


def test_the_sample_has_sixteen_points_of_each_cloud_in_its_own_domain():
    numbers = torch.arange(3 * tiny.POINTS)[:, None]
    sample = segmenting("mmd").sampled(Outputs(numbers, -numbers, tiny.POINTS))
    assert sample.source_features.flatten().tolist() == list(range(0, 64, 4))
    assert sample.target_logits.flatten().tolist() == list(range(-64, -192, -4))


def test_the_discriminator_is_told_the_domain_of_each_point():
    method = segmenting("dann")
    method.discriminator = torch.nn.Flatten(0)
    verdicts = torch.tensor([log(3), -log(7)]).repeat_interleave(ROWS)[:, None]
    terms = method.losses(tiny.batch(per_point=True), Outputs(verdicts, verdicts, ROWS))
    assert terms["domain"].item() == pytest.approx(-log(3 / 4 * 7 / 8) / 2)


def test_a_point_of_the_strong_view_has_the_label_of_the_point_that_it_was():
    still = Recipe(rotate=False, scale=0, noise=0, label_smoothing=0)
    method = segmenting("self_training", recipe=still, options={"jitter": 0, "crop": 0.1})
    stems = torch.arange(tiny.POINTS).expand(2, -1) % 4 == 0
    clouds = 0.01 * tiny.clouds(2) + stems[..., None] * torch.tensor([0, 0, 1])
    (view,) = method.views(replace(tiny.batch(1.0, True), target_plain=clouds)).values()

    def by_height(points):
        logits = F.one_hot((points[..., 2] > 0.5).flatten().long(), 3) * log(98)
        return Outputs(None, logits, 0)

    # Were the shares made even, no point of the larger organ would be confident.
    loss = view.loss(by_height(clouds), by_height(view.clouds))
    assert loss.item() == pytest.approx(-tanh(5) * log(0.98), rel=1e-4)


def test_mixed_points_keep_their_labels():
    method, batch = segmenting("defrec_pcm"), tiny.batch(per_point=True)
    mixed = [method.transform(batch) for _ in range(8)]
    assert any(not torch.equal(each.source, batch.source) for each in mixed)
    assert all(torch.equal(each.source_labels, tiny.organs(each.source)) for each in mixed)


@pytest.mark.parametrize("name", ["self_training", "defrec_pcm", "cosmix"])
def test_the_saved_statistics_are_those_of_the_intact_target(name):
    method, plain = segmenting(name), segmenting("source_bn")
    for each in (method, plain):
        each.step(tiny.batch(0.9, per_point=True), [])
    found, expected = (
        {key: value for key, value in each.network.named_buffers() if "running" in key}
        for each in (method, plain)
    )
    assert_close(found, expected, rtol=0, atol=0)


def test_adabn_measures_every_point_of_the_target():
    method = segmenting("adabn")
    tiny.train(method)
    first = method.network.encoder.layers[0]
    assert_close(first.norm.running_mean, first.linear(tiny.target_clouds()).mean((0, 1)))


def test_a_method_that_counts_on_whole_clouds_is_told_what_to_declare():
    class ByScan(Method):
        def losses(self, batch, outputs):
            labels = torch.zeros(tiny.SCANS).long()[batch.target_indices]
            return {"own": pseudo_label_loss(outputs.target_logits, labels)}

    plain = segmenting("source_only")
    with pytest.raises(Da3dError, match=r'ByScan failed .* `objectives = \("classification",\)`'):
        tiny.train(ByScan(plain.network, plain.setting))
