import pytest

from da3d_bench.plugin.registry import registry
from da3d_bench.results.unlabelled import recommend
from tests.results.factory import unlabelled_run

PLUGIN = """
from da3d_bench.plugin import Selector, hookimpl

class Seconds(Selector):
    rewards_collapse = True

    def score(self, predictions):
        return predictions.target_logits.argmax(axis=1).mean()

@hookimpl
def register_selectors(register):
    register("seconds", "Prefers the second class", Seconds)
"""


@pytest.fixture
def runs(tmp_path):
    return [
        unlabelled_run(tmp_path, "collapsed", [0, 0, 0, 0], {"bnm": 9.0, "entropy": 9.0}),
        unlabelled_run(tmp_path, "central", [0, 0, 1, 1], {"bnm": 3.0, "entropy": 1.0}),
        unlabelled_run(tmp_path, "left", [0, 0, 0, 1], {"bnm": 1.0, "entropy": 3.0}),
        unlabelled_run(tmp_path, "right", [0, 1, 1, 1], {"bnm": 2.0, "entropy": 2.0}),
    ]


def test_agreement_shares_and_order(runs):
    found = recommend(runs)
    assert found.criteria == ["agreement", "bnm"]
    assert [(c.run.record.method, c.scores["agreement"], c.shares) for c in found.candidates] == [
        ("central", 0.75, [0.5, 0.5]),
        ("right", 0.625, [0.25, 0.75]),
        ("left", 0.625, [0.75, 0.25]),
        ("collapsed", pytest.approx(0.5), [1.0, 0.0]),
    ]


def test_a_selector_that_says_it_rewards_collapse_has_no_vote(tmp_path, plugins):
    (tmp_path / "mine.py").write_text(PLUGIN)
    registry().add_file(tmp_path / "mine.py")
    runs = [unlabelled_run(tmp_path, "a", [0, 1], {"seconds": 1.0, "snd": 1.0, "gone": 1.0})]
    assert recommend(runs).criteria == ["gone"]


def test_a_named_selector_decides_but_never_for_a_collapsed_run(runs):
    assert recommend(runs, "entropy").best.run.record.method == "left"


def test_the_board_marks_its_recommendation_as_unverified(runs, tmp_path, cli):
    advice = "Recommended, unverified: central on pointnet"
    assert advice in cli("leaderboard", tmp_path).stdout
    assert advice in (tmp_path / "README.md").read_text()


def test_a_selector_written_after_the_runs_scores_their_outputs(runs, tmp_path, cli, plugins):
    (tmp_path / "mine.py").write_text(PLUGIN)
    result = cli("leaderboard", tmp_path, "--selector", "seconds", "--plugin", tmp_path / "mine.py")
    assert "Recommended, unverified: right on pointnet" in result.stdout
