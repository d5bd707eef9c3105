"""Generated shifts for developing methods. Load them with `--plugin benchmarks/dev_shifts.py`.

Their targets are generated plants or those of `plant3d_dev`, so no reported task's target labels
are involved.
"""

import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
from scipy.spatial.transform import Rotation

from da3d_bench.data.preparation import turn_up
from da3d_bench.plugin import Dataset, Domain, Register, Scan, Task, hookimpl, option
from da3d_plugins.datasets.trackplant3d import Plant3D
from da3d_plugins.tasks.plants import MAIZE_AND_TOMATO, plant3d_dev


def on_a_tray(plant: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """An oblong, off-centre tray of lumpy ground, with a label stuck in it."""
    half = random.uniform(25, 80) * np.array([1, random.uniform(0.7, 1)])
    count = int(len(plant) * random.uniform(0.3, 3))
    where = random.uniform(-half, half, (count, 2)) + random.uniform(-0.25, 0.25, 2) * half
    lumps = np.sin(where @ random.normal(0, 0.15, (2, 4))).sum(axis=1) * random.uniform(0.3, 1.5)
    ground = np.column_stack([where, lumps + random.uniform(-2, 2, count)])
    label = random.uniform([-3, 0, 0], [3, 0.5, 20], (count // 100, 3)) + np.r_[0.7 * half, 0]
    return np.concatenate([plant, ground, label])


def badly_scanned(plant: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Tilted, noisy, sparser on the far side, and with parts hidden."""
    size = np.ptp(plant, axis=0).max()
    depth = (plant[:, 0] - plant[:, 0].min()) / np.ptp(plant[:, 0])
    seen = random.random(len(plant)) < 1 - 0.9 * depth
    for hidden in random.choice(plant, 3):
        seen &= np.linalg.norm(plant - hidden, axis=1) > 0.1 * size
    kept = plant[seen] if seen.mean() > 0.1 else plant
    tilted = Rotation.from_rotvec([*random.normal(0, 0.2, 2), 0]).apply(kept)
    return tilted + random.normal(0, 0.01 * size, tilted.shape)


def leggy(plant: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Drawn up, most of all near the ground, with smaller leaves that rise or hang."""
    height, reach = plant[:, 2].max(), np.linalg.norm(plant[:, :2], axis=1)
    z = height * random.uniform(1.2, 2.2) * (plant[:, 2] / height) ** random.uniform(0.4, 0.9)
    z += random.uniform(-0.6, 0.6) * reach
    return np.column_stack([plant[:, :2] * random.uniform(0.6, 1), z])


SHIFTS = {"clutter": on_a_tray, "sensor": badly_scanned, "habit": leggy}


class ShiftedPlants(Dataset):
    """The target plants of `plant3d_dev`, with a generated shift on top."""

    licence, citation = Plant3D.licence, Plant3D.citation
    shift: Literal["clutter", "sensor", "habit"] = option("clutter", "Which shift.")

    def scans(self, data_dir: Path) -> Iterator[Scan]:
        for scan in Plant3D().scans(data_dir):
            if plant3d_dev.target.keep(scan):
                yield replace(scan, read=partial(self._shifted, scan), identity=None)

    def _shifted(self, scan: Scan) -> np.ndarray:
        plant = turn_up(scan.read(), Plant3D.up)
        base = plant[plant[:, 2].argsort()[:20]].mean(axis=0)
        plant -= [*base[:2], plant[:, 2].min()]
        return SHIFTS[self.shift](plant, np.random.default_rng(zlib.crc32(scan.name.encode())))


def _days(first: int, last: int, domain: Domain) -> Domain:
    def keep(scan: Scan) -> bool:
        return first <= int(scan.meta["day"]) <= last and (not domain.keep or domain.keep(scan))

    return replace(domain, keep=keep)


def _mostly_tomato(scan: Scan) -> bool:
    return scan.label == "tomato" or zlib.crc32(str(scan.plant).encode()) % 3 == 0


@hookimpl
def register_datasets(register: Register) -> None:
    register("plant3d_shifted", "plant3d_dev's target, with a generated shift.", ShiftedPlants)


@hookimpl
def register_tasks(register: Register) -> None:
    for shift in SHIFTS:
        task = replace(plant3d_dev, target=Domain("plant3d_shifted", {"shift": shift}))
        register(f"dev_{shift}", f"plant3d_dev with a generated {shift} shift.", task)
    older, younger = _days(8, 99, plant3d_dev.source), _days(0, 6, plant3d_dev.target)
    register(
        "dev_age",
        "plant3d_dev, from older plants to seedlings.",
        replace(plant3d_dev, source=older, target=younger),
    )
    seedlings = Domain("simulated_clean", {"seed": 1, "scans_per_plant": 10}, _mostly_tomato)
    register(
        "dev_growth",
        "Generated older plants → generated seedlings, most of them tomato.",
        Task(
            _days(18, 99, Domain("simulated_clean")),
            _days(0, 10, seedlings),
            MAIZE_AND_TOMATO,
            caveat="generated plants",
            development=True,
        ),
    )
    three = Task(
        Domain("simulated_older"),
        Domain("simulated_younger"),
        caveat="generated plants",
        development=True,
    )
    register("dev_three", "Three generated species: older → younger, another scanner.", three)
    register(
        "dev_three_clutter",
        "dev_three, with the target in soil, trays or pots.",
        replace(three, target=Domain("simulated_cluttered")),
    )
