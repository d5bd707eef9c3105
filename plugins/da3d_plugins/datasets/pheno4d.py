"""Pheno4D: seven maize and seven tomato seedlings, laser-scanned in their soil day after day."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path

from da3d_bench.data.archives import Archive, ArchivedDataset
from da3d_bench.data.listed_files import identity_of
from da3d_bench.plugin import Scan
from da3d_plugins.datasets.organ_labels import GROUND, ORGANS_WITH_GROUND, STEM, LabelLayout

# These values come from a third party's notes. Of the two label columns of maize, this one ends
# each leaf at its collar, and the next has no stem.
LABELS = LabelLayout(3, {0: GROUND, 1: STEM}, leaf_values=range(2, 256))
ODD_LABELS = {"t02_0325_a.txt": replace(LABELS, meanings={0: STEM, 1: GROUND})}


class Pheno4D(ArchivedDataset):
    """A scan's `day` counts from the first scan of its species."""

    archive = Archive(
        dataset="pheno4d",
        file="Pheno4D.zip",
        names=r"pheno4d|(?:maize|tomato)0[1-7]",
        # `_a` marks organ labels. A scan that is there with and without them counts once.
        members=r"(?P<scan>(?P<plant>(?P<crop>maize|tomato)\d\d)/[MT]\d\d_"
        r"(?P<month>0[1-9]|1[0-2])(?P<day>[0-3]\d))(?P<labelled>_a)?\.txt",
        layout="Maize01/M01_0313_a.txt and so on",
        url="https://www.ipb.uni-bonn.de/html/projects/Pheno4D/Pheno4D.zip",
        size=5_000_000_000,
        sha256="5e7d13db8fb08aad05fefdd5dc641482bd1a1f2f76eec472b5e8357630f5daeb",
    )
    published_scans = 223
    organs = ORGANS_WITH_GROUND
    citation = "Schunck et al., PLOS ONE 16(8):e0256340 (2021)."

    def scans(self, data_dir: Path) -> Iterator[Scan]:
        members = {name["scan"]: (file, name) for file, name in self.archive.find(data_dir)}
        dated = [
            (file, name, date(2001, int(name["month"]), 1).toordinal() + int(name["day"]))
            for file, name in members.values()
        ]
        first_days: dict[str, int] = {}
        for _, name, day in dated:
            first_days[name["crop"]] = min(day, first_days.get(name["crop"], day))
        for file, name, day in dated:
            labels = ODD_LABELS.get(Path(file.name).name.lower(), LABELS)
            yield Scan(
                file.name,
                file.points,
                label=name["crop"].lower(),
                plant=name["plant"],
                identity=identity_of([file]),
                meta={"day": day - first_days[name["crop"]]},
                read_labelled=partial(labels.read, file, self.organs) if name["labelled"] else None,
            )
