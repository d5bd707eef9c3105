"""Figures of how a run went along."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure

from da3d_bench.results.report.analysis import ReportedRun, Unavailable, proxy_a_distance
from da3d_bench.results.report.style import SPLIT_COLOURS, canvas, colour, legend, short, told_apart
from da3d_bench.results.scores import class_iou, metric_value

_CURVES = {
    "accuracy": "accuracy",
    "macro_precision": "macro precision",
    "balanced_accuracy": "macro recall (balanced accuracy)",
    "macro_f1": "macro F1",
}


def losses(run: ReportedRun) -> Figure:
    checkpoints = run.record.checkpoints
    terms = list(dict.fromkeys(name for checkpoint in checkpoints for name in checkpoint.losses))
    if not terms:
        raise Unavailable("This method records no loss along the run.")
    columns = 2 if len(terms) == 4 else min(len(terms), 3)
    rows = -(-len(terms) // columns)
    figure, axes = canvas(max(3.4, 1.8 * rows), rows, columns)
    steps = [checkpoint.step for checkpoint in checkpoints]
    for number, (term, plot) in enumerate(zip(terms, axes, strict=False)):
        values = [checkpoint.losses.get(term, np.nan) for checkpoint in checkpoints]
        plot.plot(steps, values, "o-", color=colour(number))
        plot.set(title=short(term), xlabel="step")
        plot.grid(axis="y")
    for unused in axes[len(terms) :]:
        unused.remove()
    return figure


def scores(run: ReportedRun) -> Figure:
    metrics = {"miou": "mIoU"} if run.segments else _CURVES
    measures = [(title, partial(metric_value, metric=name)) for name, title in metrics.items()]
    for number, organ in enumerate(told_apart(run.classes[:-1], 24) if run.segments else ()):
        measures.append((f"{organ} IoU", partial(class_iou, number=number)))
    if len(measures) % 2:
        measures.append(("accuracy", partial(metric_value, metric="accuracy")))
    rows = len(measures) // 2
    figure, axes = canvas(1.95 * rows, rows, 2, sharex=True, sharey=True)
    lines = {}
    for plot, (title, measure) in zip(axes, measures, strict=True):
        for split, split_colour in SPLIT_COLOURS.items():
            along = [(c.step, measure(c.metrics.get(split))) for c in run.record.checkpoints]
            if curve := [(step, 100 * found) for step, found in along if found is not None]:
                (lines[split],) = plot.plot(*zip(*curve, strict=True), "o-", color=split_colour)
        plot.axvline(run.record.reported_step, color="#888888", linestyle=":", linewidth=1)
        plot.set(title=f"{title} (%)", ylim=(-3, 103), xlabel="step")
        plot.grid(axis="y")
        plot.label_outer()
    if not lines:
        raise Unavailable("No labelled scans were held out.")
    legend(figure, ((line, split) for split, line in lines.items()))
    return figure


def predicted_shares(run: ReportedRun) -> Figure:
    checkpoints = run.record.checkpoints
    if not checkpoints:
        raise Unavailable("The run stored no checkpoints.")
    figure, (plot,) = canvas(2.6)
    shares = 100 * np.array([checkpoint.predicted_shares for checkpoint in checkpoints]).T
    positions, floors = range(len(checkpoints)), shares.cumsum(axis=0) - shares
    bars = [
        plot.bar(positions, share, bottom=floors[number], color=run.colours[number])[0]
        for number, share in enumerate(shares)
    ]
    plot.set_xticks(positions, [checkpoint.step for checkpoint in checkpoints])
    plot.set(xlabel="step", ylabel="share of the target's subset (%)", ylim=(0, 100))
    legend(figure, zip(bars, run.classes, strict=False))
    return figure


def domain_gap(run: ReportedRun) -> Figure:
    source, target = parts = run.outputs["source_val"], run.outputs["target_train"]
    is_target = np.repeat([False, True], [len(part.subset) for part in parts])

    def distance(*features: np.ndarray) -> float:
        return proxy_a_distance(np.concatenate(features), is_target)

    before = distance(source.initial_features, target.initial_features)
    after = distance(*(part.features[part.subset] for part in parts))
    along = list(map(distance, source.checkpoint_features, target.checkpoint_features))
    figure, (ends, plot) = canvas(2.6, 1, 2, sharey=True, width_ratios=(1, 2.4))
    bars = ends.bar(["before", "after"], [before, after], color=["#aaaaaa", colour(0)], width=0.6)
    ends.bar_label(bars, fmt="%.2f")
    ends.set(ylabel="proxy A-distance", ylim=(-0.05, 2.2), yticks=np.arange(0, 2.1, 0.5))
    steps = [0, *(checkpoint.step for checkpoint in run.record.checkpoints)]
    plot.plot(steps, [before, *along], "o-", color=colour(0))
    plot.set(xlabel="step")
    plot.grid(axis="y")
    return figure
