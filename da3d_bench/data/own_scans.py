"""Gives users' own scans their classes and plants, in the same way for every command."""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from da3d_bench.data.class_folders import PathParts, parted, wrapper_of
from da3d_bench.data.folders import WITHIN, scans_in
from da3d_bench.data.own_labels import Labelling, OwnLabels
from da3d_bench.data.plant_ids import ids_by_pattern, unique_across_classes
from da3d_bench.data.plant_names import Reading, is_visit, readings
from da3d_bench.errors import Da3dError
from da3d_bench.plugin.dataset import Dataset, Scan
from da3d_bench.wording import counted, folded, some_of

_ADVICE = "give --plant-pattern, or a manifest.csv with a `plant` column."


class Grouping:
    """Scans with their classes and plants. `classes` are the source's or the model's, if known.

    Plants are read from the paths without their class folders, so that `Scan.blind_plant` is the
    same however the scans are filed. In segmentation `classes` is empty, and no folder is a class.
    """

    def __init__(
        self,
        scans: Sequence[Scan],
        classes: Collection[str] | None,
        patterns: str | Sequence[str] | None,
        where: object,
    ) -> None:
        self.notes: list[str] = []
        self.question = ""
        """Set where the names have several readings. Each scan then stands alone."""
        self.misfit = ""
        """Set where no pattern matches any scan, as when they are meant for another folder."""
        self._where, self._has_classes = where, classes is None or bool(classes)
        self._pattern_sees_classes = False
        self._paths = [str(scan.meta[WITHIN]) for scan in scans]
        wrapper = wrapper_of(self._paths, classes or ()) if classes is not None else ""
        parts = parted([path.removeprefix(wrapper) for path in self._paths], classes)
        labels = self._manifest(scans, "label") or [part.label for part in parts]
        spellings = {folded(n): n.strip() for n in [*labels[::-1], *(classes or ())] if n}
        labels = [label and spellings[folded(label)] for label in labels]
        ids, origin = self._ids(scans, parts, [patterns] if isinstance(patterns, str) else patterns)
        ids = _qualified(ids, [p.split for p in parts], [(p.label, p.rest) for p in parts])
        plants = unique_across_classes(ids, [label and folded(label) for label in labels])
        blind = _qualified(ids, [p.label or "" for p in parts], [(p.split, p.rest) for p in parts])
        from_folders = blind != ids or self._pattern_sees_classes
        if from_folders and len(set(blind)) <= len({part.label for part in parts}):
            # One plant in each class folder would be the labels under another name.
            blind = self._paths
        self.scans = [
            replace(scan, label=label, plant=plant, blind_plant=unseen, meta=_told(scan))
            for scan, label, plant, unseen in zip(scans, labels, plants, blind, strict=True)
        ]
        if not self.question:
            self.notes.append(self._summary(plants, origin))
        if blind == ids != plants:
            shared = sorted({id for id, plant in zip(ids, plants, strict=True) if id != plant})
            self.notes.append(
                f"The ids {some_of(shared, 3)} occur in several classes, and are split as separate "
                "plants. A method that uses plant ids cannot see classes, and takes each id as one "
                "plant. To prevent that, give every plant an id of its own."
            )

    def _ids(
        self, scans: Sequence[Scan], parts: list[PathParts], patterns: Sequence[str] | None
    ) -> tuple[list[str], str]:
        """Each scan's plant, and where that was found."""
        if listed := self._manifest(scans, "plant"):
            return [folded(str(id)).removesuffix(".0").rstrip(".") for id in listed], "the manifest"
        rests = [part.rest.removesuffix(".gz") for part in parts]
        if ids := self._by_pattern(rests, patterns or ()):
            return ids, "the plant pattern"
        if unused := {key for scan in scans for key in _told(scan)} - {"day"}:
            self.notes.append(
                f"The manifest has no `plant` column. If one of {some_of(sorted(unused), 12)} "
                "holds the plants, rename it."
            )
        distinct = sorted(set(rests))
        choices = readings(distinct)
        first, *others = choices if self._has_classes else _keeping_kinds_apart(distinct, choices)
        if others:
            self.question = _question(self._where, distinct, [first, *others])
        if others or not first.identified:
            # Scans of one name in two folders are still two scans.
            return [rest.rpartition(".")[0] or rest for rest in rests], ""
        plant_of = dict(zip(distinct, first.plants, strict=True))
        return [plant_of[rest] for rest in rests], "the scans' names"

    def _by_pattern(self, rests: list[str], patterns: Sequence[str]) -> list[str]:
        """By the first pattern that fits all scans. One that fits only some is a mistake."""
        misses = []
        for pattern in patterns:
            for paths in (rests, self._paths):
                if all(ids := ids_by_pattern(paths, pattern)):
                    self._pattern_sees_classes = paths is not rests
                    return ids
            misses.append((pattern, [p for p, id in zip(paths, ids, strict=True) if not id]))
        if misses:
            pattern, unmatched = min(misses, key=lambda miss: len(miss[1]))
            self.misfit = (
                f"The plant pattern {pattern} finds no plant in {some_of(unmatched)}. Widen it, "
                "add a --plant-pattern for that folder, or list the plants in a manifest.csv."
            )
            if len(unmatched) < len(rests):
                raise Da3dError(self.misfit)
        return []

    def _manifest(self, scans: Sequence[Scan], column: str) -> list[str | None]:
        """A manifest's column, which must be filled for every scan or for none."""
        lacking = [scan.name for scan in scans if getattr(scan, column) is None]
        if 0 < len(lacking) < len(scans):
            raise Da3dError(
                f"The manifest of {self._where} gives no {column} for {some_of(lacking)}. "
                "Add them to it."
            )
        return [] if lacking else [getattr(scan, column) for scan in scans]

    def _summary(self, plants: list[str], origin: str) -> str:
        if not origin:
            return (
                "The names hold no plant ids, so each scan is taken as a plant of its own. If a "
                f"plant was scanned twice, that inflates the scores: {_ADVICE}"
            )
        note = (
            f"{counted(len(plants), 'scan')} of {counted(len(set(plants)), 'plant')}, by {origin}."
        )
        if origin != "the scans' names":
            return note
        return f"{note} One plant is {_largest(self._paths, plants)}. If that is wrong, {_ADVICE}"


class FolderDataset(Dataset):
    """A folder or zip as a dataset."""

    grouping: Grouping

    def __init__(
        self,
        location: Path,
        patterns: str | Sequence[str] | None,
        classes: Collection[str] | None,
        labelling: Labelling | None = None,
    ) -> None:
        super().__init__()
        self.location, self.patterns, self.classes = location, patterns, classes
        self._notes: list[str] = []
        self.labels = OwnLabels(labelling, location) if labelling else None
        if self.labels:
            self.organs, self.classes = self.labels.values.names, ()

    def scans(self, data_dir: Path) -> list[Scan]:
        self._notes = []
        found = scans_in(self.location, self._notes.append, labels=self.labels)
        self._notes += self.labels.notes() if self.labels else []
        self.grouping = Grouping(found, self.classes, self.patterns, self.location)
        scans = self.grouping.scans
        labels = {scan.label for scan in scans if scan.label}
        wrapper = wrapper_of([scan.name for scan in scans], labels)
        scans = [replace(scan, name=scan.name.removeprefix(wrapper)) for scan in scans]
        folders = sorted({scan.name.split("/")[0] for scan in scans if "/" in scan.name})
        if self.classes and folders and not labels:
            self._notes.append(
                f"None of its folders ({some_of(folders, 3)}) is a class of the source "
                f"({some_of(self.classes)}), so it is taken as unlabelled."
            )
        return scans

    def notes(self, scans: Sequence[Scan]) -> Iterable[str]:
        return [*self._notes, *self.grouping.notes]


def _told(scan: Scan) -> dict[str, str | int | float]:
    return {key: value for key, value in scan.meta.items() if key != WITHIN}


def _qualified(ids: list[str], folders: list[str], rests: Sequence[object]) -> list[str]:
    """Where two scans have one name, each of their folders must number its plants by itself."""
    if len(set(rests)) == len(rests):
        return ids
    return unique_across_classes(ids, list(map(folded, folders)))


def _keeping_kinds_apart(paths: Sequence[str], choices: Sequence[Reading]) -> Sequence[Reading]:
    """Folders that are named by words, such as `maize` and `tomato`, hold different plants."""
    tops = [folded(path.partition("/")[0]) for path in paths]
    if any(re.search(r"\d", top) or is_visit(top) for top in set(tops)):
        return choices
    apart = [c for c in choices if len(set(zip(tops, c.plants, strict=True))) == len(set(c.plants))]
    return apart or choices


def _largest(paths: Sequence[str], plants: Sequence[str]) -> str:
    largest = Counter(plants).most_common(1)[0][0]
    return some_of((path for path, id in zip(paths, plants, strict=True) if id == largest), 3)


def _question(where: object, paths: Sequence[str], choices: Sequence[Reading]) -> str:
    lines = [f"The names in {where} do not say which scans show one plant. They may be:"]
    for choice in choices:
        lines.append(
            f"  {counted(len(set(choice.plants)), 'plant')}, {choice.rule}. "
            f"One plant is then {_largest(paths, choice.plants)}."
        )
        lines.append(f"    --plant-pattern {shlex.quote(choice.pattern)}")
    return "\n".join(
        [*lines, "Add the option that is right, or list the plants in a manifest.csv."]
    )
