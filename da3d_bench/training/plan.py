"""From what a user asks for to a fully resolved run, with its id."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

from msgspec import Struct, structs
from safetensors.torch import save

from da3d_bench.data.clouds import PREPARED_POINTS, UNLABELLED, TaskData
from da3d_bench.data.splits import split
from da3d_bench.errors import Da3dError, UnsupportedError, unknown_name
from da3d_bench.model.weights import model_path, read_tensors, stored_lineage
from da3d_bench.ops.device import choose_device
from da3d_bench.plugin.backbone import Backbone
from da3d_bench.plugin.combined import load_method
from da3d_bench.plugin.encoder import Encoder
from da3d_bench.plugin.method import Method
from da3d_bench.plugin.objective import CLASSIFICATION, OBJECTIVES, Budget, Objective
from da3d_bench.plugin.registry import registry
from da3d_bench.results.protocol import (
    CUSTOM,
    PUBLISHED,
    departure,
    protocol_options,
    protocol_steps,
)
from da3d_bench.results.record import Code, Config, Fingerprints
from da3d_bench.training.identity import CORE_VERSION, digest, source_digest
from da3d_bench.training.option_router import OptionRouter
from da3d_bench.wording import counted, some_of

LIMITS = {
    "points": (64, PREPARED_POINTS),
    "steps": (1, 1_000_000),
    "batch_size": (2, 1024),
    "seed": (0, 2**32 - 1),
}


class Request(Struct, frozen=True, kw_only=True):
    """One run as a user asks for it. `None` leaves the choice to the budget or the task."""

    method: str
    backbone: str
    seed: int = 0
    budget: str | None = None
    steps: int | None = None
    points: int | None = None
    batch_size: int | None = None
    options: dict[str, Any] = {}
    selector: str | None = None
    holdout: bool = True
    init: str | None = None
    """The path of a model file, or of a run's folder, whose backbone weights to start from."""
    device: str | None = None
    variant: str = ""


class Plan(Struct, frozen=True, kw_only=True):
    id: str
    task: str
    method: str
    backbone: str
    seed: int
    config: Config
    overrides: dict[str, Any]
    variant: str
    code: Code
    data: Fingerprints
    init: str | None
    parent: "Plan | None"
    """The run whose trained network this one starts from."""
    labels_seen: str = ""
    """How target labels reach it from a model that it starts from, if they do."""
    departure: str = ""
    """A note on how it changes its task's published protocol, if it does."""

    @property
    def ancestry(self) -> list["Plan"]:
        """This plan and those that it starts from, the earliest first."""
        return [*(self.parent.ancestry if self.parent else []), self]

    def run_dir(self, out: Path) -> Path:
        folders = (self.task, self.backbone, self.method, f"seed{self.seed}-{self.id}")
        return out.joinpath(*map(_folder_name, folders))


def check_request(request: Request) -> None:
    """Everything that can be checked without the data."""
    router = OptionRouter(request.method, request.backbone)
    router.resolve(request.options)
    # Taken now, and cached: an edit made while the data loads is not the code that will run.
    plugins: list[type] = list(router.owners.values())
    for plugin in plugins:
        source_digest(plugin)
    if request.budget not in (None, *CLASSIFICATION.budgets):
        raise unknown_name("budget", str(request.budget), CLASSIFICATION.budgets)
    if request.selector not in (None, "last"):
        registry().load("selector", str(request.selector))
    check_limits(**{name: getattr(request, name) for name in LIMITS})


def check_limits(**values: int | None) -> None:
    for name, value in values.items():
        low, high = LIMITS[name]
        if value is not None and not (isinstance(value, int) and low <= value <= high):
            raise Da3dError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}.")


def plan_run(request: Request, data: TaskData) -> Plan:
    """Raises `UnsupportedError` if the method cannot work with this backbone or task."""
    check_request(request)
    method = load_method(request.method)
    backbone = registry().load("backbone", request.backbone)
    router = OptionRouter(request.method, request.backbone)
    objective, chosen = OBJECTIVES[data.objective], router.resolve(request.options)["backbone"]
    reason = skip_reason(method, backbone, chosen, objective, data.setting)
    if method.reads_target_labels and (data.target.labels == UNLABELLED).all():
        reason = "it needs a labelled target"
    if reason:
        raise UnsupportedError(
            f"{request.method} cannot run with {request.backbone} on {data.name}", reason
        )

    budget_name, budget = _budget(request, data)
    published = data.protocol if budget_name == PUBLISHED else None
    stated = dict(objective.recipe) | (protocol_options(published) if published else {})
    if issubclass(backbone, Encoder):
        # Smoothing asks for exact logits, which a linear classifier meets by fitting noise.
        stated.setdefault("label_smoothing", 0.0)
    defaults = {
        name if "." in name else f"training.{name}": value
        for name, value in stated.items()
        if "." not in name or router.accepts(name)
    }
    options = router.resolve(defaults | request.options)
    overrides = router.differences(options, router.resolve(defaults))
    selector = request.selector or (data.protocol.selector if data.protocol else "last")
    if options["training"]["patience"] and selector == "last":
        raise Da3dError("patience needs a score to watch. Add --selector source_val.")
    sizes = {k: getattr(request, k) or usual for k, usual in budget._asdict().items()}
    if issubclass(backbone, Encoder):
        sizes["points"] = backbone.points
    config = Config(
        budget=budget_name,
        **sizes,
        training=options["training"],
        method=options["method"],
        backbone=options["backbone"],
        selector=selector,
        holdout=request.holdout,
        init=_weights_digest(request.init) if request.init else None,
    )
    steps = range(budget.steps, budget.steps + 1)
    thinned = bool(data.target_shares)
    departs = departure(published, config, overrides, steps, thinned) if published else ""
    if departs:
        config = structs.replace(config, budget=CUSTOM)

    parent = None
    sources = [source_digest(cast(type, method))]
    if method.starts_from:
        parent = plan_run(with_method(request, method.starts_from), data)
        sources.append(parent.code.method)
    if selector != "last":
        sources.append(source_digest(registry().load("selector", selector)))
    code = Code(CORE_VERSION, digest(sources), source_digest(backbone))
    plan = Plan(
        id="",
        task=data.name,
        method=request.method,
        backbone=request.backbone,
        seed=request.seed,
        config=config,
        overrides=overrides,
        variant=request.variant,
        code=code,
        data=Fingerprints(data.source.fingerprint, data.target.fingerprint),
        init=request.init,
        parent=parent,
        labels_seen=_labels_seen(request.init, parent, data),
        departure=departs,
    )
    return reseeded(plan, data, request.seed)


def with_method(request: Request, method: str) -> Request:
    """The same request for another method, without the options that belong to its own."""
    router = OptionRouter(request.method, request.backbone)
    shared = {k: v for k, v in request.options.items() if router.find(k).owner != "method"}
    return structs.replace(request, method=method, options=shared, variant="")


def skip_reason(
    method: type[Method],
    backbone: type[Backbone],
    options: Mapping[str, object],
    objective: Objective,
    setting: str,
) -> str | None:
    """Why the method cannot work with the backbone under these options, if it cannot."""
    if objective.name not in method.objectives:
        return method.limitation or f"it is not made for {objective.name}"
    if issubclass(backbone, Encoder) and method.needs_points() and not objective.per_point:
        return "it edits points at every step, while a frozen encoder embeds each scan once"
    if options != backbone.resolve_options({}):
        # A method judges the backbone as it will be built, so these options become its defaults.
        backbone = type(backbone.__name__, (backbone,), dict(options))
    return objective.skip_reason(backbone) or method.skip_reason(backbone, setting)


def reseeded(plan: Plan, data: TaskData, seed: int) -> Plan:
    """The same plan for this seed, with the id that goes with it."""
    task = [data.name, data.objective, data.classes, data.setting, data.label_noise, data.protocol]
    run_id = digest([task, plan.method, plan.backbone, seed, plan.config, plan.code, plan.data])
    parent = reseeded(plan.parent, data, seed) if plan.parent else None
    return structs.replace(plan, id=run_id, seed=seed, parent=parent)


def _budget(request: Request, data: TaskData) -> tuple[str, Budget]:
    """The budget that the request starts from, before its own steps and points."""
    if request.budget is None and (protocol := data.protocol):
        batch_size, splits = request.batch_size or protocol.batch_size, split(data, request.seed)
        sizes = len(splits.source_train), len(splits.target_train)
        steps = protocol_steps(protocol, *sizes, batch_size)
        return PUBLISHED, Budget(protocol.points, steps, batch_size)
    name = request.budget or ("quick" if choose_device(request.device).type == "cpu" else "full")
    return name, OBJECTIVES[data.objective].budgets[name]


def _labels_seen(init: str | None, parent: Plan | None, data: TaskData) -> str:
    if parent and load_method(parent.method).reads_target_labels:
        return f"It starts from {parent.method}, which is trained on target labels"
    if init and (plants := stored_lineage(init).labelled_among(data.target)):
        return (
            f"The --init model was trained on the labels of {counted(len(plants), data.specimen)} "
            f"of this target ({some_of(sorted(plants), 3)})"
        )
    return parent.labels_seen if parent else ""


def _weights_digest(path: str) -> str:
    """Of the tensors alone, since a model's card can change while its weights do not."""
    tensors, _ = read_tensors(model_path(path))
    return hashlib.sha256(save(tensors)).hexdigest()[:12]


def _folder_name(name: str) -> str:
    """Valid on every system, Windows too."""
    safe = re.sub(r"[^A-Za-z0-9_+-]+", "_", name)[:64]
    return f"{safe}_" if re.fullmatch(r"(?i)con|prn|aux|nul|(com|lpt)\d", safe) else safe
