import pytest

from da3d_bench.errors import Da3dError
from tests.sweeps.helpers import scan_folders


@pytest.fixture
def suite(tmp_path):
    path = tmp_path / "skew.toml"
    path.write_text('tasks = ["toy"]\nmethods = ["source_only"]\nshares = ["even", "100:0"]')
    return path


def planned(sweep):
    return [job.plan.task for job in sweep.jobs]


def test_shares_multiply_the_tasks_which_then_rank_by_accuracy(toy_sweep, suite):
    even, single = (run.record for run in toy_sweep(suite).runs)
    info = single.task_info
    assert (even.task, single.task) == ("toy@even", "toy@100:0")
    assert (info.thinned_from, info.target_shares) == ("toy", "100:0")
    assert (info.metric, info.setting) == ("accuracy", "closed")
    assert {true for _, true, _, _ in single.metrics["target_test"].counts} == {0}
    assert single.references["majority"]["target_test"].accuracy in (0, 1)


def test_a_commands_own_shares_prevail(toy_sweep, suite):
    assert planned(toy_sweep(suite, target_shares="80:20", dry_run=True)) == ["toy@80:20"]
    assert planned(toy_sweep(suite, tasks="toy@80:20", dry_run=True)) == ["toy@80:20"]


def test_a_suites_shares_apply_to_own_scans(toy_sweep, suite, tmp_path):
    source, target = scan_folders(tmp_path)
    sweep = toy_sweep(suite, tasks=(), source=source, target=target, dry_run=True)
    assert planned(sweep) == ["lab-to-field@even", "lab-to-field@100:0"]


def test_bad_shares_name_the_suite(toy_sweep, suite):
    suite.write_text('shares = ["95"]')
    with pytest.raises(Da3dError, match=r"skew\.toml: '95' gives no class shares"):
        toy_sweep(suite)


def test_a_bare_name_of_several_methods_is_refused_except_in_a_suite(toy_sweep, suite):
    both = {"methods": ["dann", "mmd"], "dry_run": True}
    with pytest.raises(Da3dError, match=r"Write dann\.weight or mmd\.weight"):
        toy_sweep(options={"weight": 7}, **both)
    suite.write_text('methods = ["dann", "mmd"]\noptions.weight = 7')
    stored, qualified = toy_sweep(suite, **both), toy_sweep(options={"mmd.weight": 7}, **both)
    assert [job.label for job in stored.jobs] == ["dann.weight=7.0", "mmd.weight=7.0"]
    assert [job.plan.overrides for job in qualified.jobs] == [{}, {"mmd.weight": 7}]
