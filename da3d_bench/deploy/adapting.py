"""Fitting a saved model to a new scanner's unlabelled scans, without the source."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from da3d_bench.data.domains import no_progress
from da3d_bench.deploy.fitting import Schedule, fit
from da3d_bench.deploy.model import warn
from da3d_bench.deploy.saved import Saved
from da3d_bench.deploy.scans import Notify, Scans, find_scans, prepare_all, with_plants
from da3d_bench.errors import Da3dError, UnsupportedError
from da3d_bench.model.kept_scans import KeptScans, unlabelled_draws
from da3d_bench.plugin.combined import load_method
from da3d_bench.plugin.dataset import Progress
from da3d_bench.plugin.method import Method
from da3d_bench.plugin.recipe import Recipe
from da3d_bench.results.scores import COLLAPSED_SHARE, UNKNOWN
from da3d_bench.training.option_router import OptionRouter
from da3d_bench.training.plan import BUDGETS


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
    out: str | Path,
    *,
    up: str | None = None,
    steps: int = BUDGETS["quick"].steps,
    options: Mapping[str, object] | None = None,
    seed: int = 0,
    device: str | None = None,
    progress: Progress = no_progress,
    notify: Notify = warn,
) -> Adaptation:
    """Write the adapted model to `out`. On a `CollapsedError` nothing is written."""
    saved = Saved.open(model, up)
    card, path = saved.card, saved.heir_path(out)
    plugin = _source_free(method, saved)
    router = OptionRouter(method, card.backbone)
    for key in options or {}:
        if router.find(key).owner == "backbone":
            raise Da3dError(f"{key} is an option of the backbone, which a saved model has fixed.")
    chosen = router.resolve(options or {})
    schedule = Schedule(steps, Recipe(**chosen["training"]), seed, device)

    found = with_plants(find_scans(scans, notify), card.classes, None)
    clouds = prepare_all(found, card.preparation, progress)
    if len(clouds) < 2:
        raise Da3dError("Adapting needs the statistics of many scans. Give at least two.")
    before = saved.labels(clouds)
    fit(
        lambda setting: plugin(saved.network, setting, **chosen["method"]),
        card,
        clouds,
        schedule,
        progress,
        plants=[str(scan.plant) for scan in found],
    )
    after = saved.labels(clouds)

    names = (*card.classes, *[UNKNOWN] * (card.setting == "open"))
    was, now = _counts(before, names), _counts(after, names)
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
    saved.after(f"adapt {method}").save(path, KeptScans(unlabelled_draws(clouds, card.points)))
    return Adaptation(str(path), method, len(clouds), int((before != after).sum()), was, now)


def _source_free(name: str, saved: Saved) -> type[Method]:
    method = load_method(name)
    if method.uses_source:
        reason = "it needs labelled scans. Choose adabn, tent or shot, or use `run`"
    elif method.alters_network:
        reason = "it changes the network's layers. Use `run`"
    else:
        reason = method.skip_reason(type(saved.network.backbone), saved.card.setting) or ""
    if reason:
        raise UnsupportedError(f"{name} cannot adapt a saved {saved.card.backbone}: {reason}.")
    return method


def _counts(labels: np.ndarray, names: tuple[str, ...]) -> dict[str, int]:
    return dict(zip(names, np.bincount(labels, minlength=len(names)).tolist(), strict=True))


def _sole_label(counts: dict[str, int]) -> str | None:
    least = COLLAPSED_SHARE * sum(counts.values())
    return next((name for name, count in counts.items() if count >= least), None)
