"""The share of scans that plant models mark as unfamiliar, among things that are and are not.

python benchmarks/unfamiliar.py RUN... [--seed S] [--real]

Each run's own held-out scans are those of its `target_test`. `--real` adds Sydney's street objects
and the tomatoes of pheno4d_mini, which come from another laboratory.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from da3d_bench import files, load_model
from da3d_bench.data.clouds import evenly
from da3d_bench.model.kept_scans import read_kept_scans
from da3d_bench.plugin import Scan
from da3d_bench.plugin.registry import registry
from da3d_plugins.datasets.generated.ground import Ground
from da3d_plugins.tasks.objects import FEWEST_POINTS

EACH, POINTS = 25, 6000


def cube(random: np.random.Generator) -> np.ndarray:
    """Filled with points or hollow, and turned about the vertical."""
    points = random.uniform(-1, 1, (POINTS, 3))
    if random.random() < 0.5:
        points /= np.abs(points).max(axis=1, keepdims=True)
    turn = Rotation.from_euler("z", random.uniform(0, 90), degrees=True)
    return turn.apply(points * random.uniform(0.8, 1.2, 3))


def pot(random: np.random.Generator) -> np.ndarray:
    """Round or square, with soil and no plant."""
    radius, depth = random.uniform((30, 0.5), (120, 2.2))
    ground = Ground(radius, pot_height=radius * depth, square=random.random() < 0.3)
    return ground.sample(POINTS, random)


def scans_of(dataset: str, **options: int) -> list[Scan]:
    return list(registry().load("dataset", dataset)(**options).scans(files.data_dir()))


def some(scans: list[Scan], most: int) -> list[np.ndarray]:
    return [scans[at].read() for at in evenly(len(scans), most)]


def groups(seed: int, real: bool) -> dict[str, list[np.ndarray]]:
    """Raw points, with z up."""
    random = np.random.default_rng(seed)
    street = [s for name in ("mobile", "airborne") for s in scans_of(f"street_{name}", seed=seed)]
    found = {
        "cubes": [cube(random) for _ in range(EACH)],
        "bare pots": [pot(random) for _ in range(EACH)],
        "generated street objects": some(street, EACH),
    }
    if real:
        sydney = [s for s in scans_of("sydney") if int(s.meta["points"]) >= FEWEST_POINTS]
        found["Sydney's street objects"] = [c * (1, -1, -1) for c in some(sydney, 2 * EACH)]
        tomatoes = [scan for scan in scans_of("pheno4d_mini") if scan.label == "tomato"]
        found["Pheno4D's tomatoes"] = some(tomatoes, 2 * EACH)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path)
    parser.add_argument("--seed", type=int, default=1, help="The rule was chosen with 0.")
    parser.add_argument("--real", action="store_true")
    given = parser.parse_args()
    raw = groups(given.seed, given.real)
    for run in given.runs:
        model = load_model(run)
        (member,), card = model.members, model.card
        marks = {
            name: [each.unfamiliar for each in model.predict(scans, up="z", notify=str)]
            for name, scans in raw.items()
        }
        kept = read_kept_scans(member.path)
        known = kept.held_out[kept.labels < len(card.classes)]
        marks["held-out plants"] = list(member.verdicts(known).from_familiar > 1)
        print(f"{card.task}, {card.backbone}, {card.method}")
        for name, marked in marks.items():
            print(f"  {name:26} {sum(marked):3} of {len(marked):3}  {np.mean(marked):4.0%}")


if __name__ == "__main__":
    main()
