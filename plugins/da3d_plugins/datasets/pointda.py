"""PointDA-10: ten classes of furniture in ModelNet, ShapeNet and ScanNet."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache, partial
from pathlib import Path
from threading import Lock

import h5py
import numpy as np

from da3d_bench import Da3dError
from da3d_bench.data.archives import Archive, ArchivedDataset
from da3d_bench.data.listed_files import ListedFile, identity_of
from da3d_bench.plugin import Scan

CLASSES = (
    *("bathtub", "bed", "bookshelf", "cabinet", "chair"),
    *("lamp", "monitor", "plant", "sofa", "table"),
)


def _archive(part: str, members: str, layout: str) -> Archive:
    return Archive(
        dataset=f"pointda_{part}",
        file="PointDA_data.zip",
        names="pointda(?:_data)?",
        members=f"{part}/(?P<name>{members})",
        layout=f"PointDA_data/{part}/{layout}",
    )


def _models(part: str) -> Archive:
    members = rf"(?P<label>{'|'.join(CLASSES)})/(?P<split>train|test)/[^/]+\.npy"
    return _archive(part, members, "<class>/<train or test>/*.npy")


class PointDA(ArchivedDataset):
    licence = "the terms of ModelNet, ShapeNet and ScanNet (research use)"
    citation = "Qin, You, Wang, Kuo and Fu, PointDAN, NeurIPS (2019)."
    specimen = "object"

    def scans(self, data_dir: Path) -> Iterator[Scan]:
        """As in the published protocol, the last two of every ten training scans validate."""
        seen: Counter[object] = Counter()
        for scan in self.official_scans(data_dir):
            split = scan.meta["split"]
            validates = split == "train" and seen[split] % 10 >= 8
            seen[split] += 1
            yield replace(scan, meta={"split": "val"}) if validates else scan

    def official_scans(self, data_dir: Path) -> Iterator[Scan]:
        for file, name in self.archive.find(data_dir):
            yield Scan(
                file.name,
                file.points,
                label=name["label"].lower(),
                identity=identity_of([file]),
                meta={"split": name["split"].lower()},
            )


class ModelNet(PointDA):
    """CAD models at 2,048 points."""

    archive = _models("modelnet")
    published_scans = 4183 + 856


class ShapeNet(PointDA):
    """CAD models at 1,024 points. Its plants alone are saved with z up."""

    archive = _models("shapenet")
    published_scans = 17_378 + 2492
    up = "y"

    def official_scans(self, data_dir: Path) -> Iterator[Scan]:
        for scan in super().official_scans(data_dir):
            yield replace(scan, up="z") if scan.label == "plant" else scan


class ScanNet(PointDA):
    """Objects cut from scanned rooms, at 2,048 points, many to an HDF5 file."""

    archive = _archive(
        "scannet", r"(?P<split>train|test)_(?P<number>\d+)\.h5", "<train or test>_<number>.h5"
    )
    published_scans = 6110 + 1769
    up = "y"

    def official_scans(self, data_dir: Path) -> Iterator[Scan]:
        # Scans are prepared in order, so each file is read once, whichever thread asks first.
        clouds_in, lock = lru_cache(maxsize=2)(_clouds), Lock()

        def read(file: ListedFile, row: int) -> np.ndarray:
            with lock:
                return clouds_in(file)[row]

        for file, name in sorted(self.archive.find(data_dir), key=lambda m: _position(m[1])):
            whole = identity_of([file])
            identity = replace(whole, compute=cache(whole.compute))
            for row, label in enumerate(_labels(file)):
                yield Scan(
                    f"{file.name}#{row}",
                    partial(read, file, row),
                    label=CLASSES[label],
                    identity=identity,
                    meta={"split": name["split"].lower()},
                )


def _position(name: re.Match[str]) -> tuple[str, int]:
    return name["split"], int(name["number"])


def _array(file: ListedFile, key: str) -> np.ndarray:
    with file.open() as stream:
        try:
            # Seeking back in a zip's member would inflate it again from the start.
            with h5py.File(io.BytesIO(stream.read()) if file.member else stream) as content:
                return content[key][()]
        except (OSError, KeyError) as error:
            raise Da3dError(
                f"scannet/{file.name} is not an HDF5 file with `data` and `label` ({error}). "
                "Get PointDA_data again."
            ) from error


def _clouds(file: ListedFile) -> np.ndarray:
    return _array(file, "data")[..., :3].copy()


def _labels(file: ListedFile) -> list[int]:
    labels = _array(file, "label").ravel()
    if not np.isin(labels, range(len(CLASSES))).all():
        raise Da3dError(f"scannet/{file.name} has labels outside 0 to 9. Get PointDA_data again.")
    return labels.astype(int).tolist()
