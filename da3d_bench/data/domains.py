"""One domain, from its names or folders to prepared clouds."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from da3d_bench.code_digest import code_digest
from da3d_bench.data.cache import CloudCache, digest
from da3d_bench.data.cached_preparation import prepare_cached
from da3d_bench.data.clouds import UNLABELLED, CloudSet
from da3d_bench.data.duplicates import duplicate_pairs
from da3d_bench.data.listed_files import ListedFile
from da3d_bench.data.organs import distinct_names, reading_as
from da3d_bench.data.own_labels import Labelling, OwnLabels
from da3d_bench.data.own_scans import FolderDataset
from da3d_bench.data.preparation import PREPARATION_VERSION, up_axis
from da3d_bench.data.reading import PreparationNotes, UnreadableScansError
from da3d_bench.errors import Da3dError, MissingDataError, unknown_name
from da3d_bench.plugin.dataset import Dataset, Progress, Scan
from da3d_bench.plugin.registry import registry
from da3d_bench.plugin.task import Domain, Preparation
from da3d_bench.wording import counted, folded, some_of


class DomainDataset(Dataset):
    """A domain as one dataset: the scans that it keeps, of each dataset or folder that it pools."""

    def __init__(
        self,
        domain: Domain,
        classes: Collection[str] | None = None,
        labelling: Labelling | None = None,
    ) -> None:
        """With a `labelling` its scans' point labels are read too."""
        super().__init__()
        self.domain, self.labelling = domain, labelling
        places = [domain.dataset] if isinstance(domain.dataset, str) else domain.dataset
        self.parts: dict[str, Dataset] = {}
        for place in dict.fromkeys(places):
            name = base_name(place)
            name += f"_{len(self.parts) + 1}" * (name in self.parts)
            self.parts[name] = _open(place, domain, classes, labelling)
        self.name = "+".join(self.parts)
        self.folders = [part for part in self.parts.values() if isinstance(part, FolderDataset)]
        self._listed: dict[str, list[Scan]] = {}

    def fetch(self, data_dir: Path, progress: Progress, *, asked: bool) -> None:
        for part in self.parts.values():
            part.fetch(data_dir, progress, asked=asked)

    def scans(self, data_dir: Path) -> list[Scan]:
        self._listed = {name: list(part.scans(data_dir)) for name, part in self.parts.items()}
        self.organs = distinct_names(name for part in self.parts.values() for name in part.organs)
        return [scan for name in self.parts for scan in self._kept(name)]

    def notes(self, scans: Sequence[Scan] = ()) -> Iterator[str]:
        for name, part in self.parts.items():
            yield from (f"{name}: {note}" for note in part.notes(self._listed[name]))
        if len(self.parts) > 1:
            yield f"{self.name}: They are pooled, and taken to hold different plants."

    def caveat(self, scans: Sequence[Scan] = ()) -> str:
        return _distinct(part.caveat(self._listed[name]) for name, part in self.parts.items())

    def clouds(
        self, scans: Sequence[Scan], classes: Sequence[str], progress: Progress, blind: bool = False
    ) -> CloudSet:
        """A `blind` domain of folders is ordered without regard to the scans' names."""
        parts, given = list(self.parts.values()), self.domain.preparation
        kinds: list[type] = [type(part) for part in parts if part not in self.folders]
        own = [folder.labels for folder in self.folders if folder.labels]
        kinds += [OwnLabels] * bool(own)
        try:
            clouds = prepare_clouds(
                self.name,
                scans,
                given if given.up or parts[1:] else replace(given, up=parts[0].up),
                classes,
                progress,
                reader=[[p.options for p in parts], code_digest(*kinds), own and self.labelling],
                by_content=blind and bool(self.folders),
                organs=self.organs if self.labelling else None,
            )
        except UnreadableScansError:
            if unclear := "\n".join(filter(None, (labels.unclear() for labels in own))):
                raise UnreadableScansError(unclear) from None
            raise
        notes = clouds.notes
        if given.up and (
            others := sum(up_axis(s.up or given.up) != up_axis(given.up) for s in scans)
        ):
            notes += (f"The up axis {given.up} is not used for {others} that state their own.",)
        return replace(
            clouds,
            licence=_distinct(part.licence for part in parts),
            citation=_distinct(part.citation for part in parts),
            notes=tuple(f"{self.name}: {note}" for note in notes),
        )

    def without_labels(self, clouds: CloudSet) -> Iterator[str]:
        """A message for each dataset or folder of these clouds in which no point has a label."""
        named = enumerate(clouds.names)
        labelled = [name for at, name in named if clouds.labels_of_points(at).max() != UNLABELLED]
        for name, part in self.parts.items():
            start = f"{name}/" * (len(self.parts) > 1)
            if not any(scan.startswith(start) for scan in labelled):
                labels = part.labels if isinstance(part, FolderDataset) else None
                yield labels.missing() if labels else f"The dataset {name} has no point labels."

    def _kept(self, name: str) -> list[Scan]:
        keep, part = self.domain.keep, self.parts[name]
        scans = [
            scan if scan.label is None else replace(scan, label=str(scan.label))
            for scan in self._listed[name]
            if keep is None or keep(scan)
        ]
        if not scans:
            raise MissingDataError(f"{name} has no scans for this task. Check that it is complete.")
        if repeated := [n for n, count in Counter(s.name for s in scans).items() if count > 1]:
            raise Da3dError(f"{name} lists {some_of(repeated)} twice. Give each scan its own name.")
        unlabelled = [scan.name for scan in scans if scan.label is None]
        if 0 < len(unlabelled) < len(scans):
            raise Da3dError(
                f"{name} has classes, but also scans outside them: {some_of(unlabelled)}. "
                "Give each its class, or move it out of the way."
            )
        if self.labelling:
            scans = [reading_as(scan, part.organs, self.organs) for scan in scans]
        if len(self.parts) == 1:
            return scans
        own_up = None if part in self.folders else part.up
        return [
            replace(
                scan,
                name=f"{name}/{scan.name}",
                plant=f"{name}/{scan.plant or scan.name}",
                blind_plant=None,
                up=scan.up or own_up,
            )
            for scan in scans
        ]


def prepare_clouds(
    name: str,
    scans: Sequence[Scan],
    given: Preparation,
    classes: Sequence[str],
    progress: Progress,
    *,
    reader: object = None,
    by_content: bool = False,
    organs: Sequence[str] | None = None,
) -> CloudSet:
    """The scans' clouds. A label that is not among `classes` becomes the one past the last.

    `reader` is whatever else the points depend on, beside the scans' identities. With `organs`,
    which the scans' point labels index, those are read too, and `classes` are the kinds of plant.
    """
    default_up = up_axis(given.up or "z")
    scans = [replace(scan, up=up_axis(scan.up or default_up)) for scan in scans]
    ups = {scan.up for scan in scans}
    preparation = replace(given, up=ups.pop() if len(ups) == 1 else default_up)
    code = code_digest(prepare_cached, ListedFile)
    cache = CloudCache(name, reader, replace(given, up=None), code, organs)
    prepared = prepare_cached(scans, preparation, cache, name, progress, organs is not None)
    remarks = PreparationNotes(preparation)
    for scan, entry in zip(scans, prepared, strict=True):
        remarks.add(scan.name, entry)
    plants, blind_plants, copies = _plants(scans, np.array([entry.signature for entry in prepared]))
    order = list(range(len(scans)))
    if by_content:
        order.sort(key=lambda index: prepared[index].content)
    scans, prepared = [scans[i] for i in order], [prepared[i] for i in order]
    plants, blind_plants = [plants[i] for i in order], [blind_plants[i] for i in order]
    numbers = {folded(label): number for number, label in enumerate(classes)}
    labels = [
        UNLABELLED if scan.label is None else numbers.get(folded(scan.label), len(classes))
        for scan in scans
    ]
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
        dataset=name,
        classes=tuple(classes),
        blind_plants=blind_plants,
        signatures=np.array([entry.signature for entry in prepared]),
        sizes=np.array([entry.size for entry in prepared]),
        notes=(*remarks, *copies),
    )
    if organs is None:
        return clouds
    species = ("",) * (UNLABELLED in labels) + tuple(classes)
    return replace(
        clouds,
        labels=clouds.labels + (UNLABELLED in labels),
        species=species,
        classes=tuple(organs),
        point_labels=np.concatenate([entry.organs for entry in prepared]),
        point_leaves=np.concatenate([entry.leaves for entry in prepared]),
        fingerprint=digest(clouds.fingerprint, organs, [entry.labelling for entry in prepared]),
    )


def classes_of(scans: Iterable[Scan]) -> tuple[str, ...]:
    """The labels in alphabetical order, each as it is first spelt."""
    labels = distinct_names(scan.label for scan in scans if scan.label is not None)
    return tuple(sorted(labels, key=folded))


def is_registered(dataset: str) -> bool:
    return dataset in registry().names("dataset")


def base_name(dataset: str) -> str:
    """A dataset's name, or a folder's or zip's base name."""
    if is_registered(dataset):
        return dataset
    path = Path(dataset).expanduser().resolve()
    name = path.stem if path.suffix.lower() == ".zip" else path.name
    return name.encode(errors="replace").decode()


def _open(
    place: str, domain: Domain, classes: Collection[str] | None, labelling: Labelling | None
) -> Dataset:
    if is_registered(place):
        return registry().load("dataset", place)(**domain.options)
    path = Path(place).expanduser()
    if not path.exists() and place.isidentifier():
        unknown = unknown_name("dataset", place, registry().names("dataset"))
        raise MissingDataError(f"{unknown} There is no folder of that name either.")
    return FolderDataset(path, domain.plant_pattern, classes, labelling)


def _distinct(texts: Iterable[str]) -> str:
    return "; ".join(filter(None, dict.fromkeys(texts)))


def _plants(
    scans: Sequence[Scan], signatures: np.ndarray
) -> tuple[list[str], list[str], list[str]]:
    """Each scan's plant and blind plant, and a note. Plants that share a scan become one."""
    pairs = duplicate_pairs(signatures)
    plants = [scan.name if scan.plant is None else str(scan.plant) for scan in scans]
    blind = [scan.blind_plant or plant for scan, plant in zip(scans, plants, strict=True)]
    copies = [f"{scans[i].name} = {scans[j].name}" for i, j in pairs if plants[i] != plants[j]]
    note = (
        f"Found {counted(len(copies), 'pair')} of equal scans, and took each as one plant: "
        f"{some_of(copies, 3)}."
    )
    return _joined(plants, pairs), _joined(blind, pairs), [note] * bool(copies)


def _joined(plants: list[str], pairs: Iterable[tuple[int, int]]) -> list[str]:
    joined: dict[str, str] = {}

    def root(plant: str) -> str:
        while plant in joined:
            plant = joined[plant]
        return plant

    for first, second in pairs:
        if (kept := root(plants[first])) != (dropped := root(plants[second])):
            joined[dropped] = kept
    return [root(plant) for plant in plants]
