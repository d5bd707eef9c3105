"""Finds plugins and loads them by name."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import pluggy

from da3d_bench.errors import Da3dError, unknown_name
from da3d_bench.escaping import printable
from da3d_bench.plugin import hooks

KINDS = ("backbone", "method", "dataset", "task", "selector", "logger")


@dataclass(frozen=True)
class Entry:
    kind: str
    name: str
    summary: str
    target: object
    origin: str

    def load(self) -> Any:
        """The plugin itself, imported now if it was registered lazily."""
        described = f"The {self.kind} {self.name!r} from {self.origin}"
        try:
            plugin = resolve_name(self.target) if isinstance(self.target, str) else self.target
        except Exception as error:
            raise Da3dError(
                f"{described} failed to import: {_describe(error)}. Repair or reinstall it."
            ) from error
        base = getattr(import_module(f"da3d_bench.plugin.{self.kind}"), self.kind.title())
        if self.kind == "task":
            if not isinstance(plugin, base):
                raise Da3dError(f"{described} must be an instance of da3d_bench.plugin.Task.")
        elif not (isinstance(plugin, type) and issubclass(plugin, base)):
            raise Da3dError(f"{described} must be a subclass of da3d_bench.plugin.{base.__name__}.")
        return plugin


class Registry:
    """The known plugins. One that fails to load is noted in `problems`, and stops no other."""

    def __init__(self) -> None:
        self.problems: list[str] = []
        self._file_contents: dict[Path, tuple[dict[Path, bytes], list[Entry]]] = {}
        self._claims: dict[str, dict[str, list[Entry]]] = {kind: {} for kind in KINDS}
        self._suggested: list[tuple[str, str]] = []

    def add_installed(self) -> None:
        for point in entry_points(group=hooks.GROUP):
            origin = f"{point.dist.name} ({point.value})" if point.dist else point.value
            try:
                self.add(point.load(), origin)
            except (Exception, SystemExit) as error:
                self.problems.append(f"The plugin {origin} failed to load: {_describe(error)}")

    def add_files(self, paths: Iterable[str | Path], notify: Callable[[str], object]) -> None:
        """Load these plugin files, and tell `notify` of each installed plugin that failed."""
        for path in paths:
            self.add_file(path)
        for problem in self.problems:
            notify(printable(problem))

    def add_file(self, path: str | Path) -> None:
        """Load a Python file as a plugin, or load it again if it or a neighbour was edited."""
        path = Path(path).resolve()
        if not (path.is_file() and path.suffix.lower() == ".py"):
            raise Da3dError(f"The plugin {path} is not a Python file. Check the path.")
        contents, entries = self._file_contents.pop(path, ({}, []))
        if not contents or any(not f.is_file() or f.read_bytes() != contents[f] for f in contents):
            for entry in entries:
                claims = self._claims[entry.kind]
                claims[entry.name].remove(entry)
                if not claims[entry.name]:
                    del claims[entry.name]
            contents, entries = self._run_file(path)
        self._file_contents[path] = (contents, entries)

    @property
    def files(self) -> list[Path]:
        return list(self._file_contents)

    def contents(self, path: Path) -> dict[Path, bytes]:
        """One of `files` and the neighbours that it imports, as they were loaded."""
        return self._file_contents[path][0]

    def _run_file(self, path: Path) -> tuple[dict[Path, bytes], list[Entry]]:
        from da3d_bench.code_digest import code_files
        from da3d_bench.plugin.file_loading import run_file

        try:
            module = run_file(path)
            contents = {file: file.read_bytes() for file in code_files(module)}
            added = self.add(module, path.name)
        except Exception as error:
            raise Da3dError(f"The plugin {path} failed to load: {_describe(error)}") from error
        if not added:
            raise Da3dError(
                f"{path} registers nothing. Add a hook such as `register_methods`, "
                "decorated with `@hookimpl`."
            )
        return contents, added

    def add(self, plugin: object, origin: str) -> list[Entry]:
        """Call the hooks of a module or object. If one raises, nothing of it is kept."""
        manager = pluggy.PluginManager(hooks.GROUP)
        manager.add_hookspecs(hooks)
        manager.register(plugin)
        manager.check_pending()
        found: list[Entry] = []
        for kind in KINDS:
            getattr(manager.hook, f"register_{kind}s")(register=_collector(found, kind, origin))
        manager.hook.suggest_defaults(suggest=lambda *pair: self._suggested.append(pair))
        for entry in found:
            self._claims[entry.kind].setdefault(entry.name, []).append(entry)
        return found

    def defaults(self, kind: str) -> list[str]:
        """What a command takes when it is given no plugin of this kind, best first."""
        return [name for of_kind, name in self._suggested if of_kind == kind] or self.names(kind)

    def names(self, kind: str) -> list[str]:
        return list(self._claims[kind])

    def entries(self, kind: str) -> list[Entry]:
        return [entry for claims in self._claims[kind].values() for entry in claims]

    def entry(self, kind: str, name: str) -> Entry:
        claims = self._claims[kind].get(name)
        if not claims:
            raise unknown_name(kind, name, self._claims[kind])
        if len(claims) > 1:
            raise Da3dError(_conflict(claims))
        return claims[0]

    def load(self, kind: str, name: str) -> Any:
        return self.entry(kind, name).load()

    def conflicts(self) -> list[str]:
        """A message for each name that two plugins claim."""
        every = (claims for names in self._claims.values() for claims in names.values())
        return [_conflict(claims) for claims in every if len(claims) > 1]


@cache
def registry() -> Registry:
    """This process's registry, which starts with the installed plugins."""
    installed = Registry()
    installed.add_installed()
    return installed


def _collector(found: list[Entry], kind: str, origin: str) -> Callable[[str, str, object], None]:
    def register(name: str, summary: str, target: object) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
            raise ValueError(f"the {kind} name {name!r} is not snake_case")
        found.append(Entry(kind, name, summary, target, origin))

    return register


def _conflict(claims: list[Entry]) -> str:
    origins = " and ".join(entry.origin for entry in claims)
    return (
        f"The {claims[0].kind} {claims[0].name!r} is claimed by {origins}. Rename or uninstall one."
    )


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"
