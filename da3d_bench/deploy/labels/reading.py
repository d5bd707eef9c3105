"""Taking the labels back: from a filled-in table to prepared, labelled clouds."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from da3d_bench.data.duplicates import duplicate_pairs, signature
from da3d_bench.data.listed_files import ListedFile
from da3d_bench.data.manifest import Row, read_manifest
from da3d_bench.data.preparation import prepare
from da3d_bench.deploy.labels.spent import is_named, spent_plants
from da3d_bench.deploy.scans import Notify, find_scans, read_all, turned, with_plants
from da3d_bench.errors import Da3dError, unknown_name
from da3d_bench.model.card import ModelCard, SpentLabels
from da3d_bench.plugin.dataset import Progress, Scan
from da3d_bench.wording import counted, folded, some_of


@dataclass(frozen=True)
class LabelSource:
    scans: str | Path
    table: str | Path
    plant_pattern: str | None
    progress: Progress
    notify: Notify


@dataclass(frozen=True)
class Labelled:
    clouds: list[np.ndarray]
    labels: np.ndarray
    plants: list[str]
    signatures: np.ndarray


def read_labelled(
    source: LabelSource, card: ModelCard, names: tuple[str, ...], barred: SpentLabels, why: str
) -> Labelled:
    """The scans with a label among `names`, but for the `barred` plants, which were used `why`."""
    found = find_scans(source.scans, source.notify, relative=True)
    if len(found) == 1:
        found[0].read()  # Raises the cause if the folder could not be listed.
    found = with_plants(found, card.classes, source.plant_pattern)
    rows = _rows(source, [scan.name for scan in found], names)
    listed = [scan for scan in found if scan.name in rows]
    plant_of = {
        scan.name: folded(rows[scan.name].get("plant", str(scan.plant)).removeprefix("'"))
        for scan in listed
    }

    kin = {scan.plant for scan in listed}
    spent = spent_plants([scan for scan in found if scan.plant in kin], barred)
    used = {plant_of[scan.name] for scan in listed if scan.plant in spent}
    used |= {plant for plant in plant_of.values() if is_named(plant, barred)}
    if not (usable := [scan for scan in listed if plant_of[scan.name] not in used]):
        raise Da3dError(
            f"Every plant in {source.table} was already used {why}: {some_of(sorted(used))}. One "
            "plant never serves both to fine-tune and to estimate. `labels pick` picks others."
        )
    if used:
        source.notify(
            f"Left out {counted(len(used), 'plant')} already used {why}: {some_of(sorted(used))}."
        )

    def read(scan: Scan) -> tuple[np.ndarray, np.ndarray]:
        points, up = scan.read(), rows[scan.name].get("up", scan.up)
        return prepare(points, turned(card.preparation, up)), signature(points)

    clouds, signatures = zip(*read_all(usable, read, source.progress), strict=True)
    plants = [plant_of[scan.name] for scan in usable]
    for first, copy in duplicate_pairs(np.array(signatures)):
        plants = [plants[first] if plant == plants[copy] else plant for plant in plants]
    known = list(map(folded, names))
    labels = np.array([known.index(folded(rows[scan.name]["label"])) for scan in usable])
    return Labelled(list(clouds), labels, plants, np.array(signatures))


def _rows(source: LabelSource, files: list[str], names: tuple[str, ...]) -> dict[str, Row]:
    """The rows that have a label, by file."""
    table = Path(source.table).expanduser()
    rows, absent = read_manifest(ListedFile(str(table), table), files)
    if absent:
        raise Da3dError(
            f"{table} lists {some_of(absent)}, which {source.scans} lacks. "
            "Give the folder that the scans were picked from, or correct the names."
        )
    labelled = {file: row for file, row in rows.items() if "label" in row}
    for file, row in labelled.items():
        if folded(row["label"]) not in map(folded, names):
            raise Da3dError(f"{table}, {file}: {unknown_name('label', row['label'], names)}")
    if not labelled:
        raise Da3dError(
            f"{table} has no labels. Fill its `label` column with {some_of(names, 12)}."
        )
    if blank := sorted(rows.keys() - labelled.keys()):
        source.notify(
            f"No label is given for {some_of(blank)}. If those were the hard ones, the rest "
            "flatter the model."
        )
    return labelled
