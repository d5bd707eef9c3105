"""Redraws docs/images/generated.png: one individual of each species over its days, by organ."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from PIL import Image

from da3d_bench.plugin import Scan
from da3d_plugins.datasets.generated import SimulatedCluttered, SimulatedOlder, SimulatedYounger

PICTURE = Path(__file__).parents[1] / "docs/images/generated.png"
GROUND, STEM = "#c9b18a", "#3b2314"
LEAVES = np.array(["#1b7837", "#8cc63f", "#2a9d9f", "#4c9a2a", "#2166ac"])
TILT = 0.4
# The dataset, the plant's number and the visit of each picture in a row.
PANELS = [
    *((SimulatedYounger, 2, visit) for visit in (0, 2, 3, 5)),
    (SimulatedOlder, 1, 4),
    (SimulatedCluttered, 1, 2),
]


def draw(axes: Axes, scan: Scan, organs: Sequence[str], title: str) -> None:
    assert scan.read_labelled
    labelled = scan.read_labelled()
    points, leaves = labelled.points, labelled.leaves
    assert leaves is not None
    on_stem = labelled.organs == organs.index("stem")
    colours = np.where(leaves > 0, LEAVES[leaves % len(LEAVES)], np.where(on_stem, STEM, GROUND))
    depth, across = (points[:, :2] @ np.linalg.eigh(np.cov(points[:, :2].T))[1]).T
    up = points[:, 2] * np.cos(TILT) + depth * np.sin(TILT)
    order = np.argsort(-depth)
    axes.scatter(across[order], up[order], 0.7, colours[order], linewidths=0)
    axes.set_title(f"{title}\nday {scan.meta['day']}, {points[:, 2].max():.0f} mm", fontsize=9)
    axes.set_aspect("equal", adjustable="datalim")
    axes.set_axis_off()


def main() -> None:
    figure, rows = plt.subplots(3, 6, figsize=(11, 7), layout="constrained")
    for row, species in zip(rows, ("maize", "tobacco", "tomato"), strict=True):
        for axes, (trial, number, visit) in zip(row, PANELS, strict=True):
            dataset = trial(scans_per_plant=6, points=8000)
            scans = [s for s in dataset.scans(Path()) if f"{species}{number:02}" in s.name]
            draw(axes, scans[visit], dataset.organs, f"{trial.site} {species}")
    figure.savefig(PICTURE, dpi=100)
    Image.open(PICTURE).convert("RGB").quantize(32, Image.Quantize.FASTOCTREE).save(
        PICTURE, optimize=True
    )


if __name__ == "__main__":
    main()
