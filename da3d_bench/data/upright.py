"""Guesses which way a plant's cloud stands, from its ground or else its stem."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from da3d_bench.data.clouds import Clouds, evenly
from da3d_bench.data.ground import find_ground
from da3d_bench.data.preparation import UP_AXES, turn_up

VOTERS = 40
_POINTS = 1024
_POTTED_VOTERS = 5
_BASE_BANDS = ((-np.inf, 0.15), (0.05, 0.2))
"""In shares of the height. The second clears a patch of soil too small to pass for ground."""
_GROUND_THICKNESS = 0.12
_RINGS, _SECTORS = 3, 12
_CELLS = 32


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
    if count < max(3, 2 * votes["z"], votes.total() // 2 + 1):
        winner = "z"
    if 2 * votes["z"] < votes.total():
        winner = (
            _up_of_pots([clouds[at] for at in voters[evenly(len(voters), _POTTED_VOTERS)]])
            or winner
        )
    if winner == "z":
        return UpCheck(votes.total(), votes["z"], None)
    wanted = turn_up(turn_up(np.eye(3), applied or "z"), winner)[:, 2]
    axis = next(axis for axis in UP_AXES if (turn_up(np.eye(3), axis)[:, 2] == wanted).all())
    return UpCheck(votes.total(), votes["z"], axis)


def _up_of_pots(clouds: list[np.ndarray]) -> str | None:
    """The one axis along which most of these stand on ground. A pot misleads `likely_up`, but
    this is too slow to be asked first."""
    standing = Counter(
        axis
        for axis in UP_AXES
        for cloud in clouds
        if find_ground(turn_up(cloud[: 2 * _POINTS], axis)).mean() > 0.2
    )
    (axis, most), (_, second) = [*standing.most_common(2), ("", 0), ("", 0)][:2]
    return axis if most > max(2, second) else None


def up_notice(clouds: Clouds, applied: str | None, option: str) -> str | None:
    """Plants that lie on their side give no error, so nothing else would tell."""
    axis = check_up(clouds, applied, np.arange(len(clouds))).likely_up if len(clouds) > 2 else None
    return axis and (
        f"If these scans are plants, their up axis is likely {axis}, not {applied or 'z'}. "
        f"Look at them with `data show`, and if so give {option} {axis}."
    )


def likely_up(cloud: np.ndarray) -> str:
    """The axis of a prepared cloud that most looks like up; `z` if it is upright."""
    turned = {axis: turn_up(cloud[:_POINTS], axis) for axis in "xyz"}
    sides = {axis: _side_of_ground(points) for axis, points in turned.items()}
    doubts = {}
    for axis, points in turned.items():
        if sides[axis] or not any(sides.values()):
            stem, crowding = _fullest_column(points)
            # Leaves may hang as low as the base, so the half nearest the stem is judged as well.
            inner = points[np.hypot(*(points[:, :2] - stem).T).argsort()[: len(points) // 2 + 1]]
            for sign in [sides[axis]] if sides[axis] else [1, -1]:
                bulk = _base_bulk(points * sign) * _base_bulk(inner * sign) ** 1.5
                doubts[axis if sign > 0 else f"-{axis}"] = bulk / crowding**4
    return min(doubts, key=lambda axis: (doubts[axis], axis != "z"))


def stands_on_ground(points: np.ndarray) -> bool:
    """Whether a thin, level layer covers a disc without gaps, with more above it than below."""
    return _side_of_ground(points) > 0


def _side_of_ground(points: np.ndarray) -> int:
    """1 if the cloud rises from ground, -1 if it hangs from it, and 0 if it has none.

    Unlike `cleaning.soil_top` this may not assume that z is up, so a flat leaf must not pass.
    """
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
    return int(np.sign(rise.max() + rise.min())) if covered else 0


def _fullest_column(points: np.ndarray) -> tuple[np.ndarray, float]:
    """Where the points crowd most when seen from above, as along a stem, and how much.

    The count is divided by the cloud's height, since any cloud is crowded along its length.
    """
    centred = points - points.mean(axis=0)
    cell = 2 * np.sqrt(np.vecdot(centred, centred).max()) / _CELLS + 1e-9
    x, y = (centred[:, :2] / cell + _CELLS / 2).astype(int).T
    counts = np.bincount(x * _CELLS + y, minlength=_CELLS**2).reshape(_CELLS, _CELLS)
    counts = counts[1:] + counts[:-1]
    counts = counts[:, 1:] + counts[:, :-1]
    corner = np.add(np.unravel_index(counts.argmax(), counts.shape), 1 - _CELLS / 2)
    return points[:, :2].mean(axis=0) + corner * cell, counts.max() / (centred[:, 2].std() + cell)


def _base_bulk(points: np.ndarray) -> float:
    """Small for a stem: a thin base, under the cloud's middle and far below it."""
    tail = len(points) // 200
    bottom, middle, top = np.sort(points[:, 2])[[tail, len(points) // 2, -1 - tail]]
    level = points[:, :2] - _median(points[:, :2])
    share = (points[:, 2] - bottom) / (top - bottom + 1e-9)
    bulks = []
    for low, high in _BASE_BANDS:
        base = level[(share >= low) & (share <= high)]
        if len(base) > 2:
            thickness = _median(np.hypot(*(base - _median(base)).T))
            bulks.append(np.hypot(*base.mean(axis=0)) + 10 * thickness + 1e-6)
    return float(min(bulks, default=np.inf) / (middle - bottom + 1e-9))


def _median(values: np.ndarray) -> np.ndarray:
    """Several times faster than `np.median` on so few points."""
    return np.asarray(np.sort(values, axis=0)[len(values) // 2])
