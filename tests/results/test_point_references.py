"""The reference rows of a segmentation."""

from dataclasses import replace

import numpy as np
import pytest

from da3d_bench.data.splits import split
from da3d_bench.training.evaluation import Evaluation
from da3d_bench.training.geometry import DESCRIBED_POINTS, described, local_shape, place
from da3d_bench.training.references import reference_scores
from tests.training.toy import toy_organ_task, toy_plan

STEPS = np.linspace(-1, 1, 5)


def references(data, splits=None):
    splits = splits or split(data, 0)
    return reference_scores(data, splits, Evaluation(data, splits, toy_plan(data=data).config))


def test_the_shape_of_a_line_and_a_plane_by_hand():
    line = np.array([(0.6 * t, 0, 0.8 * t) for t in STEPS])
    strip = np.array([(4 * x, y, 0) for x in STEPS for y in STEPS])
    assert local_shape(line[None])[0, :4] == pytest.approx([1, 0, 0, 0.8], abs=1e-6)
    assert local_shape(strip[None])[0] == pytest.approx([3 / 4, 1 / 4, 0, 0, 1], abs=1e-6)
    assert local_shape(strip[None, :, ::-1])[0, 3:] == pytest.approx([1, 0], abs=1e-6)


def test_a_points_place_by_hand():
    points = np.array([(1.0, 1, 2), (1, 1, 3), (4, 5, 6)])
    assert place(points) == pytest.approx(np.array([(0, 0), (0.25, 0), (1, 3)]))


@pytest.mark.parametrize("size", [1, 2, 500])
def test_every_point_takes_its_nearest_described_point(size):
    cloud = np.random.default_rng(0).normal(size=(size, 3)).astype(np.float32)
    features, nearest = described(cloud)
    distances = np.linalg.norm(cloud[:, None] - cloud[:DESCRIBED_POINTS], axis=2)
    assert nearest.tolist() == distances.argmin(axis=1).tolist()
    assert np.isfinite(features).all()


def test_majority_by_hand_and_the_probe_tells_stems_from_blades():
    data = toy_organ_task()
    rows = references(data)
    leaf = [(85 + scan) / (125 + scan) for scan in split(data, 0).target_test]
    assert rows["majority"]["target_test"].class_iou == pytest.approx([0, np.mean(leaf)], abs=1e-6)
    assert rows["geometry_probe"]["target_test"].miou > 0.9


def test_the_references_learn_from_the_sources_training_scans_alone():
    data = toy_organ_task()
    splits, labels = split(data, 0), data.source.point_labels.copy()
    for scan in splits.source_val:
        labels[data.source.offsets[scan] : data.source.offsets[scan + 1]] = 0
    changed = replace(data, source=replace(data.source, point_labels=labels))
    assert references(changed, splits) == references(data, splits)
