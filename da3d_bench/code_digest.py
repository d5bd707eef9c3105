"""A digest of what code does, which is the same on every machine and version of Python.

It covers a definition and, name by name, all that it uses of its own project and of da3d-bench.
It follows files and not loaded modules, since an import in a function may not have run yet.
"""

import ast
import inspect
import marshal
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import msgspec

from da3d_bench.errors import Da3dError
from da3d_bench.files import cache_dir, write_atomically

PLUGIN_FILE_PACKAGE = "da3d_plugin_file_"
"""How the name begins of the package that stands for a plugin file's folder."""

_EVERYTHING, _ON_IMPORT = "*", ""
_PLAIN_DECORATORS = {"cache", "contextmanager", "dataclass", "hookimpl"}

# A use is a module as an import spells it ("" for the same file), and a name in it.
_Use = tuple[str, str]
_Listing = Callable[[Path], dict[str, Path]]
_Outline = dict[str, list[tuple[str, list[_Use]]]]
"""For each name of a module, the statements that bind it: the hash of each, and what it uses."""

_outlines_in_use: dict[Path, tuple[object, _Outline]] = {}


class _Module(NamedTuple):
    name: str
    file: Path

    @property
    def package(self) -> list[str]:
        *outer, own = self.name.split(".")
        return [*outer, own] if self.file.stem == "__init__" != own else outer


@cache
def code_digest(*things: Any) -> str:
    """Of these classes, functions or modules. Comments, docstrings and layout do not count."""
    return sha256(" ".join(_follow(things)[0]).encode()).hexdigest()[:12]


def code_files(module: ModuleType) -> list[Path]:
    """The files of its own package that a module uses, itself among them."""
    top = module.__name__.partition(".")[0]
    return [used.file for used in _follow((module,))[1] if used.name.partition(".")[0] == top]


@cache
def is_library(top: str) -> bool:
    """Whether `import top` means installed code, whatever lies beside the importing file."""
    if top in sys.stdlib_module_names or top in ("da3d_bench", "da3d_plugins"):
        return True
    return not {"site-packages", "dist-packages"}.isdisjoint(_import_root(top).parts)


def _follow(things: tuple[Any, ...]) -> tuple[list[str], dict[_Module, _Outline]]:
    hashes: list[str] = []
    pending: list[tuple[_Module, str]] = []
    for thing in (base for given in things for base in getattr(given, "__mro__", [given])):
        home = thing.__name__ if inspect.ismodule(thing) else thing.__module__
        file = Path(getattr(sys.modules.get(home), "__file__", None) or "")
        if home != "__main__" and home.partition(".")[0] in {"torch", *sys.stdlib_module_names}:
            continue
        if file.suffix.lower() == ".py" and file.is_file():
            name = getattr(thing, "__qualname__", _EVERYTHING)
            pending.append((_Module(home, file.absolute()), name))
        else:
            # What is typed into a notebook has no source file, only its functions' code.
            functions = filter(inspect.isfunction, [thing, *vars(thing).values()])
            hashes += [marshal.dumps(function.__code__).hex() for function in functions]

    outlines: dict[_Module, _Outline] = {}
    seen = set()
    listing = cache(_listing)
    while pending:
        module, name = wanted = pending.pop()
        if wanted in seen:
            continue
        seen.add(wanted)
        if module not in outlines:
            outlines[module] = _outline_in_use(module)
            pending.append((module, _ON_IMPORT))
        outline = outlines[module]
        if name not in outline:
            # A whole module is wanted, or something that its code makes as it runs.
            pending += [(module, each) for each in sorted(outline)]
        for hashed, uses in outline.get(name, []):
            hashes += [hashed] if hashed else []
            for spelt, used in uses:
                if spelt:
                    found = list(_imported(module, spelt, used, listing))
                    pending += found
                    hashes += [] if found else [f"{spelt}:{used}"]
                elif used in outline:
                    pending.append((module, used))
    return hashes, outlines


def _imported(
    importer: _Module, spelt: str, name: str, listing: _Listing
) -> Iterator[tuple[_Module, str]]:
    """What `from spelt import name` reaches, unless that is another project's library."""
    dots = len(spelt) - len(spelt.lstrip("."))
    parts, package = [part for part in spelt.split(".") if part], importer.package
    if dots > len(package):
        return
    if dots:
        folder, prefix = importer.file.parents[dots - 1], package[: len(package) - dots + 1]
    elif parts[0] == importer.name.partition(".")[0]:
        folder, prefix = importer.file.parents[len(package)], []
    elif parts[0].startswith("da3d_") and is_library(parts[0]):
        folder, prefix = _import_root(parts[0]), []
    elif parts[0] == "*" or is_library(parts[0]):
        return
    else:
        prefix = package[:1] if importer.name.startswith(PLUGIN_FILE_PACKAGE) else []
        folder = importer.file.parents[len(package) - len(prefix)]
    submodules = [] if name == _EVERYTHING else _modules(folder, [*parts, name], listing)
    for path, file in submodules or _modules(folder, parts, listing):
        yield _Module(".".join(prefix + path), file), _EVERYTHING if submodules else name


def _modules(folder: Path, parts: list[str], listing: _Listing) -> list[tuple[list[str], Path]]:
    """The modules at this path, where `*` is any name. Letter case counts on every system."""
    entries = listing(folder)
    if not parts:
        return [([], entries["__init__.py"])] if "__init__.py" in entries else []
    stems = sorted({name.partition(".")[0] for name in entries}) if parts[0] == "*" else parts[:1]
    found = []
    for stem in stems:
        inner = _modules(entries[stem], parts[1:], listing) if stem in entries else []
        if not inner and len(parts) == 1 and f"{stem}.py" in entries:
            inner = [([], entries[f"{stem}.py"])]
        found += [([stem, *path], file) for path, file in inner if stem != "__init__"]
    return found


def _listing(folder: Path) -> dict[str, Path]:
    with suppress(OSError):
        return {entry.name: entry for entry in folder.iterdir()}
    return {}


@cache
def _import_root(top: str) -> Path:
    with suppress(ImportError, ValueError):
        if spec := find_spec(top):
            return Path(next(iter(spec.submodule_search_locations or [spec.origin or ""]))).parent
    return Path()


def _outline_in_use(module: _Module) -> _Outline:
    """A loaded module is read once, because later edits to its file are not what runs."""
    spec = getattr(sys.modules.get(module.name), "__spec__", None)
    if spec is None or _outlines_in_use.get(module.file, [None])[0] is not spec:
        _outlines_in_use[module.file] = (spec, _stored_outline(module.file.read_bytes()))
    return _outlines_in_use[module.file][1]


def _stored_outline(source: bytes) -> _Outline:
    stored = cache_dir() / "code" / f"{sha256(_own_source() + source).hexdigest()[:32]}.json"
    with suppress(OSError, ValueError, msgspec.DecodeError):
        return msgspec.json.decode(stored.read_bytes(), type=_Outline)
    try:
        outline = _outline(ast.parse(source).body)
    except (SyntaxError, ValueError):
        return {_ON_IMPORT: [(sha256(source).hexdigest(), [])]}
    with suppress(Da3dError):
        write_atomically(stored, msgspec.json.encode(outline))
    return outline


@cache
def _own_source() -> bytes:
    return sha256(Path(__file__).read_bytes()).digest()


def _outline(statements: list[ast.stmt]) -> _Outline:
    outline: _Outline = {_ON_IMPORT: []}
    for statement in statements:
        if isinstance(statement, ast.If) and _last_name(statement.test) == "TYPE_CHECKING":
            # These are also how a package declares the names that it imports on first use.
            statements += statement.body + statement.orelse
        elif isinstance(statement, ast.Import | ast.ImportFrom):
            for name, use in _imports(statement):
                outline.setdefault(name, []).append(("", [use]))
        elif not _does_nothing(statement):
            uses: list[_Use] = []
            hashed = sha256(_spell(statement, uses).encode()).hexdigest()[:16]
            for name in _bound_names(statement):
                outline.setdefault(name, []).append((hashed, list(dict.fromkeys(uses))))
    return outline


def _imports(statement: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, _Use]]:
    for alias in statement.names:
        if isinstance(statement, ast.Import):
            yield alias.asname or alias.name.partition(".")[0], (alias.name, _EVERYTHING)
        else:
            name = _ON_IMPORT if alias.name == "*" else alias.asname or alias.name
            yield name, ("." * statement.level + (statement.module or ""), alias.name)


def _bound_names(statement: ast.stmt) -> list[str]:
    """A statement that may do more than bind a name counts for every user of its module."""
    match statement:
        case ast.FunctionDef() | ast.ClassDef():
            plain = _PLAIN_DECORATORS.issuperset(map(_last_name, statement.decorator_list))
            return [statement.name] if plain else [statement.name, _ON_IMPORT]
        case ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)):
            return [name]
    return [_ON_IMPORT]


def _spell(node: Any, uses: list[_Use]) -> str:
    """Like `ast.dump`, whose text differs between versions of Python. It adds to `uses`."""
    match node:
        case list():
            return ",".join(_spell(each, uses) for each in node if not _does_nothing(each))
        case ast.Constant(value):
            return ascii(value)
        case ast.JoinedStr(values):
            texts = (v.value if type(v) is ast.Constant else _spell(v, uses) for v in values)
            return ascii("".join(map(str, texts)))
        case ast.Name(name):
            uses.append(("", name))
            return name
        case ast.Import() | ast.ImportFrom():
            uses += [use for _, use in _imports(node)]
        case ast.Call() if _last_name(node) == "option":
            node.args[1:2] = []
        case ast.Call(args=[module, *_]) if _last_name(node) == "import_module":
            parts = getattr(module, "values", [module])
            spelt = "".join(str(p.value) if type(p) is ast.Constant else "*" for p in parts)
            uses.append((spelt[1:] if spelt.startswith("*.") else spelt, _EVERYTHING))
    if not isinstance(node, ast.AST):
        return ascii(node)
    fields = sorted(field for field in ast.iter_fields(node) if field[1] not in (None, []))
    inner = " ".join(f"{name}=[{_spell(value, uses)}]" for name, value in fields)
    return f"{type(node).__name__}({inner})"


def _does_nothing(node: object) -> bool:
    match node:
        case ast.Pass() | ast.Expr(ast.Constant()) | ast.keyword("help"):
            return True
    return False


def _last_name(node: ast.expr) -> str:
    named = node.func if isinstance(node, ast.Call) else node
    return getattr(named, "id", None) or getattr(named, "attr", "")
