"""Making a classifier's banks from the scans that it has learnt from."""

from collections.abc import Sequence

import numpy as np
import torch

from da3d_bench.data.clouds import Clouds, evaluation_draw, evenly
from da3d_bench.model.bank import Bank
from da3d_bench.model.inference import infer_comparable
from da3d_bench.plugin.backbone import Network
from da3d_bench.plugin.encoder import Encoder
from da3d_bench.training.batches import Pool
from da3d_bench.training.embeddings import Embeddings

# The margins were chosen on the development tasks, and on generated cubes, pots and objects.
ENCODER_MARGIN, POINT_MARGIN, UNKNOWN_MARGIN = 1.5, 1.6, 1.3
POINT_WIDTH = 128
"""So many of a point backbone's features tell as much as all, and keep an INT8 file small."""
MOST_SCANS = 512
"""Of each domain."""


def features_of(network: Network, clouds: Clouds, points: int) -> np.ndarray:
    """What a bank holds of prepared clouds."""
    if isinstance(encoder := network.backbone, Encoder):
        seen = Embeddings(encoder, encoder.centre.device).of(clouds)
    else:
        seen = torch.from_numpy(np.stack([evaluation_draw(c, points) for c in clouds], dtype="f4"))
    return infer_comparable(network, seen)[0].cpu().numpy()


def sample(pools: Sequence[Pool]) -> tuple[list[np.ndarray], list[str]]:
    """Some clouds of each pool, and their plants."""
    clouds, plants = [], []
    for number, pool in enumerate(pools):
        assert pool.plants is not None
        chosen, each = evenly(len(pool), MOST_SCANS), pool.by_cloud(pool.points)
        clouds += [each[at] for at in chosen]
        plants += [f"{number}:{plant}" for plant in pool.plants[chosen]]
    return clouds, plants


def bank_of(
    network: Network, pools: Sequence[Pool], points: int, margin: float | None = None
) -> Bank | None:
    clouds, plants = sample(pools)
    features = features_of(network, clouds, points)
    if isinstance(network.backbone, Encoder):
        return Bank.of(features, plants, margin or ENCODER_MARGIN, features.shape[1])
    return Bank.of(features, plants, POINT_MARGIN, POINT_WIDTH)
