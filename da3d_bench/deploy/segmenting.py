"""From a segmenter's answers to labelled scans."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Lock

import numpy as np

from da3d_bench.data.folders import Scans, find_scans
from da3d_bench.data.preparation import Prepared, prepare_scan
from da3d_bench.data.reading import Unreadable, read_each
from da3d_bench.deploy.labelled_files import LabelledFiles
from da3d_bench.deploy.new_scans import NewScans, Notices
from da3d_bench.deploy.point_labels import nearest_prepared, numbered_organs, organs_of_points
from da3d_bench.errors import Da3dError
from da3d_bench.plugin.dataset import Scan
from da3d_bench.plugin.task import Preparation


@dataclass(frozen=True)
class SegmentedScan:
    file: str
    shares: dict[str, float]
    """The share of the prepared points that each of the model's organs was given."""
    labels: np.ndarray | None = field(default=None, compare=False)
    """For every point of the scan, in its order, a position in `Model.organs`, or −1 for none."""
    out: str | None = None
    """The PLY file that was written."""


@dataclass(frozen=True)
class Output:
    every_point: bool
    out: str | os.PathLike[str] | None
    force: bool
    unit: str | None
    scale: float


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
    scans = list(scans) if isinstance(scans, Iterator) else scans
    found, files = new.find(scans), None
    if output.out is not None:
        below = [scan.name for scan in find_scans(scans, lambda _: None, relative=True)]
        job = b"".join([repr(first).encode(), *(path.read_bytes() for path in model_files)])
        files = LabelledFiles(Path(output.out).expanduser(), found, below, job, output.force)

    def label(scan: Scan) -> tuple[Prepared, np.ndarray, np.ndarray]:
        points, up = scan.read(), scan.up or first.up
        prepared = prepare_scan(points, replace(first, up=up))
        with one_at_a_time:
            predicted = classify(prepared)
        nearest = nearest_prepared(points, prepared, up)
        return prepared, predicted, organs_of_points(predicted, nearest, classes)

    def results() -> Iterator[SegmentedScan | Unreadable]:
        notices = Notices(new, found, first)
        for scan, answer in read_each(found, label):
            if isinstance(answer, Unreadable):
                yield answer
                continue
            prepared, predicted, labels = answer
            notices.add(scan, prepared)
            shares = np.bincount(predicted, minlength=len(classes)) / len(predicted)
            named = dict(zip(classes, shares.tolist(), strict=True))
            path = files.write(scan, labels, numbered_organs(classes)) if files else None
            yield SegmentedScan(scan.name, named, labels if output.every_point else None, path)
        notices.give()

    return results()
