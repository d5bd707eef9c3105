"""Which figures a report holds, and what it says of each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from matplotlib.figure import Figure

from da3d_bench.errors import Da3dError
from da3d_bench.results.report import organs, predictions, training
from da3d_bench.results.report.analysis import ReportedRun


@dataclass(frozen=True)
class Section:
    draw: Callable[[ReportedRun], Figure]
    title: str
    caption: str
    without_labels: tuple[str, str] | None = None
    """The title and caption for an unlabelled target, where they differ."""


_NAMED = (
    f"The target's {{specimen}}s, or the {predictions.MOST_NAMED_PLANTS} lowest if there are more. "
    "Held-out ones are in bold, and n counts scans."
)
SECTIONS = (
    Section(
        training.scores,
        "Scores along the run",
        "On a fixed subset of each split. The dotted line is the reported checkpoint, which is "
        "never chosen on these target curves.",
    ),
    Section(training.losses, "Losses", "Each weighted term's mean since the last checkpoint."),
    Section(
        predictions.confusions, "Confusion matrices", "Scans, shaded by their share of the row."
    ),
    Section(
        training.predicted_shares,
        "Predicted classes",
        "On a fixed subset of target_train. If the target holds several classes, one colour alone "
        "means a collapse.",
    ),
    Section(predictions.tsne_by_domain, "Features by domain", "t-SNE. Aligned domains overlap."),
    Section(
        predictions.tsne_by_class,
        "Features by class",
        "The same t-SNE, by true class.",
        ("Features by class", "The same t-SNE. Target scans have their predicted class."),
    ),
    Section(
        training.domain_gap,
        "Domain gap",
        "Before the first step, and at the reported checkpoint. At 0 a linear classifier cannot "
        "tell source from target features; at 2 it always can. Few {specimen}s inflate it.",
    ),
    Section(
        predictions.calibration,
        "Calibration",
        "Points under the diagonal are overconfident. Larger points hold more scans.",
    ),
    Section(
        predictions.by_plant,
        "Accuracy by {specimen}",
        _NAMED,
        (
            "Confidence by {specimen}",
            f"{_NAMED} A bar is divided by the classes that its scans were given. Confidence is "
            "not accuracy.",
        ),
    ),
    Section(
        predictions.by_age,
        "Accuracy by age",
        "All target scans, by true class.",
        ("Confidence by age", "By predicted class. Confidence is not accuracy."),
    ),
    Section(
        predictions.mistakes,
        "Most confident mistakes",
        "Target scans as the network is given them, under their true class.",
        ("Least certain scans", "Check these first."),
    ),
)
_SHARED = {section.draw: section for section in SECTIONS}
_PICTURES = (
    "The last labelled scan of each, on 1,024 of its points. The mIoU is the plant's, over all of "
    "its scans. Held-out plants are in bold."
)
IOU_SECTIONS = (
    Section(organs.worst_plants, "The worst target plants", _PICTURES),
    Section(organs.best_plants, "The best target plants", _PICTURES),
    Section(predictions.by_plant, "mIoU by {specimen}", _NAMED),
)
PREDICTED_ORGANS = Section(
    organs.predicted_organs, "Predicted organs", "A few target scans, on 1,024 points of each."
)
POINT_SECTIONS = (
    *map(_SHARED.__getitem__, (training.scores, training.losses)),
    Section(
        predictions.confusions,
        "Confusion matrices",
        "The share of each true organ's points that is given each organ.",
    ),
    Section(
        training.predicted_shares,
        "Predicted shares",
        "On a fixed subset of target_train. Most of a plant is usually leaf. An organ that "
        "vanishes means a collapse.",
    ),
    Section(
        predictions.tsne_by_domain,
        "Features by domain",
        "t-SNE of a few points of each scan. Aligned domains overlap.",
    ),
    Section(
        predictions.tsne_by_class,
        "Features by organ",
        "The same t-SNE, by true organ.",
        ("Features by organ", "The same t-SNE. Target points have their predicted organ."),
    ),
    _SHARED[training.domain_gap],
    Section(
        predictions.calibration,
        "Calibration",
        "On a few points of each scan. Dots under the diagonal are overconfident, and larger dots "
        "hold more points.",
    ),
)
FIGURE_NAMES = {
    section.draw.__name__
    for section in (*SECTIONS, *IOU_SECTIONS, PREDICTED_ORGANS, *POINT_SECTIONS)
}


def sections_of(runs: Sequence[ReportedRun]) -> tuple[Section, ...]:
    if len({run.segments for run in runs}) > 1:
        raise Da3dError(
            "One of these runs classifies scans and the other segments them, so their figures do "
            "not match. Make a report for each."
        )
    if not runs[0].segments:
        return SECTIONS
    labelled = [run.labelled for run in runs]
    return (
        *IOU_SECTIONS * any(labelled),
        *[PREDICTED_ORGANS] * (not all(labelled)),
        *POINT_SECTIONS,
    )
