import csv
from dataclasses import replace

import numpy as np
import pytest
import torch
from msgspec import structs

from da3d_bench import Da3dError
from da3d_bench.data.clouds import UNLABELLED
from da3d_bench.errors import DivergedError, UnsupportedError
from da3d_bench.model.decisions import decide
from da3d_bench.model.weights import load_network
from da3d_bench.plugin import Method, PublishedProtocol
from da3d_bench.plugin.registry import registry
from da3d_bench.results.record import read_record
from da3d_bench.training import experiment, stepper
from da3d_bench.training.execute import execute
from da3d_bench.training.identity import CORE_VERSION
from tests.training.toy import (
    DEVICES,
    needs_gpu,
    register,
    same_weights,
    toy_clouds,
    toy_plan,
    toy_task,
    toy_task_for,
    trained,
)

PINNED_LOSSES = {
    1: {
        "pointnet": [0.90796, 0.71434, 0.019912],
        "pointnet2": [0.65473, 0.70998, 0.032331],
        "dgcnn": [0.82404, 0.70525, 0.029489],
    },
}


@pytest.mark.parametrize("backbone", ["pointnet", "pointnet2", "dgcnn"])
def test_results_change_only_with_the_core_version(backbone):
    """If this fails by intent, raise CORE_VERSION and pin the new losses."""
    _, losses = trained(toy_plan("dann_entropy", backbone=backbone, steps=2, options={"lr": 1e-5}))
    assert list(losses.values()) == pytest.approx(PINNED_LOSSES[CORE_VERSION][backbone], rel=2e-3)


def test_the_learning_rate_follows_a_cosine(plugins):
    rates = []

    class Watches(Method):
        def step(self, batch, optimizers):
            rates.append(optimizers[0].param_groups[0]["lr"])
            return super().step(batch, optimizers)

    register(plugins, watches=Watches)
    trained(toy_plan("watches", steps=4))
    assert rates == pytest.approx([1e-3, 8.5355e-4, 5e-4, 1.4645e-4], rel=1e-4)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("method", "selector"), [("dann_entropy", "entropy"), ("mcd", None)])
def test_an_interrupted_run_goes_on_to_the_same_result(
    method, selector, device, tmp_path, monkeypatch
):
    plan, data = toy_plan(method, steps=20, selector=selector), toy_task()
    whole = execute(plan, data, tmp_path / "whole", device=device)
    monkeypatch.setattr(experiment, "SECONDS_BETWEEN_SAVES", 0)
    reached = []

    def interrupt(_, done, __):
        reached.append(done)
        if done == 12 and reached.count(12) == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        execute(plan, data, tmp_path, device=device, progress=interrupt)
    assert not (plan.run_dir(tmp_path) / "record.json").exists()
    resumed = execute(plan, data, tmp_path, device=device, progress=interrupt)
    assert reached == sorted(reached)
    assert same_weights(*(load_network(run.run_dir)[0].state_dict() for run in (whole, resumed)))
    assert resumed.record.checkpoints == whole.record.checkpoints
    assert not list(resumed.run_dir.glob("resume*"))


def test_a_damaged_resume_file_means_starting_over(tmp_path):
    plan = toy_plan()
    plan.run_dir(tmp_path).mkdir(parents=True)
    (plan.run_dir(tmp_path) / "resume.safetensors").write_bytes(b"\x10" * 99)
    run = execute(plan, toy_task(), tmp_path, device="cpu")
    assert same_weights(load_network(run.run_dir)[0].state_dict(), trained(plan)[0])


@needs_gpu
@pytest.mark.parametrize("method", registry().names("method"))
def test_a_cuda_graph_trains_as_plain_steps_do(method, tmp_path, monkeypatch):
    data = toy_task_for(method)
    plan = toy_plan(method, data, steps=20)
    graphed = execute(plan, data, tmp_path / "graphed", device="cuda")
    monkeypatch.setattr(stepper, "STEPS_BEFORE_CAPTURE", 1000)
    plain = execute(plan, data, tmp_path / "plain", device="cuda")
    assert same_weights(*(load_network(run.run_dir)[0].state_dict() for run in (graphed, plain)))


def test_a_loss_that_turns_nan_leaves_a_failed_record_and_nothing_else(tmp_path, plugins):
    class Diverges(Method):
        def losses(self, batch, outputs):
            return {"wild": outputs.logits.mean() * torch.sqrt(0.4 - batch.progress)}

    register(plugins, diverges=Diverges)
    plan = toy_plan("diverges")
    with pytest.raises(DivergedError, match="wild loss turned NaN or infinite by step 4"):
        execute(plan, toy_task(), tmp_path)
    assert [path.name for path in plan.run_dir(tmp_path).iterdir()] == ["record.json"]
    record = read_record(plan.run_dir(tmp_path))
    assert (record.status, record.metrics) == ("failed", {})


def test_a_failure_names_no_folder(tmp_path, plugins):
    class Raises(Method):
        def losses(self, batch, outputs):
            (tmp_path / "weights.bin").read_bytes()

    register(plugins, raises=Raises)
    with pytest.raises(FileNotFoundError):
        execute(toy_plan("raises"), toy_task(), tmp_path)
    error = read_record(toy_plan("raises").run_dir(tmp_path)).error
    assert error == "FileNotFoundError: [Errno 2] No such file or directory: 'weights.bin'"


def test_an_unlabelled_target_gets_predictions_and_no_scores(tmp_path):
    labelled = toy_task().target
    data = toy_task(target=replace(labelled, labels=np.full(len(labelled), UNLABELLED)))
    run = execute(toy_plan(data=data, steps=60, options={"lr": 0.01}), data, tmp_path)
    assert run.record.metrics["target_train"] is run.record.metrics["target_test"] is None
    with (run.run_dir / "predictions.csv").open() as file:
        rows = list(csv.DictReader(file))
    truth = {name: data.classes[k] for name, k in zip(labelled.names, labelled.labels, strict=True)}
    assert {row["file"]: row["label"] for row in rows} == truth
    assert all(float(row["p_rod"]) + float(row["p_disc"]) == pytest.approx(1) for row in rows)
    with pytest.raises(UnsupportedError, match="needs a labelled target"):
        toy_plan("target_supervised", data)


def test_early_stopping_ends_a_run_whose_score_has_stalled(tmp_path):
    plan = toy_plan(steps=200, selector="source_val", options={"patience": 2, "lr": 0.01})
    record = execute(plan, toy_task(), tmp_path).record
    assert record.reported_step <= record.checkpoints[-1].step < 200
    with pytest.raises(Da3dError, match="--selector source_val"):
        toy_plan(options={"patience": 2})


def test_a_budget_too_small_for_the_data_is_noted(tmp_path):
    # Eight training plants of rods, with two scans each, at two rods a step.
    notes = [execute(toy_plan(steps=n), toy_task(), tmp_path).record.notes for n in (7, 8)]
    assert ["too small" in " ".join(found) for found in notes] == [True, False]


def test_a_published_protocol_sets_the_budget_selector_and_metric(tmp_path):
    def official(clouds):
        meta = [
            {"split": ("test", "val", "train", "train")[index % 4]} for index in range(len(clouds))
        ]
        return replace(clouds, meta=meta, plants=clouds.names)

    toy, protocol = toy_task(), PublishedProtocol("Theirs", 64, 3, 4, "source_val", "accuracy")
    data = toy_task(source=official(toy.source), target=official(toy.target), protocol=protocol)
    plan = toy_plan(data=data, budget=None, steps=None, points=None, batch_size=None)
    record = execute(plan, data, tmp_path).record
    assert record.config.steps == 3 * (len(record.splits["source_train"]) // 4)
    assert (record.config.selector, record.config.points) == ("source_val", 64)
    assert (record.task_info.protocol, record.task_info.metric) == ("Theirs", "accuracy")


def test_a_closed_set_network_says_unknown_above_half_the_largest_entropy():
    shares = np.array([[0.9, 0.1], [0.12, 0.88], [0.05, 0.95]])
    predicted, entropy = decide(shares, classes=2, open_set=True)
    assert predicted.tolist() == [0, 2, 1]
    assert entropy == pytest.approx([0.468996, 0.529361, 0.286397], abs=1e-6)


def test_an_open_set_run_reports_its_own_scores(tmp_path):
    data = toy_task(setting="open", target=toy_clouds("field", (3, 3, 3)))
    plan = toy_plan("target_supervised", data, steps=80, batch_size=6, options={"lr": 0.01})
    record = execute(plan, data, tmp_path).record
    assert structs.astuple(record.metrics["target_test"].open_set) == (1, 1, 1, 1)
    assert record.metrics["source_val"].open_set is None
    assert record.references["majority"]["target_test"].open_set.hos == 0
