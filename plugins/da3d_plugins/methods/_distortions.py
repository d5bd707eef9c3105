"""Random changes to clouds (B, N, 3) that several methods use. Each keeps the shape."""

from typing import NamedTuple

import torch
from torch import Tensor

from da3d_bench.plugin.method import Edit
from da3d_bench.plugin.recipe import Recipe

VOXELS = 27
WELL_FILLED = 40 / 1024
COLLAPSED_DEVIATION = 0.001**0.5


class Collapsed(NamedTuple):
    clouds: Tensor
    moved: Tensor
    """Which points, (B, N)."""
    voxel: Tensor
    """Which of the `VOXELS`, (B,)."""


def collapse_voxel(clouds: Tensor) -> Collapsed:
    """Cut [−1, 1]³ into 3 × 3 × 3, and redraw a well-filled voxel's points around its centre."""
    cells = ((clouds + 1) * 1.5).floor().clamp(0, 2)
    x, y, z = cells.long().unbind(2)
    voxels = 9 * x + 3 * y + z
    counts = (voxels[..., None] == torch.arange(VOXELS, device=clouds.device)).sum(1)
    enough = counts.amax(1, keepdim=True).clamp(max=round(WELL_FILLED * clouds.shape[1]))
    eligible = counts >= enough.clamp(min=1)
    voxel = (torch.rand(counts.shape, device=clouds.device) + eligible).argmax(1)
    moved = voxels == voxel[:, None]
    redrawn = (cells - 1) / 1.5 + COLLAPSED_DEVIATION * torch.randn_like(clouds)
    return Collapsed(redrawn.where(moved[..., None], clouds), moved, voxel)


def mix(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """Clouds with a uniformly random share of their points from `first`, and which those are."""
    kept = torch.rand_like(first[..., :1]) < torch.rand_like(first[:, :1, :1])
    return first.where(kept, second), kept[..., 0]


def strong_view(
    clouds: Tensor, recipe: Recipe, crop: float, jitter: float
) -> tuple[Tensor, Tensor]:
    """Cut up to `crop` of each cloud off along a plane, jitter it, and prepare and augment it.

    The points that remain are reordered and repeated, so it also gives the row that each had.
    """
    size = clouds.shape[1]
    order = (clouds * torch.randn_like(clouds[:, :1])).sum(2).argsort(1)
    kept = (size * (1 - crop * torch.rand_like(clouds[:, :1, 0]))).ceil().long()
    rows = order.gather(1, torch.arange(size, device=clouds.device) % kept)
    cropped = clouds.take_along_dim(rows[..., None], 1)
    cropped = cropped + jitter * torch.rand_like(clouds[:, :1, :1]) * torch.randn_like(clouds)
    centred = cropped - cropped.mean(1, keepdim=True)
    radius = centred.norm(dim=2, keepdim=True).amax(1, keepdim=True)
    return recipe.augment(centred / radius.clamp(min=1e-6)), rows


def strong_copy(recipe: Recipe, crop: float) -> Edit:
    """The strong view for a frozen encoder, without the noise that would hide an image's shapes."""
    quiet = Recipe(**recipe.options | {"noise": 0})
    return lambda cloud: strong_view(cloud, quiet, crop, 0)[0]
