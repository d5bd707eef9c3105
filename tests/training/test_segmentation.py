"""The second objective, through the one loop."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import jaccard_score

from da3d_bench.data.clouds import pieces
from da3d_bench.data.splits import split
from da3d_bench.errors import UnsupportedError
from da3d_bench.model.weights import load_network
from da3d_bench.plugin import Method
from da3d_bench.plugin.objective import SEGMENTATION
from da3d_bench.plugin.recipe import Recipe
from da3d_bench.results.outputs import read_outputs
from da3d_bench.results.scores import score_points
from da3d_bench.training.execute import execute
from tests.training.toy import register, same_weights, toy_organ_task, toy_plan, trained


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    data = toy_organ_task()
    return execute(toy_plan("source_bn", data, steps=60), data, tmp_path_factory.mktemp("runs"))


def test_the_score_is_the_saved_models_on_every_prepared_point(run):
    data, (network, card) = toy_organ_task(), load_network(run.run_dir)
    by_plant = {}
    for scan in split(data, 0).target_test:
        true = data.target.labels_of_points(scan)
        logits = network(torch.from_numpy(pieces(data.target[scan], card.points)))
        predicted = logits.argmax(2).flatten()[: len(true)].numpy()
        iou = jaccard_score(true[true >= 0], predicted[true >= 0], average="macro")
        by_plant.setdefault(data.target.plants[scan], []).append(iou)
    miou = run.record.metrics["target_test"].miou
    assert miou == pytest.approx(np.mean(list(map(np.mean, by_plant.values()))), abs=1e-6)
    assert miou > 0.85
    assert (card.objective, run.record.task_info.metric) == ("segmentation", "miou")


def test_the_stored_rows_and_pictures_belong_to_their_points(run):
    stored = read_outputs(run.run_dir)["target_test"]
    assert len(stored.names) == len(stored.labels) == len(stored.features) == 16 * 4
    assert (stored.predicted == stored.labels)[stored.labels >= 0].mean() > 0.85
    assert stored.cloud_labels.shape == stored.mistake_clouds.shape[:2] == (2, 1024)
    assert np.abs(stored.mistake_clouds[stored.cloud_labels == 0][:, :2]).max() <= 0.02
    assert None not in run.record.checkpoints[-1].selectors.values()


def test_iou_by_hand():
    labels = [np.array(own) for own in ([0, 0, 1, 1, -1], [1, 1], [1, 1, 1, 1])]
    predicted = [np.array(own) for own in ([0, 1, 1, 1, 0], [1, 1], [1, 1, 1, 2])]
    scores = score_points(labels, predicted, np.array([0, 0, 3]), 4)
    first = ((1 / 2 + 2 / 3) / 2 + 1) / 2
    assert scores.plant_iou == [(0, pytest.approx(first), 2), (3, 3 / 8, 1)]
    assert scores.miou == pytest.approx((first + 3 / 8) / 2, abs=1e-6)
    assert scores.class_iou == [0.5, pytest.approx((5 / 6 + 3 / 4) / 2, abs=1e-6), 0, None]
    assert scores.accuracy == 0.8


@given(st.integers(0, 10**6), st.integers(2, 5), st.integers(1, 6))
def test_iou_agrees_with_scikit_learn(seed, classes, scans):
    labels, predicted = np.random.default_rng(seed).integers(classes, size=(2, scans, 7))
    each = [jaccard_score(*pair, average="macro") for pair in zip(labels, predicted, strict=True)]
    scores = score_points(labels, predicted, np.arange(scans), classes)
    assert scores.miou == pytest.approx(np.mean(each), abs=1e-6)


def test_the_loss_by_hand():
    logits = torch.tensor([[math.log(3), 0], [0, 0], [9, -9]])
    labels, recipe = torch.tensor([0, 1, -1]), Recipe(label_smoothing=0)
    assert SEGMENTATION.loss(logits, labels, recipe).item() == pytest.approx(-math.log(3 / 8) / 2)
    assert SEGMENTATION.loss(logits, torch.full((3,), -1), recipe) == 0


def test_the_targets_point_labels_do_not_reach_training():
    data = toy_organ_task()
    flipped = replace(
        data, target=replace(data.target, point_labels=data.target.point_labels[::-1].copy())
    )
    for method, same in (("dann_entropy", True), ("target_supervised", False)):
        plan = toy_plan(method, data)
        assert same_weights(trained(plan, data)[0], trained(plan, flipped)[0]) == same


def test_passing_the_target_changes_only_the_saved_statistics():
    data = toy_organ_task()
    alone, beside = (trained(toy_plan(m, data), data)[0] for m in ("source_only", "source_bn"))
    changed = {key.split(".")[-1] for key in alone if not torch.equal(alone[key], beside[key])}
    assert changed == {"running_mean", "running_var", "num_batches_tracked"}


def test_a_method_for_whole_clouds_is_skipped_with_its_reason(plugins):
    class Whole(Method):
        objectives, limitation = ("classification",), "it needs one label for each cloud"

    register(plugins, whole=Whole)
    with pytest.raises(UnsupportedError, match="one label for each cloud"):
        toy_plan("whole", toy_organ_task())
