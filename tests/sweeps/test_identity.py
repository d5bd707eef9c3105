import shutil
import sys
from importlib import import_module

import pytest

from da3d_bench.results.leaderboard.board import build_board
from da3d_bench.results.load import find_runs
from da3d_bench.training import plan
from da3d_bench.training.identity import source_digest
from tests.sweeps.helpers import TOY_PLUGIN, scan_folders

METHOD = """
from da3d_bench.plugin import Method, hookimpl

class Mine(Method):
    def losses(self, batch, outputs):
        return {{"mine": {weight} * outputs.features.mean()}}

@hookimpl
def register_methods(register):
    register("mine", "For a test", Mine)
"""


def test_moving_the_data_and_the_runs_reuses_results(toy_sweep, tmp_path):
    source, target = scan_folders(tmp_path / "here")
    arguments = {"tasks": (), "methods": "source_only"}
    first = toy_sweep(**arguments, source=source, target=target)
    there = shutil.move(tmp_path / "here", tmp_path / "there")
    arguments |= {"source": there / source.name, "target": there / target.name}
    arguments["out"] = shutil.move(first.out, there)
    assert toy_sweep(**arguments).reused == 1

    next(arguments["target"].rglob("*.npy")).unlink()
    assert toy_sweep(**arguments).reused == 0


def test_editing_a_method_reruns_it_alone_and_replaces_its_cell(toy_sweep, tmp_path):
    def sweep_with(weight, seeds):
        (tmp_path / "mine.py").write_text(METHOD.format(weight=weight))
        files = [TOY_PLUGIN, tmp_path / "mine.py"]
        return toy_sweep(methods=["source_only", "mine"], seeds=seeds, plugins=files)

    old, new = sweep_with(1, seeds=3), sweep_with(2, seeds=2)
    old_ids = {job.plan.id for job in old.jobs}
    assert [job.plan.id in old_ids for job in new.jobs] == [True, True, False, False]
    assert new.reused == 2
    (table,) = build_board(find_runs(new.out)[0]).rankings
    (cell,) = (row.group for row in table.rows if row.group.method == "mine")
    assert {entry.record.id for entry in cell.runs} == {job.plan.id for job in new.jobs[2:]}
    assert sweep_with(1, seeds=3).reused == 6


def test_the_id_follows_resolved_options_and_the_core_version(toy_sweep, monkeypatch):
    def run_id(**changes):
        return toy_sweep(methods="logged", dry_run=True, **changes).jobs[0].plan.id

    (done,) = toy_sweep(methods="logged").jobs
    assert run_id(options={"pull": "0.1", "LR": "1e-3"}, selector="snd") == done.plan.id
    changes = [{"options": {"pull": 0.2}}, {"steps": 7}, {"seeds": [1]}, {"batch_size": 5}]
    others = {run_id(**change) for change in changes}
    monkeypatch.setattr(plan, "CORE_VERSION", plan.CORE_VERSION + 1)
    assert len({done.plan.id, run_id(), *others}) == 6


@pytest.mark.parametrize(
    "use",
    [
        "from .helper import WEIGHT",
        "from . import helper",
        "import edited.helper",
        "def later():\n    from edited.helper import WEIGHT",
        "from beside import WEIGHT",
        "from .helper import *",
    ],
)
def test_a_digest_covers_the_modules_that_a_plugin_uses(use, tmp_path, monkeypatch):
    def digest_with(place, helper="WEIGHT = 1", unrelated=""):
        package = tmp_path / place / "edited"
        package.mkdir(parents=True)
        (package / "__init__.py").write_text('"""A package."""')
        body = "def losses(self): return WEIGHT, helper, edited, later"
        (package / "method.py").write_text(f"{use}\nclass Mine:\n    {body}")
        (package / "unrelated.py").write_text(unrelated)
        for path in (package / "helper.py", package.with_name("beside.py")):
            path.write_text(helper)
        with monkeypatch.context() as patch:
            patch.syspath_prepend(package.parent)
            try:
                return source_digest(import_module("edited.method").Mine)
            finally:
                for name in [n for n in sys.modules if n.startswith(("edited", "beside"))]:
                    del sys.modules[name]

    original = digest_with("first")
    assert digest_with("moved", unrelated="OTHER = 1") == original
    assert digest_with("changed", helper="WEIGHT = 2") != original


def test_workers_import_a_plugins_neighbour_and_its_edit_reruns_the_method(toy_sweep, tmp_path):
    def sweep_with(weight):
        (tmp_path / "helper.py").write_text(f"WEIGHT = {weight}")
        return toy_sweep(methods="mine", seeds=2, jobs=2, plugins=[TOY_PLUGIN, plugin])

    plugin = tmp_path / "mine.py"
    plugin.write_text("import helper" + METHOD.format(weight="helper.WEIGHT"))
    assert sweep_with(1).reused == 0
    assert sweep_with("1  # The same.").reused == 2
    assert sweep_with(2).reused == 0
