"""Choosing scans to label: at random, so that an estimate is unbiased, and spread over plants."""

import csv
import io
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np

from da3d_bench.data.clouds import UNLABELLED, CloudSet
from da3d_bench.data.domains import DomainData, no_progress
from da3d_bench.data.show import draw_sheets
from da3d_bench.data.subject import Subject
from da3d_bench.deploy.labels.spent import spent_plants
from da3d_bench.deploy.model import load_model, warn
from da3d_bench.deploy.scans import Notify, find_scans, prepare_all, turned, with_plants
from da3d_bench.errors import Da3dError
from da3d_bench.escaping import csv_cell
from da3d_bench.files import write_atomically
from da3d_bench.plugin.dataset import Progress, Scan
from da3d_bench.plugin.task import Preparation

LABELS_FILE = "labels.csv"


@dataclass(frozen=True)
class Picked:
    table: str
    picture: str
    files: list[str]
    plants: int
    classes: tuple[str, ...]


def pick(
    model: str | Path,
    scans: str | Path,
    out: str | Path,
    *,
    count: int = 20,
    plants: int | None = None,
    seed: int = 0,
    up: str | None = None,
    plant_pattern: str | None = None,
    progress: Progress = no_progress,
    notify: Notify = warn,
) -> Picked:
    """Write a table to fill in, and a picture of its scans, into the folder `out`.

    Neither shows a prediction, which would sway the labels. Plants already used are left out.
    """
    card, table = load_model(model, device="cpu").card, Path(out).expanduser() / LABELS_FILE
    if table.exists():
        raise Da3dError(f"{table} exists, and may hold labels. Give --out a new folder.")
    if min(count, 1 if plants is None else plants) < 1 or seed < 0:
        raise Da3dError("Pick at least one scan of one plant, with a seed of 0 or more.")
    found = with_plants(find_scans(scans, notify, relative=True), card.classes, plant_pattern)
    spent = spent_plants(found, card.trained_on) | spent_plants(found, card.estimated_on)
    chosen = spread([scan for scan in found if scan.plant not in spent], count, plants, seed)
    if not chosen:
        raise Da3dError(
            f"This model has used labels of every plant in {scans}. Scan other plants, or "
            "correct their ids with --plant-pattern."
        )
    preparation = turned(card.preparation, up)
    picture = _draw(chosen, preparation, table.parent, progress)

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["number", "file", "plant", "label"])
    for number, scan in enumerate(chosen, 1):
        file = scan.name if csv_cell(scan.name) == scan.name else f"./{scan.name}"
        writer.writerow([number, file, csv_cell(str(scan.plant)), ""])
    # Spreadsheets take a table for UTF-8 only if it starts with the byte-order mark.
    write_atomically(table, text.getvalue().encode("utf-8-sig"))
    files = [scan.name for scan in chosen]
    return Picked(str(table), picture, files, len({scan.plant for scan in chosen}), card.classes)


def spread(scans: Sequence[Scan], count: int, plants: int | None, seed: int) -> list[Scan]:
    """One random scan of each plant in a random order, then a second of each, and so on."""
    random = np.random.default_rng(seed)
    by_plant = defaultdict(list)
    for index in random.permutation(len(scans)):
        by_plant[str(scans[index].plant)].append(scans[index])
    names = sorted(by_plant)
    groups = [by_plant[names[index]] for index in random.permutation(len(names))[:plants]]
    return list(filter(None, chain.from_iterable(zip_longest(*groups))))[:count]


def _draw(scans: list[Scan], preparation: Preparation, out: Path, progress: Progress) -> str:
    prepared = prepare_all(scans, preparation, progress)
    clouds = CloudSet(
        points=np.concatenate(prepared),
        offsets=np.cumsum([0, *map(len, prepared)]),
        names=[f"{number}: {scan.name[-52:]}" for number, scan in enumerate(scans, 1)],
        labels=np.full(len(scans), UNLABELLED),
        plants=[str(scan.plant) for scan in scans],
        meta=[{}] * len(scans),
        fingerprint="",
        preparation=preparation,
        dataset="",
        licence="",
        citation="",
    )
    domain = DomainData(clouds, (), (), np.empty(0), np.empty(0))
    return draw_sheets(Subject("Scans to label", {"dataset": domain}), out, len(scans))[0].path
