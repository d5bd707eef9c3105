"""Runs a plugin file in a package of its own, which stands for its folder.

Its neighbours are imported into that package, so two folders may each have a `helpers.py`.
"""

import builtins
import hashlib
import linecache
import sys
from collections.abc import Sequence
from functools import partial
from importlib import invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from da3d_bench.code_digest import PLUGIN_FILE_PACKAGE, is_library


def run_file(path: Path) -> ModuleType:
    """Run the file afresh, and likewise the neighbours that it imports."""
    package = PLUGIN_FILE_PACKAGE + hashlib.sha256(bytes(path)).hexdigest()[:12]
    for name in [name for name in sys.modules if name.startswith(package)]:
        del sys.modules[name]
    if _Loader not in sys.meta_path:
        sys.meta_path.insert(0, _Loader)
    invalidate_caches()
    sys.modules[package] = module_from_spec(ModuleSpec(package, None, is_package=True))
    sys.modules[package].__path__ = [str(path.parent)]
    name = f"{package}.{path.stem.replace('.', '_')}"
    loader = _Loader(name, str(path))
    module = sys.modules[name] = module_from_spec(ModuleSpec(name, loader))
    module.__file__ = str(path)
    loader.exec_module(module)
    return module


class _Loader(SourceFileLoader):
    @classmethod
    def find_spec(cls, name: str, path: Sequence[str] | None, _: object = None) -> Any:
        spec = PathFinder.find_spec(name, path) if name.startswith(PLUGIN_FILE_PACKAGE) else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = cls(name, spec.loader.path)
        return spec

    def exec_module(self, module: ModuleType) -> None:
        importer = partial(_import, sys.modules[self.name.partition(".")[0]])
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": importer}
        linecache.cache.pop(self.path, None)
        # Compiled afresh: cached bytecode misses a same-sized edit within one second.
        exec(compile(self.get_data(self.path), self.path, "exec"), vars(module))


def _import(
    package: ModuleType,
    name: str,
    globals: Any = None,
    locals: Any = None,
    fromlist: Sequence[str] = (),
    level: int = 0,
) -> ModuleType:
    top = name.partition(".")[0]
    if level or not _is_neighbour(Path(package.__path__[0], top)):
        return __import__(name, globals, locals, fromlist, level)
    module = __import__(f"{package.__name__}.{name}", fromlist=fromlist)
    return module if fromlist else sys.modules[f"{package.__name__}.{top}"]


def _is_neighbour(path: Path) -> bool:
    if is_library(path.name):
        return False
    is_module = path.with_suffix(".py").is_file() or (path / "__init__.py").is_file()
    return is_module or (path.is_dir() and not find_spec(path.name))
