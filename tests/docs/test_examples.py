"""The docs' examples, at a tiny budget. The two plugin pages are followed in tests/kit."""

import csv
import itertools
import re
import shlex
import shutil
from pathlib import Path

import click
import pytest

from da3d_bench.cli.main import main
from da3d_bench.plugin.objective import OBJECTIVES, Budget
from da3d_bench.plugin.registry import registry
from da3d_plugins.datasets.generated import SimulatedSource, SimulatedTarget
from tests.data.test_own_labels import labelled
from tests.datasets.archives import as_npy, crops3d_ply, plant, write_folder, write_main_task

ROOT = Path(__file__).parents[2]
FOLLOWED_ELSEWHERE = {"plugins.md", "plugin-reference.md"}
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES = [page for page in PAGES if page.name not in FOLLOWED_ELSEWHERE]
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
RUN_NAMES = {"$RUN", "RUN_DIR", "OTHER_RUN_DIR"}
BRIEFLY = {"sweep": "--jobs 0 --steps 2", "adapt": "--steps 2", "distill": "--steps 30"}


def commands(page):
    blocks = (code for kind, code in BLOCK.findall(page.read_text("utf-8")) if kind != "text")
    lines = (line.strip() for code in blocks for line in code.replace("\\\n", "").splitlines())
    ours = (line.partition(" > ")[0] for line in lines if line.startswith("da3d-bench "))
    return [shlex.split(line, comments=True)[1:] for line in ours]


def python_examples(page):
    blocks = BLOCK.findall(page.read_text("utf-8"))
    return [code for kind, code in blocks if kind == "python" and "SLURMCluster" not in code]


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda p: p.name)
def test_every_command_has_real_options_and_names(page):
    for arguments in commands(page):
        command = main
        while isinstance(command, click.Group):
            command = command.get_command(click.Context(command), arguments.pop(0))
        command.make_context("", list(arguments))
        for flag, value in itertools.pairwise(arguments):
            if flag in ("--method", "--backbone", "--task"):
                names = value.partition("@")[0].split("+")
                assert set(names) <= set(registry().names(flag[2:])), value


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    write_scans(folder := tmp_path_factory.mktemp("docs"))
    return folder


@pytest.fixture
def follow(cli, folder, monkeypatch):
    """Runs a command as written, but briefly and in this process, after the pages' first run."""
    monkeypatch.chdir(folder)
    for budgets, name in ((o.budgets, name) for o in OBJECTIVES.values() for name in o.budgets):
        monkeypatch.setitem(budgets, name, Budget(points=64, steps=30, batch_size=4))

    def run(arguments):
        result = cli(*arguments, *BRIEFLY.get(arguments[0], "").split())
        assert result.exit_code == 0, result.output
        return result.stdout

    first_run = None

    def follow_command(arguments):
        nonlocal first_run
        if not (first_run and first_run.exists()):
            printed = run(commands(ROOT / "docs" / "deploy.md")[0])
            first_run = Path(re.search(r"Saved in (.+)", printed)[1])
        return run([first_run if word in RUN_NAMES else word for word in arguments])

    return follow_command


def test_the_examples_run_from_two_folders_to_an_onnx_file(follow):
    printed = [follow(arguments) for arguments in commands(ROOT / "docs" / "deploy.md")[1:]]
    assert len(printed[-1].splitlines()) == 1 + len(list(Path("field").iterdir()))
    for page in PAGES:
        for code in python_examples(page):
            exec(code.replace('sweep("smoke",', 'sweep("smoke", jobs=0, steps=1,'), {})


@pytest.mark.parametrize("page", ["running", "methods", "own-scans", "adapt", "export"])
def test_a_pages_commands_run(follow, page):
    Path("plants.onnx").unlink(missing_ok=True)
    for arguments in commands(ROOT / "docs" / f"{page}.md"):
        if arguments != ["profile"]:
            assert follow(arguments)
        if arguments[:2] == ["labels", "pick"]:
            fill_in(Path("to-label/labels.csv"))
        if arguments[:2] == ["labels", "estimate"]:
            # The page says to estimate or to fine-tune, and the model remembers which.
            shutil.rmtree("runs/greenhouse-to-field")


def test_the_selectors_commands_lead_to_the_leaderboards(follow):
    selectors, board = (ROOT / "docs" / f"{name}.md" for name in ("selectors", "leaderboard"))
    Path("margin.py").write_text(python_examples(selectors)[-1], "utf-8")
    cited = dict(BLOCK.findall(board.read_text("utf-8")))["csv"]
    Path("cited.csv").write_text(cited.replace("pointda_m2s", "simulated"), "utf-8")
    for arguments in commands(selectors) + commands(board):
        if not {"--add", "--task"} & set(arguments):
            printed = follow(arguments)
            assert arguments[0] == "run" or "source_only" in printed


def test_the_segmentation_page_leads_from_labelled_files_to_a_ranked_table(
    cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for name in ("labelled", "new-crop"):
        labelled(tmp_path / name, "scalar_label")
    for arguments in commands(ROOT / "docs" / "segmentation.md"):
        briefly = "--steps 2 --points 64 --batch-size 2" * (arguments[0] in ("run", "sweep"))
        result = cli(*arguments, *briefly.split(), *["--jobs", "0"] * (arguments[0] == "sweep"))
        assert result.exit_code == 0, result.output
    assert all(method in result.stdout for method in ("source_only", "source_bn", "plant_adapt"))


def fill_in(table):
    rows = list(csv.DictReader(table.read_text("utf-8-sig").splitlines()))
    lines = [f"{row['file']},{('maize', 'tomato')[n % 2]}" for n, row in enumerate(rows)]
    table.write_text("\n".join(["file,label", *lines]), "utf-8")


def write_scans(folder):
    source, target = (d(plants=3, scans_per_plant=2) for d in (SimulatedSource, SimulatedTarget))
    files = {
        f"greenhouse/{s.label}/{n}.npy": as_npy(s.read())
        for n, s in enumerate(source.scans(folder))
    }
    for n, scan in enumerate(target.scans(folder)):
        files[f"field/{n}.npy"] = as_npy(points := scan.read())
        files[f"new-scanner/{n}.npy"] = as_npy(points[:, [1, 2, 0]])  # y is up
    write_folder(folder, files | {"scan.ply": crops3d_ply(plant("scan"))})
    write_main_task(folder)
    shutil.copy(ROOT / "tests" / "readers" / "forms" / "laz_1_4.laz", folder / "plant.laz")
