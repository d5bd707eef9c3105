import json
import subprocess
import sys
from typing import Literal

import pytest

from da3d_bench.plugin import Choice, LogUniform, Method, option
from da3d_bench.plugin.registry import KINDS


class Documented(Method):
    """Pulls `a` to b.

    L = <b>weight</b> · |a − b|
    """

    reference = "Someone, 2020"
    weight: float = option(0.5, "Of it.", above=0, at_most=9, search=LogUniform(0.1, 3))
    norm: Literal["l1", "l2"] = option("l1", "Which | norm.", search=Choice(("l1", "l2")))
    ramped: bool = option(True, "Wait.")


def listed(cli, *arguments):
    result = cli("list", *arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def test_listing_imports_nothing_heavy():
    code = (
        "import sys; from da3d_bench.cli.main import main\n"
        "for extra in [], ['--json']: main(['list', *extra], standalone_mode=False)\n"
        "sys.exit(' '.join({'torch', 'numpy'} & set(sys.modules)) or None)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "dann_entropy" in done.stdout


def test_json_is_a_list_of_named_objects(cli, plugins):
    assert {entry["kind"] for entry in listed(cli)} == set(KINDS)
    for spelling in ("methods", "method", "Methods"):
        assert [entry["name"] for entry in listed(cli, spelling)] == plugins.names("method")


def test_one_plugin_is_described_alike_in_every_form(cli, register):
    register("method", "documented", Documented)
    described = listed(cli, "methods", "documented")
    assert described["description"] == "Pulls `a` to b.\n\nL = <b>weight</b> · |a − b|"
    assert described["facts"]["reference"] == "Someone, 2020"
    assert [tuple(row.values()) for row in described["options"]] == [
        ("weight", 0.5, "float > 0, ≤ 9", "0.1 to 3 (log)", "Of it."),
        ("norm", "l1", "l1, l2", "l1, l2", "Which | norm."),
        ("ramped", True, "bool", None, "Wait."),
    ]
    text = cli("list", "methods", "documented").stdout
    for piece in ("L = <b>weight</b>", "Someone, 2020", "weight=0.5", "ramped=true"):
        assert piece in text
    page = cli("list", "methods", "documented", "--markdown").stdout
    assert "Pulls `a` to b.\n\nL = &lt;b&gt;weight" in page
    assert r"| `norm` | l1 | l1, l2 | l1, l2 | Which \| norm. |" in page


def test_sums_datasets_tasks_and_training_options_are_described(cli):
    summed = listed(cli, "methods", "dann+deep_coral")
    assert {"dann.weight", "deep_coral.weight"} <= {row["name"] for row in summed["options"]}
    assert {"licence", "citation"} <= listed(cli, "datasets", "plant3d")["facts"].keys()
    task = listed(cli, "tasks", "crops3d_pheno4d")["facts"]
    assert task["source"].startswith("crops3d")
    assert task["target"].startswith("pheno4d")
    assert listed(cli, "options", "lr") in listed(cli, "options")
    assert "lr=0.001" in cli("list", "options").stdout


def test_objectives_are_described(cli):
    assert listed(cli, "methods", "dann")["facts"]["objectives"] == "classification, segmentation"
    facts = listed(cli, "methods", "dann+gast")["facts"]
    assert facts["objectives"] == "classification" and "whole clouds" in facts["limitation"]
    assert listed(cli, "tasks", "organs_simulated")["facts"]["objective"] == "segmentation"
    assert "In segmentation, the default is false." in listed(cli, "options", "joint_pass")["help"]
    assert "segmentation" not in listed(cli, "options", "patience")["help"]


def test_a_summary_cannot_drive_the_terminal(cli, register):
    register("method", "loud", Documented, summary="a\x1b]0;title\x07b")
    assert "\x07" not in cli("list", "methods").stdout + cli("list", "methods", "loud").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["metods"], "Did you mean 'methods'"),
        (["methods", "DAN"], "Did you mean 'dann'"),
        (["options", "rotat"], "Did you mean 'rotate'"),
        (["--json", "--markdown"], "either"),
    ],
)
def test_bad_input_is_explained(cli, arguments, message):
    result = cli("list", *arguments)
    assert result.exit_code != 0
    assert message in result.stderr
