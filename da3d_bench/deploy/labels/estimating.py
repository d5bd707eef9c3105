"""A model's accuracy from a few labels, with an interval that counts plants and not scans."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import structs
from scipy.special import bdtr, betaincinv

from da3d_bench.deploy.labels.reading import read_labelled
from da3d_bench.deploy.model import load_model
from da3d_bench.deploy.new_scans import NewScans
from da3d_bench.errors import Da3dError
from da3d_bench.model.card import ModelCard
from da3d_bench.model.lineage import SpentLabels
from da3d_bench.model.runtimes import is_onnx
from da3d_bench.plugin.dataset import Notify, Progress, log_warning, no_progress
from da3d_bench.results.statistics import ALPHA, holm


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


@dataclass(frozen=True)
class Compared:
    """One of several models, against the best of them on the same plants."""

    model: str
    estimate: Estimate
    better_on: int
    worse_on: int
    """The number of plants on which fewer of its answers are right."""
    p_value: float
    """Of the two-sided sign test on those two counts, with Holm's correction."""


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
    ((found, _),) = _estimates([model], scans, labels, device, (data, notify, progress))
    return found


def compare(
    models: Sequence[str | Path],
    scans: str | Path,
    labels: str | Path,
    *,
    device: str | None = None,
    progress: Progress = no_progress,
    notify: Notify = log_warning,
    **data: Any,
) -> list[Compared]:
    """Estimate each model on the plants that none was trained on. The most accurate comes first,
    and of equals, the one that was given first."""
    judged = _estimates(models, scans, labels, device, (data, cache(notify), progress))
    estimates, by_plant = zip(*judged, strict=True)
    order = np.argsort([-round(each.accuracy.value, 9) for each in estimates], kind="stable")
    leads = np.array(by_plant)[order] - by_plant[order[0]]
    better, worse = (leads > 0).sum(axis=1), (leads < 0).sum(axis=1)
    chances = 2 * bdtr(np.minimum(better, worse), better + worse, 0.5)
    p_values = [1.0, *holm(chances[1:]).tolist()]
    return [
        Compared(str(models[at]), estimates[at], int(better[n]), int(worse[n]), p_values[n])
        for n, at in enumerate(order)
    ]


def _estimates(
    models: Sequence[str | Path],
    scans: str | Path,
    labels: str | Path,
    device: str | None,
    reading: tuple[dict[str, Any], Notify, Progress],
) -> Iterator[tuple[Estimate, np.ndarray]]:
    """Each model's estimate, and its accuracy on each plant."""
    members, barred = load_model(*models, device=device).members, SpentLabels()
    for lineage in (member.card.lineage for member in members):
        barred += lineage.trained_on + SpentLabels(signatures=lineage.source.signatures)
    why = "to train this model" if len(members) == 1 else "to train one of these models"
    for member in members:
        card, names, lineage = member.card, member.card.answers, member.card.lineage
        new = NewScans.for_classifier("labels", card, *reading)
        labelled = read_labelled(new, scans, labels, names, barred, why)
        truth, plants = labelled.labels, np.unique(labelled.plants, return_inverse=True)[1]
        right = member.labels(labelled) == truth
        present = np.unique(truth)
        if lacking := " or ".join(name for at, name in enumerate(names) if at not in present):
            new.notify(f"No scan is labelled {lacking}, so this says nothing about that.")

        spent = lineage.estimated_on + SpentLabels.of(labelled.plants, labelled.signatures)
        if spent != lineage.estimated_on and not is_onnx(member.path):
            noted = structs.replace(lineage, estimated_on=spent)
            _rewrite_card(member.path, structs.replace(card, lineage=noted))
        parts = right, plants, truth
        classes = {names[c]: interval(*(of[truth == c] for of in parts)) for c in present}
        found = Estimate(interval(right, plants, np.zeros_like(truth)), interval(*parts), classes)
        yield found, np.bincount(plants, right) / np.bincount(plants)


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
