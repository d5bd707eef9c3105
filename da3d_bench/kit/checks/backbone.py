"""What every backbone must do."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import Tensor, nn

from da3d_bench.kit.checks.probes import (
    POINTS,
    close,
    clouds,
    differing,
    expect_shape,
    hold_batch_norms,
    refuse_unregistered,
    some,
)
from da3d_bench.kit.checks.suite import CPU, ConfigurableSuite, Fault, NotApplicable, check
from da3d_bench.model.weights import read_tensors, write_tensors
from da3d_bench.plugin.backbone import Backbone, Network
from da3d_bench.plugin.encoder import Encoder
from da3d_bench.plugin.objective import SEGMENTATION

CLASSES = 5
SIZES = ((3, POINTS), (2, 101), (1, 4096))


class BackboneSuite(ConfigurableSuite):
    kind = "backbone"

    @check(
        "Set `out_features` in `build`, and map (B, N, 3) to (B, out_features) for any N from 64 "
        "to 4,096, leaving the input as it is.",
        essential=True,
    )
    def shapes(self) -> None:
        """Features and logits have the stated widths, from 64 to 4,096 points."""
        network = self._network().eval().requires_grad_(False)
        backbone = network.backbone
        for count, points in SIZES:
            given = clouds(count, points)
            features = self._features(network, given)
            what = f"For {count} × {points:,} points, the output"
            expect_shape(what, features, (*self._rows(given), backbone.out_features))
            if not torch.equal(given, clouds(count, points)):
                raise Fault("It changed the clouds that it was given.")
        head = network.head
        ends_right = isinstance(head, nn.Sequential) and isinstance(head[-1], nn.Linear)
        if not ends_right or head(features.flatten(0, -2)).shape[1:] != (CLASSES,):
            advice = "Return an nn.Sequential that ends in nn.Linear(..., classes)."
            raise Fault("`make_head` does not give one logit for each class.", advice)

    @check(
        "Return the features of `forward` and (B, N, point_features) from `forward_points`, "
        "or leave `point_features` at 0."
    )
    def point_features(self) -> None:
        """`forward_points` gives the pooled features, and one row for each point."""
        backbone = self._network().backbone.eval()
        if not backbone.point_features:
            raise NotApplicable("It has none, so the methods that need them will skip it.")
        torch.manual_seed(0)
        pooled, per_point = backbone.forward_points(clouds(2, 101))
        expect_shape("The per-point output", per_point, (2, 101, backbone.point_features))
        torch.manual_seed(0)
        if not close(backbone(clouds(2, 101)), pooled):
            raise Fault("`forward_points` pools other features than `forward`.")

    @check("Add a small epsilon wherever it divides by, or takes the root of, a distance.")
    def finite(self) -> None:
        """Outputs and gradients are finite on repeated, flat and collinear points."""
        awkward = clouds(4)
        awkward[0] = awkward[0, :2].repeat(POINTS // 2, 1)
        awkward[1, :, 2] = awkward[2, :, :2] = 0
        network = self._network()
        values = {"the logits": _backward(network, awkward)} | _gradients(network)
        values["the logits in evaluation"] = network.eval()(awkward)
        if broken := [name for name, value in values.items() if not value.isfinite().all()]:
            raise Fault(f"Repeated, flat or collinear points make NaN of {some(broken)}.")

    @check("Use them in `forward` without detaching, remove them, or set requires_grad=False.")
    def trained(self) -> None:
        """Every parameter gets a gradient."""
        network = self._network()
        refuse_unregistered(network)
        _backward(network, clouds(3))
        if network.backbone.point_features and not self.objective.per_point:
            network.backbone.forward_points(clouds(3))[1].sum().backward()
        idle = [n for n, p in network.named_parameters() if p.requires_grad and p.grad is None]
        if idle:
            raise Fault(f"No gradient reaches {some(idle)}.")

    @check("Draw random numbers from torch's global generator only, not from numpy or `random`.")
    def repeatable(self) -> None:
        """The same seed gives the same weights and gradients."""
        attempts = []
        for _ in range(2):
            network = self._network()
            _backward(network, clouds(3))
            attempts.append(_gradients(network) | network.state_dict())
        if unlike := differing(*attempts):
            raise Fault(f"Two attempts with one seed differ in {some(unlike)}.")

    @check(
        "Sample and drop out only while `self.training`, and take no statistic across the batch."
    )
    def evaluation(self) -> None:
        """In evaluation, a cloud's features depend on neither the seed nor the batch."""
        backbone = partial(self._features, self._used_network())
        features = backbone(clouds(3))
        torch.manual_seed(1)
        if not torch.equal(features, backbone(clouds(3))):
            raise Fault("In evaluation, the same clouds gave other features under another seed.")
        other_company = torch.cat([clouds(3)[2:], clouds(1, seed=1)])
        if not close(features[2], backbone(other_company)[0]):
            raise Fault("In evaluation, a cloud's features changed with the rest of its batch.")

    @check("Pool with a symmetric function such as max, or set `order_invariant = False`.")
    def point_order(self) -> None:
        """The features are the same for any order of the points."""
        if not self.plugin.order_invariant:
            raise NotApplicable("It does not claim to be invariant.")
        network, given, order = self._used_network(), clouds(2, 101), torch.randperm(101)
        features = []
        for points in (given, given[:, order]):
            torch.manual_seed(0)
            features.append(self._features(network, points))
        if self.objective.per_point:
            features[0] = features[0][:, order]
        if not close(*features):
            raise Fault("Shuffling a cloud's points changed its features.")

    @check("Keep every tensor that is random or learnt in a parameter or a registered buffer.")
    def saving(self) -> None:
        """A saved and loaded network gives the same logits."""
        saved, loaded = self._used_network(), self._network(seed=1).eval()
        with TemporaryDirectory() as folder:
            path = Path(folder, "weights.safetensors")
            write_tensors(path, saved.state_dict(), {"check": "saving"})
            loaded.load_state_dict(read_tensors(path)[0])
        logits = []
        for network in (saved, loaded):
            torch.manual_seed(0)
            logits.append(network.requires_grad_(False)(clouds(2)))
        if not close(*logits):
            raise Fault("After saving and loading, the network gave other logits.")

    @check("Never `squeeze()` without a dimension, and assume no batch size.")
    def tiny_batches(self) -> None:
        """It trains on two clouds, and evaluates one."""
        network = self._network()
        two, one = clouds(2), clouds(1)
        expect_shape(
            "The output for two clouds", _backward(network, two), (*self._rows(two), CLASSES)
        )
        expect_shape("The output for one cloud", network.eval()(one), (*self._rows(one), CLASSES))

    @check(
        "Return the width from `build_decoder`, and delete there the layers that only pooling "
        "uses. Return (B, N, width) from `decode`, with each point in its own row."
    )
    def decoder(self) -> None:
        """With its decoder, it passes the same checks on a row of features for each point."""
        own_layers = self.plugin.build_decoder is not Backbone.build_decoder
        own_pass = self.plugin.decode is not Backbone.decode
        if not (own_layers or own_pass or self._network().backbone.point_features):
            raise NotApplicable(
                "It has neither `decode` nor per-point features, so it cannot segment."
            )
        if self.failed:
            raise NotApplicable(f"It needs `{self.failed[0]}` to pass.")
        segmenter = BackboneSuite(self.request, SEGMENTATION)
        # Without `build_decoder`, the layers that only pooling uses are bound to rest.
        checks = [self.shapes, self.finite, *[self.trained] * own_layers, self.repeatable]
        for each in (*checks, self.evaluation, self.point_order, self.saving, self.tiny_batches):
            try:
                with suppress(NotApplicable):
                    each.function(segmenter)
            except Fault as fault:
                about_decoder = each in (self.shapes, self.trained, self.point_order)
                raise Fault(str(fault), None if about_decoder else each.advice) from fault

    @check("In `draw` and `embed`, treat each cloud on its own, as an exported model needs.")
    def embedding(self) -> None:
        """An encoder names its revision, and embeds a cloud alike alone and in a batch."""
        if not isinstance(encoder := self._network().backbone, Encoder):
            raise NotApplicable("It is not a frozen encoder.")
        if not (revision := self.plugin.declared_options()["revision"].default) or (
            revision != self.plugin.resolve_options({})["revision"]
        ):
            advice = "Set `revision` to the commit on the hub, or else to a version of your own."
            raise Fault("Its weights could change under a saved model.", advice)
        frozen, given = encoder.frozen(CPU), clouds(2, encoder.points)
        if not close(frozen(given)[1], frozen(given[1:])[0]):
            raise Fault("A cloud's embedding changed with the rest of its batch.")

    def _rows(self, given: Tensor) -> tuple[int, ...]:
        return given.shape[: 1 + self.objective.per_point]

    def _features(self, network: Network, given: Tensor) -> Tensor:
        return (network.encoder.decode if self.objective.per_point else network.backbone)(given)

    def _network(self, seed: int = 0) -> Network:
        torch.manual_seed(seed)
        return self.objective.network(self.plugin(**self.request.options), CLASSES)

    def _used_network(self) -> Network:
        """In evaluation mode, with batch norms fitted so that signals reach the last layer."""
        network = self._network().requires_grad_(False)
        hold_batch_norms(network)
        return network.eval()


def _backward(network: Network, given: Tensor) -> Tensor:
    logits = network(given)
    rows = logits.flatten(0, -2)
    nn.functional.cross_entropy(rows, torch.arange(len(rows)) % CLASSES).backward()
    return logits


def _gradients(network: Network) -> dict[str, Tensor]:
    named = network.named_parameters()
    return {f"{name}.grad": weight.grad for name, weight in named if weight.grad is not None}
