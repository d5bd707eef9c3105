"""Maize and tomato scanned indoors, from two sources."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from da3d_bench.data.archives import ArchivedDataset
from da3d_bench.plugin import Scan
from da3d_bench.plugin.dataset import Progress
from da3d_plugins.datasets.organ_labels import PLANT_ORGANS
from da3d_plugins.datasets.syau_maize import SyauMaize
from da3d_plugins.datasets.trackplant3d import Plant3D


class Lab(ArchivedDataset):
    """The maize of `syau_maize` and the tomato of `plant3d`."""

    published_scans = 260
    organs = PLANT_ORGANS
    licence = f"maize: {SyauMaize.licence}; tomato: {Plant3D.licence}"
    citation = f"Maize: {SyauMaize.citation} Tomato: {Plant3D.citation}"

    def fetch(self, data_dir: Path, progress: Progress, *, asked: bool) -> None:
        for part in (SyauMaize(), Plant3D()):
            part.fetch(data_dir, progress, asked=asked)

    def scans(self, data_dir: Path) -> Iterator[Scan]:
        yield from SyauMaize().scans(data_dir)
        for scan in Plant3D().scans(data_dir):
            if scan.label == "tomato":
                yield replace(scan, up=Plant3D.up)
