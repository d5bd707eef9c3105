import re
from collections import Counter

import pytest
import torch
from msgspec import structs

from da3d_bench import Da3dError, run
from da3d_bench.results.record import Timing, write_record
from da3d_bench.results.skips import find_skips
from da3d_bench.sweeps import resources
from tests.sweeps.helpers import cut_model_short, outcomes, steps_taken


@pytest.fixture
def machine(monkeypatch):
    def allot(cores, gpus=0):
        monkeypatch.setattr(resources, "cpu_count", lambda: cores)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)

    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    return allot


def test_a_sweep_gives_the_scores_of_single_runs_and_reuses_them(toy_sweep, control, tmp_path):
    swept = toy_sweep(methods="logged", seeds=2, threads=torch.get_num_threads())
    budget = {"steps": 6, "points": 64, "batch_size": 4, "device": "cpu"}
    alone = run("logged", "tiny", "toy", seed=1, out=tmp_path / "alone", **budget)
    assert alone.record.checkpoints == swept.runs[1].record.checkpoints
    (control / "steps").unlink()
    assert toy_sweep(methods="logged", seeds=3, out=tmp_path / "alone").reused == 1
    assert steps_taken(control).count(0) == 2


def test_a_damaged_record_does_not_pass_as_finished(toy_sweep):
    first = toy_sweep(methods="logged", seeds=2)
    record = first.runs[0].run_dir / "record.json"
    record.write_bytes(record.read_bytes()[:-50])
    second = toy_sweep(methods="logged", seeds=2)
    assert second.reused == 1
    assert outcomes(second) == outcomes(first)


def test_a_source_model_is_trained_once_for_all_that_start_from_it(toy_sweep, control):
    first = toy_sweep(methods="follower", trials=3)
    assert [job.plan.method for job in first.jobs] == ["logged"] + ["follower"] * 3
    assert steps_taken(control).count(0) == 1

    (first.runs[0].run_dir / "model.safetensors").unlink()
    assert toy_sweep(methods="follower", trials=3).reused == 4
    assert not toy_sweep(methods="follower", trials=5).failed
    assert steps_taken(control).count(0) == 2


def test_a_source_model_that_was_cut_short_is_trained_again(toy_sweep, control):
    (parent,) = toy_sweep(methods="logged").runs
    cut_model_short(parent)
    planned = toy_sweep(methods="follower", dry_run=True)
    assert [job.state for job in planned.jobs] == ["waiting", "waiting"]
    result = toy_sweep(methods="follower")
    assert (result.reused, result.failed) == (0, [])
    assert steps_taken(control).count(0) == 2


def test_an_impossible_pair_is_skipped_with_its_reason(toy_sweep):
    result = toy_sweep(methods=["picky", "source_only"], seeds=2)
    assert result.skipped == ["picky cannot run with tiny on toy: it needs per-point features."]
    assert len(result.runs) == 2
    (skip,), problems = find_skips(result.out)
    assert (skip.task, skip.backbone, skip.method, problems) == ("toy", "tiny", "picky", [])
    assert "it needs per-point features" in skip.reason
    with pytest.raises(Da3dError, match="nothing to run"):
        toy_sweep(methods="picky")


def test_by_default_every_method_runs_with_three_seeds(toy_sweep, plugins):
    planned = toy_sweep(seeds=None, dry_run=True)
    skipped = {reason.split()[0] for reason in planned.skipped}
    expected = {name: 3 for name in plugins.names("method") if name not in skipped}
    assert Counter(job.plan.method for job in planned.jobs) == expected
    assert planned.estimate is None
    assert not planned.out.exists()


def test_shards_part_the_jobs_evenly_and_keep_families_together(toy_sweep):
    def jobs(**changes):
        return toy_sweep(methods=["source_only", "follower"], seeds=3, **changes).jobs

    first = jobs(shard="1/3")
    shards = [first, jobs(shard="2/3", dry_run=True), jobs(shard="0/3", dry_run=True)]
    assert [len(shard) for shard in shards] == [3, 3, 3]
    assert all(job.parent in shard for shard in shards for job in shard if job.parent)
    every = jobs(dry_run=True)
    assert sorted(j.plan.id for s in shards for j in s) == sorted(j.plan.id for j in every)
    assert {j.plan.id for j in every if j.state == "done"} == {j.plan.id for j in first}
    assert jobs(shard="9/9") == []


def test_the_longest_jobs_go_first_and_the_estimate_follows_finished_runs(toy_sweep):
    methods = {"source_only": 20.0, "logged": 10.0, "dann": 40.0}
    for done in toy_sweep(methods=methods).runs:
        timing = Timing(methods[done.record.method], 0, 0)
        write_record(structs.replace(done.record, timing=timing), done.run_dir)
    assert toy_sweep(methods=methods, seeds=3, dry_run=True).estimate == pytest.approx(5 + 2 * 70)
    untimed = toy_sweep(methods=methods, backbones=["tiny", "pointnet"], dry_run=True)
    assert untimed.estimate is None
    assert toy_sweep(methods=methods, dry_run=True).estimate == 0
    seen = []
    toy_sweep(methods=methods, seeds=2, watch=seen.append)
    assert [job.plan.method for job in seen[-1].ended] == ["dann", "source_only", "logged"]


@pytest.mark.parametrize(
    ("cores", "gpus", "asked", "seeds", "workers_and_threads"),
    [
        (16, 0, {}, 40, (16, 1)),
        (16, 0, {}, 3, (3, 5)),
        (16, 0, {"jobs": 2}, 40, (2, 8)),
        (16, 0, {"threads": 4}, 40, (4, 4)),
        (2, 0, {"jobs": 8}, 40, (2, 1)),
        (16, 4, {"device": "cuda"}, 40, (4, 1)),
        (16, 4, {"device": "cuda:2"}, 40, (1, 1)),
        (16, 1, {"device": "cuda", "jobs": 8}, 40, (8, 1)),
    ],
)
def test_cores_and_gpus_are_shared_out(
    toy_sweep, machine, cores, gpus, asked, seeds, workers_and_threads
):
    machine(cores, gpus)
    arguments = {"jobs": None, "threads": None} | asked
    used = toy_sweep(methods="logged", seeds=seeds, dry_run=True, **arguments).resources
    assert (used.workers, used.threads) == workers_and_threads


def test_a_rerun_on_other_cores_keeps_its_threads_and_a_change_is_noted(toy_sweep, machine):
    def stop(status):
        if status.ended:
            raise KeyboardInterrupt

    machine(cores=2)
    with pytest.raises(KeyboardInterrupt):
        toy_sweep(methods="logged", seeds=2, threads=None, watch=stop)
    machine(cores=8)
    notes = []
    resumed = toy_sweep(methods="logged", seeds=2, threads=None, notify=notes.append)
    assert resumed.reused == 1
    assert [done.record.environment.threads for done in resumed.runs] == [2, 2]
    assert not notes
    toy_sweep(methods="logged", seeds=3, threads=1, notify=notes.append)
    assert "--threads 2, and the rest will use --device cpu --threads 1" in notes[0]


def test_folder_names_are_valid_on_windows(toy_sweep, tmp_path):
    suite = tmp_path / "suite.toml"
    suite.write_text("""methods = "logged+dann"\nvariants.'a: <b>?/..'.lr = 0.01""")
    (done,) = toy_sweep(suite).runs
    assert done.record.variant == "a: <b>?/.."
    for path in (tmp_path / "runs").rglob("*"):
        assert re.fullmatch(r"[\w.+-]*\w", path.name, re.ASCII)


def test_early_stopping_trains_under_its_selector(toy_sweep):
    (done,) = toy_sweep(methods="logged", selector="source_val", options={"patience": 1}).runs
    assert done.record.config.selector == "source_val"
    assert done.record.reported_step < 6
