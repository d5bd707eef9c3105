import csv

import numpy as np
import pytest
from msgspec import structs

from da3d_bench.results.leaderboard import wording
from da3d_bench.results.leaderboard.board import build_board
from da3d_bench.results.leaderboard.documents import csv_file
from da3d_bench.results.record import Code, Fingerprints, Pretrained
from da3d_bench.results.scores import score
from tests.results.factory import INFO, as_runs, failed_record, make_record, seeds_of


def rows_of(records):
    (ranking,) = build_board(as_runs(records)).rankings
    return {wording.label(row.group): row for row in ranking.rows}


def test_a_baseline_from_before_a_training_option_existed_still_gives_gains():
    rows = rows_of(
        seeds_of("source_only", 0.6, config={"training": {"lr": 0.1}})
        + seeds_of("off", 0.8, config={"training": {"lr": 0.1, "noise_limit": 0.0}})
        + seeds_of("on", 0.8, config={"training": {"lr": 0.1, "noise_limit": 0.02}})
    )
    terms = {name: row.group.terms for name, row in rows.items()}
    assert terms["source_only"] == terms["off"] != terms["on"]


def test_scores_gains_and_references():
    rows = rows_of(
        seeds_of("source_only", 0.6)
        + seeds_of("good", 0.8)
        + seeds_of("idle", 0.6)
        + seeds_of("bad", 0.3)
        + seeds_of("source_bn", 0.7)
        + seeds_of("target_supervised", 1.0)
    )
    assert {name: wording.rank(row) for name, row in rows.items() if row.rank} == {
        "good": "1*",
        "idle": "2",
        "source_only": "2",
        "bad": "4",
    }
    assert [rows[name].score for name in ("majority", "box_probe")] == pytest.approx([0.5, 0.7])
    good = rows["good"]
    assert good.gains["source_only"].mean == pytest.approx(0.2)
    assert good.gains["source_bn"].mean == pytest.approx(0.1)
    assert good.gap_closed == pytest.approx(0.5)
    assert good.confusion == [[72, 18], [18, 72]]
    verdicts = [wording.verdict(rows[name]) for name in ("good", "idle", "bad")]
    assert verdicts == ["helps", "unclear", "harms"]
    assert [rows[name].gains["source_only"].harmed for name in ("good", "bad")] == [0, 3]


def test_pairing_sees_a_gain_that_the_plants_spread_would_hide():
    plants = np.array([0.0, 0.8, 0.8, 0.0, 0.4, 0.4, 0.7, 0.1, 0.1] * 2)
    rows = rows_of(seeds_of("source_only", plants, 9) + seeds_of("dann", plants + 0.1, 9))
    assert rows["dann"].interval[0] < rows["source_only"].score
    assert wording.verdict(rows["dann"]) == "helps"


def test_more_seeds_cannot_make_up_for_few_plants():
    plants = [0.2, 0.9, 0.5, 1.0, 0.9, 0.3]
    widths = [
        np.ptp(rows_of(seeds_of("dann", plants, seeds, plants=6))["dann"].interval)
        for seeds in (9, 30)
    ]
    assert widths[1] == pytest.approx(widths[0], abs=0.05)
    assert widths[1] > 0.5


def test_a_test_that_cannot_reach_significance_says_so():
    records = [
        record
        for method, right in {"source_only": 0.5, "a": 0.6, "b": 0.7}.items()
        for record in seeds_of(method, right, plants=6)
    ]
    gain = rows_of(records)["b"].gains["source_only"]
    assert gain.verdict == "too few plants"


def test_only_complete_rounds_count_and_rank():
    rows = rows_of(
        [*seeds_of("four", 0.6), make_record("four", 3, 1.0)]
        + seeds_of("one", 0.9, seeds=1)
        + [make_record("one_fold", seed, 0.9) for seed in (0, 3, 6)]
        + seeds_of("source_only", 0.5)
    )
    assert (rows["four"].rank, rows["four"].score) == (1, pytest.approx(0.6))
    assert wording.seeds(rows["four"].group) == "3 of 4"
    assert rows["one"].rank is rows["one_fold"].rank is None
    assert rows["one"].interval is rows["one"].gains["source_only"].margin is None
    assert wording.verdict(rows["one"]) == "one seed"


def test_other_seeds_of_the_same_folds_pair_up():
    later = [make_record("dann", seed, 0.9) for seed in (3, 4, 5)]
    gain = rows_of(seeds_of("source_only", 0.5) + later)["dann"].gains["source_only"]
    assert (gain.pairs, gain.mean) == (3, pytest.approx(0.4))


def test_failed_and_collapsed_runs_are_shown():
    records = [make_record("dann", 0, [1, 0] * 9), make_record("dann", 1, 0.9)]
    rows = rows_of([*records, failed_record("dann", 2), failed_record("mmd", 0)])
    assert wording.flags(rows["dann"]) == ["failed 1/3", "collapsed 1/2"]
    assert (rows["dann"].score, rows["dann"].rank) == (pytest.approx(0.7), None)
    assert wording.verdict(rows["mmd"]) == "failed"


def test_being_right_on_a_lopsided_target_is_no_collapse():
    labels = [0] * 99 + [1]
    metrics = {"target_test": score(labels, labels, labels, 2)}
    assert not rows_of([make_record("dann", metrics=metrics)])["dann"].collapsed


@pytest.mark.parametrize(
    ("difference", "names"),
    [
        ({"config": {"steps": 60}}, ["garden (60 steps)", "garden (300 steps)"]),
        (
            {"data": Fingerprints("5aaa", "9ccc")},
            ["garden (data 5aaa-7bbb)", "garden (data 5aaa-9ccc)"],
        ),
    ],
)
def test_other_budgets_and_data_get_their_own_table(difference, names):
    board = build_board(as_runs(seeds_of("dann", 0.6) + seeds_of("dann", 0.8, **difference)))
    assert [ranking.name for ranking in board.rankings] == names
    assert sorted(round(ranking.rows[0].score, 3) for ranking in board.rankings) == [0.6, 0.8]


def test_other_options_get_their_own_row_and_need_their_own_baseline():
    rows = rows_of(
        seeds_of("source_only", 0.5)
        + seeds_of("dann", 0.6)
        + seeds_of("dann", 0.7, config={"method": {"weight": 2}}, overrides={"dann.weight": 2})
        + seeds_of("dann", 0.8, config={"training": {"lr": 0.1}}, overrides={"lr": 0.1})
    )
    gains = [wording.gain(rows[n].gains.get("source_only"))[:5] for n in rows if "dann" in n]
    assert gains == ["", "+20.0", "+10.0"]
    assert wording.command(rows["dann [weight=2]"].group.runs[0].record) == (
        "da3d-bench run --task garden --backbone pointnet --method dann --budget quick "
        "--steps 300 --points 256 --batch-size 16 --set dann.weight=2"
    )


@pytest.mark.parametrize(
    ("code", "name"),
    [
        (Code(1, "m0", "b1"), "dann"),
        (Code(1, "m1", "b0"), "pointnet"),
        (Code(2, "m1", "b1"), "da3d-bench"),
    ],
)
def test_runs_of_older_code_are_set_aside(code, name):
    edited = make_record("dann", 0, 0.4, code=code, created="2026-02-01T00:00:00+00:00")
    (ranking,) = build_board(as_runs([*seeds_of("dann", 0.9), edited])).rankings
    assert ranking.rows[0].score == pytest.approx(0.4)
    assert ranking.notes == [f"Set aside: 3 runs made with older code of {name}."]


@pytest.mark.parametrize(
    ("code", "name"),
    [
        (Code(1, "m2", "b1"), "dann"),
        (Code(1, "m1", "b2"), "pointnet"),
        (Code(2, "m1", "b1"), "da3d-bench"),
    ],
)
def test_a_failure_after_an_edit_is_shown_and_the_finished_runs_stand(code, name):
    failed = structs.replace(failed_record("dann", 0), id="edited", code=code, created="2026-02")
    (ranking,) = build_board(as_runs([*seeds_of("dann", 0.9), failed])).rankings
    assert (ranking.rows[0].rank, ranking.rows[0].score) == (1, pytest.approx(0.9))
    assert ranking.notes == [
        f"Failed after a change to {name}: dann on pointnet, seed 0: The loss turned NaN."
    ]


def test_a_failure_that_a_later_edit_mended_is_set_aside():
    code = Code(1, "m0", "b1")
    failed = structs.replace(failed_record("dann", 0), id="old", code=code, created="2025")
    (ranking,) = build_board(as_runs([*seeds_of("dann", 0.9), failed])).rankings
    assert ranking.notes == ["Set aside: 1 run made with older code of dann."]


def test_deployment_runs_never_enter():
    board = build_board(as_runs(seeds_of("dann", 1.0, config={"holdout": False})))
    assert board.rankings == []
    assert "3 deployment runs" in board.notes[0]


def test_a_published_protocol_ranks_by_its_metric_without_folds():
    info = structs.replace(INFO, protocol="PointDA-10", metric="accuracy")
    metrics = {"target_test": score([0, 0, 0, 1], [0, 0, 0, 0], range(4), 2)}
    row = rows_of([make_record("dann", task_info=info, fold=None, metrics=metrics)])["dann"]
    assert (row.rank, row.score, row.interval) == (1, 0.75, None)


def test_stars_stand_only_while_they_single_rows_out():
    def stars(**methods):
        rows = rows_of([r for name, right in methods.items() for r in seeds_of(name, right)])
        return [name for name, row in rows.items() if wording.rank(row).endswith("*")]

    assert stars(a=0.9, b=0.9, c=0.5, d=0.5) == ["a", "b"]
    assert stars(a=0.9, b=0.9, c=0.5) == []
    # The leader is too unsteady to be told from any row, but three of them lose to another.
    wild = [1, 1, 0, 0, 1, 1] * 3
    assert stars(wild=wild, good=0.6, source_only=0.5, bad=0.4, worse=0.3) == ["wild", "good"]


@pytest.mark.parametrize(
    ("shares", "given", "collapsed"),
    [("95:5", 0, False), ("95:5", 1, True), ("100:0", 1, True), ("80:20", 0, True)],
)
def test_missing_only_the_rare_scans_of_a_thinned_target_is_no_collapse(shares, given, collapsed):
    large, rare = map(int, shares.split(":"))
    labels = [0] * large + [1] * rare
    info = structs.replace(INFO, metric="accuracy", target_shares=shares)
    metrics = {"target_test": score(labels, [given] * 100, labels, 2)}
    row = rows_of([make_record("dann", task_info=info, metrics=metrics)])["dann"]
    assert bool(row.collapsed) == collapsed


def test_a_pretrained_row_is_marked_with_its_model_and_points():
    frozen = Pretrained("some/model", "abc", 1000)
    records = seeds_of("source_only", 0.9, backbone="frozen", pretrained=frozen)
    board = build_board(as_runs(records + seeds_of("source_only", 0.6)))
    rows = {row.group.backbone: wording.flags(row) for row in board.rankings[0].rows}
    assert (rows["frozen"], rows["pointnet"]) == (["pretrained, 256 points"], [])
    lines = csv.DictReader(csv_file(board).splitlines())
    models = {line["backbone"]: line["pretrained"] for line in lines if line["pretrained"]}
    assert models == {"frozen": "some/model"}
