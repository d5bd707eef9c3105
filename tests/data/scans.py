"""Folders of small scans."""

from pathlib import Path

import numpy as np

from tests.datasets.archives import as_npy, plant, write_folder

NO_DATA = Path("no-data-here")


def scan_files(names, salt=""):
    return {name: as_npy(plant(salt + name, 100)) for name in names}


def class_folders(folder, classes=("maize", "tomato"), plants=3, days=2):
    names = [
        f"{label}/plant{number}_day{day}.npy"
        for label in classes
        for number in range(plants)
        for day in range(days)
    ]
    return write_folder(folder, scan_files(names, folder.name))


def layers(seed, count=90):
    """Points in three level layers, after a stray and a NaN, and each one's layer."""
    random = np.random.default_rng(list(seed.encode()))
    layer = random.permutation(np.arange(count) % 3)
    points = random.uniform(0, 1, (count, 3)) * (1, 1, 0.1) + np.outer(layer, (0, 0, 0.5))
    return np.vstack([(np.nan, 0, 0), (90, 90, 90), points]), np.r_[0, 0, layer]


def true_layers(cloud):
    """The layer of each point, told from its height alone."""
    return np.rint(2 * (cloud[:, 2] - cloud[:, 2].min()) / np.ptp(cloud[:, 2])).astype(int)
