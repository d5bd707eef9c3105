"""Making a plant look as if it grew where another one, its host, did."""

import torch
from torch import Tensor

from da3d_plugins.methods.plant_adapt.ground import Parted, in_unit_sphere

LEFT_BARE = 0.3
STRETCH, DROOP, LEAN, RESIZE = 0.4, 0.4, 0.2, 0.3
LARGEST_ASPECT_CHANGE = 3.0


def transplant(own: Parted, hosts: Parted, moved_share: float, reshaped_share: float) -> Tensor:
    """Lift some plants from their ground into their host's, and give some a new habit."""
    clouds, host_plants = own.clouds, hosts.plants
    moved = _chance(clouds, moved_share)
    stays_in_ground = own.ground.any(1, keepdim=True) & ~moved
    plants = _at_origin(own.plants.where(moved[..., None], clouds))
    reshaped = _chance(clouds, reshaped_share) & ~stays_in_ground
    plants = _at_origin(_reshape(plants, host_plants)).where(reshaped[..., None], plants)

    size = torch.maximum(*_height_and_width(host_plants)) * _within(clouds, RESIZE).exp()
    size = size / torch.maximum(*_height_and_width(plants))
    planted = plants * size[..., None] + _foot(host_plants)
    borrowed = hosts.ground & moved & ~_chance(clouds, LEFT_BARE)
    return in_unit_sphere(hosts.clouds.where(borrowed[..., None], planted))


def _reshape(plants: Tensor, hosts: Tensor) -> Tensor:
    """Leaves that hang or rise, a lean, and proportions part of the way to the host's."""
    x, y, z = plants.unbind(2)
    reach = x.hypot(y)
    z = z + _within(z, DROOP) * reach.square() / reach.amax(1, keepdim=True).clamp(min=1e-3)
    z = z * _within(z, STRETCH).exp()
    x = x * _within(z, STRETCH / 2).exp() + _within(z, LEAN) * z
    y = y + _within(z, LEAN) * z
    change = _aspect(hosts) / _aspect(torch.stack([x, y, z], 2))
    change = change.clamp(1 / LARGEST_ASPECT_CHANGE, LARGEST_ASPECT_CHANGE)
    return torch.stack([x, y, z * change ** _within(z, 1).abs()], 2)


def _at_origin(plants: Tensor) -> Tensor:
    return plants - _foot(plants)


def _foot(plants: Tensor) -> Tensor:
    lowest = plants[..., 2].topk(max(3, plants.shape[1] // 32), largest=False).indices
    foot = plants.take_along_dim(lowest[..., None], 1)
    return torch.cat([foot[..., :2].mean(1, keepdim=True), foot[:, :1, 2:]], 2)


def _height_and_width(plants: Tensor) -> tuple[Tensor, Tensor]:
    """The width leaves out the farthest quarter of the points, where stray ground would lie."""
    z, flat = plants[..., 2], plants[..., :2]
    reach = (flat - flat.mean(1, keepdim=True)).norm(dim=2).sort(1).values
    height = z.amax(1, keepdim=True) - z.amin(1, keepdim=True)
    return height.clamp(min=1e-3), 2 * reach[:, 3 * z.shape[1] // 4, None].clamp(min=1e-3)


def _aspect(plants: Tensor) -> Tensor:
    return torch.div(*_height_and_width(plants))


def _chance(like: Tensor, share: float) -> Tensor:
    return torch.rand(len(like), 1, device=like.device) < share


def _within(like: Tensor, bound: float) -> Tensor:
    return bound * (2 * torch.rand(len(like), 1, device=like.device) - 1)
