import pytest

from da3d_bench import Da3dError
from da3d_bench.results.leaderboard.board import build_board
from tests.results.factory import as_runs, seeds_of

CURVE = [
    (0.9, {"bnm": 1.0, "snd": 5.0, "iwcv": None}),
    (0.8, {"bnm": 3.0, "snd": 5.0, "iwcv": None}),
    (0.6, {"bnm": 2.0, "snd": 4.0, "iwcv": None}),
]
HEAVY = [(1.0, {"bnm": 0.0, "snd": 0.0}), (0.7, {"bnm": 4.0, "snd": 1.0})]
RUNS = seeds_of("dann", 0.6, curve=CURVE)
VARIANTS = seeds_of("dann", 0.7, curve=HEAVY, config={"method": {"w": 9}}, overrides={"dann.w": 9})


def ranking_of(records, selector=None):
    return build_board(as_runs(records), selector).rankings[0]


@pytest.mark.parametrize(
    ("selector", "expected"),
    [(None, 0.6), ("last", 0.6), ("bnm", 0.8), ("snd", 0.8), ("iwcv", 0.6)],
)
def test_a_selector_picks_its_best_checkpoint_and_the_later_of_a_tie(selector, expected):
    ranking = ranking_of(RUNS, selector)
    assert (ranking.rows[0].score, ranking.rows[0].oracle) == pytest.approx((expected, 0.9))
    assert bool(ranking.notes) == (selector == "iwcv")


@pytest.mark.parametrize(("selector", "expected"), [("bnm", 0.7), ("snd", 0.8)])
def test_a_selector_picks_among_options(selector, expected):
    (row,) = (row for row in ranking_of(RUNS + VARIANTS, selector).rows if row.rank)
    assert (row.group.options, row.score) == ("chosen from 2 option sets", pytest.approx(expected))


def test_regret_is_the_distance_to_the_oracle():
    ceiling = seeds_of("target_supervised", 0.1, curve=[(1.0, {"bnm": 0}), (0.1, {"bnm": 1})])
    regrets = ranking_of(RUNS + VARIANTS + ceiling).regrets
    assert [(r.selector, r.runs) for r in regrets] == [("bnm", 6), ("snd", 6), ("last", 6)]
    figures = [figure for r in regrets for figure in (r.mean, r.worst, r.with_options)]
    assert figures == pytest.approx([0.2, 0.3, 0.3, 0.2, 0.3, 0.2, 0.3, 0.3, 0.4])


def test_the_oracle_never_ranks():
    ranking = ranking_of(RUNS + seeds_of("steady", 0.7))
    assert [row.group.method for row in ranking.rows[:2]] == ["steady", "dann"]
    with pytest.raises(Da3dError, match="Unknown stored selector 'oracle'"):
        ranking_of(RUNS, "oracle")
