"""Users' own scans: a folder or zip with one subfolder per class, or a flat one without labels."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from da3d_bench.data.listed_files import ListedFile, identity_of, list_files
from da3d_bench.data.manifest import MANIFEST_NAMES, Row, read_manifest
from da3d_bench.data.plant_ids import guess_ids, ids_by_pattern, unique_across_classes
from da3d_bench.data.readers import SUFFIXES
from da3d_bench.errors import Da3dError, MissingDataError
from da3d_bench.plugin.dataset import Dataset, Scan
from da3d_bench.wording import counted, folded, some_of

_COMPANION = re.compile(
    r".*\.(jpe?g|png|gif|bmp|tiff?|webp|svg|mp4|md|rst|pdf|docx?|xlsx?|html?|json|ya?ml|toml|xml"
    r"|ini|db|log|mtl|py|ipynb|sh)"
    r"|(.*[ _-])?read[ _-]?me([ _.-].*)?"
    r"|(licen[cs]e|copying|citation|changelog|notes?|info|metadata|labels|classes|predictions)"
    r"(\.(txt|csv))?"
)
# Scans that no reader takes. They are listed as unreadable, so that none is lost unnoticed.
_UNREADABLE_SUFFIXES = {".stl", ".glb", ".gltf", ".fbx", ".mat", ".ptx", ".vtk", ".pkl", ".gz"}


@dataclass(frozen=True)
class Listing:
    files: list[ListedFile]
    rows: dict[str, Row]
    """The manifest's filled cells, such as `plant` and `up`, by each file's name."""
    notes: list[str]


def list_scans(location: Path) -> Listing:
    """The scans at any depth in a folder or zip, by name, with what a manifest says of them."""
    if not location.exists():
        raise MissingDataError(f"{location} does not exist. Check the path.")
    files: list[ListedFile] = []
    strangers: list[ListedFile] = []
    manifests = []
    for file in list_files(location):
        path = PurePosixPath(file.name.lower())
        if path.name in MANIFEST_NAMES:
            manifests.append(file)
        elif not _COMPANION.fullmatch(path.name):
            is_scan = path.suffix in SUFFIXES or path.suffix in _UNREADABLE_SUFFIXES
            (files if is_scan else strangers).append(file)
    passed_over = some_of(file.name for file in strangers)
    if not files:
        raise MissingDataError(
            f"{location} holds no scans{f', only {passed_over}' if strangers else ''}. "
            f"A scan's name ends in one of {' '.join(sorted(SUFFIXES))}."
        )
    notes = [f"Passed over, as not in a scan format: {passed_over}."] if strangers else []
    rows: dict[str, Row] = {}
    for manifest in manifests:
        folder = manifest.name[: manifest.name.rfind("/") + 1]
        below = [file.name.removeprefix(folder) for file in files if file.name.startswith(folder)]
        listed, absent = read_manifest(manifest, below)
        if absent and not listed:
            raise Da3dError(
                f"{manifest.name} in {location} lists {some_of(absent)}, and none of them is "
                "there. Give each scan's path from the manifest's folder."
            )
        if absent:
            notes.append(f"{manifest.name} lists scans that are not there: {some_of(absent)}.")
        rows |= {folder + name: row for name, row in listed.items()}
    return Listing(files, rows, notes)


class FolderDataset(Dataset):
    """A folder or zip as a dataset. `classes` tells a lone class's folder from a mere wrapper."""

    def __init__(
        self, location: Path, plant_pattern: str | None = None, classes: Collection[str] = ()
    ) -> None:
        super().__init__()
        self.location, self.plant_pattern, self.classes = location, plant_pattern, classes
        self._notes: list[str] = []

    def scans(self, data_dir: Path) -> list[Scan]:
        listing = list_scans(self.location)
        self._notes = listing.notes
        wrapper = self._wrapper([file.name for file in listing.files])
        files = [replace(file, name=file.name[len(wrapper) :]) for file in listing.files]
        rows = [listing.rows.get(file.name, {}) for file in listing.files]
        names = [file.name for file in files]
        labels = self._labels(names, rows)
        plants = unique_across_classes(self._plants(names, rows, labels), labels)
        return [
            Scan(
                file.name,
                file.points,
                label,
                plant,
                identity_of([file]),
                row.get("up"),
                {key: _number(row[key]) for key in sorted(row.keys() - {"label", "plant", "up"})},
            )
            for file, row, label, plant in zip(files, rows, labels, plants, strict=True)
        ]

    def notes(self, scans: Sequence[Scan]) -> Iterable[str]:
        return self._notes

    def _wrapper(self, names: list[str]) -> str:
        """The folders that hold everything, such as the one that zipping a folder adds."""
        wrapper = ""
        for folder in names[0].split("/")[:-1]:
            is_shared = all(name.startswith(f"{wrapper}{folder}/") for name in names)
            if not is_shared or folded(folder) in self.classes:
                break
            wrapper += f"{folder}/"
        return wrapper

    def _labels(self, names: list[str], rows: list[Row]) -> list[str | None]:
        labels = self._column("label", names, rows)
        if labels is None:
            loose = [name for name in names if "/" not in name]
            if len(loose) == len(names):
                return [None] * len(names)
            if loose:
                raise Da3dError(
                    f"{self.location} has class folders, but also scans outside them: "
                    f"{some_of(loose)}. Move each into its class's folder, or out of the way."
                )
            labels = [name.split("/")[0] for name in names]
        return [folded(label) for label in labels]

    def _plants(self, names: list[str], rows: list[Row], labels: list[str | None]) -> list[str]:
        if plants := self._column("plant", names, rows):
            plants = [folded(plant).removesuffix(".0").rstrip(".") for plant in plants]
            origin = "the manifest"
        elif self.plant_pattern:
            plants, origin = ids_by_pattern(names, self.plant_pattern), "the plant pattern"
        else:
            plants, origin = _guessed(names, labels), "the scans' names"
        sizes = Counter(zip(labels, plants, strict=True))
        advice = "give --plant-pattern or a manifest.csv."
        largest, size = sizes.most_common(1)[0]
        members = (n for n, *id in zip(names, labels, plants, strict=True) if tuple(id) == largest)
        note = f"{counted(len(names), 'scan')} of {counted(len(sizes), 'plant')}, by {origin}."
        if origin == "the scans' names":
            note = (
                f"{note} One plant is {some_of(members, 3)}. If that is wrong, {advice}"
                if size > 1
                else "No plant ids were found, so the split takes each scan as a plant of its own. "
                f"If a plant was scanned twice, that inflates the scores: {advice}"
            )
        self._notes.append(note)
        return plants

    def _column(self, column: str, names: list[str], rows: list[Row]) -> list[str] | None:
        """A manifest's column, which must be filled for every scan or for none."""
        lacking = [name for name, row in zip(names, rows, strict=True) if column not in row]
        if len(lacking) == len(names):
            return None
        if lacking:
            raise Da3dError(
                f"The manifest of {self.location} gives no {column} for {some_of(lacking)}. "
                "Add them to it."
            )
        return [row[column] for row in rows]


def _guessed(names: list[str], labels: list[str | None]) -> list[str]:
    by_class = defaultdict(list)
    for name, label in zip(names, labels, strict=True):
        by_class[label].append(name)
    ids: dict[str, str] = {}
    for label, members in by_class.items():
        parted = (name.partition("/") for name in members)
        paths = [rest if folded(top) == label else top + cut + rest for top, cut, rest in parted]
        ids |= zip(members, guess_ids(paths, one_class=label is not None), strict=True)
    return [ids[name] for name in names]


def _number(cell: str) -> str | float:
    try:
        return number if math.isfinite(number := float(cell)) else cell
    except ValueError:
        return cell
