"""What a plugin says about itself: the one source of `list KIND NAME` and of the catalogue."""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args, get_origin

from da3d_bench.plugin.options import Choice, Configurable, LogUniform, Option
from da3d_bench.plugin.registry import Entry, registry
from da3d_bench.plugin.task import Domain, Preparation, Task

Facts = Iterator[tuple[str, str]]


@dataclass(frozen=True)
class OptionRow:
    name: str
    default: Any
    allowed: str
    search: str | None
    help: str

    @property
    def typed_default(self) -> str:
        """As one would type it after `--set`."""
        return str(self.default).lower() if isinstance(self.default, bool) else str(self.default)


@dataclass(frozen=True)
class Description:
    kind: str
    name: str
    summary: str
    origin: str
    description: str = ""
    """The class's docstring, which holds a method's formula."""
    facts: dict[str, str] = field(default_factory=dict)
    options: list[OptionRow] = field(default_factory=list)


def find_entry(kind: str, name: str) -> Entry:
    """A registered plugin, or an entry made for methods joined by `+`."""
    if kind != "method" or "+" not in name:
        return registry().entry(kind, name)
    from da3d_bench.plugin.combined import load_method

    method = load_method(name)
    origins = dict.fromkeys(registry().entry(kind, part).origin for part in name.split("+"))
    return Entry(kind, name, "The sum of its parts' losses", method, " and ".join(origins))


def describe(entry: Entry) -> Description:
    """This imports the plugin."""
    plugin = entry.load()
    heading = (entry.kind, entry.name, entry.summary, entry.origin)
    if isinstance(plugin, Task):
        return Description(*heading, facts=dict(_task_facts(plugin)))
    facts = {key: getattr(plugin, key, "") for key in ("reference", "licence", "citation", "up")}
    if entry.kind == "method":
        facts |= _method_facts(plugin)
    elif entry.kind == "dataset" and isinstance(plugin.organs, tuple | list):
        facts["organs"] = ", ".join(plugin.organs)
    return Description(
        *heading,
        description=inspect.cleandoc(vars(plugin).get("__doc__") or ""),
        facts={key: value for key, value in facts.items() if value},
        options=option_rows(plugin) if issubclass(plugin, Configurable) else [],
    )


def training_options() -> list[OptionRow]:
    """The options that every method shares, with any other default that segmentation has."""
    from da3d_bench.plugin.objective import SEGMENTATION
    from da3d_bench.plugin.recipe import Recipe

    def noted(row: OptionRow) -> OptionRow:
        own = replace(row, default=SEGMENTATION.recipe.get(row.name, row.default))
        note = f" In segmentation, the default is {own.typed_default}."
        return row if own == row else replace(row, help=row.help + note)

    return list(map(noted, option_rows(Recipe)))


def option_rows(plugin: type[Configurable]) -> list[OptionRow]:
    return [
        OptionRow(name, option.default, _allowed(option), _search(option), option.help)
        for name, option in plugin.declared_options().items()
    ]


def _allowed(option: Option) -> str:
    if get_origin(option.type) is Literal:
        return ", ".join(map(str, get_args(option.type)))
    name = option.type.__name__ if isinstance(option.type, type) else str(option.type)
    bounds = {">": option.bounds.gt, "≥": option.bounds.ge, "≤": option.bounds.le}
    limits = ", ".join(f"{sign} {bound}" for sign, bound in bounds.items() if bound is not None)
    return f"{name} {limits}".strip()


def _search(option: Option) -> str | None:
    space = option.search
    if space is None:
        return None
    if isinstance(space, Choice):
        return ", ".join(map(str, space.values))
    return f"{space.low:g} to {space.high:g}" + " (log)" * isinstance(space, LogUniform)


def _method_facts(method: Any) -> Facts:
    if parts := getattr(method, "parts", None):
        yield "parts", " + ".join(parts)
        if not method.reference:
            yield "reference", "; ".join(p.reference for p in parts.values() if p.reference)
    yield "objectives", ", ".join(method.objectives)
    yield "limitation", method.limitation
    labelled = "the labelled target" if method.reads_target_labels else "the labelled source"
    data = [labelled] * method.uses_source + ["the unlabelled target"] * method.uses_target
    yield "trains_on", " and ".join(data)
    if method.starts_from:
        yield "starts_from", method.starts_from


def _task_facts(task: Task) -> Facts:
    yield "objective", task.objective
    yield "source", _domain(task.source)
    yield "target", _domain(task.target)
    yield "classes", ", ".join(task.classes) or "all of the source's"
    yield "setting", task.setting
    if task.label_noise:
        yield "label_noise", f"{task.label_noise:.0%} of the source's training labels"
    if task.caveat:
        yield "caveat", task.caveat
    if task.protocol:
        yield "protocol", ", ".join(f"{key}={value}" for key, value in vars(task.protocol).items())
    if task.development:
        yield "development", "defaults may be chosen on this task's target labels"


def _domain(domain: Domain) -> str:
    preparation = vars(domain.preparation).items() - vars(Preparation()).items()
    details = [f"{key}={value}" for key, value in [*domain.options.items(), *sorted(preparation)]]
    details += ["some of its scans"] if domain.keep else []
    name = domain.dataset if isinstance(domain.dataset, str) else " + ".join(domain.dataset)
    return f"{name} ({', '.join(details)})" if details else name
