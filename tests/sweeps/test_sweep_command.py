import io
import json

import pytest
from rich.console import Console

from da3d_bench.cli import sweep_view
from da3d_bench.training import execute
from tests.arguments import overridden
from tests.sweeps.helpers import TOY_ARGUMENTS, scan_folders

SELECTOR = """
from da3d_bench.plugin import hookimpl
from da3d_plugins.selectors.iwcv import Iwcv

@hookimpl
def register_selectors(register):
    register("late", "For a test", Iwcv)
"""


@pytest.fixture
def command(cli, plugins, control, tmp_path):
    common = ["--out", tmp_path / "runs", "--jobs", 0]
    return lambda *more, task=TOY_ARGUMENTS[:2]: cli(
        "sweep", *overridden([*task, *TOY_ARGUMENTS[2:], *common], more)
    )


def test_it_ends_with_the_leaderboard_and_reuses_finished_runs(command):
    first = command("--method", "source_only", "--method", "dann")
    assert first.exit_code == 0
    assert "box_probe" in first.stdout
    assert "6 ran, 0 reused, 0 failed" in first.stdout
    assert "[6/6, " in first.stderr
    again = json.loads(command("--method", "dann", "--seeds", 4, "--json").stdout)
    assert (again["ran"], again["reused"], again["failed"]) == (1, 3, 0)
    assert [run["seed"] for run in again["runs"]] == [0, 1, 2, 3]


def test_a_failure_is_shown_and_sets_the_exit_status(command):
    result = command("--method", "faulty", "--method", "source_only", "--seeds", 1, "--json")
    assert result.exit_code == 1
    assert "faulty / seed 0 failed: RuntimeError: out of luck" in result.stderr
    assert [run["status"] for run in json.loads(result.stdout)["runs"]] == ["failed", "done"]


def test_a_dry_run_lists_what_is_done(command):
    command("--method", "source_only", "--seeds", 1)
    lines = command("--method", "source_only", "--seeds", 2, "--dry-run").stdout.splitlines()
    assert [line.split()[:5] for line in lines[3:5]] == [
        ["done", "toy", "tiny", "source_only", "0"],
        ["waiting", "toy", "tiny", "source_only", "1"],
    ]
    assert "Jobs: 2 (1 done, 1 waiting). Estimated time: about" in lines[-1]


def test_missing_data_stops_a_sweep_before_any_job_but_not_a_dry_run(command, tmp_path):
    arguments = ["--method", "source_only", "--task", "crops3d_pheno4d"]
    assert command(*arguments).exit_code == 1
    assert not list(tmp_path.rglob("record.json"))
    planned = json.loads(command(*arguments, "--dry-run", "--json").stdout)
    assert [job["state"] for job in planned["jobs"]] == ["waiting"] * 3 + ["no data"] * 3
    assert planned["seconds"] is None
    alone = command("--method", "dann", "--set", "weight=2", "--dry-run", task=arguments[2:])
    assert alone.stdout.splitlines()[5].split() == [
        *("no", "data", "crops3d_pheno4d", "tiny", "dann", "2", "-", "dann.weight=2.0")
    ]


def test_an_unlabelled_target_ends_with_an_unverified_recommendation(command, tmp_path):
    source, target = scan_folders(tmp_path, labelled_target=False)
    methods = ["--method", "source_only", "--method", "dann", "--method", "target_supervised"]
    result = command(
        *methods, "--seeds", 2, "--steps", 60, task=["--source", source, "--target", target]
    )
    assert result.exit_code == 0
    for word in ("unverified", "evidence", "info_max", "rod", "its folder"):
        assert word in result.stdout.lower()
    assert "needs a labelled target" in result.stderr


def test_a_selector_written_later_needs_no_retraining(command, tmp_path, monkeypatch):
    arguments = ["--method", "source_only", "--method", "dann", "--trials", 2]
    expected = command(*arguments, "--selector", "iwcv").stdout
    (tmp_path / "late.py").write_text(SELECTOR)
    monkeypatch.delattr(execute, "Experiment")
    found = command(*arguments, "--selector", "late", "--plugin", tmp_path / "late.py").stdout
    assert "0 ran, 9 reused" in found

    def rows(table):
        return [line for line in table.splitlines() if "dann" in line and "late" not in line]

    assert rows(found)[:1] == rows(expected)[:1] != []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "wieght=1"], "Did you mean 'dann.weight'"),
        (["--shard", "4/3"], "A shard is I/N"),
        (["--shard", "1/0"], "A shard is I/N"),
        (["--jobs", -1], "--jobs cannot be -1"),
        (["--threads", 0], "--threads must be"),
        (["--trials", 0], "trials must be"),
        (["--seeds", 0], "counts the seeds"),
        (["--device", "gpu"], "no device 'gpu'"),
        (["--scheduler", "tcp://127.0.0.1:1"], "Leave out --jobs"),
        (["--out", __file__], "Cannot write to"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(command, arguments, message, tmp_path):
    result = command("--method", "dann", *arguments)
    assert result.exit_code == 1
    assert message in result.stderr
    assert not list(tmp_path.rglob("record.json"))


def test_the_live_view_shows_progress_time_left_and_failures(command, monkeypatch):
    screen = io.StringIO()
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sweep_view, "err", Console(file=screen, force_terminal=True, width=100))
    monkeypatch.setattr(sweep_view, "SECONDS_BETWEEN_DRAWINGS", -1)
    command("--method", "faulty", "--method", "source_only", "--seeds", 2)
    for text in ("3/4 jobs", "s left", "2 failed", "seed 1 failed: RuntimeError: out of luck"):
        assert text in screen.getvalue()
