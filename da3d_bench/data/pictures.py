"""A cloud as a small picture, and the colours of organs wherever they are shown."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np

from da3d_bench.wording import folded

UNCOUNTED_COLOUR = (190, 190, 190)
BACKGROUND = 245
# They differ for colour-blind readers too.
_KNOWN = {"ground": (110, 80, 60), "stem": (230, 120, 0), "leaf": (0, 158, 115)}
_OTHERS = ((0, 90, 190), (204, 90, 167), (225, 205, 40), (86, 180, 233), (120, 50, 160), (30,) * 3)
_FAR, _NEAR = np.array([(160, 215, 137), (0, 69, 41)])


def organ_colours(names: Sequence[str]) -> np.ndarray:
    """(K, 3) uint8. Ground, stem and leaf always have the same colours."""
    others = cycle(_OTHERS)
    colours = [_KNOWN.get(folded(name)) or next(others) for name in names]
    return np.array(colours, np.uint8).reshape(-1, 3)


def grey_pictures(images: np.ndarray, size: int) -> np.ndarray:
    """Images (n, H, W) from 0 to 1, as RGB pictures (n, size, size, 3)."""
    rows, columns = (np.arange(size) * side // size for side in images.shape[1:])
    return (255 * images[:, rows][:, :, columns, None].clip(0, 1)).astype(np.uint8).repeat(3, 3)


def side_view(
    cloud: np.ndarray, size: int, labels: np.ndarray | None = None, names: Sequence[str] = ()
) -> np.ndarray:
    """An RGB picture with z up, turned to the cloud's widest side, and darker where nearer.

    `labels` give each point's position in the organs `names`, or −1 for a grey point.
    """
    level = cloud[:, :2] - cloud[:, :2].mean(axis=0)
    depth, across = (level @ np.linalg.eigh(level.T @ level)[1]).T
    flat = np.stack([-cloud[:, 2], across])
    flat -= (flat.max(axis=1, keepdims=True) + flat.min(axis=1, keepdims=True)) / 2
    rows, columns = np.rint(flat / np.abs(flat).max() * (size / 2 - 8) + size / 2).astype(int)
    nearness = ((depth - depth.min()) / (np.ptp(depth) or 1))[:, None]
    if labels is None:
        colours = _FAR + nearness * (_NEAR - _FAR)
    else:
        colours = np.vstack([organ_colours(names), UNCOUNTED_COLOUR])[labels] * (1 - nearness / 4)
    order = np.argsort(depth)
    nearest = np.full((size, size), -1)
    dot = 2 if len(cloud) >= 1000 else 3
    for down, right in np.ndindex(dot, dot):
        np.maximum.at(nearest, (rows[order] + down, columns[order] + right), np.arange(len(cloud)))
    return np.vstack([colours[order], [BACKGROUND] * 3]).astype(np.uint8)[nearest]
