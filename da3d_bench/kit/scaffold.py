"""`da3d-bench plugin new`: a package that works as generated."""

import keyword
import re
import shutil
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from string import Template

from da3d_bench import plugin
from da3d_bench.errors import Da3dError, unknown_name
from da3d_bench.files import write_atomically
from da3d_bench.plugin.registry import registry

TEMPLATE_KINDS = ("method", "backbone", "encoder", "dataset")
LONGEST_NAME = 60
_NAMES_IN_TEMPLATES = {*plugin.__all__, "Tensor", "Path", "Iterator", "Literal", "F"}


def new_plugin(kind: str, name: str, parent: str | Path = ".") -> Path:
    """Write the package `da3d-NAME` in the folder `parent`, and return its path."""
    if kind not in TEMPLATE_KINDS:
        raise unknown_name("kind", kind, TEMPLATE_KINDS)
    template, kind = kind, registered_as(kind)
    package = f"da3d_{name}"
    folder = Path(parent, package.replace("_", "-"))
    _check_name(kind, name, package, folder)
    class_name = name.title().replace("_", "")
    if keyword.iskeyword(class_name) or class_name in _NAMES_IN_TEMPLATES:
        class_name = f"My{class_name}"
    words = {
        "kind": kind,
        "name": name,
        "package": package,
        "project": folder.name,
        "class_name": class_name,
        "run_arguments": run_arguments(kind, name),
    }
    layout = {
        "pyproject.toml": "pyproject",
        "README.md": "readme",
        f"{package}/__init__.py": "hooks_dataset" if kind == "dataset" else "hooks",
        f"{package}/{kind}.py": template,
        f"tests/test_{name}.py": "test",
    }
    try:
        folder.mkdir(parents=True)
    except OSError as error:
        raise Da3dError(
            f"Cannot create {folder}: {error.strerror}. Give --out a writable folder."
        ) from error
    try:
        for path, stem in layout.items():
            text = files(__package__).joinpath("templates", f"{stem}.txt").read_text("utf-8")
            write_atomically(folder / path, Template(text).substitute(words))
    except BaseException:
        shutil.rmtree(folder)
        raise
    return folder


def registered_as(kind: str) -> str:
    return "backbone" if kind == "encoder" else kind


def run_arguments(kind: str, name: str) -> str:
    """The options of a `run` that tries the new plugin."""
    chosen = {each: registry().defaults(each)[0] for each in ("method", "backbone")}
    chosen |= {"task": f"{name}_shift"} if kind == "dataset" else {kind: name}
    return " ".join(f"--{option} {value}" for option, value in chosen.items())


def _check_name(kind: str, name: str, package: str, folder: Path) -> None:
    if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", name) or len(name) > LONGEST_NAME:
        raise Da3dError(
            f"{name!r} cannot name a plugin. Use snake_case of up to {LONGEST_NAME} characters, "
            f"such as my_{kind}."
        )
    if folder.exists():
        raise Da3dError(f"{folder} already exists, and was left as it is. Choose another name.")
    if name in registry().names(kind):
        raise Da3dError(f"There is already a {kind} called {name!r}. Choose another name.")
    if find_spec(package):
        raise Da3dError(f"A package called {package} is already installed. Choose another name.")
