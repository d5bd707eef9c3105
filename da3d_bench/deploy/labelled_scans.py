"""The traits of scans that have point labels already."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from da3d_bench import files
from da3d_bench.data.folders import WITHIN, scans_in
from da3d_bench.data.listed_files import ListedFile
from da3d_bench.data.options import DataOptions
from da3d_bench.data.organs import distinct_names, reading_as
from da3d_bench.data.own_labels import Labelling, OwnLabels
from da3d_bench.data.preparation import Prepared, prepare_scan
from da3d_bench.data.reading import Unreadable, refuse_unreadable
from da3d_bench.data.voxels import nearest
from da3d_bench.deploy.growth import with_plants_and_days
from da3d_bench.deploy.labelled_files import paths_below
from da3d_bench.deploy.measured_scans import Labeller, Output, Segmentation, SegmentedScan, measured
from da3d_bench.deploy.new_scans import Notices
from da3d_bench.deploy.point_labels import NO_ORGAN, numbered_organs
from da3d_bench.errors import Da3dError
from da3d_bench.phenotype.leaves import separate_leaves
from da3d_bench.phenotype.plant import GROUND, LEAF, STEM
from da3d_bench.plugin.dataset import Notify, Scan, log_warning, no_progress
from da3d_bench.plugin.registry import registry
from da3d_bench.plugin.task import Preparation

Place = str | os.PathLike[str]
_HIGHEST_NUMBER = 2**16


def measure_traits(scans: Place | Sequence[Place], **options: Any) -> list[SegmentedScan]:
    """The traits of labelled scans: a file, folder, zip or dataset, or a list of these.

    The options are `out`, `force`, `unit`, `scale` and `every_point`, as in `Model.stream`, and the
    data arguments `point_labels`, `organs`, `up`, `plant_pattern` and `data_dir`. Raises
    `Da3dError` if a scan cannot be read.
    """
    results = list(stream_traits(scans, **options))
    refuse_unreadable([each for each in results if isinstance(each, Unreadable)], len(results))
    return [each for each in results if isinstance(each, SegmentedScan)]


def stream_traits(
    scans: Place | Sequence[Place],
    *,
    every_point: bool = True,
    out: Place | None = None,
    force: bool = False,
    unit: str | None = None,
    scale: float = 1.0,
    notify: Notify = log_warning,
    **data: Any,
) -> Iterator[SegmentedScan | Unreadable]:
    """As `measure_traits`, but yields each result when it is ready, unreadable scans too."""
    output, options = Output(every_point, out, force, unit, scale), DataOptions(**data)
    places = [scans] if isinstance(scans, str | os.PathLike) else list(scans)
    listings = [_Listing(place, options, notify) for place in places]
    organs = numbered_organs(distinct_names(name for each in listings for name in each.organs))
    found = [reading_as(scan, each.organs, organs) for each in listings for scan in each.scans]
    found = with_plants_and_days(found, options.plant_pattern, notify)
    preparation = Preparation(up=options.given_up(), drop_strays=False)
    notices, unlabelled = Notices(found, preparation, options, notify), set()

    def label(scan: Scan) -> Segmentation:
        given = scan.read_labelled and scan.read_labelled()
        if given is None or given.organs.max() == NO_ORGAN:
            unlabelled.add(scan.name)
            raise Da3dError("It has no point labels.")
        points = np.asarray(given.points, np.float64)
        own = np.where(np.isfinite(points).all(axis=1), given.organs, NO_ORGAN).astype(np.int32)
        rows = np.flatnonzero(own > (GROUND if (own > GROUND).sum() > 1 else NO_ORGAN))
        prepared = prepare_scan(points[rows], replace(preparation, up=scan.up))
        prepared = replace(prepared, indices=rows[prepared.indices])
        leaves = np.asarray(given.leaves).clip(0) * (own > GROUND)
        if leaves.max() > _HIGHEST_NUMBER:
            leaves = np.searchsorted(np.union1d(leaves, 0), leaves)
        leaves = leaves if leaves.any() else _separated(points, own, prepared)
        return Segmentation(points, own, leaves.astype(np.int32), prepared)

    def results(stream: Iterator[SegmentedScan | Unreadable]) -> Iterator[Any]:
        yield from stream
        for each in listings:
            if each.labels and unlabelled.issuperset(scan.name for scan in each.scans):
                notify(each.labels.missing())
            elif each.labels and (unclear := each.labels.unclear()):
                notify(unclear)

    found = [replace(scan, up=scan.up or preparation.up) for scan in found]
    labeller = Labeller(label, organs, repr((options.labelling, preparation)).encode())
    return results(measured(found, paths_below(found, places), labeller, notices, output))


class _Listing:
    """The scans of one dataset, folder, zip or file, and the `organs` that their labels index."""

    def __init__(self, place: Place, options: DataOptions, notify: Notify) -> None:
        self.labels, path = None, Path(place).expanduser()
        if place in registry().names("dataset"):
            dataset = registry().load(
                "dataset", str(options.domain("target", str(place)).dataset)
            )()
            folder, up = files.data_dir(options.data_dir), options.given_up() or dataset.up
            dataset.fetch(folder, no_progress, asked=False)
            self.scans = [replace(scan, up=scan.up or up) for scan in dataset.scans(folder)]
            self.organs: Sequence[str] = dataset.organs
            if not self.organs:
                raise Da3dError(f"The dataset {place} has no point labels. Use `predict` on scans.")
            return
        self.labels = labels = OwnLabels(options.labelling or Labelling(), path)
        self.organs, name = labels.values.names, path.as_posix()
        if path.is_file() and path.suffix.lower() != ".zip":
            (file,) = labels.gathered([ListedFile(name, path)])
            self.scans = [labels.labelled(Scan(name, file.points, meta={WITHIN: name}), file)]
        else:
            self.scans = scans_in(path, notify, "" if name == "." else f"{name}/", labels=labels)


def _separated(points: np.ndarray, organs: np.ndarray, prepared: Prepared) -> np.ndarray:
    own, leaves = organs[prepared.indices], np.zeros(len(points), np.int32)
    if (on_leaf := own == LEAF).any():
        numbers = separate_leaves(prepared.cloud, own == STEM, on_leaf)[on_leaf]
        anchors = points[prepared.indices[on_leaf]]
        leaves[organs == LEAF] = numbers[nearest(anchors, points[organs == LEAF])]
    return leaves
