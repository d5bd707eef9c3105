"""The hooks through which every plugin, built in or not, announces itself."""

from collections.abc import Callable

import pluggy

GROUP = "da3d_bench"

hookspec = pluggy.HookspecMarker(GROUP)
hookimpl = pluggy.HookimplMarker(GROUP)

Register = Callable[[str, str, object], None]
"""`register(name, summary, target)`. The target is the plugin, or a lazy `"module:attr"`."""


@hookspec
def register_backbones(register: Register) -> None:
    """Register subclasses of `Backbone`."""


@hookspec
def register_methods(register: Register) -> None:
    """Register subclasses of `Method`."""


@hookspec
def register_datasets(register: Register) -> None:
    """Register subclasses of `Dataset`."""


@hookspec
def register_tasks(register: Register) -> None:
    """Register instances of `Task`."""


@hookspec
def register_selectors(register: Register) -> None:
    """Register subclasses of `Selector`."""


@hookspec
def register_loggers(register: Register) -> None:
    """Register subclasses of `Logger`."""


@hookspec
def suggest_defaults(suggest: Callable[[str, str], None]) -> None:
    """Call `suggest(kind, name)` for what a command takes when it is given none, best first."""
