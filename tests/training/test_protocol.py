"""The protocol's rules 3 to 7. Rules 1 and 2 are tested with the data, and 8 with the results."""

from dataclasses import fields, replace

import numpy as np
import pytest
import torch
from sklearn.metrics import balanced_accuracy_score, f1_score

from da3d_bench.data.splits import split
from da3d_bench.model.weights import load_network
from da3d_bench.plugin import Batch, Method
from da3d_bench.plugin.registry import registry
from da3d_bench.results.outputs import read_outputs
from da3d_bench.training import experiment
from da3d_bench.training.batches import Pool
from da3d_bench.training.device import repeatable
from da3d_bench.training.execute import execute
from da3d_bench.training.experiment import build_trainer
from da3d_bench.training.plan import Request, plan_run
from tests.training.toy import (
    DEVICES,
    register,
    same_weights,
    toy_plan,
    toy_task,
    toy_task_for,
    trained,
)

CPU = torch.device("cpu")


def with_flipped_target_labels(data):
    field = "labels" if data.target.point_labels is None else "point_labels"
    flipped = np.abs(1 - getattr(data.target, field)) % 2
    return replace(data, target=replace(data.target, **{field: flipped}))


def test_a_batch_has_no_field_for_target_labels():
    assert [field.name for field in fields(Batch) if "label" in field.name] == ["source_labels"]


@pytest.mark.parametrize("method", registry().names("method"))
def test_only_target_supervised_depends_on_target_labels(method, tmp_path, monkeypatch):
    data = toy_task_for(method)
    splits = split(data, 0)
    monkeypatch.setattr(experiment, "split", lambda *_: splits)
    plan = toy_plan(method, data, steps=3)
    runs = [
        execute(plan, given, tmp_path / folder, device="cpu")
        for folder, given in {"true": data, "flipped": with_flipped_target_labels(data)}.items()
    ]
    weights = [load_network(run.run_dir)[0].state_dict() for run in runs]
    assert same_weights(*weights) == (method != "target_supervised")
    assert runs[0].record.reads_target_labels == (method == "target_supervised")


def test_the_unlabelled_pool_hides_the_order_of_classes():
    target = toy_task().target
    pool = Pool.unlabelled(target, np.arange(len(target)), seed=0)
    labels = target.labels[np.searchsorted(target.offsets, pool.starts)]
    assert pool.labels is None
    assert np.count_nonzero(np.diff(labels)) > 2
    assert np.count_nonzero(np.diff(labels[np.argsort(pool.plants, kind="stable")])) > 1


def test_the_last_checkpoint_is_reported_even_when_an_earlier_one_scored_higher(tmp_path, plugins):
    class Forgets(Method):
        def source_loss(self, batch, outputs):
            labels = torch.where(batch.progress < 0.5, batch.source_labels, 1 - batch.source_labels)
            return super().source_loss(replace(batch, source_labels=labels), outputs)

    register(plugins, forgets=Forgets)
    options = {"lr": 0.01}
    record = execute(toy_plan("forgets", steps=100, options=options), toy_task(), tmp_path).record
    along = [point.metrics["target_test"].balanced_accuracy for point in record.checkpoints]
    assert record.reported_step == 100
    assert record.metrics["target_test"].balanced_accuracy == along[-1] < max(along) == 1

    plan = toy_plan("forgets", steps=100, options=options, selector="source_val")
    chosen = execute(plan, toy_task(), tmp_path).record
    assert chosen.reported_step < 100
    assert chosen.metrics["source_val"].accuracy == 1


def test_methods_get_the_same_backbone_and_batches(plugins):
    seen = {}

    class Watches(Method):
        def build(self):
            seen[type(self)] = [[p.clone() for p in self.network.parameters()], []]

        def transform(self, batch):
            seen[type(self)][1].append(batch)
            return batch

    class Wasteful(Watches):
        def build(self):
            self.extra = torch.nn.Linear(9, 9)
            super().build()

        def losses(self, batch, outputs):
            return {"noise": self.extra(torch.randn(9)).sum()}

    class Blind(Watches):
        uses_target = False

    register(plugins, watches=Watches, wasteful=Wasteful, blind=Blind)
    for name in ("watches", "wasteful", "blind"):
        trained(toy_plan(name, steps=20))
    weights, batches = seen[Watches]
    assert len(batches) == 20
    for other in (Wasteful, Blind):
        assert all(map(torch.equal, weights, seen[other][0]))
        for ours, theirs in zip(batches, seen[other][1], strict=True):
            assert torch.equal(ours.source, theirs.source)
            assert torch.equal(ours.source_labels, theirs.source_labels)
            assert torch.equal(ours.target, theirs.target) == (other is Wasteful)


@pytest.mark.parametrize(
    ("method", "options", "passes"),
    [("source_only", {}, [4]), ("source_bn", {}, [8]), ("dann", {"joint_pass": False}, [4, 4])],
)
def test_both_domains_pass_through_the_network_together(method, options, passes):
    data = toy_task()
    trainer = build_trainer(
        toy_plan(method, steps=1, options=options), data, split(data, 0), CPU, None
    )
    sizes = []
    trainer.method.network.backbone.register_forward_hook(lambda _, x, __: sizes.append(len(x[0])))
    list(trainer.train())
    assert sizes == passes


def test_budgets_are_the_stated_ones_and_never_share_an_id():
    def plan(**changes):
        return plan_run(Request(method="dann", backbone="pointnet", **changes), toy_task())

    quick, full = plan(device="cpu"), plan(budget="full")
    assert (quick.config.points, quick.config.steps, quick.config.batch_size) == (256, 300, 16)
    assert (full.config.points, full.config.steps, full.config.batch_size) == (1024, 2000, 32)
    changes = [{"steps": 299}, {"points": 128}, {"seed": 1}, {"options": {"weight": 2}}]
    assert len({quick.id, full.id, *(plan(device="cpu", **change).id for change in changes)}) == 6
    assert plan(device="cpu", options={"dann.weight": "1"}).id == quick.id


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("backbone", [n for n in registry().names("backbone") if n != "dinov2"])
def test_a_run_repeats_exactly_whatever_the_global_seed(backbone, device):
    runs = []
    for global_seed, seed in [(1, 0), (2, 0), (1, 3)]:
        torch.manual_seed(global_seed)
        plan = toy_plan("dann_entropy", backbone=backbone, steps=4, batch_size=2, seed=seed)
        runs.append(trained(plan, device=device)[0])
    assert same_weights(runs[0], runs[1])
    assert not same_weights(runs[0], runs[2])


def test_a_run_leaves_the_callers_random_state_alone():
    before = torch.get_rng_state()
    with repeatable(5, CPU):
        torch.rand(3)
    assert torch.equal(torch.get_rng_state(), before)


def test_scores_and_reference_rows_agree_with_an_independent_count(tmp_path):
    run = execute(toy_plan(steps=2), toy_task(), tmp_path)
    for name, outputs in read_outputs(run.run_dir).items():
        scores, predicted = run.record.metrics[name], outputs.logits.argmax(axis=1)
        expected = balanced_accuracy_score(outputs.labels, predicted)
        assert scores.balanced_accuracy == pytest.approx(expected, abs=1e-6)
        expected = f1_score(outputs.labels, predicted, average="macro")
        assert scores.macro_f1 == pytest.approx(expected, abs=1e-6)
        assert run.record.splits[name] == sorted(set(outputs.plants))
    # The source's majority is rods, which are a third of the target.
    majority = run.record.references["majority"]["target_test"]
    assert (majority.accuracy, majority.balanced_accuracy) == pytest.approx((1 / 3, 0.5), abs=1e-6)
    assert run.record.references["box_probe"]["target_test"].balanced_accuracy == 1
    assert run.record.task_info.metric == "balanced_accuracy"
