"""The two datasets in the TrackPlant3D repository, in millimetres and without soil."""

import re
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np

from da3d_bench.data.archives import Archive, ArchivedDataset
from da3d_bench.data.listed_files import ListedFile, identity_of
from da3d_bench.plugin import LabelledPoints, Scan, option
from da3d_plugins.datasets.organ_labels import (
    GROUND,
    ORGANS_WITH_GROUND,
    PLANT_ORGANS,
    STEM,
    LabelLayout,
)

REPOSITORY = "TrackPlant3D-3D-organ-growth-tracking-framework-for-organ-level-dynamic-phenotyping"
COMMIT = "3c04919dc86d75acd1a3159a1e1f74893e0bc5e4"
CREDIT = "As sampled by Li, Liu, Xu and Jin, Comput. Electron. Agric. 226:109435 (2024)."

# Five scans appear under both names, sampled anew and six days apart.
SAME_PLANT = {"tomato1_drought_plant1": "tomato1_control2_plant2"}

STEM_VALUE = 0
LABELS = LabelLayout(3, {STEM_VALUE: STEM}, leaf_values=range(1, 256))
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
    organs: Sequence[str] = PLANT_ORGANS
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
                    read_labelled=partial(self.read_labelled, file),
                )

    def read(self, file: ListedFile) -> np.ndarray:
        return file.points()

    def read_labelled(self, file: ListedFile) -> LabelledPoints:
        return LABELS.read(file, self.organs)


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

    def __init__(self, **options: object) -> None:
        super().__init__(**options)
        self.organs = ORGANS_WITH_GROUND if self.soil else PLANT_ORGANS

    def read(self, file: ListedFile) -> np.ndarray:
        return _in_soil(file)[0] if self.soil else file.points()

    def read_labelled(self, file: ListedFile) -> LabelledPoints:
        if not self.soil:
            return super().read_labelled(file)
        points, values = _in_soil(file)
        plant = LABELS.labelled(points[: len(values)], values, self.organs)
        disc = (0, len(points) - len(values))
        organs = np.pad(plant.organs, disc, constant_values=self.organs.index(GROUND))
        return LabelledPoints(points, organs, np.pad(values.astype(np.int64), disc))


def _in_soil(file: ListedFile) -> tuple[np.ndarray, np.ndarray]:
    """The plant's points followed by the soil's, and the label values of the plant's."""
    plant, values = LABELS.columns(file)
    # Leaves may hang below the stem's base.
    stem = plant[values == STEM_VALUE]
    random = np.random.default_rng(zlib.crc32(file.name.encode()))
    share = random.uniform(*SOIL_SHARES)
    count = round(len(plant) * share / (1 - share))
    radii = SOIL_RADIUS * np.sqrt(random.random(count))
    angles = random.uniform(0, 2 * np.pi, count)
    heights = random.normal(0, SOIL_ROUGHNESS, count)
    disc = np.column_stack([radii * np.cos(angles), heights, radii * np.sin(angles)])
    return np.concatenate([plant, stem[stem[:, 1].argmin()] + disc]), values
