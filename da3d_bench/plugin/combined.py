"""Methods made from other methods."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, ClassVar, TypeVar

from torch import Tensor, nn

from da3d_bench.errors import Da3dError
from da3d_bench.plugin.backbone import Backbone, Network
from da3d_bench.plugin.batch import Batch, Outputs, SourcePool, TargetPool
from da3d_bench.plugin.method import Edit, Losses, Method, View
from da3d_bench.plugin.options import Option
from da3d_bench.plugin.registry import registry

T = TypeVar("T")

_STEP_HOOKS = ("transform", "views", "forward", "source_loss", "losses", "step", "after_step")
_TRUE_IF_ANY = ("uses_target", "predicts_unknown", "alters_network", "uses_plant_ids")
_TRANSFORM_ORDERS = ("first", "any", "last")
_MUST_AGREE = ("uses_source", "starts_from", "reads_target_labels")


class Combined(Method):
    """Adds up the losses of its `parts` over one pass. Their options are `part.option`."""

    parts: ClassVar[Mapping[str, type[Method]]]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        _check_compatible(cls.parts)
        parts = list(cls.parts.values())
        for flag in _TRUE_IF_ANY:
            setattr(cls, flag, any(getattr(part, flag) for part in parts))
        for flag in _MUST_AGREE:
            setattr(cls, flag, getattr(parts[0], flag))
        cls.objectives = tuple(o for o in cls.objectives if all(o in p.objectives for p in parts))
        limits = (
            f"in {name}, {part.limitation}" for name, part in cls.parts.items() if part.limitation
        )
        cls.limitation = vars(cls).get("limitation") or "; ".join(limits)
        orders = {part.transform_order for part in parts}
        cls.transform_order = (
            "last" if "last" in orders else "first" if "first" in orders else "any"
        )
        if not any(_overrides(cls, name, Combined) for name in _STEP_HOOKS):
            cls.capturable = all(vars(part).get("capturable") for part in parts)

    @classmethod
    def declared_options(cls) -> dict[str, Option]:
        return super().declared_options() | {
            f"{name}.{key}": declared
            for name, part in cls.parts.items()
            for key, declared in part.declared_options().items()
        }

    @classmethod
    def skip_reason(cls, backbone: type[Backbone], kind: str) -> str | None:
        reasons = (part.skip_reason(backbone, kind) for part in cls.parts.values())
        return next(filter(None, reasons), None)

    @classmethod
    def needs_points(cls) -> bool:
        return super().needs_points() or any(part.needs_points() for part in cls.parts.values())

    def build(self) -> None:
        # A part that copies the network, as a teacher does, must find its layers final.
        in_order = sorted(self.parts.items(), key=lambda named: not named[1].alters_network)
        built = {
            name: part(
                self.network,
                self.setting,
                **{key: self.options[f"{name}.{key}"] for key in part.declared_options()},
            )
            for name, part in in_order
        }
        self._members = [built[name] for name in self.parts]
        self.members = nn.ModuleList(self._members)

    def transform(self, batch: Batch) -> Batch:
        for member in sorted(
            self._members, key=lambda m: _TRANSFORM_ORDERS.index(m.transform_order)
        ):
            given, batch = batch, member.transform(batch)
            # The fields that a method adds to a batch describe the clouds as it left them.
            changed = batch.source is not given.source or batch.target is not given.target
            if type(given) is not Batch and (changed or not isinstance(batch, type(given))):
                raise Da3dError(
                    f"{type(member).__name__} changes the clouds that another method has described "
                    f'in its {type(given).__name__}. Give that method `transform_order = "last"`.'
                )
        return batch

    def forward(self, batch: Batch) -> Outputs:
        return self._owner_of("forward").forward(batch)

    def source_loss(self, batch: Batch, outputs: Outputs) -> Tensor:
        return self._owner_of("source_loss").source_loss(batch, outputs)

    def losses(self, batch: Batch, outputs: Outputs) -> Losses:
        return self._merged(member.losses(batch, outputs) for member in self._members)

    def views(self, batch: Batch) -> dict[str, View]:
        return self._merged(member.views(batch) for member in self._members)

    def copies(self) -> dict[str, Edit]:
        named = [pair for member in self._members for pair in member.copies().items()]
        if len(copies := dict(named)) < len(named):
            raise Da3dError(
                f"{' and '.join(self.parts)} give two of their `copies` one name. Rename one."
            )
        return copies

    def after_step(self, batch: Batch) -> None:
        for member in self._members:
            member.after_step(batch)

    def reported_network(self) -> Network:
        return self._owner_of("reported_network").reported_network()

    def study(self, source: SourcePool) -> None:
        for member in self._members:
            member.study(source)

    def refresh(self, target: TargetPool, progress: float) -> None:
        for member in self._members:
            if round(progress * self.setting.steps) in member.refresh_steps():
                member.refresh(target, progress)

    def refresh_steps(self) -> set[int]:
        return super().refresh_steps().union(*(member.refresh_steps() for member in self._members))

    def _merged(self, by_member: Iterable[dict[str, T]]) -> dict[str, T]:
        merged: dict[str, T] = {}
        for name, terms in zip(self.parts, by_member, strict=True):
            for term, value in terms.items():
                merged[f"{name}.{term}" if term in merged else term] = value
        return merged

    def _owner_of(self, hook: str) -> Method:
        owners = (member for member in self._members if _overrides(type(member), hook))
        return next(owners, self._members[0])


def load_method(name: str) -> type[Method]:
    """A registered method, or several joined by `+`, as in `dann+deep_coral`."""
    names = name.split("+")
    if len(names) == 1:
        return registry().load("method", name)
    parts: dict[str, Any] = {}
    for part_name in names:
        method = registry().load("method", part_name)
        inner = method.parts if _is_plain_sum(method) else {part_name: method}
        for repeated in inner.keys() & parts.keys():
            raise Da3dError(f"{name} holds {repeated} twice. Name each method once.")
        parts |= inner
    return _combine(name, tuple(parts.items()))


@cache
def _combine(name: str, parts: tuple[tuple[str, type[Method]], ...]) -> type[Method]:
    return type(name, (Combined,), {"parts": dict(parts), "__module__": __name__})


def _is_plain_sum(method: type[Method]) -> bool:
    return method.__bases__ == (Combined,) and not any(map(callable, vars(method).values()))


def _overrides(method: type[Method], hook: str, base: type[Method] = Method) -> bool:
    return getattr(method, hook) is not getattr(base, hook)


def _check_compatible(parts: Mapping[str, type[Method]]) -> None:
    problem = f"{' and '.join(parts)} cannot be combined"
    for name, part in parts.items():
        if _overrides(part, "step") or _overrides(part, "make_optimizers"):
            raise Da3dError(f"{problem}: {name} takes its own steps. Run it alone.")
    for hook in ("forward", "source_loss", "reported_network"):
        if sum(_overrides(part, hook) for part in parts.values()) > 1:
            raise Da3dError(f"{problem}: more than one replaces `{hook}`. Leave one out.")
    if not any(all(o in part.objectives for part in parts.values()) for o in Method.objectives):
        raise Da3dError(f"{problem}: they share none of their `objectives`. Run them separately.")
    for order in ("first", "last"):
        if sum(part.transform_order == order for part in parts.values()) > 1:
            raise Da3dError(f"{problem}: more than one must `transform` {order}. Leave one out.")
    for flag in _MUST_AGREE:
        if len({getattr(part, flag) for part in parts.values()}) > 1:
            raise Da3dError(f"{problem}: they differ in `{flag}`. Run them separately.")
