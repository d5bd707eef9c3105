"""A copy of 523 of the Sydney Urban Objects, which a lidar on a car scanned. In metres."""

import hashlib
import io
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from da3d_bench import Da3dError
from da3d_bench.data.archives import Archive, ArchivedDataset
from da3d_bench.data.listed_files import ListedFile
from da3d_bench.plugin import Scan

COMMIT = "c734874f15705145a84ac4bb6c96d7a3cc4c9742"
SHA256 = {
    "lidarData": "ff952c458e6c3e6c4010e56d693f1d21d9c285aaa58583e81dcee9758c8cdaf1",
    "lidarLabel": "a9e0118207ec72783016c5a2916bf2b3c42a28695fd1c73adc1aa905e6996ee5",
}
MERGED_CLASSES = {"van": "car", "traffic_lights": "pole", "traffic_sign": "pole"}


class Sydney(ArchivedDataset):
    """Street objects. Vans count as cars, and traffic lights and signs as poles."""

    archive = Archive(
        dataset="sydney",
        file="sydney.zip",
        names="sydney|Lidar-Classifier.*",
        members=r"lidar(?:Data|Label)\.mat",
        layout="lidarData.mat and lidarLabel.mat",
        url=f"https://github.com/Neva-Y/Lidar-Classifier/archive/{COMMIT}.zip",
        size=3_000_000,
        members_sha256="b7d8f434901ffad64cab4cfc5d618268d1aa0fdab692cae210c2ab9ae5c1849b",
    )
    published_scans = 523
    up = "-z"
    specimen = "object"
    citation = (
        "Quadros, Underwood and Douillard, Sydney Urban Objects Dataset (2013). "
        "As copied in github.com/Neva-Y/Lidar-Classifier."
    )

    def scans(self, data_dir: Path) -> Iterator[Scan]:
        files = {file.name.lower(): file for file, _ in self.archive.find(data_dir)}
        clouds, kinds = _cells(files, "lidarData"), _cells(files, "lidarLabel")
        for number, (cloud, kind) in enumerate(zip(clouds, kinds, strict=True)):
            yield Scan(
                f"{kind.item()}{number:03}",
                cloud[:, :3].copy,
                label=MERGED_CLASSES.get(kind.item(), kind.item()),
                meta={"points": len(cloud)},
            )

    def notes(self, scans: Sequence[Scan]) -> Iterator[str]:
        yield from super().notes(scans)
        yield (
            "Some objects were scanned twice and have no ids, so scores on its held-out scans may "
            "be too high. Use it only as a source."
        )


def _cells(files: dict[str, ListedFile], name: str) -> list[np.ndarray]:
    """The entries of the MATLAB cell array `name`, which is in the file of that name."""
    from scipy.io import loadmat

    if not (file := files.get(f"{name}.mat".lower())):
        raise Da3dError(f"{name}.mat is missing from sydney. Get sydney.zip again.")
    with file.open() as stream:
        content = stream.read()
    # One wrong byte can crash SciPy's reader, and an unpacked file has no CRC to catch it.
    if hashlib.sha256(content).hexdigest() != SHA256[name]:
        raise Da3dError(f"{file.name} is damaged or has been changed. Get sydney.zip again.")
    return list(loadmat(io.BytesIO(content))[name].flat)
