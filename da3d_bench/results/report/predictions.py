"""Figures of what the reported checkpoint does."""

from pathlib import PurePosixPath

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from da3d_bench.model.decisions import probabilities
from da3d_bench.results.report import analysis
from da3d_bench.results.report.analysis import ReportedRun, Unavailable, confidences, means_by
from da3d_bench.results.report.style import SPLIT_COLOURS, canvas, colour, legend, told_apart
from da3d_bench.results.scores import confusion

MOST_NAMED_PLANTS = 30
MOST_AGES = 20
MOST_COUNTED_CLASSES = 12
CLOUDS_SHOWN = 8


def confusions(run: ReportedRun) -> Figure:
    scored = {split: scores for split, scores in run.record.metrics.items() if scores}
    if not scored:
        raise Unavailable("No labelled scans were held out.")
    size = len(run.classes) - (run.record.task_info.setting != "open")
    if size <= 4:
        figure, axes = canvas(2.5, 1, len(scored), sharey=True)
    else:
        figure, axes = canvas(4.4 * len(scored), len(scored))
    for plot, (split, scores) in zip(axes, scored.items(), strict=True):
        matrix = confusion(scores, size)
        shares = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1)
        plot.imshow(shares, cmap="Greens", vmin=0, vmax=1.15)
        names = told_apart(run.classes[: len(matrix)], 16)
        plot.set_xticks(range(len(names)), names, rotation=35, ha="right", rotation_mode="anchor")
        plot.set_yticks(range(len(names)), names)
        plot.set(title=split, xlabel="predicted")
        for (true, given), count in np.ndenumerate(matrix) if size <= MOST_COUNTED_CLASSES else ():
            ink = "white" if shares[true, given] > 0.7 else "black"
            # A split has too many points for their counts to fit.
            text = f"{shares[true, given]:.0%}" * int(matrix[true].any()) if run.segments else count
            plot.text(given, true, text, ha="center", va="center", color=ink)
    axes[0].set(ylabel="true")
    return figure


def tsne_by_domain(run: ReportedRun) -> Figure:
    colours = [SPLIT_COLOURS["source_val"], SPLIT_COLOURS["target_test"]]
    return _embedding(run, run.embedding.is_target.astype(int), ["source", "target"], colours)


def tsne_by_class(run: ReportedRun) -> Figure:
    return _embedding(run, run.embedding.classes, run.classes, run.colours)


def calibration(run: ReportedRun) -> Figure:
    parts = {split: part for split, part in run.outputs.items() if len(part.labels)}
    figure, (diagram, histogram) = canvas(2.9, 1, 2)
    diagram.plot([0, 1], [0, 1], ":", color="#888888", linewidth=1)
    runs = []
    for split, part in parts.items():
        confidence, ink, name = confidences(part.logits), SPLIT_COLOURS[split], split
        if (known := part.labels >= 0).any():
            right = part.logits.argmax(1) == part.labels
            bins, error = analysis.reliability(confidence[known], right[known])
            diagram.plot(*bins[:2], color=ink, linewidth=1)
            diagram.scatter(*bins[:2], s=8 + 70 * bins[2], color=ink)
            name = f"{split}, ECE {error:.2f}"
        weights = np.full(len(confidence), 100 / len(confidence))
        histogram.hist(
            confidence, 20, range=(0, 1), weights=weights, histtype="step", color=ink, lw=1.4
        )
        runs.append((Patch(color=ink), name))
    diagram.set(xlabel="confidence", ylabel="accuracy")
    histogram.set(xlabel="confidence", ylabel=f"share of {run.rows} (%)")
    if not any(run.record.metrics.values()):
        diagram.text(0.5, 0.2, "no labels", ha="center")
    legend(figure, runs)
    return figure


def by_plant(run: ReportedRun) -> Figure:
    if run.segments:
        if not run.plant_ious:
            raise Unavailable("This needs a target with labels.")
        measure, plants = "mIoU (%)", np.array(list(run.plant_ious))
        means, scans = (np.array(list(run.plant_ious.values())) * (100, 1)).T
    else:
        measure, values, classes = _per_scan(run)
        owners = run.target("plants")
        plants, (means,), scans = means_by(owners, values)
    order = np.argsort(-means, kind="stable")[-MOST_NAMED_PLANTS:]
    figure, (plot,) = canvas(max(2.6, 0.9 + 0.16 * len(order)))
    held_out = set(run.record.splits["target_test"])
    keys: dict = {}
    for row, n in enumerate(order):
        own = np.zeros(1, int) if run.segments else classes[owners == plants[n]]
        numbers, counts = np.unique(own, return_counts=True)
        widths = means[n] * counts / len(own)
        bars = plot.barh(
            row, widths, left=widths.cumsum() - widths, color=list(map(colour, numbers))
        )
        keys |= dict(zip(numbers, bars, strict=True))
        plot.text(means[n], row, f" n = {scans[n]:.0f}", va="center", fontsize=7, color="#555555")
    if not run.segments:
        legend(figure, ((keys[number], run.classes[number]) for number in sorted(keys)))
    if len(order) < len(plants):
        plot.set_title(f"the {len(order)} lowest of {len(plants):,}")
    plot.set_yticks(range(len(order)), told_apart(plants[order], 32), fontsize=7)
    for tick, n in zip(plot.get_yticklabels(), order, strict=True):
        tick.set_fontweight("bold" if plants[n] in held_out else "normal")
    plot.set(xlabel=measure, xlim=(0, 113), xticks=range(0, 101, 20), ylim=(len(order), -1))
    return figure


def by_age(run: ReportedRun) -> Figure:
    measure, values, classes = _per_scan(run)
    days = run.target("days")
    if not (known := np.isfinite(days)).any():
        raise Unavailable("The target's scans have no known age.")
    if len(np.unique(days[known])) > MOST_AGES:
        width = np.ptp(days[known]) / MOST_AGES
        days = (days / width).round() * width
    figure, (plot,) = canvas(2.6)
    runs = []
    for number in np.unique(classes[known]):
        chosen = known & (classes == number)
        ages, (means,), _ = means_by(days[chosen], values[chosen])
        runs.append((plot.plot(ages, means, "o-", color=colour(number))[0], run.classes[number]))
    plot.set(xlabel="day", ylabel=measure, ylim=(-3, 103))
    plot.locator_params(axis="x", integer=True)
    plot.grid(axis="y")
    legend(figure, runs)
    return figure


def mistakes(run: ReportedRun) -> Figure:
    found = [
        (probabilities(part.logits[scan]).max(), part, scan, cloud)
        for part in run.targets
        for scan, cloud in zip(part.mistakes, part.mistake_clouds, strict=True)
    ]
    if not found:
        raise Unavailable("The run made no mistake on the target.")
    found = sorted(found, key=lambda item: item[0], reverse=run.labelled)[:CLOUDS_SHOWN]
    rows = -(-len(found) // 4)
    figure, axes = canvas(2.3 * rows, rows, 4)
    for plot in axes:
        plot.axis("off")
    classes = told_apart(run.classes, 20)
    files = told_apart((PurePosixPath(part.names[scan]).name for _, part, scan, _ in found), 26)
    for plot, name, (confidence, part, scan, cloud) in zip(axes, files, found, strict=False):
        # Seen from the side and a little from above, so that soil shows as a disc.
        x, y, z = cloud[np.argsort(-cloud[:, 1])].T
        plot.scatter(x, 0.95 * z + 0.3 * y, c=z, s=1, lw=0, cmap="viridis", rasterized=True)
        plot.set(xlim=(-1, 1), ylim=(-1.3, 1), aspect="equal")
        true = f"{classes[part.labels[scan]]}\n" if run.labelled else ""
        called = classes[part.predicted[scan]]
        plot.set_title(f"{true}{confidence:.0%} sure it is\n{called}", fontsize=7)
        plot.text(0, -1.05, name, ha="center", va="top", fontsize=5.5, color="#555555")
    return figure


def _embedding(
    run: ReportedRun, groups: np.ndarray, names: list[str], colours: list[str]
) -> Figure:
    figure, (plot,) = canvas(3.8)
    places, is_target = run.embedding.places, run.embedding.is_target
    for side, marker in ((~is_target, "o"), (is_target, "^")):
        inks = [colours[group] for group in groups[side]]
        plot.scatter(*places[side].T, c=inks or None, marker=marker, s=20, alpha=0.8, lw=0)
    plot.set(xticks=[], yticks=[], xlabel="● held-out source    ▲ target")
    legend(figure, ((Patch(color=colours[group]), names[group]) for group in np.unique(groups)))
    return figure


def _per_scan(run: ReportedRun) -> tuple[str, np.ndarray, np.ndarray]:
    """A measure's name, its value for each target scan, and the class to file the scan under."""
    predicted, labels = run.target("predicted"), run.target("labels")
    if run.labelled:
        return "accuracy (%)", 100.0 * (predicted == labels), labels
    return "mean confidence (%)", 100 * confidences(run.target("logits")), predicted
