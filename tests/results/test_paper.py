import pytest
from msgspec import structs

from da3d_bench import Da3dError
from da3d_bench.results.leaderboard.board import build_board
from da3d_bench.results.leaderboard.cited import Cited, read_cited
from da3d_bench.results.leaderboard.paper import Layout, paper_tables
from da3d_bench.results.record import Code
from tests.results.factory import INFO, as_runs, make_record, scores_of, seeds_of

VARIED = [make_record("dann", seed, right) for seed, right in enumerate((0.5, 0.6, 0.7))]
PUBLISHED = [Cited("GAST", "", "Zou 2021", {"garden": (0.5, None), "field": (0.625, 0.005)})]


def table_of(records, **layout):
    (table,) = paper_tables(build_board(as_runs(records)), Layout(**layout))
    return table


def test_a_row_with_a_missing_task_has_no_average_or_rank():
    records = VARIED + seeds_of("dann", 0.8, task="field") + seeds_of("partial", 1.0)
    records += seeds_of("short", 1.0) + seeds_of("short", 1.0, seeds=1, task="field")
    records += seeds_of("edited", 1.0) + seeds_of(
        "edited", 1.0, task="field", code=Code(1, "m2", "b1")
    )
    table = table_of(records, cited=PUBLISHED)
    assert table.header == ["#", "backbone", "method", "field", "garden", "average"]
    assert table.rows[:4] == [
        ["1", "pointnet", "dann", "80.0 ± 0.0", "60.0 ± 10.0", "70.0"],
        ["", "pointnet", "edited", "100.0 ± 0.0", "100.0 ± 0.0", "code differs"],
        ["", "pointnet", "partial", "", "100.0 ± 0.0", ""],
        ["", "pointnet", "short", "100.0†", "100.0 ± 0.0", ""],
    ]
    assert table.sections == {4: "References", 6: "Cited, not measured here"}
    assert table.rows[6] == ["", "", "GAST (Zou 2021)", "62.5 ± 0.5", "50.0", "56.2"]


def test_development_tasks_are_marked_and_not_averaged():
    info = structs.replace(INFO, development=True, caveat="toy")
    table = table_of(VARIED + seeds_of("dann", 1.0, task="dev", task_info=info))
    assert table.header[4] == "dev (toy; development task)"
    assert table.rows[0][-1] == "60.0"


def test_metric_and_split_can_be_chosen():
    metrics = {"target_test": scores_of(1.0, [0, 1]), "target_train": scores_of([1, 0], [0, 1])}
    table = table_of(
        seeds_of("dann", 1.0, metrics=metrics), metric="macro_f1", split="target_train"
    )
    assert table.title.startswith("Macro F1 (%) on target_train")
    assert table.rows[0][-1] == "33.3"


@pytest.mark.parametrize(
    "text",
    [
        "method,citation,garden,field\nGAST,Zou 2021,50,62.5 ± 0.5\n",
        "\ufeffPublished\r\n\r\nMethod; Citation; Garden; FIELD;\r\n"
        ";;;\r\nGAST;Zou 2021;50%;62,5+/-0,5;\r\n",
        "method,citation,garden,remarks,field\nGAST,Zou 2021,50,checked,62.5 ± 0.5\n",
        "field\tmethod\tgarden\tother\tcitation\n62.5±0.5\tGAST\t50.0\tN/A\tZou 2021",
    ],
)
def test_cited_rows_as_people_save_them(tmp_path, text):
    (tmp_path / "cited.csv").write_bytes(text.encode())
    assert read_cited(tmp_path / "cited.csv") == PUBLISHED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,garden\nGAST,50", "no header"),
        ("method,citation,garden\nGAST,Zou,0.5", "in percent"),
        ("method,citation,garden\nGAST,Zou,high", "row 2, column garden: 'high'"),
        ("method,citation,garden\nGAST,Zou,62,5", "4 cells under 3 headings"),
        ("method,citation,garden\nGAST,,50", "lacks its method or its citation"),
        (
            "method,citation,gardn\nGAST,Zou,50",
            "No cited column is named after a task here: garden",
        ),
    ],
)
def test_unclear_cited_rows_are_refused(tmp_path, text, message):
    (tmp_path / "cited.csv").write_text(text)
    with pytest.raises(Da3dError, match=message):
        table_of(VARIED, cited=read_cited(tmp_path / "cited.csv"))
