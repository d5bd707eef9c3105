"""Depth images of clouds, in operations that ONNX has too."""

from math import cos, radians, sin

from torch import Tensor
from torch.nn import functional as F

VIEWS = ((0, 20), (90, 20), (45, 55), (0, 90))
"""Each one's azimuth and elevation, in degrees."""
SIDE = 154
MARGIN = 5
FARTHEST_SHADE = 0.3


def depth_images(clouds: Tensor) -> Tensor:
    """Orthographic views (B, views, SIDE, SIDE), each cropped to fit. Nearer is brighter."""
    dots = F.max_pool2d(nearest_points(clouds), 3, stride=1, padding=1)
    return _blurred(dots)


def nearest_points(clouds: Tensor) -> Tensor:
    """The same views, with one pixel for each point."""
    axes = clouds.new_tensor([_axes(*view) for view in VIEWS])[..., None]
    x, y, z = clouds[:, None, None].unbind(-1)
    # A matrix product would round differently in each runtime, and move points between pixels.
    seen = x * axes[:, :, 0] + y * axes[:, :, 1] + z * axes[:, :, 2]
    low, high = seen.amin(-1, keepdim=True), seen.amax(-1, keepdim=True)
    extent = (high - low).clamp(min=1e-6)
    placed = (seen - (low + high) / 2)[:, :, :2] / extent[:, :, :2].amax(2, keepdim=True)
    column, row = (placed * (SIDE - 2 * MARGIN) + SIDE / 2).floor().long().unbind(2)
    shade = FARTHEST_SHADE + (1 - FARTHEST_SHADE) * ((seen - low) / extent)[:, :, 2]
    black = clouds.new_zeros(clouds.shape[0], len(VIEWS), SIDE * SIDE)
    return black.scatter_reduce(2, row * SIDE + column, shade, "amax").unflatten(2, (SIDE, SIDE))


def _axes(azimuth: float, elevation: float) -> list[list[float]]:
    """The directions to the image's right, to its bottom, and to the viewer."""
    a, e = radians(azimuth), radians(elevation)
    return [
        [-sin(a), cos(a), 0],
        [sin(e) * cos(a), sin(e) * sin(a), -cos(e)],
        [cos(e) * cos(a), cos(e) * sin(a), sin(e)],
    ]


def _blurred(images: Tensor) -> Tensor:
    wide = F.pad(images, (1, 1, 1, 1))
    across = wide[..., :-2] + 6 * wide[..., 1:-1] + wide[..., 2:]
    return (across[..., :-2, :] + 6 * across[..., 1:-1, :] + across[..., 2:, :]) / 64
