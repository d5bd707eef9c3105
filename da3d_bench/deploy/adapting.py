"""Fitting a saved model to a new scanner's unlabelled scans, without the source."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from da3d_bench.data.folders import Scans
from da3d_bench.deploy.destination import Destination
from da3d_bench.deploy.fitting import Schedule, fit
from da3d_bench.deploy.new_scans import NewScans
from da3d_bench.errors import Da3dError, UnsupportedError
from da3d_bench.model.kept_scans import KeptScans, unlabelled_draws
from da3d_bench.model.saved import SavedModel
from da3d_bench.plugin.combined import load_method
from da3d_bench.plugin.dataset import Notify, Progress, log_warning, no_progress
from da3d_bench.plugin.method import Method
from da3d_bench.plugin.recipe import Recipe
from da3d_bench.results.scores import COLLAPSED_SHARE
from da3d_bench.training.batches import Pool
from da3d_bench.training.option_router import OptionRouter


class CollapsedError(Da3dError):
    """Training left a model that gives nearly every scan one class."""


@dataclass(frozen=True)
class Adaptation:
    model: str
    method: str
    scans: int
    changed: int
    """The scans whose label changed."""
    before: dict[str, int]
    """How many scans were given each label."""
    after: dict[str, int]


def adapt(
    model: str | Path,
    scans: Scans,
    method: str,
    out: str | Path | None = None,
    *,
    steps: int = 300,
    options: Mapping[str, object] | None = None,
    seed: int = 0,
    device: str | None = None,
    force: bool = False,
    progress: Progress = no_progress,
    notify: Notify = log_warning,
    **data: Any,
) -> Adaptation:
    """Write the adapted model to `out`. On a `CollapsedError` nothing is written."""
    saved = SavedModel.open(model)
    card, destination = saved.card, Destination(out, method, force)
    plugin = _source_free(method, saved)
    router = OptionRouter(method, card.backbone)
    for key in options or {}:
        if router.find(key).owner == "backbone":
            raise Da3dError(f"{key} is an option of the backbone, which a saved model has fixed.")
    chosen = router.resolve(options or {})
    schedule = Schedule(steps, Recipe(**chosen["training"]), seed, device)

    new = NewScans.of(card, data, notify, progress)
    found = new.find(scans)
    clouds = new.clouds(new.with_plants(found) if plugin.uses_plant_ids else found)
    if len(clouds) < 2:
        raise Da3dError("Adapting needs the statistics of many scans. Give at least two.")
    before = saved.labels(clouds)
    fit(
        lambda setting: plugin(saved.network, setting, **chosen["method"]),
        card,
        Pool.unlabelled(clouds, np.arange(len(clouds)), seed),
        schedule,
        progress,
    )
    after = saved.labels(clouds)

    was, now = _counts(before, card.answers), _counts(after, card.answers)
    if label := _sole_label(now):
        raise CollapsedError(
            f"The predictions collapsed to one class: after {method}, {now[label]:,} of "
            f"{len(clouds):,} scans are {label} ({was[label]:,} before). No model was written. "
            "Check the up axis and the soil with `data show`, or try another method. If the "
            "scans really are of one class, keep the model as it is."
        )
    if label := _sole_label(was):
        notify(
            f"Before adapting, nearly every scan was {label}. If they really all are, {method} has "
            "split one class in error: keep the model as it was."
        )
    adapted = saved.after(f"adapt {method}").with_card(preparation=new.preparation)
    path = destination.save(adapted, KeptScans(unlabelled_draws(clouds, card.points)))
    return Adaptation(path, method, len(clouds), int((before != after).sum()), was, now)


def _source_free(name: str, saved: SavedModel) -> type[Method]:
    method = load_method(name)
    if method.uses_source:
        reason = "it needs labelled scans. Choose a source-free method, or use `run`"
    elif method.alters_network:
        reason = "it changes the network's layers. Use `run`"
    else:
        reason = method.skip_reason(type(saved.network.encoder), saved.card.setting) or ""
    if reason:
        raise UnsupportedError(f"{name} cannot adapt a saved {saved.card.backbone}", reason)
    return method


def _counts(labels: np.ndarray, names: tuple[str, ...]) -> dict[str, int]:
    return dict(zip(names, np.bincount(labels, minlength=len(names)).tolist(), strict=True))


def _sole_label(counts: dict[str, int]) -> str | None:
    least = COLLAPSED_SHARE * sum(counts.values())
    return next((name for name, count in counts.items() if count >= least), None)
