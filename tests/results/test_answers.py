"""The sentences that open every output. With 18 plants that agree, a margin is 5.9 points."""

import csv

import pytest
from msgspec import structs

from da3d_bench.results.leaderboard.answers import answers, decided
from da3d_bench.results.leaderboard.board import build_board
from da3d_bench.results.leaderboard.documents import csv_file
from da3d_bench.results.leaderboard.regrets import regret_tables
from da3d_bench.results.record import Code, Environment, Pretrained
from tests.results.factory import (
    INFO,
    as_runs,
    failed_record,
    organ_record,
    save,
    seeds_of,
    unlabelled_run,
)

DEVELOPMENT = structs.replace(INFO, development=True)
FROZEN = {
    "backbone": "frozen",
    "pretrained": Pretrained("some/model", "abc", 1000),
    "config": {"points": 4096},
}
ALMOST = [0.8] + [0.9] * 17


def study(changes=None, **methods):
    return [r for name, right in methods.items() for r in seeds_of(name, right, **(changes or {}))]


def board_of(records):
    return build_board(as_runs(records))


def answer_to(records):
    (found,) = answers(board_of(records))
    return found


def test_a_method_that_helps_is_advised_with_its_gain_interval_and_cost():
    found = answer_to(study(source_only=0.6, dann=0.8))
    assert (found.topic, found.headline) == ("Classifying plants", "Use dann on pointnet.")
    assert found.detail == (
        "On garden, it gains 20.0 points over no adaptation (95% interval +14.1 to +25.9) and "
        "reaches 80.0% balanced accuracy; it is shown to beat the only other choice. A run takes "
        "14 s, against 21 s without adapting."
    )


@pytest.mark.parametrize(
    ("records", "headline", "said"),
    [
        (study(dann=0.8), "Nothing to compare yet.", "its gain is unknown"),
        (study(source_only=0.8), "Nothing to compare yet.", "with no method to compare"),
        (study(a=0.9, b=0.5), "Use a on pointnet.", "its gain is unknown; it is shown to beat"),
        (study(a=0.9, b=ALMOST), "No clear winner.", "b on pointnet may be as good"),
        (study(source_only=ALMOST, a=0.9), "No clear winner.", "but that could be luck."),
        (study(source_only=ALMOST, a=0.9, b=0.9), "No clear winner.", "ties for the lead"),
        (study(source_only=0.9, a=ALMOST), "No clear winner.", "no method is shown to help"),
        (study(source_only=0.5, a=0.9, b=0.9), "Use a on pointnet.", "b on pointnet may be"),
        (
            study(source_only=0.9, a=0.5),
            "Use source_only on pointnet, with no adaptation.",
            "no method is shown to help",
        ),
        (
            study({"plants": 120}, source_only=0.8, a=[0.9] + [0.8] * 119),
            "Use source_only on pointnet, with no adaptation.",
            "a on pointnet reaches 80.1%, but is not shown to help",
        ),
        (
            study(source_only=0.5, steady=0.6, wild=[1, 1, 0, 0, 1, 1] * 3),
            "Use steady on pointnet.",
            "wild on pointnet reaches 66.7%, but is not shown to help",
        ),
        (
            study({"plants": 6}, source_only=0.5, a=0.6, b=0.7),
            "No clear winner.",
            "with too few plants that is not certain",
        ),
        (study({"seeds": 2}, source_only=0.5, a=0.9), "Nothing is ranked yet.", "seeds 0, 1 and 2"),
        ([failed_record("a", 0)], "Nothing is ranked yet.", "No method has a finished run."),
        (
            study({"task_info": DEVELOPMENT}, source_only=0.5, a=0.9),
            "Use a on pointnet.",
            "On the development task garden",
        ),
        (
            study(source_only=0.5) + study({"uses_plant_ids": True}, a=0.9),
            "Use a on pointnet.",
            "must be told which scans show the same plant",
        ),
        (
            study(source_only=0.4, a=0.6) + study(FROZEN, source_only=0.9),
            "Use source_only on frozen, with no adaptation.",
            "pretrained and sees 4,096 points of each scan, in one pass that is not timed (the "
            "best without pretraining reaches 60.0%)",
        ),
        (
            study(source_only=0.4) + study(FROZEN, source_only=ALMOST, a=0.9),
            "Use the backbone frozen; no method is a clear winner on it.",
            "a on frozen leads with 90.0%",
        ),
    ],
)
def test_the_answer_claims_no_more_than_the_tests_show(records, headline, said):
    found = answer_to(records)
    assert found.headline == headline
    assert said in found.detail


def test_rows_are_averaged_only_over_tasks_that_all_of_them_ran():
    records = study(source_only=0.5, a=0.9, b=0.6) + study({"task": "easy"}, lucky=1.0)
    records += study({"task": "field", "seeds": 6}, source_only=0.5, a=0.7, b=0.6)
    records += study({"task": "shed"}, source_only=0.9, a=0.5)
    records += study({"task": "trial", "task_info": DEVELOPMENT}, source_only=0.1, a=0.1, b=1.0)
    found = answer_to(records)
    assert [ranking.name for ranking in found.evidence.rankings] == ["field", "garden"]
    assert found.detail.startswith("Averaged over 2 tasks, it gains 30.0 points")
    assert found.detail.endswith("It does harm on shed.")
    assert "3 to 6 seeds" in found.basis
    assert "3 other tasks, and the methods that did not run alike on all of these (lucky)" in (
        found.basis
    )


@pytest.mark.parametrize("other", [{"code": Code(1, "m2", "b1")}, {"config": {"steps": 5}}])
def test_other_code_or_budgets_are_never_averaged(other):
    records = study(source_only=0.5, a=0.9) + study({"task": "z"} | other, source_only=0.5, a=0.7)
    assert len(answer_to(records).evidence.rankings) == 1


def test_times_of_two_machines_are_not_compared():
    fast = {"environment": Environment("cuda", "A GPU", 1, {})}
    assert answer_to(study(source_only=0.5) + study(fast, a=0.9)).detail.endswith("takes 11 s.")


def test_each_objective_and_kind_of_specimen_has_its_answer_in_every_output(tmp_path, cli):
    objects = {"task": "street", "task_info": structs.replace(INFO, specimen="object")}
    records = study(source_only=0.5, a=0.9) + study(objects, source_only=0.5, b=0.9)
    records += [organ_record("c", seed, 50) for seed in range(3)]
    found = answers(board_of(records))
    assert [(each.topic, each.headline) for each in found] == [
        ("Classifying objects", "Use b on pointnet."),
        ("Classifying plants", "Use a on pointnet."),
        ("Segmenting plants", "Nothing to compare yet."),
    ]
    printed = " ".join(cli("leaderboard", save(records, tmp_path)).stdout.split())
    markdown = (tmp_path / "README.md").read_text().replace("\\", "").replace("**", "")
    for each in found:
        assert f"{each.topic}: {each.headline} {each.detail}" in printed.split("Decided")[0]
        assert f"{each.topic}: {each.headline} {each.detail}" in markdown.split("\n## ")[0]


def test_the_advice_for_an_unlabelled_target_opens_the_pages_and_fills_the_csv(tmp_path, cli):
    for method, seconds in (("source_only", 30), ("shot", 38)):
        unlabelled_run(tmp_path / "deep", method, [1] * seconds + [0] * (40 - seconds), {})
    cli("leaderboard", tmp_path)
    opening = (tmp_path / "README.md").read_text().split("\n## ")[0]
    assert "Recommended, unverified: shot on pointnet" in opening
    for page in (opening, (tmp_path / "index.html").read_text()):
        assert "Its folder, among the runs: deep/shot" in page
        assert str(tmp_path) not in page
    lines = csv.DictReader((tmp_path / "leaderboard.csv").read_text().splitlines())
    assert [(r["method"], r["recommended"], r["share_tomato"]) for r in lines] == [
        ("shot", "True", "0.9500"),
        ("source_only", "False", "0.7500"),
    ]
    assert cli("leaderboard", tmp_path).exit_code == 0


def test_decided_comparisons_are_counted_without_the_references():
    records = study(source_only=0.6, good=0.9, bad=0.2, same=0.6, target_supervised=1.0)
    records += study({"task": "large", "plants": 120}, source_only=0.6, same=0.6)
    assert decided(board_of(records).rankings) == (
        "Decided task by task: 3 of 4 comparisons against no adaptation (helps 1, harms 1, "
        "no effect 1)."
    )


@pytest.mark.parametrize("recorded", [True, False])
def test_a_source_free_method_costs_its_source_model_too(recorded):
    def source_free(record):
        checkpoints = [structs.replace(record.checkpoints[0], losses={"entropy": 1})]
        change = {"starts_from": "source_only"} if recorded else {"checkpoints": checkpoints}
        return structs.replace(record, **change)

    records = study(source_only=0.5) + study(FROZEN, dann=0.6, source_only=0.5)
    records += map(source_free, study(shot=0.9) + study({"backbone": "orphan"}, shot=0.9))
    lines = csv.DictReader(csv_file(board_of(records)).splitlines())
    costs = {(r["backbone"], r["method"]): (r["seconds"], r["parameters"]) for r in lines}
    assert costs["pointnet", "shot"] == (f"{14 + 21:.4f}", "406018")
    assert costs["orphan", "shot"][0] == ""
    assert costs["frozen", "dann"] == ("14.0000", "407018")


def test_selectors_are_summarised_over_tasks_with_advice():
    def task(name, first, last):
        curve = [(first, {"bnm": 2.0}), (last, {"bnm": 1.0})]
        return seeds_of("dann", last, task=name, curve=curve)

    board = board_of(task("a", 0.9, 0.6) + task("b", 0.7, 0.8))
    (table,) = regret_tables(board.rankings)
    assert table.rows == [["bnm", "5.0", "10.0", "6", "1 of 2"], ["last", "15.0", "30.0", "6", ""]]
    assert table.notes[0].startswith("Try bnm: it loses 10.0 points less")
    assert regret_tables(board.rankings[1:])[0].notes[0].startswith("Keep the last checkpoint")
    lines = csv.DictReader(csv_file(board).splitlines())
    assert [line["regret"] for line in lines if line["backbone"]] == ["0.3000", "0.0000"]
