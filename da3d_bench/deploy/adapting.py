"""Fitting a saved model to a new scanner's unlabelled scans, without the source."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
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
from da3d_bench.plugin.objective import OBJECTIVES
from da3d_bench.plugin.recipe import Recipe
from da3d_bench.results.scores import COLLAPSED_SHARE
from da3d_bench.training.batches import Pool
from da3d_bench.training.option_router import OptionRouter
from da3d_bench.training.plan import skip_reason
from da3d_bench.wording import folded

# An organ has vanished if its share of the points falls from the first of these to the second.
PRESENT_SHARE, VANISHED_SHARE = 0.01, 0.001
_ADVICE = (
    "No model was written. Check the up axis and the soil with `data show`, or try another method."
)


class CollapsedError(Da3dError):
    """Training left a model that gives nearly every scan one class, or has lost an organ."""


@dataclass(frozen=True)
class Adaptation:
    model: str
    method: str
    scans: int
    changed: float
    """How many scans changed their label. For a segmenter, all three are shares of the points."""
    before: dict[str, float]
    """How many scans were given each label."""
    after: dict[str, float]
    objective: str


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
    recipe = {f"training.{key}": value for key, value in OBJECTIVES[card.objective].recipe.items()}
    chosen = router.resolve({**recipe, **(options or {})})
    schedule = Schedule(steps, Recipe(**chosen["training"]), seed, device)

    new = NewScans.of(card, data, notify, progress)
    found = new.find(scans)
    clouds = new.clouds(new.with_plants(found) if plugin.uses_plant_ids else found)
    if len(clouds) < 2:
        raise Da3dError("Adapting needs the statistics of many scans. Give at least two.")
    before = saved.labels(clouds)
    trained = fit(
        lambda setting: plugin(saved.network, setting, **chosen["method"]),
        card,
        Pool.unlabelled(clouds, np.arange(len(clouds)), seed),
        schedule,
        progress,
    )
    adapted = replace(saved, network=trained.reported_network())
    after = adapted.labels(clouds)

    changed: float = int((before != after).sum())
    was, now = _counts(before, card.answers), _counts(after, card.answers)
    if card.segments:
        changed /= len(before)
        was, now = ({name: n / len(before) for name, n in of.items()} for of in (was, now))
        _check_organs(was, now, method)
    else:
        _check_classes(was, now, method, notify)
    adapted = adapted.after(f"adapt {method}").with_card(preparation=new.preparation)
    path = destination.save(adapted, KeptScans(unlabelled_draws(clouds, card.points)))
    return Adaptation(path, method, len(clouds), changed, was, now, card.objective)


def _check_classes(
    was: dict[str, float], now: dict[str, float], method: str, notify: Notify
) -> None:
    if label := _sole_label(now):
        raise CollapsedError(
            f"The predictions collapsed to one class: after {method}, {now[label]:,} of "
            f"{sum(now.values()):,} scans are {label} ({was[label]:,} before). {_ADVICE} If the "
            "scans really are of one class, keep the model as it is."
        )
    if label := _sole_label(was):
        notify(
            f"Before adapting, nearly every scan was {label}. If they really all are, {method} has "
            "split one class in error: keep the model as it was."
        )


def _check_organs(was: dict[str, float], now: dict[str, float], method: str) -> None:
    """Most of a plant is leaf, so one large share is no sign of a collapse. Nor need
    there be any ground."""
    absent = [organ for organ, share in now.items() if share < VANISHED_SHARE]
    one_is_left = len(absent) == len(now) - 1
    for organ in absent:
        if one_is_left or (was[organ] >= PRESENT_SHARE and folded(organ) != "ground"):
            raise CollapsedError(
                f"The predictions collapsed: after {method}, {now[organ]:.1%} of the points are "
                f"{organ} ({was[organ]:.1%} before). {_ADVICE}"
            )


def _source_free(name: str, saved: SavedModel) -> type[Method]:
    method, card = load_method(name), saved.card
    if method.uses_source:
        reason = "it needs labelled scans. Choose a source-free method, or use `run`"
    elif method.alters_network:
        reason = "it changes the network's layers. Use `run`"
    else:
        backbone, objective = type(saved.network.encoder), OBJECTIVES[card.objective]
        reason = skip_reason(method, backbone, card.backbone_options, objective, card.setting) or ""
    if reason:
        raise UnsupportedError(f"{name} cannot adapt a saved {card.backbone}", reason)
    return method


def _counts(labels: np.ndarray, names: tuple[str, ...]) -> dict[str, float]:
    return dict(zip(names, np.bincount(labels, minlength=len(names)).tolist(), strict=True))


def _sole_label(counts: dict[str, float]) -> str | None:
    least = COLLAPSED_SHARE * sum(counts.values())
    return next((name for name, count in counts.items() if count >= least), None)
