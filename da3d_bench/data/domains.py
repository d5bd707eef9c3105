"""One dataset, from its name or folder to prepared clouds."""

import inspect
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from da3d_bench.data.cache import CloudCache, digest
from da3d_bench.data.clouds import UNLABELLED, CloudSet
from da3d_bench.data.duplicates import duplicate_pairs
from da3d_bench.data.preparation import PREPARATION_VERSION, up_axis
from da3d_bench.data.preparing import prepare_scans
from da3d_bench.errors import Da3dError, MissingDataError, unknown_name
from da3d_bench.plugin.dataset import Dataset, Progress, Scan
from da3d_bench.plugin.registry import registry
from da3d_bench.plugin.task import Domain
from da3d_bench.wording import counted, some_of


@dataclass(frozen=True)
class DomainData:
    clouds: CloudSet
    classes: tuple[str, ...]
    """What `clouds.labels` index."""
    notes: tuple[str, ...]
    signatures: np.ndarray
    """One row for each scan, for `duplicate_pairs`. The first column is its number of points."""
    sizes: np.ndarray
    """Each raw scan's extents along x, y and z once upright, in its own unit."""


@dataclass(frozen=True)
class ListedDomain:
    """A domain's scans before any is read, so that a mistake is told before the long work."""

    name: str
    domain: Domain
    dataset: Dataset
    scans: list[Scan]
    notes: list[str]
    caveat: str

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(sorted({scan.label for scan in self.scans if scan.label is not None}))

    def prepare(self, classes: Sequence[str], progress: Progress) -> DomainData:
        """The clouds. A label that is not among `classes` becomes the one past the last."""
        given = self.domain.preparation
        default_up = up_axis(given.up or self.dataset.up)
        scans = [replace(scan, up=up_axis(scan.up or default_up)) for scan in self.scans]
        ups = {scan.up for scan in scans}
        preparation = replace(given, up=ups.pop() if len(ups) == 1 else default_up)
        cache = CloudCache(
            self.name, self.dataset.options, replace(given, up=None), _code_digest(self.dataset)
        )
        prepared = prepare_scans(scans, preparation, cache, self.name, progress)

        notes = list(self.notes)
        if given.up and (others := sum(scan.up != default_up for scan in scans)):
            notes.append(f"The up axis {default_up} is not used for {others} that state their own.")
        uncut = [s.name for s, entry in zip(scans, prepared, strict=True) if not entry.soil_was_cut]
        if given.remove_soil and uncut:
            notes.append(
                f"No soil was found in {counted(len(uncut), 'scan')}, so nothing was cut from "
                f"{some_of(uncut, 3)}. `data show` draws the result."
            )
        signatures = np.array([entry.signature for entry in prepared])
        plants = _plants_joined_by_copies(scans, signatures, notes)
        numbers = {None: UNLABELLED} | {name: number for number, name in enumerate(classes)}
        labels = [numbers.get(scan.label, len(classes)) for scan in scans]
        clouds = CloudSet(
            points=np.concatenate([entry.cloud for entry in prepared]),
            offsets=np.cumsum([0, *(len(entry.cloud) for entry in prepared)]),
            names=[scan.name for scan in scans],
            labels=np.array(labels, np.int64),
            plants=plants,
            meta=[dict(scan.meta) for scan in scans],
            fingerprint=digest(
                PREPARATION_VERSION,
                preparation.points,
                [entry.content for entry in prepared],
                [list(classes), labels, plants],
                [scan.meta.get("split") for scan in scans],
            )[:16],
            preparation=preparation,
            dataset=self.name,
            licence=self.dataset.licence,
            citation=self.dataset.citation,
        )
        sizes = np.array([entry.size for entry in prepared])
        named_notes = tuple(f"{self.name}: {note}" for note in notes)
        return DomainData(clouds, tuple(classes), named_notes, signatures, sizes)


def no_progress(label: str, done: int, total: int) -> None:
    """The `Progress` that shows nothing."""


def is_registered(dataset: str) -> bool:
    return dataset in registry().names("dataset")


def name_or_path(given: str | Path) -> str:
    """What a user typed, as `Domain.dataset`. A name that is also a folder here is not guessed."""
    if isinstance(given, Path):
        return str(given.absolute())
    if is_registered(given) and Path(given).is_dir():
        raise Da3dError(
            f"{given} is both a registered dataset and a folder here. Write ./{given} for the "
            "folder, or run from elsewhere for the dataset."
        )
    return given


def dataset_name(dataset: str) -> str:
    """A dataset's name, or a folder's or zip's base name."""
    if is_registered(dataset):
        return dataset
    path = Path(dataset).expanduser().resolve()
    name = path.stem if path.suffix.lower() == ".zip" else path.name
    return name.encode(errors="replace").decode()


def open_dataset(domain: Domain, classes: Collection[str] = ()) -> Dataset:
    if is_registered(domain.dataset):
        return registry().load("dataset", domain.dataset)(**domain.options)
    from da3d_bench.data.folders import FolderDataset

    path = Path(domain.dataset).expanduser()
    if not path.exists() and domain.dataset.isidentifier():
        unknown = unknown_name("dataset", domain.dataset, registry().names("dataset"))
        raise MissingDataError(f"{unknown} There is no folder of that name either.")
    return FolderDataset(path, domain.plant_pattern, classes)


def list_domain(
    domain: Domain,
    data_dir: Path,
    progress: Progress,
    classes: Collection[str] = (),
    *,
    download: bool = False,
) -> ListedDomain:
    dataset, name = open_dataset(domain, classes), dataset_name(domain.dataset)
    dataset.fetch(data_dir, progress, asked=download)
    every = list(dataset.scans(data_dir))
    scans = [
        scan if scan.label is None else replace(scan, label=str(scan.label))
        for scan in every
        if domain.keep is None or domain.keep(scan)
    ]
    if not scans:
        raise MissingDataError(f"{name} has no scans for this task. Check that it is complete.")
    if repeated := [n for n, count in Counter(s.name for s in scans).items() if count > 1]:
        raise Da3dError(f"{name} lists {some_of(repeated)} twice. Give each scan its own name.")
    unlabelled = [scan.name for scan in scans if scan.label is None]
    if 0 < len(unlabelled) < len(scans):
        raise Da3dError(f"{name} has no label for {some_of(unlabelled)}. Label all scans or none.")
    notes = list(dataset.notes(every))
    return ListedDomain(name, domain, dataset, scans, notes, dataset.caveat(every))


def _plants_joined_by_copies(
    scans: Sequence[Scan], signatures: np.ndarray, notes: list[str]
) -> list[str]:
    """Each scan's plant. Two plants that share a scan become one, so that no split parts them."""
    plants = [scan.name if scan.plant is None else str(scan.plant) for scan in scans]
    joined: dict[str, str] = {}

    def root(plant: str) -> str:
        while plant in joined:
            plant = joined[plant]
        return plant

    copies = []
    for first, second in duplicate_pairs(signatures):
        kept, dropped = root(plants[first]), root(plants[second])
        if kept != dropped:
            joined[dropped] = kept
            copies.append(f"{scans[first].name} = {scans[second].name}")
    if copies:
        notes.append(
            f"Found {counted(len(copies), 'pair')} of equal scans, and took each as one plant: "
            f"{some_of(copies, 3)}."
        )
    return [root(plant) for plant in plants]


def _code_digest(dataset: Dataset) -> str:
    """Of the code between a file and its cloud, so that no edit or upgrade meets a stale cache."""
    here = Path(__file__).parent
    steps = ("cache", "cleaning", "duplicates", "preparation", "preparing")
    files = [*(here / f"{name}.py" for name in steps), *sorted(here.glob("readers/*.py"))]
    # A dataset may be made of others, which its module then imports.
    names = getattr(inspect.getmodule(dataset), "__dict__", {}).values()
    others = [part for part in names if isinstance(part, type) and issubclass(part, Dataset)]
    for owner in (*type(dataset).__mro__, *others):
        # A class that was typed into a prompt has no file.
        with suppress(TypeError, OSError):
            if owner not in Dataset.__mro__ and (file := Path(inspect.getfile(owner))).is_file():
                files.append(file)
    return digest([file.read_bytes().replace(b"\r\n", b"\n") for file in dict.fromkeys(files)])
