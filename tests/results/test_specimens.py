"""Output on a task of objects does not speak of plants."""

import json
import re
from dataclasses import replace

import pytest
from matplotlib.text import Text
from msgspec import structs

from da3d_bench.plugin import Domain, hookimpl
from da3d_bench.plugin.registry import registry
from da3d_bench.results.leaderboard import wording
from da3d_bench.results.leaderboard.board import build_board
from da3d_plugins.tasks.objects import objects_dev_sparse
from tests.results.factory import INFO, as_runs, save, seeds_of

TINY = ["--steps", 2, "--points", 64, "--batch-size", 2, "--device", "cpu"]
# So few objects that the notes on small classes appear.
FEW_OBJECTS = replace(
    objects_dev_sparse,
    source=Domain("street_mobile", {"objects": 2}),
    target=Domain("street_airborne", {"objects": 2}),
    classes=("car", "tree"),
)


class Hooks:
    @hookimpl
    def register_tasks(self, register):
        register("few_objects", "For a test", FEW_OBJECTS)


@pytest.fixture
def drawn(plugins, monkeypatch):
    """Registers the task, and gathers every text that is put in a figure."""
    plugins.add(Hooks(), "a test")
    texts, set_text = [], Text.set_text
    monkeypatch.setattr(Text, "set_text", lambda to, text: (texts.append(text), set_text(to, text)))
    return texts


def assert_speaks_of_objects(text):
    # Keys of JSON, of CSV and in scripts are the same for every task.
    prose = re.sub(r'"plants":|\.plants\b|uses_plant_ids|base64,[^"]+', "", text)
    assert re.findall(r".{0,40}plant.{0,40}", prose, re.IGNORECASE) == []
    assert "object" in prose


def test_the_data_commands_take_a_thinned_name_for_a_task(cli, drawn):
    assert "few_objects cannot be thinned" in cli("data", "prepare", "few_objects@95:5").stderr


@pytest.mark.parametrize("command", ["prepare", "show", "audit"])
def test_the_data_commands(cli, drawn, command, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    assert_speaks_of_objects(cli("data", command, "few_objects").output + str(drawn))


def test_the_audit_of_a_dataset_of_objects_looks_for_no_stem(cli):
    report = json.loads(cli("data", "audit", "street_mobile", "--json").stdout)
    assert (report["specimen"], report["warnings"]) == ("object", [])
    assert [group["up"] for group in report["domains"][0]["classes"]] == [None] * 5


def test_a_run_and_its_report(cli, drawn, tmp_path):
    choice = ["--task", "few_objects", "--method", "source_only", "--backbone", "pointnet"]
    output = cli("run", *choice, *TINY, "--out", tmp_path).output
    assert_speaks_of_objects(output)
    assert "under 3 objects of car, tree" in output
    run_dir = next(tmp_path.rglob("record.json")).parent
    assert cli("report", run_dir).exit_code == 0
    assert_speaks_of_objects((run_dir / "report" / "index.html").read_text() + str(drawn))


def records_of(task, specimen, seeds=3):
    info = structs.replace(INFO, specimen=specimen, summary="A task")
    given = {"task": task, "task_info": info, "plants": 6}
    return [
        *seeds_of("source_only", 0.5, seeds, **given),
        *seeds_of("mmd", 0.5, seeds, **given),
        *seeds_of("mcc", 0.6, seeds, **given),
        *seeds_of("dann", [0.9, 0.5, 0.7, 0.4, 0.6, 0.5], seeds, uses_plant_ids=True, **given),
    ]


def test_the_leaderboard_in_every_form(cli, tmp_path):
    tasks = [records_of("a", "object"), records_of("b", "object"), records_of("c", "object", 1)]
    save([record for task in tasks for record in task], tmp_path / "runs")
    output = cli("leaderboard", tmp_path / "runs", "--out", tmp_path / "board").output
    assert "too few objects" in output
    assert_speaks_of_objects(output)
    for name in ("README.md", "index.html", "leaderboard.tex", "leaderboard.csv"):
        assert_speaks_of_objects((tmp_path / "board" / name).read_text())


def test_a_board_of_plants_and_objects_names_each_and_has_a_legend_for_both():
    board = build_board(as_runs(records_of("a", "object") + records_of("b", "plant")))
    streets, gardens = (wording.terms(ranking, board) for ranking in board.rankings)
    assert "6 held-out objects" in streets
    assert "6 held-out plants" in gardens
    assert "paired by specimen" in wording.legend(board)["Gain"]


def test_pointda_is_of_objects():
    assert registry().load("task", "pointda_m2s").specimen == "object"
