"""Depth images of clouds, in operations that ONNX has too."""

from math import cos, radians, sin

import torch
from torch import Tensor
from torch.nn import functional as F

VIEWS = ((0, 20), (90, 20), (45, 55), (0, 90))
"""Each one's azimuth and elevation, in degrees."""
SIDE = 154
MARGIN = 5
FARTHEST_SHADE = 0.3
DOT = 3
GAPS = {2.5: 7, 5.0: 13}
"""The sparser a scan, the less its dots overlap, and the more pixels each covers on its own.
Above each such number, points that are at most so many pixels apart are joined into a surface."""


def depth_images(clouds: Tensor) -> Tensor:
    """Orthographic views (B, views, SIDE, SIDE), each cropped to fit. Nearer is brighter."""
    points = nearest_points(clouds)
    images = _widened(points, DOT)
    hit, covered = ((each > 0).float().sum((1, 2, 3), keepdim=True) for each in (points, images))
    for pixels, gap in GAPS.items():
        images = torch.where(covered > pixels * hit, _filled(points, gap), images)
    return _blurred(images)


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


def _filled(points: Tensor, gap: int) -> Tensor:
    """Widen the points until they meet, and then shrink the outline back to that of their dots."""
    shrunk = gap - DOT + 1
    return -_window_max(-_widened(F.pad(points, [shrunk // 2] * 4), gap), shrunk)


def _widened(images: Tensor, width: int) -> Tensor:
    return _window_max(F.pad(images, [width // 2] * 4), width)


def _window_max(images: Tensor, width: int) -> Tensor:
    """As `max_pool2d` with a stride of 1, and many times faster, by doubling the window."""
    covered = 1
    while step := min(covered, width - covered):
        images = torch.maximum(images[..., :-step], images[..., step:])
        images = torch.maximum(images[..., :-step, :], images[..., step:, :])
        covered += step
    return images


def _blurred(images: Tensor) -> Tensor:
    wide = F.pad(images, (1, 1, 1, 1))
    across = wide[..., :-2] + 6 * wide[..., 1:-1] + wide[..., 2:]
    return (across[..., :-2, :] + 6 * across[..., 1:-1, :] + across[..., 2:, :]) / 64
