"""Scans parted into plant and ground. Clouds are (B, N, 3), with z up."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from da3d_bench.data.clouds import evenly
from da3d_bench.data.ground import find_ground

SCANS_TRIED_FIRST = 16


class Parted(NamedTuple):
    clouds: Tensor
    ground: Tensor
    """Which of the clouds' points are soil, a tray or a pot, (B, N)."""
    plants: Tensor
    """As many points of the plant alone."""


class Nursery(nn.Module):
    """A dense draw of each of a domain's scans, since ground can take most of a usual one."""

    clouds: Tensor
    ground: Tensor

    def __init__(self, scans: int, points: int) -> None:
        super().__init__()
        self.register_buffer("clouds", torch.zeros(scans, points, 3))
        self.register_buffer("ground", torch.zeros(scans, points, dtype=torch.bool))

    def fill(self, clouds: Tensor, seek_ground: bool) -> None:
        self.clouds.copy_(clouds)
        if seek_ground:
            self.ground.copy_(ground_of(clouds))

    def forward(self, scans: Tensor, points: int) -> Parted:
        """A random draw of these scans. Their points are shuffled, so any run of them is one."""
        size, device = self.clouds.shape[1], scans.device
        starts = torch.randint(size, (len(scans), 1), device=device)
        places = starts + torch.arange(points, device=device)
        ground = self.ground[scans]
        plant_first = ground.byte().argsort(dim=1, stable=True)
        of_plant = plant_first.gather(1, places % (~ground).sum(1, keepdim=True))
        rows = scans[:, None], places % size
        return Parted(self.clouds[rows], self.ground[rows], self.clouds[scans[:, None], of_plant])


def ground_of(clouds: Tensor) -> Tensor:
    """Finding ground is slow, so where a sample of the scans has none, the rest are not tried."""
    scans = clouds.cpu().numpy()
    ground = np.zeros(scans.shape[:2], bool)
    first = evenly(len(scans), SCANS_TRIED_FIRST)
    for turn in (first, np.setdiff1d(np.arange(len(scans)), first)):
        for scan in turn:
            ground[scan] = _ground(scans[scan].astype(np.float32).tobytes())
        if not ground.any():
            break
    return torch.from_numpy(ground).to(clouds.device)


@lru_cache(1024)
def _ground(points: bytes) -> np.ndarray:
    """Remembered, since a sweep's runs share their scans."""
    cloud = np.frombuffer(points, np.float32).reshape(-1, 3)
    distinct, places = np.unique(cloud, axis=0, return_inverse=True)
    return find_ground(distinct.astype(float))[places.ravel()]


def in_unit_sphere(clouds: Tensor) -> Tensor:
    centred = clouds - clouds.mean(1, keepdim=True)
    return centred / centred.norm(dim=2).amax(1)[:, None, None].clamp(min=1e-6)


def lifted(cloud: Tensor) -> Tensor:
    """One scan's plant. A scan without ground stays as it is, and so needs no new embedding."""
    ground = ground_of(cloud)
    return in_unit_sphere(cloud[~ground][None]) if ground.any() else cloud
