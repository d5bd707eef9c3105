"""Maize plants from the seg4maize repository, which keeps each organ in a file of its own."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from da3d_bench import Da3dError
from da3d_bench.data.archives import Archive, ArchivedDataset
from da3d_bench.data.listed_files import ListedFile, identity_of
from da3d_bench.plugin import LabelledPoints, Scan
from da3d_plugins.datasets.organ_labels import PLANT_ORGANS, STEM, LabelLayout

COMMIT = "bff81261ac3ea7dcded840a7a42dc1235ce8ddc2"
STEM_FILE = 1
LABELS = LabelLayout("the files' names", {STEM_FILE: STEM}, leaf_values=range(2, 256))


class SyauMaize(ArchivedDataset):
    """75 maize plants in varying units and poses, each turned so that its stem is upright."""

    archive = Archive(
        dataset="syau_maize",
        file="seg4maize.zip",
        names="seg4maize.*",
        members=r"testsample/(?P<plant>\d+)/(?P<organ>\d+)\.ply",
        layout="testsample/<plant>/<organ>.ply",
        url=f"https://github.com/syau-miao/seg4maize/archive/{COMMIT}.zip",
        size=10_000_000,
        members_sha256="d0d653fb9a2682929e523efba72cd20894c3dfa83b1447d654c9ce4d880167e3",
    )
    published_scans = 75
    organs = PLANT_ORGANS
    licence = "GPL-3.0"
    citation = "The seg4maize test samples, github.com/syau-miao/seg4maize."

    def scans(self, data_dir: Path) -> Iterator[Scan]:
        plants: dict[int, dict[int, ListedFile]] = defaultdict(dict)
        for file, name in self.archive.find(data_dir):
            plants[int(name["plant"])][int(name["organ"])] = file
        for number, organs in sorted(plants.items()):
            yield Scan(
                f"testsample/{number}",
                partial(_read, organs),
                label="maize",
                plant=f"syau_maize{number}",
                identity=identity_of(list(organs.values())),
                read_labelled=partial(_read_labelled, organs),
            )


def _read(files: Mapping[int, ListedFile]) -> np.ndarray:
    return _upright(files)[0]


def _read_labelled(files: Mapping[int, ListedFile]) -> LabelledPoints:
    return LABELS.labelled(*_upright(files), PLANT_ORGANS)


def _upright(files: Mapping[int, ListedFile]) -> tuple[np.ndarray, np.ndarray]:
    """The plant's points, and the number of each one's file."""
    if STEM_FILE not in files:
        raise Da3dError(f"The stem, {STEM_FILE}.ply, is missing. Get seg4maize.zip again.")
    organs = {organ: file.points() for organ, file in sorted(files.items())}
    plant = np.concatenate(list(organs.values())) - organs[STEM_FILE].mean(axis=0)
    _, side, up = np.linalg.eigh(np.cov(organs[STEM_FILE].T))[1].T
    # An eigenvector's sign differs between machines, so the plant's centroid settles both.
    side, up = (axis * np.copysign(1, axis @ plant.mean(axis=0)) for axis in (side, up))
    numbers = np.repeat(list(organs), [len(points) for points in organs.values()])
    return plant @ np.column_stack([side, np.cross(up, side), up]), numbers
