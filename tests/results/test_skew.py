import csv
import io

import pytest
from msgspec import structs

from da3d_bench.errors import Da3dError
from da3d_bench.results.leaderboard import publish
from da3d_bench.results.leaderboard.against import against_tables, set_rival
from da3d_bench.results.leaderboard.answers import answers
from da3d_bench.results.leaderboard.board import build_board, chosen_options
from da3d_bench.results.leaderboard.paper import Layout, paper_tables
from da3d_bench.results.leaderboard.side_tables import choice_tables
from da3d_bench.results.leaderboard.skew import skew_tables
from da3d_bench.results.record import Code
from da3d_bench.results.scores import score
from tests.results.factory import INFO, as_runs, failed_record, make_record, save, seeds_of

# Each task's accuracy of source_only and of shot.
SKEWED = {
    "garden@even": (0.6, 0.9),
    "garden@100:0": (0.8, 0.4),
    "garden@80:20": (0.6, 0.7),
    "field@even": (0.4, 0.7),
    "field@100:0": (0.2, 0.2),
    "field@80:20": (0.4, 0.5),
}


def thinned(task):
    base, shares = task.split("@")
    info = structs.replace(INFO, thinned_from=base, target_shares=shares, metric="accuracy")
    return {"task": task, "task_info": info}


def skewed(seeds=3):
    return [
        record
        for task, scores in SKEWED.items()
        for method, right in zip(("source_only", "shot"), scores, strict=True)
        for record in seeds_of(method, right, seeds, **thinned(task))
    ]


def cells(table, method):
    (row,) = (row for row in table.rows if method in row[:2])
    return [text.split(" ±")[0] for text in row[row.index(method) + 1 :]]


def pages(board, tmp_path):
    return publish.render_pages(board, tmp_path, paper_tables(board, Layout()))


def test_the_worst_case_stands_beside_the_mean():
    accuracy, change = skew_tables(build_board(as_runs(skewed())))
    assert accuracy.header == ["method", "even", "80:20", "100:0", "mean", "worst"]
    assert cells(accuracy, "source_only") == ["50.0", "50.0", "50.0", "50.0", "20.0"]
    assert cells(accuracy, "shot") == ["80.0", "60.0", "30.0", "56.7", "20.0"]
    assert cells(change, "shot") == ["+30.0", "+10.0", "-20.0", "+6.7", "-40.0", "garden@100:0"]


def test_thinned_tasks_get_no_tab_and_enter_no_average(tmp_path):
    ordinary = seeds_of("source_only", 0.6) + seeds_of("source_only", 0.8, task="field")
    board = build_board(as_runs(skewed() + ordinary))
    assert [ranking.name for ranking in board.rankings] == ["field", "garden"]
    assert cells(paper_tables(board, Layout())[0], "pointnet")[-1] == "70.0"
    files = pages(board, tmp_path)
    for name in ("index.html", "README.md", "leaderboard.tex"):
        assert "under skew" in files[name]
    assert "garden@80:20," in files["leaderboard.csv"]
    lines = csv.DictReader(io.StringIO(files["skew.csv"]))
    (worst,) = (line for line in lines if (line["method"], line["shares"]) == ("shot", "worst"))
    assert (worst["accuracy"], worst["change"]) == ("0.2000", "-0.4000")
    for _ in range(2):
        publish.write_pages(files, tmp_path)


def test_a_task_selects_its_thinned_forms_and_one_alone_is_shown_in_full(tmp_path):
    save(skewed(), tmp_path)
    assert len(publish.read_board(tmp_path, tasks=["garden"]).thinned) == 3
    board = publish.read_board(tmp_path, tasks=["garden@even"])
    assert ([ranking.name for ranking in board.rankings], board.thinned) == (["garden@even"], [])


def test_a_method_that_failed_somewhere_has_no_mean_and_its_error_is_told():
    records = [r for r in skewed() if (r.task, r.method) != ("garden@100:0", "shot")]
    records.append(structs.replace(failed_record("shot", 0), **thinned("garden@100:0")))
    board = build_board(as_runs(records))
    assert cells(skew_tables(board)[0], "shot") == ["80.0", "60.0", "", "", ""]
    assert board.notes == ["garden@100:0: Failed: shot on pointnet, seed 0: The loss turned NaN."]


def test_runs_of_different_code_are_not_averaged():
    edited = {("garden@even", "shot"): Code(1, "m2", "b1")}
    records = [structs.replace(r, code=edited.get((r.task, r.method), r.code)) for r in skewed()]
    accuracy, _ = skew_tables(build_board(as_runs(records)))
    assert cells(accuracy, "shot") == ["", "60.0", "30.0", "", ""]


def test_a_gain_on_one_seeds_class_alone_is_uncertain():
    """Each seed tests another class, so that class means would hide how far the seeds differ."""
    info = structs.replace(thinned("garden@100:0")["task_info"], classes=("a", "b", "c"))
    records = []
    for method, right in {"source_only": (0, 0, 1), "shot": (1, 0, 1)}.items():
        for seed in range(3):
            scores = score([seed] * 6, [(seed + 1 - right[seed]) % 3] * 6, range(6), 3)
            records.append(
                make_record(method, seed, task_info=info, metrics={"target_test": scores})
            )
    gain = build_board(as_runs(records)).rankings[0].rows[0].gains["source_only"]
    assert gain.mean == pytest.approx(1 / 3)
    assert gain.margin > gain.mean


def test_incomplete_rounds_are_marked_and_not_compared():
    (accuracy,) = skew_tables(build_board(as_runs(skewed(seeds=1))))
    assert cells(accuracy, "shot")[0] == "80.0†"


def rivals(**changes):
    scores = {"source_only": 0.5, "dann": 0.6, "shot": 0.9}
    return [r for method, right in scores.items() for r in seeds_of(method, right, **changes)]


def test_a_gain_against_a_method_is_the_opposite_of_that_methods_own():
    board = build_board(as_runs([r for r in rivals() if r.method != "dann"]))
    (ours,), (theirs,) = (against_tables(board, name) for name in ("source_only", "shot"))
    gain, loss = ours.rows[0][-2:], theirs.rows[1][-2:]
    assert gain[0].startswith("+40.0 ±")
    assert loss == [gain[0].replace("+", "-"), gain[1]]


def test_a_rival_is_on_the_same_backbone_unless_one_is_named():
    board = build_board(as_runs(rivals() + seeds_of("shot", 0.7, backbone="dgcnn")))
    (same,), (named,) = (against_tables(board, name) for name in ("dann", "pointnet/dann"))
    assert cells(same, "dgcnn") == ["shot", "3", "70.0", "", ""]
    assert cells(named, "dgcnn")[3] == "+10.0"
    assert cells(same, "source_only")[2] == "-10.0"
    with pytest.raises(Da3dError, match="Unknown recorded method 'dan'"):
        set_rival(board, "dan")


def test_the_average_over_tasks_is_compared_with_the_rival_too():
    board = build_board(as_runs(rivals() + rivals(task="field")))
    set_rival(board, "dann")
    gains = paper_tables(board, Layout())[1]
    assert gains.header[-2:] == ["against dann", "p"]
    assert cells(gains, "shot")[-2] == "+30.0"


def test_one_tasks_latex_has_seeds_gains_and_p_values(tmp_path):
    latex = pages(build_board(as_runs(rivals())), tmp_path)["leaderboard.tex"]
    assert r"seeds & balanced accuracy & against source\_only & p \\" in latex
    assert "shot & 3 & 90.0 & +40.0" in latex


def test_the_chosen_option_values_are_named(tmp_path):
    records = [
        make_record(
            "dann",
            seed,
            curve=[(0.6, {"bnm": float((seed == 1) == (weight == 3))})],
            config={"method": {"weight": weight}},
            overrides={"dann.weight": weight},
        )
        for seed in range(3)
        for weight in (0.25, 3)
    ]
    board = build_board(as_runs(records), "bnm")
    (table,) = choice_tables(board)
    assert [row[3:] for row in table.rows] == [["0, 2", "weight=0.25"], ["1", "weight=3"]]
    assert [each["options"]["dann.weight"] for each in chosen_options(board)] == [0.25, 3, 0.25]
    for name in ("index.html", "README.md", "leaderboard.tex"):
        assert "weight=0.25" in pages(board, tmp_path)[name]
    assert choice_tables(build_board(as_runs(records), "last")) == []


def test_a_board_of_thinned_tasks_alone_still_has_an_answer():
    records = [
        record
        for shares in ("even", "95:5")
        for info in [structs.replace(INFO, metric="accuracy", target_shares=shares)]
        for method, right in (("source_only", 0.5), ("dann", 0.9))
        for record in seeds_of(method, right, task=f"garden@{shares}", task_info=info)
    ]
    (found,) = answers(build_board(as_runs(records)))
    assert found.detail.startswith("Averaged over 2 tasks, it gains 40.0 points")
