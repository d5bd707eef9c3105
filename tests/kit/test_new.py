import json
import runpy
from pathlib import Path

import pytest

from da3d_bench.errors import Da3dError
from da3d_bench.kit import scaffold
from da3d_bench.kit.checks import assert_conforms
from da3d_bench.kit.scaffold import new_plugin

EXAMPLE = Path(__file__).parents[2] / "plugins" / "example"
# As class names, these would be a keyword, and names that the templates import.
NAMES = {"method": "none", "backbone": "backbone", "dataset": "task"}
PACKAGES = {
    "generated": ("none", "backbone", "task", "task_shift"),
    "example": ("nuclear_norm", "deep_sets", "solids", "solids_cut"),
}


def test_generated_packages_and_the_example_install_and_run(cli, install, tmp_path):
    for kind, name in NAMES.items():
        assert cli("plugin", "new", kind, name, "--out", tmp_path / "new").exit_code == 0
    install(EXAMPLE, *(tmp_path / "new").iterdir())

    for name in NAMES.values():
        tests = runpy.run_path(str(tmp_path / "new" / f"da3d-{name}" / "tests" / f"test_{name}.py"))
        tests[f"test_{name}_conforms"]()
    listed = {(entry["kind"], entry["name"]) for entry in json.loads(cli("list", "--json").stdout)}
    for method, backbone, dataset, task in PACKAGES.values():
        named = {"method": method, "backbone": backbone, "dataset": dataset, "task": task}
        assert named.items() <= listed
        for kind, name in named.items():
            assert_conforms(name, kind)
        chosen = ["--method", method, "--backbone", backbone, "--task", task]
        budget = ["--budget", "quick", "--steps", 60, "--points", 64, "--set", "lr=0.01"]
        result = cli("run", *chosen, *budget, "--out", tmp_path / "runs", "--json")
        assert json.loads(result.stdout)["metrics"]["source_val"]["balanced_accuracy"] > 0.8
    chosen = ["--method", "none", "--backbone", "backbone", "--task", "task_organs"]
    result = cli("run", *chosen, *budget, "--out", tmp_path / "runs", "--json")
    assert json.loads(result.stdout)["metrics"]["source_val"]["miou"] > 0.8


def test_it_never_overwrites(cli, tmp_path):
    edited = new_plugin("method", "mine", tmp_path) / "da3d_mine" / "method.py"
    edited.write_text("my work")
    for kind in ("method", "backbone"):
        result = cli("plugin", "new", kind, "mine", "--out", tmp_path)
        assert result.exit_code == 1
        assert "already exists" in result.stderr
    assert edited.read_text() == "my work"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        *(
            (name, "snake_case")
            for name in ("MyMethod", "my-method", "../up", "3d", "a_", "a" * 61)
        ),
        ("dann", "already a method"),
        ("bench", "da3d_bench is already installed"),
    ],
)
def test_a_name_that_cannot_work_is_refused(tmp_path, name, message):
    with pytest.raises(Da3dError, match=message):
        new_plugin("method", name, tmp_path)
    assert not any(tmp_path.iterdir())


def test_a_folder_that_cannot_be_made_is_explained(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(Da3dError, match="writable folder"):
        new_plugin("method", "mine", tmp_path / "file")


def test_a_failed_write_leaves_no_half_package(tmp_path, monkeypatch):
    def disk_full(path, text):
        raise Da3dError("No space left.")

    monkeypatch.setattr(scaffold, "write_atomically", disk_full)
    with pytest.raises(Da3dError, match="No space"):
        new_plugin("method", "mine", tmp_path)
    assert not any(tmp_path.iterdir())
