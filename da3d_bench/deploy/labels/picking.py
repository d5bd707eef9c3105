"""Choosing scans to label: at random, so that an estimate is unbiased, and spread over plants."""

import csv
import io
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from da3d_bench.data.show import draw_sheets
from da3d_bench.data.subject import Subject
from da3d_bench.deploy.labels.reading import spent_plants
from da3d_bench.deploy.model import load_model
from da3d_bench.deploy.new_scans import NewScans
from da3d_bench.errors import Da3dError
from da3d_bench.escaping import csv_cell
from da3d_bench.files import write_atomically
from da3d_bench.plugin.dataset import Notify, Progress, Scan, log_warning, no_progress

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
    force: bool = False,
    progress: Progress = no_progress,
    notify: Notify = log_warning,
    **data: Any,
) -> Picked:
    """Write a table to fill in, and a picture of its scans, into the folder `out`.

    Neither shows a prediction, which would sway the labels. Plants already used are left out.
    """
    card, table = load_model(model, device="cpu").card, Path(out).expanduser() / LABELS_FILE
    if table.exists() and not force:
        raise Da3dError(f"{table} exists, and may hold labels. Give another --out, or --force.")
    if min(count, 1 if plants is None else plants) < 1 or seed < 0:
        raise Da3dError("Pick at least one scan of one plant, with a seed of 0 or more.")
    new = NewScans.for_classifier("labels", card, data, notify, progress)
    found = new.with_plants(new.find(scans, relative=True))
    spent = spent_plants(new, found, card.lineage.trained_on + card.lineage.estimated_on)
    chosen = spread([scan for scan in found if scan.plant not in spent], count, plants, seed)
    if not chosen:
        raise Da3dError(
            f"This model has used labels of every plant in {scans}. Scan other plants, or "
            "correct their ids with --plant-pattern."
        )
    clouds = new.clouds([replace(scan, label=None) for scan in chosen], by_content=False)
    width = len(str(len(chosen)))
    captions = [f"{n:0{width}}: {name[-52:]}" for n, name in enumerate(clouds.names, 1)]
    shown = Subject("Scans to label", {"dataset": replace(clouds, names=captions)})
    picture = draw_sheets(shown, table.parent, len(chosen), force)[0].path

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["number", "file", "plant", "label"])
    for number, scan in enumerate(chosen, 1):
        file = scan.name if csv_cell(scan.name) == scan.name else f"./{scan.name}"
        writer.writerow([number, file, csv_cell(str(scan.plant)), ""])
    # Spreadsheets take a table for UTF-8 only if it starts with the byte-order mark.
    write_atomically(table, text.getvalue().encode("utf-8-sig"), force)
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
