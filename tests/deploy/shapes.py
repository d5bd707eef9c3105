"""Folders of rods and discs, and ways to alter a saved model."""

import json

import numpy as np

from da3d_bench.model.card import CARD_KEY, MODEL_FILE
from da3d_bench.model.weights import read_tensors, write_tensors

SIDES = {"disc": (9, 9, 2), "rod": (3, 3, 10)}


def shape(label, seed, points=200):
    random = np.random.default_rng(seed)
    return random.uniform(-1, 1, (points, 3)) * SIDES[label] * random.uniform(0.8, 1.2, 3)


def write_scans(folder, first_seed, flat=False, y_up=False):
    """Plants 1 to 6 are discs and 7 to 12 rods, each scanned on two days. Gives each's label."""
    labels = {}
    for plant, day in np.ndindex(12, 2):
        label = "disc" if plant < 6 else "rod"
        name = f"{'' if flat else f'{label}/'}plant{plant + 1:02}_day{day}.npy"
        x, y, z = shape(label, first_seed + 2 * plant + day).T
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(folder / name, np.column_stack([x, z, -y] if y_up else [x, y, z]))
        labels[name] = label
    return labels


def altered(run_dir, path, weights=lambda tensors: None, **card):
    """A copy of a run's model, with these fields in its card."""
    tensors, metadata = read_tensors(run_dir / MODEL_FILE)
    weights(tensors)
    write_tensors(path, tensors, {CARD_KEY: json.dumps(json.loads(metadata[CARD_KEY]) | card)})
    return path


def always_first_class(tensors):
    tensors["head.3.bias"][0] += 1000
