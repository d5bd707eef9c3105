from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from da3d_bench.plugin import Dataset, Domain, Scan, Task, option

TAPERS = {"cone": 1.0, "cylinder": 0.0}


class Solids(Dataset):
    """Cones and cylinders of random proportions."""

    licence = "MIT"
    turn: float = option(1.0, "Share of the way round each solid that is seen.", above=0, at_most=1)
    seed: int = option(0, "Seed from which the solids are generated.", at_least=0)

    def scans(self, data_dir: Path) -> Iterator[Scan]:
        for number, label in enumerate(list(TAPERS) * 24):
            yield Scan(f"{label}_{number}", partial(self.solid, label, number), label)

    def solid(self, label: str, number: int) -> np.ndarray:
        random = np.random.default_rng([self.seed, number])
        height, angle = random.random((2, 512))
        radius = random.uniform(0.3, 0.8) * (1 - TAPERS[label] * height)
        around = radius * np.exp(2j * np.pi * self.turn * angle)
        return np.column_stack([around.real, around.imag, height])


CUT = Task(
    source=Domain("solids"),
    target=Domain("solids", {"turn": 0.4, "seed": 1}),
    caveat="generated solids",
)
