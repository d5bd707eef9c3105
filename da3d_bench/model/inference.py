"""Passing many clouds through a network in evaluation mode."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from da3d_bench.plugin.backbone import Network
from da3d_bench.plugin.encoder import Encoder

POINTS_PER_PASS = {"cpu": 8_192, "cuda": 65_536}


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Evaluation mode. Each layer gets its own mode back, since methods may have mixed them."""
    modes = [(layer, layer.training) for layer in module.modules()]
    module.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        for layer, mode in modes:
            layer.training = mode


def infer(network: Network, clouds: Tensor) -> tuple[Tensor, Tensor]:
    """The rows of features and logits of the clouds (n, N, 3), on the network's device."""
    device = next(network.parameters()).device
    if not len(clouds):
        features = torch.empty(0, network.backbone.out_features, device=device)
        with evaluating(network):
            return features, network.head(features)
    per_pass = max(1, POINTS_PER_PASS.get(device.type, 8_192) // clouds.shape[1])
    with evaluating(network):
        features = torch.cat([network.backbone(part.to(device)) for part in clouds.split(per_pass)])
        return features, network.head(features)


def infer_comparable(network: Network, clouds: Tensor) -> tuple[Tensor, Tensor]:
    """As `infer`, but an encoder's features are its frozen ones, which training never moves."""
    if not isinstance(encoder := network.backbone, Encoder):
        return infer(network, clouds)
    seen = clouds.to(encoder.centre.device)
    if seen.shape[-1] == 3 and len(seen):
        with torch.no_grad():
            seen = torch.cat([encoder.frozen(seen.device)(cloud) for cloud in seen.split(1)])
    features, logits = infer(network, seen)
    return encoder.frozen_features(seen) if len(seen) else features, logits
