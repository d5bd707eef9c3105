"""No plant's labels serve both to train a model and to judge it. Its card remembers which did."""

from collections.abc import Collection, Sequence

import numpy as np

from da3d_bench.data.duplicates import duplicate_pairs, signature
from da3d_bench.deploy.scans import Unreadable, read_each
from da3d_bench.model.card import SpentLabels
from da3d_bench.plugin.dataset import Scan
from da3d_bench.wording import folded


def spend(spent: SpentLabels, plants: Collection[str], signatures: np.ndarray) -> SpentLabels:
    added = map(tuple, signatures.round(3).tolist())
    return SpentLabels(
        tuple(sorted({*spent.plants, *plants})), tuple(dict.fromkeys([*spent.signatures, *added]))
    )


def is_named(plant: str, spent: SpentLabels) -> bool:
    """`maize/plant1` may be `plant1` of a flat folder, but is not `tomato/plant1`."""
    own, *others = (f"/{folded(name)}".replace("_", "/") for name in (plant, *spent.plants))
    return any(own.endswith(other) or other.endswith(own) for other in others)


def spent_plants(scans: Sequence[Scan], spent: SpentLabels) -> set[str]:
    """The plants with a spent name, or with a spent scan under any name and in any format."""
    plants = {plant for plant in {str(scan.plant) for scan in scans} if is_named(plant, spent)}
    if not spent.signatures:
        return plants
    others = (scan for scan in scans if scan.plant not in plants)
    read = read_each(others, lambda scan: signature(scan.read()))
    found = [(str(scan.plant), row) for scan, row in read if not isinstance(row, Unreadable)]
    if not found:
        return plants
    known = [row for row in spent.signatures if len(row) == len(found[0][1])]
    pairs = duplicate_pairs(np.array([*(row for _, row in found), *known]))
    return plants | {found[first][0] for first, second in pairs if first < len(found) <= second}
