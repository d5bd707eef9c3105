import csv
import html
import re
import subprocess
import sys

import pytest
from markdown_it import MarkdownIt
from msgspec import structs

from da3d_bench.escaping import latex
from da3d_bench.results.record import write_record
from da3d_bench.results.skips import Skip, write_skip
from tests.results.factory import INFO, make_record, save, seeds_of

PAGES = ("README.md", "index.html", "leaderboard.csv", "leaderboard.tex")
RECORDS = seeds_of("source_only", 0.6) + seeds_of("dann_entropy", 0.8)
ODD_NAME = "=a|*b* [red]_c_ </script><i>&amp; $\\input{x}%"


def pages_in(folder):
    return {name: (folder / name).read_bytes() for name in PAGES}


def test_the_table_fits_80_columns(tmp_path, cli):
    save(RECORDS + seeds_of("target_supervised", 1.0, uses_plant_ids=True), tmp_path)
    lines = cli("leaderboard", tmp_path).stdout.splitlines()[:-1]
    assert max(map(len, lines)) <= 80
    words = [" ".join(line.split()) for line in lines]
    assert "1* dann_entropy 80.0 74–86 +20.0 ±6 helps 80.0 80.0 80.0" in words
    assert "uses plant ids" in words
    assert any(line.startswith("target_supervised 100.0") for line in words)


def test_the_same_records_give_the_same_bytes_without_torch(tmp_path, cli):
    cli("leaderboard", save(RECORDS, tmp_path / "first"))
    for number, record in enumerate(RECORDS[::-1] * 2):
        write_record(record, tmp_path / "second" / str(number))
    script = (
        "import sys; from da3d_bench.cli.main import main; "
        "main(['leaderboard', 'second', '--out', 'site'], standalone_mode=False); "
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True)
    assert pages_in(tmp_path / "site") == pages_in(tmp_path / "first")


@pytest.mark.parametrize("name", PAGES)
def test_somebody_elses_file_is_never_replaced(tmp_path, cli, name):
    save(RECORDS, tmp_path)
    (tmp_path / name).write_text("My notes")
    result = cli("leaderboard", tmp_path)
    assert result.exit_code == 1
    assert "--force" in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir() if path.is_file()] == ["My notes"]
    assert cli("leaderboard", tmp_path, "--force").exit_code == 0
    assert [cli("leaderboard", tmp_path).exit_code for _ in range(2)] == [0, 0]


def test_the_pages_are_written_even_if_the_output_is_cut_short(tmp_path, cli, monkeypatch):
    monkeypatch.setattr("da3d_bench.cli.board.print_board", lambda *_: sys.exit(1))
    cli("leaderboard", save(RECORDS, tmp_path))
    assert all(pages_in(tmp_path).values())


def test_names_stay_text(tmp_path, cli):
    info = structs.replace(INFO, summary="\x1b[2J", caveat="\x1b]0;title\x07")
    save(seeds_of(ODD_NAME, 0.8, task_info=info), tmp_path)
    printed = cli("leaderboard", tmp_path).stdout
    assert "[red]" in printed
    assert "\x1b" not in printed
    pages = {name: content.decode() for name, content in pages_in(tmp_path).items()}
    rendered = MarkdownIt().enable("table").render(pages["README.md"])
    assert f"<td>{html.escape(ODD_NAME)}</td>" in rendered
    assert pages["index.html"].count("</script>") == 2
    assert next(csv.DictReader(pages["leaderboard.csv"].splitlines()))["method"] == f"'{ODD_NAME}"
    assert latex(ODD_NAME) in pages["leaderboard.tex"]
    assert latex("a_b&$\\input{x}%") == r"a\_b\&\$\textbackslash{}input\{x\}\%"


def test_the_papers_figures_stand_only_beside_its_task(tmp_path, cli):
    save(RECORDS + seeds_of("dann", 0.8, task="crops3d_pheno4d"), tmp_path)
    cli("leaderboard", tmp_path)
    sections = re.split(r"\n## ", (tmp_path / "README.md").read_text())
    (section,) = (section for section in sections if "36.9" in section)
    assert section.startswith("crops3d_pheno4d")
    assert "not measured here" in section
    assert "36.9" not in (tmp_path / "leaderboard.csv").read_text()


def test_other_boards_say_nothing_of_the_paper(tmp_path, cli):
    assert "Fatima" not in cli("leaderboard", save(RECORDS, tmp_path)).stdout
    assert not any(b"Fatima" in content for content in pages_in(tmp_path).values())


def test_a_skipped_pair_is_shown_and_copied_until_it_has_run(tmp_path, cli):
    runs, board = save(RECORDS, tmp_path / "runs"), tmp_path / "board"
    write_skip(Skip("garden", "plain", "tent", "No batch norm."), runs)
    write_skip(Skip("shed", "plain", "adabn", "Nothing to adapt."), runs)

    def showing(reason):
        printed = cli("leaderboard", board, "--add", runs).output
        pages = [(board / name).read_text() for name in ("README.md", "index.html")]
        return [reason in text for text in (printed, *pages)]

    assert showing("tent with plain: No batch norm.") == [True] * 3
    save([make_record("tent", backbone="plain")], runs)
    assert showing("No batch norm.") == [False] * 3
    assert showing("Skipped on shed: adabn with plain: Nothing to adapt.") == [True] * 3


def test_add_keeps_a_file_that_it_cannot_read(tmp_path, cli):
    add = ("leaderboard", tmp_path / "board", "--add", save(RECORDS, tmp_path / "runs"))
    cli(*add)
    file = next((tmp_path / "board").rglob("record.json"))
    file.write_text('{"schema": 99}')
    assert "--force" in cli(*add).stderr
    assert file.read_text() == '{"schema": 99}'
    assert cli(*add, "--force").stderr.strip().endswith(": 1")


def test_chosen_tasks_alone_are_shown_and_averaged(tmp_path, cli):
    for task, right in (("field", 0.9), ("shed", 0.1)):
        save(seeds_of("source_only", 0.6, task=task), tmp_path)
        save(seeds_of("dann_entropy", right, task=task), tmp_path)
    save(RECORDS, tmp_path)
    printed = cli("leaderboard", tmp_path, "--task", "garden", "--task", "field").stdout
    assert "dann_entropy 85.0 +25.0 ±6 helps" in " ".join(printed.split())
    assert "shed" not in (tmp_path / "README.md").read_text()


def test_a_backbones_name_stays_text_as_a_heading(tmp_path, cli):
    for task in ("garden", "field"):
        for method in ("source_only", "dann"):
            save(seeds_of(method, 0.8, task=task, backbone=ODD_NAME), tmp_path)
    cli("leaderboard", tmp_path)
    rendered = MarkdownIt().enable("table").render((tmp_path / "README.md").read_text())
    assert f"<em>{html.escape(ODD_NAME)}</em>" in rendered
    assert rf"\emph{{{latex(ODD_NAME)}}}" in (tmp_path / "leaderboard.tex").read_text()


def test_add_copies_records_alone(tmp_path, cli):
    odd = make_record("../../up")
    runs = save([*RECORDS, odd, make_record(config={"holdout": False})], tmp_path / "runs")
    (next(runs.iterdir()) / "outputs.npz").touch()
    board = tmp_path / "board"
    assert cli("leaderboard", board, "--add", runs).stderr.strip().endswith(": 7")
    copied = [path for path in (board / "records").rglob("*") if path.is_file()]
    assert [path.name for path in copied] == ["record.json"] * 7
    assert cli("leaderboard", board, "--add", runs).stderr.strip().endswith(": 0")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing"], "There is no folder missing"),
        (["empty"], "no usable records"),
        (["--selector", "bmn"], "Did you mean 'bnm'?"),
        (["--task", "gardn"], "Did you mean 'garden'?"),
        (["--metric", "f1_macro"], "Unknown metric"),
        (["--cited", "none.csv"], "Cannot read none.csv"),
    ],
)
def test_bad_input(tmp_path, monkeypatch, cli, arguments, message):
    monkeypatch.chdir(tmp_path)
    save(RECORDS, tmp_path / "runs")
    (tmp_path / "empty").mkdir()
    result = cli("leaderboard", *arguments)
    assert result.exit_code == 1
    assert message in result.stderr
    assert not list(tmp_path.rglob("index.html"))
