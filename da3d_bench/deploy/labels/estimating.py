"""A model's accuracy from a few labels, with an interval that counts plants and not scans."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec import structs
from scipy.special import betaincinv

from da3d_bench.data.domains import no_progress
from da3d_bench.deploy.labels.reading import LabelSource, read_labelled
from da3d_bench.deploy.labels.spent import spend
from da3d_bench.deploy.model import labels_from, load_model, warn
from da3d_bench.deploy.scans import Notify, turned
from da3d_bench.errors import Da3dError
from da3d_bench.model.card import ModelCard, card_metadata
from da3d_bench.model.runtimes import is_onnx
from da3d_bench.plugin.dataset import Progress
from da3d_bench.results.scores import UNKNOWN
from da3d_bench.results.statistics import ALPHA


@dataclass(frozen=True)
class Interval:
    value: float
    low: float
    high: float
    plants: int
    scans: int


@dataclass(frozen=True)
class Estimate:
    accuracy: Interval
    """The mean over plants of the share of each one's scans that is right."""
    balanced_accuracy: Interval
    """The mean of `classes`."""
    classes: dict[str, Interval]
    """The accuracy within each class that has labels."""


def estimate(
    model: str | Path,
    scans: str | Path,
    labels: str | Path,
    *,
    up: str | None = None,
    plant_pattern: str | None = None,
    device: str | None = None,
    progress: Progress = no_progress,
    notify: Notify = warn,
) -> Estimate:
    """Score the model on the labelled scans, and note their plants in its card."""
    loaded = load_model(model, device=device)
    card, path = loaded.card, loaded.members[0].path
    names = (*card.classes, *[UNKNOWN] * (card.setting == "open"))
    labelled = read_labelled(
        LabelSource(scans, labels, plant_pattern, progress, notify),
        structs.replace(card, preparation=turned(card.preparation, up)),
        names,
        card.trained_on,
        "to train this model",
    )
    truth, plants = labelled.labels, np.array(labelled.plants)
    right = labels_from(loaded.shares(labelled.clouds), card) == truth
    present = np.unique(truth)
    if lacking := [name for number, name in enumerate(names) if number not in present]:
        notify(f"No scan is labelled {' or '.join(lacking)}, so this says nothing about that.")

    spent = spend(card.estimated_on, labelled.plants, labelled.signatures)
    if spent != card.estimated_on and not is_onnx(path):
        _rewrite_card(path, structs.replace(card, estimated_on=spent))
    return Estimate(
        interval(right, plants, np.zeros_like(truth)),
        interval(right, plants, truth),
        {names[c]: interval(*(of[truth == c] for of in (right, plants, truth))) for c in present},
    )


def interval(right: np.ndarray, plants: np.ndarray, strata: np.ndarray) -> Interval:
    """The mean over strata of the mean over plants, with Clopper and Pearson's 95% interval.

    It takes each plant as one trial, as if its scans were all right or all wrong together. With
    unequal weights, the number of trials is Kish's effective one.
    """
    numbers = np.unique(plants, return_inverse=True)[1]
    weights = np.zeros(len(right))
    for stratum in np.unique(strata):
        members = numbers[strata == stratum]
        weights[strata == stratum] = 1 / np.bincount(members)[members] / len(set(members))
    weights /= weights.sum()
    trials = 1 / (np.bincount(numbers, weights) ** 2).sum()
    hits, misses = trials * weights[right].sum(), trials * weights[~right].sum()
    low = betaincinv(hits, misses + 1, ALPHA / 2) if hits else 0
    high = betaincinv(hits + 1, misses, 1 - ALPHA / 2) if misses else 1
    value = hits / (hits + misses)
    return Interval(float(value), float(low), float(high), len(set(numbers)), len(right))


def _rewrite_card(path: Path, card: ModelCard) -> None:
    from da3d_bench.model.weights import read_tensors, write_tensors

    tensors, metadata = read_tensors(path)
    try:
        write_tensors(path.resolve(), tensors, metadata | card_metadata(card))
    except Da3dError as error:
        raise Da3dError(
            f"Cannot note the plants in {path}, which is what keeps them out of fine-tuning. "
            "Copy the model to a writable folder."
        ) from error
