"""How well single leaves are separated, on sorghum, tobacco and generated plants.

python benchmarks/leaf_quality.py [RUN...] [--seed N] [--pictures DIR]

Each RUN is a segmenter of organs_dev_sorghum or organs_dev_tobacco. It adds a row with the organs
that it predicts for its own test plants, and one for the generated species that is most like them.
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path
from time import process_time
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from da3d_bench.data.options import DataOptions
from da3d_bench.data.preparation import prepare_scan
from da3d_bench.model.runtimes import open_runtime
from da3d_bench.phenotype.leaves import separate_leaves
from da3d_bench.plugin import Preparation
from da3d_bench.results.record import read_record
from da3d_bench.results.scores import score_leaves
from da3d_bench.results.table import Table, as_markdown
from da3d_plugins.datasets.generated.maize import maize
from da3d_plugins.datasets.generated.organs import Organ, Outline
from da3d_plugins.datasets.generated.sensors import ARM_LASER, FIELD_LASER, PHOTOGRAMMETRY, Sensor
from da3d_plugins.datasets.generated.surface import Surface
from da3d_plugins.datasets.generated.tomato import tomato

PLANTS = 24
SENSORS = (ARM_LASER, FIELD_LASER, PHOTOGRAMMETRY)
PHONE = Sensor(views=4, elevations=(0.2, 0.8), noise=0.008, strays=0.02)
LOOKALIKES = {"sorghum": "maize", "tobacco": "tomato"}


class Case(NamedTuple):
    points: np.ndarray
    is_leaf: np.ndarray
    """As the separation is told. Every other point is stem."""
    leaves: np.ndarray
    plant: str


def real(species: str) -> list[Case]:
    clouds = DataOptions(task=f"organs_dev_{species}").load().target
    assert clouds.point_leaves is not None
    leaves = np.split(clouds.point_leaves, clouds.offsets[1:-1])
    return [
        Case(c, own > 0, own, p) for c, own, p in zip(clouds, leaves, clouds.plants, strict=True)
    ]


def generated(
    grow: Callable[[float, np.random.Generator], list[Organ]],
    days: tuple[int, int],
    seed: int,
    phone: bool = False,
    lobed: bool = False,
) -> Iterator[Case]:
    """A phone sees limp plants, in 2,000 to 4,000 noisy points with holes among them."""
    for number, day in enumerate(np.linspace(*days, PLANTS)):
        random = np.random.default_rng([seed, number, *days])
        organs = [o._replace(droop=o.droop * (1.3 if phone else 1)) for o in grow(day, random)]
        sensor = PHONE if phone else SENSORS[number % len(SENSORS)]
        count = random.integers(2100, 4000) if phone else 16_000
        blades = [organ for organ in organs if organ.outline != Outline.STALK]
        lobes = [(n, lobe) for n, b in enumerate(blades, 1) if lobed for lobe in side_lobes(b)]
        surface = Surface([*organs, *(lobe for _, lobe in lobes)])
        points, parts = sensor.scan(surface, None, count, random)
        leaves = np.array([*range(len(blades) + 1), *(leaf for leaf, _ in lobes)])[parts]
        if phone:
            seen = KDTree(points[:8]).query(points)[0] > 0.03 * np.ptp(points, axis=0).max()
            points, leaves = points[seen], leaves[seen]
        prepared = prepare_scan(points, Preparation())
        leaves = leaves[prepared.indices]
        yield Case(prepared.cloud, leaves > 0, leaves, str(number))


def side_lobes(blade: Organ) -> Iterator[Organ]:
    """A lobe on each side of a leaflet, which reaches well past its margin."""
    if blade.outline == Outline.LOBED:
        azimuth, elevation = blade.heading(0.2)
        for side in (-0.9, 0.9):
            size = 0.6 * blade.length, 0.25 * blade.length
            yield Organ(Outline.LANCE, blade.point(0.2), *size, azimuth + side, 0.6 * elevation)


def crowded_maize(day: float, genes: np.random.Generator) -> list[Organ]:
    """The same leaves on a stem of half the height."""
    stem, *blades = maize(day, genes)
    return [stem._replace(length=stem.length / 2), *(b._replace(base=b.base / 2) for b in blades)]


def tangled_maize(day: float, genes: np.random.Generator) -> list[Organ]:
    """Leaves in one plane, of which some hang down onto those below."""
    stem, *blades = crowded_maize(day, genes)
    return [stem] + [
        blade._replace(azimuth=np.pi * rank, veer=0, droop=genes.uniform(0.5, 3.2))
        for rank, blade in enumerate(blades)
    ]


def wrapped(case: Case) -> Case:
    """The stem's upper third, labelled as the leaves whose sheaths wrap it."""
    heights, leaves = case.points[:, 2], case.leaves.copy()
    upper = ~case.is_leaf & (heights > np.quantile(heights[~case.is_leaf], 2 / 3))
    # A sheath belongs to the next blade above it.
    blades = KDTree(case.points[case.is_leaf])
    above = case.points[upper] + (0, 0, 0.04)
    leaves[upper] = case.leaves[case.is_leaf][blades.query(above)[1]]
    return case._replace(is_leaf=leaves > 0, leaves=leaves)


def upper_stem_lost(case: Case) -> Case:
    heights = case.points[:, 2]
    return case._replace(is_leaf=case.is_leaf | (heights > np.median(heights[~case.is_leaf])))


def case_sets(runs: list[Path], seed: int) -> dict[str, list[Case]]:
    sets = {species: real(species) for species in LOOKALIKES}
    sets["generated maize"] = list(generated(maize, (3, 36), seed))
    sets["generated tomato"] = list(generated(tomato, (3, 28), seed))
    sets["lobed tomato"] = list(generated(tomato, (6, 18), seed, lobed=True))
    sets["crowded maize"] = list(map(wrapped, generated(crowded_maize, (10, 34), seed)))
    sets["tangled maize"] = list(generated(tangled_maize, (10, 26), seed))
    sets["maize by phone"] = list(generated(maize, (3, 30), seed, phone=True))
    sets["tomato by phone"] = list(generated(tomato, (3, 22), seed, phone=True))
    for name in ("sorghum", "tobacco", "generated maize"):
        sets[f"{name}, upper stem called leaf"] = list(map(upper_stem_lost, sets[name]))
    for run in runs:
        record, runtime = read_record(run), open_runtime(run, "cpu")
        species = record.task.removeprefix("organs_dev_")
        lookalike, leaf = f"generated {LOOKALIKES[species]}", runtime.card.classes.index("leaf")
        tested = [case for case in sets[species] if case.plant in record.splits["target_test"]]
        for name, cases in ((species, tested), (lookalike, sets[lookalike])):
            sets[f"{name}, organs by {record.method}"] = [
                case._replace(is_leaf=runtime.labels([case.points]) == leaf) for case in cases
            ]
    return sets


def components(points: np.ndarray, is_stem: np.ndarray, is_leaf: np.ndarray) -> np.ndarray:
    """The baseline: groups of at least 20 leaf points, each within two spacings of another."""
    spacing = np.median(KDTree(points).query(points, [3])[0])
    tree, leaves = KDTree(points[is_leaf]), np.zeros(len(points), int)
    groups = connected_components(
        tree.sparse_distance_matrix(tree, 2 * spacing, output_type="coo_matrix")
    )[1]
    leaves[is_leaf] = (groups + 1) * (np.bincount(groups)[groups] >= 20)
    return leaves


def scores(cases: list[Case], found: list[np.ndarray]) -> list[str]:
    plants = np.array([case.plant for case in cases])
    coverage, count_error = score_leaves([case.leaves for case in cases], found, plants)
    return [f"{coverage:.2f}", f"{count_error:.1f}"]


def draw(cases: list[Case], found: list[np.ndarray], path: Path) -> None:
    """Six scans from the worst to the median, with the true leaves above those found."""
    ranked = sorted(zip(cases, found, strict=True), key=lambda p: scores([p[0]], [p[1]]))
    figure = Figure((18, 9), layout="tight")
    shown = (ranked[at] for at in np.linspace(0, len(ranked) // 2, 6).astype(int))
    for column, (case, own) in zip(figure.subplots(2, 6).T, shown, strict=True):
        across = case.points[:, :2] @ np.linalg.eigh(np.cov(case.points[:, :2].T))[1][:, -1]
        for axes, leaves in zip(column, (case.leaves, own), strict=True):
            colours = colormaps["tab20"](np.unique(leaves, return_inverse=True)[1] * 7 % 20)
            colours[leaves == 0, :3] = 0
            axes.scatter(across, case.points[:, 2], 3, colours)
            axes.set(aspect="equal", title=f"{len(set(leaves) - {0})} leaves")
            axes.set_axis_off()
    figure.savefig(path, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", type=Path)
    parser.add_argument("--seed", type=int, default=0, help="Another seed grows other plants.")
    parser.add_argument("--pictures", type=Path, help="A folder for a picture of each row.")
    args = parser.parse_args()
    rows = []
    for name, cases in case_sets(args.runs, args.seed).items():
        baseline = [components(case.points, ~case.is_leaf, case.is_leaf) for case in cases]
        started = process_time()
        found = [separate_leaves(case.points, ~case.is_leaf, case.is_leaf) for case in cases]
        each = f"{1000 * (process_time() - started) / len(cases):.0f}"
        rows.append([name, str(len(cases)), *scores(cases, found), each, *scores(cases, baseline)])
        if args.pictures:
            args.pictures.mkdir(parents=True, exist_ok=True)
            draw(cases, found, args.pictures / f"{name}.png")
    header = ["plants", "scans", "coverage", "count error", "ms"]
    print(as_markdown(Table("", [*header, "components: coverage", "count error"], rows)))


if __name__ == "__main__":
    main()
