"""Guesses which way a plant's cloud stands, from its ground or else its stem."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from da3d_bench.data.clouds import Clouds, evenly
from da3d_bench.data.preparation import UP_AXES, turn_up

VOTERS = 40
_POINTS = 1024
_BASE_BANDS = ((-np.inf, 0.15), (0.05, 0.2))
"""In shares of the height. The second clears a patch of soil too small to pass for ground."""
_GROUND_THICKNESS = 0.12
_RINGS, _SECTORS = 3, 12


@dataclass(frozen=True)
class UpCheck:
    checked: int
    upright: int
    likely_up: str | None
    """The axis of the files that most scans point along, if that is not the one applied."""


def check_up(clouds: Clouds, applied: str | None, members: np.ndarray) -> UpCheck:
    """A vote among some of these scans. One scan alone is too often judged wrongly."""
    voters = members[evenly(len(members), VOTERS)]
    votes = Counter(likely_up(clouds[index]) for index in voters)
    winner, count = votes.most_common(1)[0]
    if winner == "z" or count < max(3, 2 * votes["z"], votes.total() // 2 + 1):
        return UpCheck(votes.total(), votes["z"], None)
    wanted = turn_up(turn_up(np.eye(3), applied or "z"), winner)[:, 2]
    axis = next(axis for axis in UP_AXES if (turn_up(np.eye(3), axis)[:, 2] == wanted).all())
    return UpCheck(votes.total(), votes["z"], axis)


def up_notice(clouds: Clouds, applied: str | None, option: str) -> str | None:
    """Plants that lie on their side give no error, so nothing else would tell."""
    axis = check_up(clouds, applied, np.arange(len(clouds))).likely_up if len(clouds) > 2 else None
    return axis and (
        f"If these scans are plants, their up axis is likely {axis}, not {applied or 'z'}. "
        f"Look at them with `data show`, and if so give {option} {axis}."
    )


def likely_up(cloud: np.ndarray) -> str:
    """The axis of a prepared cloud that most looks like up; `z` if it is upright."""
    turned = {axis: turn_up(cloud[:_POINTS], axis) for axis in UP_AXES}
    grounded = [axis for axis, points in turned.items() if stands_on_ground(points)]
    return min(grounded or turned, key=lambda axis: _base_bulk(turned[axis]))


def stands_on_ground(points: np.ndarray) -> bool:
    """Whether a thin, level layer covers a disc without gaps, with more above it than below."""
    heights = points[:, 2]
    ordered = np.sort(heights)
    tenth = len(ordered) // 10
    start = (ordered[tenth:] - ordered[: len(ordered) - tenth]).argmin()
    level = ordered[start + tenth // 2]
    core = points[(heights >= ordered[start]) & (heights <= ordered[start + tenth]), :2]
    centre = core.mean(axis=0)
    radius = np.quantile(np.hypot(*(core - centre).T), 0.9)
    rise = (heights - level) / (_GROUND_THICKNESS * radius + 1e-9)
    x, y = (points[np.abs(rise) < 1, :2] - centre).T / (radius + 1e-9)
    rings = int(np.clip(np.sqrt(len(x) / 20), 2, _RINGS))
    grid = (rings, _SECTORS * rings // _RINGS)
    cells = np.histogram2d(x * x + y * y, np.arctan2(y, x), grid, ((0, 1), (-np.pi, np.pi)))[0]
    covered = (cells > 0.25 * cells.mean()).mean() > 0.9
    return bool(covered and rise.max() > -rise.min())


def _base_bulk(points: np.ndarray) -> float:
    """Small for a stem: a thin base, under the cloud's middle and far below it."""
    bottom, middle, top = np.quantile(points[:, 2], [0.005, 0.5, 0.995])
    level = points[:, :2] - np.median(points[:, :2], axis=0)
    share = (points[:, 2] - bottom) / (top - bottom + 1e-9)
    bulks = []
    for low, high in _BASE_BANDS:
        base = level[(share >= low) & (share <= high)]
        if len(base) > 2:
            thickness = np.median(np.hypot(*(base - np.median(base, axis=0)).T))
            bulks.append(np.hypot(*base.mean(axis=0)) + 10 * thickness + 1e-6)
    return float(min(bulks, default=np.inf) / (middle - bottom + 1e-9))
