import shutil
import sys
from pathlib import Path

import pytest

from da3d_bench import code_digest as digests
from da3d_bench.plugin.combined import load_method
from da3d_bench.plugin.registry import Registry, registry
from da3d_bench.training.identity import source_digest

PLUGIN = '''
from da3d_bench.plugin import Method, hookimpl, option
{imports}

class Mine(Method):
    """A docstring."""

    weight: float = option(0.5, "The help.")

    def answer(self):
        {body}

@hookimpl
def register_methods(register):
    register("{name}", "A summary", Mine)
'''


def load(plugins, folder, helper="VALUE = 1", imports="import helper", body="return helper.VALUE"):
    (folder / "package").mkdir(parents=True, exist_ok=True)
    (folder / "helper.py").write_text(helper)
    (folder / "package" / "inner.py").write_text("from helper import VALUE")
    (folder / "mine.py").write_text(PLUGIN.format(imports=imports, body=body, name=folder.name))
    plugins.add_file(folder / "mine.py")
    return plugins.load("method", folder.name)


@pytest.mark.parametrize(
    ("imports", "body"),
    [
        ("import helper", "return helper.VALUE"),
        ("from helper import VALUE as value", "return value"),
        ("from . import helper", "return helper.VALUE"),
        ("import package.inner", "return package.inner.VALUE"),
        ("from package import inner", "return inner.VALUE"),
        ("", "from helper import VALUE; return VALUE"),
    ],
)
def test_each_plugin_file_has_its_own_neighbours_and_follows_their_edits(imports, body, tmp_path):
    plugins = Registry()
    one, two = (load(plugins, tmp_path / f"m{n}", f"VALUE = {n}", imports, body) for n in (1, 2))
    first, second = source_digest(one), source_digest(two)
    assert (one.answer(None), two.answer(None)) == (1, 2) and first != second
    assert load(plugins, tmp_path / "m1", "VALUE = 1", imports, body) is one
    edited = load(plugins, tmp_path / "m1", "VALUE = 2", imports, body)
    assert edited.answer(None) == 2 and source_digest(edited) == second
    assert tmp_path / "m1" / "helper.py" in plugins.contents(plugins.files[-1])
    assert "helper" not in sys.modules


def test_a_neighbour_does_not_hide_a_library(tmp_path):
    (tmp_path / "a").mkdir()
    for name in ("numpy", "random"):
        (tmp_path / "a" / f"{name}.py").write_text("raise SystemExit")
    method = load(Registry(), tmp_path / "a", "", "import numpy, random", "return numpy, random")
    assert method.answer(None) == (sys.modules["numpy"], sys.modules["random"])


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("A docstring.", "Another.", True),
        ("The help.", "Other help.", True),
        ("A summary", "Another", True),
        ("\n", "\r\n", True),
        ("return 1", "return (  # A comment.\n 1)", True),
        ("@hookimpl", "class Other(Method): ...\n@hookimpl", True),
        ("0.5", "0.6", False),
        ("return 1", "return 1.0", False),
        ("@hookimpl", "Mine.refreshes = 2\n@hookimpl", False),
    ],
)
def test_only_what_the_code_does_counts(old, new, same, tmp_path):
    plugins = Registry()
    before = source_digest(load(plugins, tmp_path / "a", imports="", body="return 1"))
    file = tmp_path / "a" / "mine.py"
    file.write_bytes(file.read_text().replace(old, new).encode())
    plugins.add_file(file)
    assert (source_digest(plugins.load("method", "a")) == before) == same


@pytest.fixture
def edited(monkeypatch):
    """Gives the digests of deep_coral and pointnet, as if a file had this ending."""

    def digests_with(file="", ending=""):
        def read(path):
            return Path.read_bytes(path) + ending.encode() * path.as_posix().endswith(file)

        monkeypatch.setattr(
            digests, "_outline_in_use", lambda m: digests._stored_outline(read(m.file))
        )
        digests.code_digest.cache_clear()
        plugins = load_method("deep_coral"), registry().load("backbone", "pointnet")
        return [source_digest(plugin) for plugin in plugins]

    yield digests_with
    digests.code_digest.cache_clear()


@pytest.mark.parametrize(
    ("file", "name", "changed"),
    [
        ("nn/losses.py", "coral", [True, False]),
        ("nn/losses.py", "chamfer", [False, False]),
        ("nn/shared.py", "SharedLayer", [False, True]),
        ("ops/cuda/primitives.py", "anything", [False, True]),
        ("plugin/method.py", "descend", [True, False]),
        ("plugin/recipe.py", "Recipe", [True, False]),
        ("training/loop.py", "Trainer", [True, False]),
        ("training/batches.py", "STEPS_PER_DRAW", [True, False]),
        ("data/splits.py", "split", [True, False]),
        ("methods/dann.py", "Dann", [False, False]),
        ("cli/console.py", "note", [False, False]),
        ("report/page.py", "__builtins__.anything", [False, False]),
    ],
)
def test_an_edit_to_the_core_changes_the_digests_of_its_users(file, name, changed, edited):
    pairs = zip(edited(), edited(file, f"\n{name} = None\n"), strict=True)
    assert [before != after for before, after in pairs] == changed


def test_a_digest_is_the_same_on_every_python_and_with_a_damaged_cache(tmp_path, monkeypatch):
    def digest():
        method = load(Registry(), tmp_path / "a", helper)
        return digests.code_digest(method.answer.__globals__["helper"])

    helper = "def f(a, /, *b: int, c=u'é'):\n    return f'{a!r:>{c}} {b=:.1f}' 'x', [*b][1:], 1e3\n"
    monkeypatch.setenv("DA3D_CACHE", str(tmp_path / "cache"))
    assert digest() == "9f03bb2c9f73"
    for stored in (tmp_path / "cache" / "code").iterdir():
        stored.write_text("{")
    assert digest() == "9f03bb2c9f73"
    shutil.rmtree(tmp_path / "cache")
    (tmp_path / "cache").touch()
    assert digest() == "9f03bb2c9f73"
