"""Taking the labels back: from a filled-in table to prepared, labelled clouds."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from da3d_bench.data.clouds import CloudSet
from da3d_bench.data.listed_files import ListedFile
from da3d_bench.data.manifest import Row, read_manifest
from da3d_bench.data.preparation import prepare_scan
from da3d_bench.data.reading import Unreadable, read_each
from da3d_bench.deploy.new_scans import NewScans
from da3d_bench.errors import Da3dError, unknown_name
from da3d_bench.model.lineage import SpentLabels
from da3d_bench.plugin.dataset import Scan
from da3d_bench.wording import counted, folded, some_of


def read_labelled(
    new: NewScans,
    scans: str | Path,
    table: str | Path,
    names: tuple[str, ...],
    barred: SpentLabels,
    why: str,
) -> CloudSet:
    """The scans with a label among `names`, but for the `barred` plants, which were used `why`."""
    found = new.find(scans, relative=True)
    rows = _rows(new, scans, Path(table).expanduser(), [scan.name for scan in found], names)
    # A table that gives every plant leaves nothing to ask about the names.
    found = new.with_plants(found, ask=not all("plant" in row for row in rows.values()))
    kin = {scan.plant for scan in found if scan.name in rows}
    spent = spent_plants(new, [scan for scan in found if scan.plant in kin], barred)
    listed, used = [], set()
    for scan in (scan for scan in found if scan.name in rows):
        row = rows[scan.name]
        plant = folded(row.get("plant", str(scan.plant)).removeprefix("'"))
        listed.append(replace(scan, label=row["label"], plant=plant, up=row.get("up", scan.up)))
        used |= {plant} if scan.plant in spent else set()
    used |= barred.named(str(scan.plant) for scan in listed)
    if not (usable := [scan for scan in listed if scan.plant not in used]):
        raise Da3dError(
            f"Every plant in {table} was already used {why}: {some_of(sorted(used))}. One "
            "plant never serves both to train a model and to judge it. `labels pick` picks others."
        )
    if used:
        new.notify(
            f"Left out {counted(len(used), 'plant')} already used {why}: {some_of(sorted(used))}."
        )
    return new.clouds(usable)


def spent_plants(new: NewScans, scans: Sequence[Scan], spent: SpentLabels) -> set[str]:
    """The plants with a spent name, or with a spent scan under any name and in any format."""
    plants = spent.named(str(scan.plant) for scan in scans)
    others = [scan for scan in scans if scan.plant not in plants and spent.signatures]
    unsampled = replace(new.preparation, points=2, remove_soil=False, remove_outliers=False)
    read = read_each(others, lambda scan: prepare_scan(scan.read(), unsampled, identified=True))
    found = [(str(s.plant), own.signature) for s, own in read if not isinstance(own, Unreadable)]
    return plants | (spent.recognised(*zip(*found, strict=True)) if found else set())


def _rows(
    new: NewScans, scans: str | Path, table: Path, files: list[str], names: tuple[str, ...]
) -> dict[str, Row]:
    """The rows that have a label, by file."""
    rows, absent = read_manifest(ListedFile(str(table), table), files)
    if absent:
        raise Da3dError(
            f"{table} lists {some_of(absent)}, which {scans} lacks. "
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
        new.notify(
            f"No label is given for {some_of(blank)}. If those were the hard ones, the rest "
            "flatter the model."
        )
    return labelled
