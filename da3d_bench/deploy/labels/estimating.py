"""A model's accuracy from a few labels, with an interval that counts plants and not scans."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import structs
from scipy.special import betaincinv

from da3d_bench.deploy.labels.reading import read_labelled
from da3d_bench.deploy.model import load_model
from da3d_bench.deploy.new_scans import NewScans
from da3d_bench.errors import Da3dError
from da3d_bench.model.card import ModelCard
from da3d_bench.model.lineage import SpentLabels
from da3d_bench.model.runtimes import is_onnx
from da3d_bench.plugin.dataset import Notify, Progress, log_warning, no_progress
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
    device: str | None = None,
    progress: Progress = no_progress,
    notify: Notify = log_warning,
    **data: Any,
) -> Estimate:
    """Score the model on the labelled scans, and note their plants in its card."""
    (member,) = load_model(model, device=device).members
    card, names, lineage = member.card, member.card.answers, member.card.lineage
    new = NewScans.for_classifier("labels", card, data, notify, progress)
    trained_on = lineage.trained_on + SpentLabels(signatures=lineage.source.signatures)
    labelled = read_labelled(new, scans, labels, names, trained_on, "to train this model")
    truth, plants = labelled.labels, np.array(labelled.plants)
    right = card.decide(member.shares(labelled)) == truth
    present = np.unique(truth)
    if lacking := [name for number, name in enumerate(names) if number not in present]:
        notify(f"No scan is labelled {' or '.join(lacking)}, so this says nothing about that.")

    spent = lineage.estimated_on + SpentLabels.of(labelled.plants, labelled.signatures)
    if spent != lineage.estimated_on and not is_onnx(member.path):
        noted = structs.replace(lineage, estimated_on=spent)
        _rewrite_card(member.path, structs.replace(card, lineage=noted))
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
    from da3d_bench.model.weights import rewrite_card

    try:
        rewrite_card(path, card)
    except Da3dError as error:
        raise Da3dError(
            f"Cannot note the plants in {path}, which is what keeps them out of fine-tuning. "
            "Copy the model to a writable folder."
        ) from error
