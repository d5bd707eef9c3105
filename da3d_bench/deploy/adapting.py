"""Fitting a saved model to a new scanner's unlabelled scans, without the source."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from da3d_bench.data.clouds import CloudSet, evaluation_draw
from da3d_bench.data.folders import Scans
from da3d_bench.deploy.destination import Destination
from da3d_bench.deploy.fitting import Schedule, familiar_with, fit
from da3d_bench.deploy.new_scans import NewScans
from da3d_bench.errors import Da3dError, UnsupportedError
from da3d_bench.model.decisions import probabilities
from da3d_bench.model.inference import infer
from da3d_bench.model.kept_scans import KeptScans, unlabelled_draws
from da3d_bench.model.saved import SavedModel
from da3d_bench.plugin.combined import load_method
from da3d_bench.plugin.dataset import Notify, Progress, log_warning, no_progress
from da3d_bench.plugin.method import Method
from da3d_bench.plugin.objective import OBJECTIVES
from da3d_bench.plugin.recipe import Recipe
from da3d_bench.results.changes import MOST_ROWS, Change, Labelling, Unadapted, describe, tally
from da3d_bench.training.batches import Pool
from da3d_bench.training.familiarity import features_of
from da3d_bench.training.option_router import OptionRouter
from da3d_bench.training.plan import skip_reason

FEWEST_JUDGED_POINTS = 16


class WorseModelError(Da3dError):
    """The adapted model looks worse than the one that it was made from, and was not saved."""


@dataclass(frozen=True)
class Adaptation(Change):
    model: str
    method: str
    scans: int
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
    accept_worse: bool = False,
    progress: Progress = no_progress,
    notify: Notify = log_warning,
    **data: Any,
) -> Adaptation:
    """Write the adapted model to `out`. `force` lets it replace a file there.

    A model that looks worse than the old one raises `WorseModelError`, unless `accept_worse`.
    """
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
    clouds = new.clouds(new.with_plants(found, ask=plugin.uses_plant_ids))
    if len(clouds) < 2:
        raise Da3dError("Adapting needs the statistics of many scans. Give at least two.")
    before, features = _judged_rows(saved, clouds)
    owners = (clouds.names, clouds.blind_plants or clouds.plants)
    names, plants = (np.repeat(each, len(features) // len(clouds)) for each in owners)
    unadapted = Unadapted(before, features, names, plants, card.answers, card.segments)
    every_point = saved.labels(clouds) if card.segments else None
    trained = fit(
        lambda setting: plugin(saved.network, setting, **chosen["method"]),
        card,
        Pool.unlabelled(clouds, np.arange(len(clouds)), seed),
        schedule,
        progress,
    )
    adapted = replace(saved, network=trained.reported_network())
    change = unadapted.change_to(_judged_rows(adapted, clouds)[0])
    if every_point is not None:
        labels = every_point, adapted.labels(clouds)
        was, now = (tally(each, card.answers, segments=True) for each in labels)
        change = replace(change, before=was, after=now, changed=float(np.not_equal(*labels).mean()))
    if change.outlook in ("worse", "collapsed") and not accept_worse:
        form = ".1%" if card.segments else ","
        moves = (f"{k} {n:{form}} → {change.after[k]:{form}}" for k, n in change.before.items())
        raise WorseModelError(
            f"Before and after: {', '.join(moves)}. {describe(change, method, card.segments)}\n"
            f"No model was written. Keep {model} as it is, or try another method. To save it all "
            f"the same, add --accept-worse. Changed scans: {', '.join(change.disputed) or 'none'}."
        )
    adapted = adapted.after(f"adapt {method}").with_card(preparation=new.preparation)
    adapted = familiar_with(adapted, clouds)
    path = destination.save(adapted, KeptScans(unlabelled_draws(clouds, card.points)))
    return Adaptation(
        **vars(change), model=path, method=method, scans=len(clouds), objective=card.objective
    )


def _judged_rows(saved: SavedModel, clouds: CloudSet) -> tuple[Labelling, np.ndarray]:
    """The answers and features of each scan, or of its first few points, which are a sample."""
    card = saved.card
    features: list[np.ndarray] = []
    logits: list[np.ndarray] = []
    kept = max(FEWEST_JUDGED_POINTS, MOST_ROWS // len(clouds))
    for cloud in clouds:
        rows = infer(saved.network, torch.from_numpy(evaluation_draw(cloud, card.points))[None])
        for stored, own in zip((features, logits), rows, strict=True):
            stored.append(own[:kept].cpu().numpy().copy())
    if not np.isfinite(logits).all():
        raise Da3dError(f"The outputs of {saved.path} are not finite on these scans.")
    shares = probabilities(np.concatenate(logits))
    from_known = None
    if card.known:
        from_known = card.known.distances(features_of(saved.network, clouds, card.points))
    return Labelling(card.decide(shares, from_known), shares), np.concatenate(features)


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
