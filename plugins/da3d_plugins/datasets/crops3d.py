"""Crops3D: eight crops, scanned by laser, photogrammetry and structured light."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from da3d_bench import Da3dError
from da3d_bench.data.archives import Archive, ArchivedDataset
from da3d_bench.data.listed_files import ListedFile, identity_of
from da3d_bench.plugin import Scan, option
from da3d_bench.wording import some_of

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
ORGAN_COLUMN = "scalar_sf"
MAIZE_SOIL_AND_POT = (0, 5)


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

    def scans(self, data_dir: Path) -> Iterator[Scan]:
        for file, name in self.archive.find(data_dir):
            crop = name["crop"].lower()
            is_cut = crop == "maize" and not self.soil
            yield Scan(
                file.name,
                partial(_without_soil, file) if is_cut else file.points,
                label=crop,
                plant=f"{crop}_{_plant(crop, name['stem']) or name['stem']}",
                identity=identity_of([file]),
            )

    def is_complete(self, scans: Sequence[Scan]) -> bool:
        """Unpacking only the crops that a task needs is enough."""
        counts = Counter(str(scan.label) for scan in scans)
        return all(count == SCANS[crop] for crop, count in counts.items())

    def notes(self, scans: Sequence[Scan]) -> Iterator[str]:
        yield from super().notes(scans)
        if odd := [s.name for s in scans if not _plant(str(s.label), Path(s.name).stem)]:
            yield f"The names {some_of(odd)} give no plant, so each counts as a plant of its own."


def _plant(crop: str, stem: str) -> str | None:
    prefix = re.match(PLANT_PREFIXES.get(crop, ""), stem)
    return stem[prefix.end() :] if prefix else None


def _without_soil(file: ListedFile) -> np.ndarray:
    scan = file.scan([ORGAN_COLUMN])
    if ORGAN_COLUMN not in scan.columns:
        raise Da3dError(
            f"It has no organ labels ({ORGAN_COLUMN}) to mark the soil. Use the official archive."
        )
    return scan.points[~np.isin(scan.columns[ORGAN_COLUMN], MAIZE_SOIL_AND_POT)]
