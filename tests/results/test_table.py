import csv
import io

import pytest

from da3d_bench.cli.console import out
from da3d_bench.cli.tables import print_table
from da3d_bench.results.skips import Skip, find_skips, write_skip
from da3d_bench.results.table import Table, as_csv, as_latex, as_markdown

SMALL = Table("Scores", ["name", "gain"], [["a|b", "-1.5"], ["=1+1", "12.0"]], ["A note."])


@pytest.fixture
def drawn(monkeypatch, capsys):
    monkeypatch.setattr(out, "_width", 80)

    def draw(table):
        print_table(table)
        return capsys.readouterr().out.splitlines()[1:]

    return draw


def test_each_format_keeps_text_as_text(drawn):
    assert drawn(SMALL) == ["Scores", "name  gain", "─" * 10, "a|b   -1.5", "=1+1  12.0", "A note."]
    assert as_markdown(SMALL) == (
        "### Scores\n\n| name | gain |\n| --- | ---: |\n| a\\|b | -1.5 |\n| =1+1 | 12.0 |"
        "\n\nA note."
    )
    assert r"a\textbar{}b & -1.5 \\" in as_latex(SMALL)
    assert list(csv.reader(io.StringIO(as_csv(SMALL))))[1:] == [["a|b", "-1.5"], ["'=1+1", "12.0"]]
    assert drawn(Table("", ["name", "n"], [["[red]\x1b\nx", "1"]]))[2] == "[red]  x  1"


def test_a_wide_table_folds_names_and_keeps_every_figure(drawn):
    figures = [f"{n}.5 ± 1.25" for n in range(10, 24)]
    header = ["method", *(f"a long heading {n}" for n in range(14))]
    lines = drawn(Table("", header, [["玉米" * 30, *figures]]))
    assert max(map(len, lines)) <= 80
    assert all(figure in "\n".join(lines) for figure in figures)
    assert "".join(lines).count("玉") % 30 == 0


def test_a_last_column_of_text_stays_on_its_line(drawn):
    path = "some folder/" * 20 + "model.onnx"
    lines = drawn(Table("", ["name", "size", "file"], [["a", "1.0", path]], more_text=(-1,)))
    assert lines[2:] == [f"a      1.0  {path}"]


def test_a_pair_keeps_its_latest_reason(tmp_path):
    later, other = Skip("../t", "b", "m", "new"), Skip("../t", "b", "M", "other")
    for skip in (Skip("../t", "b", "m", "old"), later, other):
        write_skip(skip, tmp_path)
    (tmp_path / "cut.skip.json").write_text("{")
    skips, (problem,) = find_skips(tmp_path)
    assert skips == [other, later]
    assert "cut.skip.json" in problem
