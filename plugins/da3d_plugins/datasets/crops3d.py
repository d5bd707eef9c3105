"""Crops3D: eight crops, scanned by laser, photogrammetry and structured light."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from da3d_bench.data.archives import Archive, ArchivedDataset
from da3d_bench.data.listed_files import ListedFile, identity_of
from da3d_bench.plugin import LabelledPoints, Scan, option
from da3d_bench.wording import some_of
from da3d_plugins.datasets.organ_labels import (
    GROUND,
    LEAF,
    ORGANS_WITH_GROUND,
    PLANT_ORGANS,
    STEM,
    LabelLayout,
)

SCANS = {
    "cabbage": 196,
    "cotton": 176,
    "maize": 225,
    "potato": 118,
    "rapeseed": 150,
    "rice": 84,
    "tomato": 83,
    "wheat": 148,
}
# What comes before the plant in a file's name. The other crops' names give no plant.
PLANT_PREFIXES = {
    "maize": r"\d+-",
    "tomato": r"\d+-\d+_",
    "cabbage": r"(?:mvs|sl)_[^_]+_",
}
MAIZE_SOIL_AND_POT = (0, 5)
# These values come from a third party's notes. They are not in the order of the dataset's paper.
LABELS = {
    "maize": LabelLayout(
        "scalar_sf",
        {**dict.fromkeys(MAIZE_SOIL_AND_POT, GROUND), 1: STEM, 2: LEAF, 3: "other", 4: "other"},
    ),
    "tomato": LabelLayout("scalar_sf", {0: STEM, 1: LEAF, 2: "other"}),
}


class Crops3D(ArchivedDataset):
    """The scans at full resolution. The archive's other products repeat them, and are not read."""

    archive = Archive(
        dataset="crops3d",
        file="Crops3D.zip",
        names="crops3d",
        members=rf"crops3d/(?P<name>(?P<crop>{'|'.join(SCANS)})/(?P<stem>[^/]+)(?<!_10k)\.ply)",
        layout="Crops3D/<Crop>/*.ply",
        url="https://ndownloader.figshare.com/files/50027964",
        mirrors=("https://springernature.figshare.com/ndownloader/files/50027964",),
        size=9_289_027_713,
        sha256="1304282374b90bd3c1e0cd3490057e85a60bc3af6247327eab1e56ec0c5fb9dc",
    )
    published_scans = sum(SCANS.values())
    licence = "CC0 or CC BY 4.0 (sources differ)"
    citation = "Zhu et al., Scientific Data 11:1438 (2024)."

    soil: bool = option(True, "Keep the soil and pot of maize, which its organ labels mark.")

    def __init__(self, **options: object) -> None:
        super().__init__(**options)
        self.organs = ORGANS_WITH_GROUND if self.soil else PLANT_ORGANS

    def scans(self, data_dir: Path) -> Iterator[Scan]:
        for file, name in self.archive.find(data_dir):
            crop = name["crop"].lower()
            yield Scan(
                file.name,
                partial(self._read, file, crop),
                label=crop,
                plant=f"{crop}_{_plant(crop, name['stem']) or name['stem']}",
                identity=identity_of([file]),
                read_labelled=partial(self._read_labelled, file, crop) if crop in LABELS else None,
            )

    def is_complete(self, scans: Sequence[Scan]) -> bool:
        """Unpacking only the crops that a task needs is enough."""
        counts = Counter(str(scan.label) for scan in scans)
        return all(count == SCANS[crop] for crop, count in counts.items())

    def notes(self, scans: Sequence[Scan]) -> Iterator[str]:
        yield from super().notes(scans)
        if odd := [s.name for s in scans if not _plant(str(s.label), Path(s.name).stem)]:
            yield f"The names {some_of(odd)} give no plant, so each counts as a plant of its own."

    def _read(self, file: ListedFile, crop: str) -> np.ndarray:
        return _without_soil(file)[0] if self._is_cut(crop) else file.points()

    def _read_labelled(self, file: ListedFile, crop: str) -> LabelledPoints:
        points, values = _without_soil(file) if self._is_cut(crop) else LABELS[crop].columns(file)
        return LABELS[crop].labelled(points, values, self.organs)

    def _is_cut(self, crop: str) -> bool:
        return crop == "maize" and not self.soil


def _plant(crop: str, stem: str) -> str | None:
    prefix = re.match(PLANT_PREFIXES.get(crop, ""), stem)
    return stem[prefix.end() :] if prefix else None


def _without_soil(maize: ListedFile) -> tuple[np.ndarray, np.ndarray]:
    points, values = LABELS["maize"].columns(maize)
    on_plant = ~np.isin(values, MAIZE_SOIL_AND_POT)
    return points[on_plant], values[on_plant]
