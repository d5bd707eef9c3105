"""The two datasets in the TrackPlant3D repository, in millimetres and without soil."""

import re
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np

from da3d_bench.data.archives import Archive, ArchivedDataset
from da3d_bench.data.listed_files import ListedFile, identity_of
from da3d_bench.plugin import Scan, option

REPOSITORY = "TrackPlant3D-3D-organ-growth-tracking-framework-for-organ-level-dynamic-phenotyping"
COMMIT = "3c04919dc86d75acd1a3159a1e1f74893e0bc5e4"
CREDIT = "As sampled by Li, Liu, Xu and Jin, Comput. Electron. Agric. 226:109435 (2024)."

# Five scans appear under both names, sampled anew and six days apart.
SAME_PLANT = {"tomato1_drought_plant1": "tomato1_control2_plant2"}

ORGAN_COLUMN = 3
STEM = 0
SOIL_RADIUS = 60.0
SOIL_ROUGHNESS = 2.0
SOIL_SHARES = (0.3, 0.8)


class TrackPlant3D(ArchivedDataset):
    archive = Archive(
        dataset="plant3d",
        file="trackplant3d.zip",
        names="trackplant3d.*",
        members=r"original_data/gt/(?P<name>[a-z]+/\d+_"
        r"(?P<plant>(?P<origin>[a-z]+\d?)_(?P<condition>[a-z]+)\d?_plant(?P<number>\d+))"
        r"_D(?P<day>\d+)\.txt)",
        layout="data/original_data/gt/<species>/*.txt",
        url=f"https://github.com/entarot/{REPOSITORY}/archive/{COMMIT}.zip",
        size=106_000_000,
        members_sha256="5b69be4ea74ea01aaeb6c414a0a0999ffe691073deec9dde3d47cf7de4934dee",
    )
    origins: ClassVar[tuple[str, ...]]
    """The values of the species field of a file's name that belong to this dataset."""

    def scans(self, data_dir: Path) -> Iterator[Scan]:
        for file, name in self.archive.find(data_dir):
            if name["origin"] in self.origins:
                yield Scan(
                    file.name,
                    partial(self.read, file),
                    label=re.sub(r"\d", "", name["origin"]),
                    plant=SAME_PLANT.get(name["plant"], name["plant"]),
                    identity=identity_of([file]),
                    meta={
                        "day": int(name["day"]),
                        "condition": name["condition"],
                        "number": int(name["number"]),
                    },
                )

    def read(self, file: ListedFile) -> np.ndarray:
        return file.points()


class Pheno4DMini(TrackPlant3D):
    """Three maize and three tomato plants of Pheno4D, at 10,000 points and without soil."""

    origins = ("maize", "tomato2")
    published_scans = 53
    citation = f"Schunck et al., PLOS ONE 16(8):e0256340 (2021). {CREDIT}"


class Plant3D(TrackPlant3D):
    """Sorghum, tobacco and tomato seedlings, grown under several conditions."""

    origins = ("sorghum", "tobacco", "tomato1")
    published_scans = 325
    up = "y"
    licence = "CC BY 4.0 for the scans; none stated for this sample of them"
    citation = f"Conn et al. (2017). {CREDIT}"

    soil: bool = option(False, "Stand each plant in a disc of simulated soil.")

    def read(self, file: ListedFile) -> np.ndarray:
        return _in_soil(file) if self.soil else file.points()


def _in_soil(file: ListedFile) -> np.ndarray:
    scan = file.scan([ORGAN_COLUMN])
    # Leaves may hang below the stem's base.
    plant, stem = scan.points, scan.points[scan.columns[ORGAN_COLUMN] == STEM]
    random = np.random.default_rng(zlib.crc32(file.name.encode()))
    share = random.uniform(*SOIL_SHARES)
    count = round(len(plant) * share / (1 - share))
    radii = SOIL_RADIUS * np.sqrt(random.random(count))
    angles = random.uniform(0, 2 * np.pi, count)
    heights = random.normal(0, SOIL_ROUGHNESS, count)
    disc = np.column_stack([radii * np.cos(angles), heights, radii * np.sin(angles)])
    return np.concatenate([plant, stem[stem[:, 1].argmin()] + disc])
