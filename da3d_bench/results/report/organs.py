"""Pictures of a segmenter's organs, beside the true ones where those are known."""

from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from da3d_bench.data.clouds import evenly
from da3d_bench.data.pictures import side_view
from da3d_bench.results.report.analysis import ReportedRun, Unavailable
from da3d_bench.results.report.style import canvas, legend, told_apart

COLUMNS = 4
PIXELS = 128


class Pictured(NamedTuple):
    plant: str
    scan: str
    cloud: np.ndarray
    true: np.ndarray
    predicted: np.ndarray


def worst_plants(run: ReportedRun) -> Figure:
    ranked = _worst_first(run)
    return _draw(run, ranked[: min(COLUMNS, (len(ranked) + 1) // 2)])


def best_plants(run: ReportedRun) -> Figure:
    ranked = _worst_first(run)[::-1]
    return _draw(run, ranked[: min(COLUMNS, len(ranked) // 2)])


def predicted_organs(run: ReportedRun) -> Figure:
    return _draw(run, _worst_first(run) or _pictured(run))


def _pictured(run: ReportedRun) -> list[Pictured]:
    return [
        Pictured(part.plants[row], PurePosixPath(part.names[row]).name, *arrays)
        for part in run.targets
        for row, *arrays in zip(
            part.mistakes, part.mistake_clouds, part.cloud_labels, part.cloud_predicted, strict=True
        )
    ]


def _worst_first(run: ReportedRun) -> list[Pictured]:
    ious = run.plant_ious
    scored = {each.plant: each for each in _pictured(run) if each.plant in ious}
    return [scored[plant] for plant in sorted(scored, key=ious.__getitem__)]


def _draw(run: ReportedRun, shown: list[Pictured]) -> Figure:
    if not shown:
        raise Unavailable("This needs at least two target plants with labels.")
    figure, axes = canvas(3.5, 2, COLUMNS)
    for plot in axes:
        plot.axis("off")
    if run.plant_ious:
        for plot, tag in zip(axes[::COLUMNS], ("true", "predicted"), strict=True):
            plot.text(
                -0.03, 0.5, tag, transform=plot.transAxes, rotation=90, ha="right", va="center"
            )
        names = told_apart((each.plant for each in shown), 18)
        for each, name, above, below in zip(shown, names, axes, axes[COLUMNS:], strict=False):
            _show(run, above, each.cloud, each.true)
            _show(run, below, each.cloud, each.predicted)
            held_out = each.plant in run.record.splits["target_test"]
            title = f"{name}\nmIoU {100 * run.plant_ious[each.plant][0]:.1f}"
            above.set_title(title, fontsize=7, fontweight="bold" if held_out else "normal")
    else:
        names = told_apart((each.scan for each in shown), 22)
        for at, plot in zip(evenly(len(shown), len(axes)), axes, strict=False):
            _show(run, plot, shown[at].cloud, shown[at].predicted)
            plot.set_title(names[at], fontsize=6)
    unlabelled = bool(run.plant_ious) and any((each.true < 0).any() for each in shown)
    keys = [*range(len(run.classes) - 1), *[-1] * unlabelled]
    legend(figure, ((Patch(color=run.colours[key]), run.classes[key]) for key in keys))
    return figure


def _show(run: ReportedRun, plot: Axes, cloud: np.ndarray, labels: np.ndarray) -> None:
    plot.imshow(side_view(cloud, PIXELS, labels, run.classes[:-1]), interpolation="nearest")
