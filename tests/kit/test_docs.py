"""Follows the plugin pages: titled blocks are saved as files, and the other blocks are run."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from da3d_bench import load_results
from da3d_bench.kit.catalogue import catalogue
from da3d_bench.plugin.objective import OBJECTIVES, Budget
from da3d_bench.plugin.registry import KINDS, registry

DOCS = Path(__file__).parents[2] / "docs"
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


@pytest.fixture
def follow(cli, install, tmp_path, monkeypatch):
    """As written, but with a tiny budget, in this process, and with pip kept offline."""
    monkeypatch.chdir(tmp_path)
    for budgets, name in ((o.budgets, name) for o in OBJECTIVES.values() for name in o.budgets):
        monkeypatch.setitem(budgets, name, Budget(points=64, steps=2, batch_size=4))

    def command(program, *arguments):
        if program == "da3d-bench":
            registry.cache_clear()
            result = cli(*arguments, *["--jobs", "0"] * (arguments[0] == "sweep"))
            assert result.exit_code == 0, result.output
            return result.stdout
        if program == "pip":
            return install(arguments[-1])
        if program == "cp":
            return shutil.copy(*arguments)
        assert program == "pytest"
        bare = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        call = [sys.executable, "-m", program, *arguments]
        done = subprocess.run(call, capture_output=True, text=True, env=bare)
        assert done.returncode == 0, done.stdout
        return done.stdout

    def follow_page(page):
        printed = {}
        for language, title, code in BLOCK.findall((DOCS / page).read_text("utf-8")):
            if title:
                Path(title).write_text(code, "utf-8")
            elif language == "python":
                exec(code, {})
            else:
                for line in code.replace("\\\n", "").splitlines():
                    printed[line] = command(*shlex.split(line))
        return printed

    return follow_page


def test_the_tutorial_leads_to_a_leaderboard_row_and_a_package(follow):
    printed = follow("plugins.md")
    assert "max_squares" in printed["da3d-bench leaderboard runs"]
    assert "max_squares" in Path("runs/index.html").read_text("utf-8")
    ours = [run for run in load_results("runs") if run["method"] == "max_squares"]
    assert sorted((run["seed"], run["status"]) for run in ours) == [(s, "done") for s in range(3)]
    (on_points,) = load_results("organ_runs")
    assert on_points["status"] == "done" and 0 < on_points["target_test.miou"] <= 1
    assert "1 passed" in printed["pytest da3d-max-squares"]
    described = printed["da3d-bench list methods max_squares"]
    assert "weight=0.3" in described
    assert "da3d-max-squares" in described


def test_the_references_examples_run(follow, tmp_path):
    write_example_data(tmp_path / "data")
    follow("plugin-reference.md")
    runs = load_results("runs")
    assert [run["status"] for run in runs] == ["done"] * 6
    (composed,) = (run for run in runs if "+" in run["method"])
    assert (composed["method.entropy.weight"], composed["method.staged.threshold"]) == (0, 0.7)
    on_points = load_results("organ_runs")
    assert [(run["status"], run["backbone"]) for run in on_points] == [("done", "local_segmenter")]
    (curves,) = Path("runs").rglob("curves.jsonl")
    assert [json.loads(line)["step"] for line in curves.read_text().splitlines()] == [1, 2]


def test_the_catalogue_is_current():
    entries = [entry for kind in KINDS for entry in registry().entries(kind)]
    built_in = [entry for entry in entries if entry.origin.startswith("da3d-bench ")]
    current = (DOCS / "catalogue.md").read_text("utf-8") == catalogue(built_in)
    assert current, "Run: da3d-bench list --markdown > docs/catalogue.md"


def write_example_data(folder):
    random = np.random.default_rng(0)
    (folder / "greenhouse").mkdir(parents=True)
    for label in ("maize", "tomato"):
        for plant, day in np.ndindex(3, 2):
            path = folder / "greenhouse" / f"{label}-{plant}-{5 + 10 * day}.xyz"
            np.savetxt(path, random.normal(size=(80, 3)))
    (folder / "annotated").mkdir()
    for plant in range(6):
        rows = np.column_stack([random.normal(size=(80, 3)), random.integers(4, size=80)])
        np.savetxt(folder / "annotated" / f"plant{plant}.txt", rows)
    categories = "bathtub bed chair desk dresser monitor night_stand sofa table toilet"
    for category in categories.split():
        for split in ("train", "test"):
            corners = "".join(f"{x} {y} {z}\n" for x, y, z in random.normal(size=(4, 3)))
            path = folder / "ModelNet10" / "raw" / category / split / f"{category}_0001.off"
            path.parent.mkdir(parents=True)
            path.write_text(f"OFF\n4 2 0\n{corners}3 0 1 2\n3 1 2 3\n")
