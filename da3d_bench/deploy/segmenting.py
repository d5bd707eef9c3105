"""From a segmenter's answers to each point's organ and leaf."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from threading import Lock

import numpy as np

from da3d_bench.data.folders import Scans
from da3d_bench.data.preparation import Prepared, prepare_scan
from da3d_bench.data.reading import Unreadable
from da3d_bench.deploy.growth import with_plants_and_days
from da3d_bench.deploy.labelled_files import paths_below
from da3d_bench.deploy.measured_scans import Labeller, Output, Segmentation, SegmentedScan, measured
from da3d_bench.deploy.new_scans import NewScans, Notices
from da3d_bench.deploy.point_labels import nearest_prepared, numbered_organs, organs_of_points
from da3d_bench.errors import Da3dError
from da3d_bench.phenotype.leaves import separate_leaves
from da3d_bench.phenotype.plant import LEAF, STEM
from da3d_bench.plugin.dataset import Scan
from da3d_bench.plugin.task import Preparation


def segment(
    scans: Scans,
    new: NewScans,
    wanted: Sequence[Preparation],
    classify: Callable[[Prepared], np.ndarray],
    model_files: Sequence[Path],
    output: Output,
) -> Iterator[SegmentedScan | Unreadable]:
    """`classify` gives each prepared point's position among the model's classes."""
    first, classes, one_at_a_time = wanted[0], new.card.classes, Lock()
    if any(replace(each, up=first.up, points=first.points) != first for each in wanted):
        raise Da3dError(
            "The models clean scans differently, so they would label different points. "
            "Say what these scans need with --remove-soil, --remove-outliers and --keep-strays."
        )

    def label(scan: Scan) -> Segmentation:
        points = np.asarray(scan.read(), np.float64)
        prepared = prepare_scan(points, replace(first, up=scan.up))
        with one_at_a_time:
            predicted = classify(prepared)
        nearest = nearest_prepared(points, prepared)
        organs = organs_of_points(predicted, nearest, classes)
        own = organs[prepared.indices]
        leaves = separate_leaves(prepared.cloud, own == STEM, own == LEAF)[nearest] * (nearest >= 0)
        shares = np.bincount(predicted, minlength=len(classes)) / len(predicted)
        named = dict(zip(classes, shares.tolist(), strict=True))
        return Segmentation(points, organs, leaves, prepared, named)

    scans = list(scans) if isinstance(scans, Iterator) else scans
    found = with_plants_and_days(new.find(scans), new.options.plant_pattern, new.notify)
    notices = Notices(found, first, new.options, new.notify)
    models = [path.read_bytes() for path in model_files if output.out is not None]
    labeller = Labeller(label, numbered_organs(classes), b"".join([repr(first).encode(), *models]))
    found = [replace(scan, up=scan.up or first.up) for scan in found]
    return measured(found, paths_below(found, scans), labeller, notices, output)
