import pytest

from da3d_bench.results.unlabelled import recommend
from tests.results.factory import unlabelled_run

PLUGIN = """
from da3d_bench.plugin import Selector, hookimpl

class Firsts(Selector):
    def score(self, predictions):
        return -predictions.target_logits.argmax(axis=1).mean()

@hookimpl
def register_selectors(register):
    register("firsts", "Prefers the first class", Firsts)
"""


def runs_of(folder, **seconds):
    """Runs that give the second class to so many of 40 scans."""
    return [
        unlabelled_run(folder, method, [1] * count + [0] * (40 - count), {"bnm": count / 40})
        for method, count in seconds.items()
    ]


def printed(result):
    return " ".join(result.stdout.split())


@pytest.mark.parametrize("selector", [[], ["--selector", "bnm"]])
def test_a_target_of_mostly_one_class_is_left_alone(tmp_path, cli, selector):
    runs_of(tmp_path, shot=17, source_only=2, adabn=2)
    text = printed(cli("leaderboard", tmp_path, *selector))
    assert "do not adapt, and use source_only on pointnet" in text
    assert f"Its folder: {tmp_path / 'source_only'}" in text
    assert "57.5 42.5 15" in text and "collapsed" not in text
    assert "between #1 and #3, label these scans: scan2.ply, scan3.ply." in text
    assert "do not adapt" in (tmp_path / "README.md").read_text()


def test_clear_evidence_recommends_a_run_and_a_selector_chooses_among_such(tmp_path, cli, plugins):
    runs = runs_of(tmp_path, source_only=30, some=36, more=38, split=20)
    order = [c.run.record.method for c in recommend(runs).candidates]
    assert order == ["more", "some", "source_only", "split"]
    (tmp_path / "mine.py").write_text(PLUGIN)
    result = cli("leaderboard", tmp_path, "--selector", "firsts", "--plugin", tmp_path / "mine.py")
    assert "Recommended, unverified: some on pointnet" in printed(result)


def test_without_an_unadapted_run_nothing_is_recommended(tmp_path, cli):
    runs_of(tmp_path, shot=17, dann=2)
    text = printed(cli("leaderboard", tmp_path))
    assert "there is no source_only run" in text and "Its folder" not in text


def test_the_baseline_is_the_most_typical_seed(tmp_path):
    runs = [
        unlabelled_run(tmp_path / str(seed), "source_only", labels, {}, seed=seed)
        for seed, labels in enumerate([[1, 1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 0]])
    ]
    assert recommend(runs).baseline.run.record.seed == 1


def test_records_without_outputs_give_no_reason_to_adapt(tmp_path):
    runs = runs_of(tmp_path, more=38, source_only=30)
    (tmp_path / "source_only" / "outputs.npz").unlink()
    assert recommend(runs).best.run.record.method == "source_only"
