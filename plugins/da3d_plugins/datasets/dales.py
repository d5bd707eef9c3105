"""A course's sample of DALES Objects, which a lidar on an aircraft scanned. In metres."""

from collections.abc import Iterator
from pathlib import Path

from da3d_bench.data.archives import Archive, ArchivedDataset
from da3d_bench.data.listed_files import identity_of
from da3d_bench.plugin import Scan

REPOSITORY = "Clustering_Algorithms_GEO5017"
COMMIT = "bdb9156e594b364055d15daa83508dc0dd3f84c4"
CLASSES = ("building", "car", "fence", "pole", "tree")
"""By the first digit of a file's name."""


class Dales(ArchivedDataset):
    """Buildings, cars, fences, poles and trees, one scan of each."""

    archive = Archive(
        dataset="dales",
        file="dales500.zip",
        names=f"dales500|{REPOSITORY}.*",
        # The copy that the checksum and all results come from lacks 060.xyz.
        members=r"scene_objects/data/(?P<name>(?!060)[0-4]\d\d\.xyz)",
        layout="scene_objects/data/<number>.xyz",
        url=f"https://github.com/ipanagiotidou/{REPOSITORY}/archive/{COMMIT}.zip",
        size=10_000_000,
        members_sha256="116e1b70660b7951de3cba1ebc3bc081926f40302d33fe5c45180cff8bfbe780",
    )
    published_scans = 499
    specimen = "object"
    citation = (
        "Singer et al., DALES Objects: A Large Scale Benchmark Dataset for Instance Segmentation "
        f"in Aerial Lidar (2021). As sampled in github.com/ipanagiotidou/{REPOSITORY}."
    )

    def scans(self, data_dir: Path) -> Iterator[Scan]:
        for file, _ in self.archive.find(data_dir):
            label = CLASSES[int(file.name[0])]
            yield Scan(file.name, file.points, label, identity=identity_of([file]))
