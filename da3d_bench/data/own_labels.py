"""The point labels of a user's own scans, from a field of each file or a file for each organ."""

import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePosixPath

import numpy as np

from da3d_bench.data.clouds import UNLABELLED
from da3d_bench.data.listed_files import ListedFile, identity_of
from da3d_bench.data.organ_files import OrganFile, joined, organ_files
from da3d_bench.data.organ_values import (
    EXAMPLE,
    IGNORE,
    UNKNOWN,
    OrganValues,
    example_for,
    listing,
    spelt,
)
from da3d_bench.data.readers.mesh import surface_sample
from da3d_bench.data.readers.scan import Column
from da3d_bench.errors import Da3dError
from da3d_bench.plugin.dataset import Checksum, LabelledPoints, Scan
from da3d_bench.wording import counted, some_of

FILES = "files"
"""As a field, it says that numbered files are organs."""

_DEFAULT_FIELD, _LEAF_FIELD = "organ", "leaf"
_DEFAULT_VALUES = "ground=0,stem=1,leaf=2,ignore=-1"
_NAMED_FORMATS = {".ply", ".pcd", ".las", ".laz"}
_MEASUREMENT = re.compile(r"(scalar_)?(n?[xyz]|normal_[xyz]|r|g|b|red|green|blue|alpha|rgba?)")
_MOST_VALUES = 1000


@dataclass(frozen=True)
class Labelling:
    """What `--point-labels` and `--organs` say. Registered datasets bring their own labels."""

    fields: tuple[str, ...] = ()
    organs: str | None = None


class OwnLabels:
    """Reads one folder's labels, and gathers what is unclear in them into one message."""

    def __init__(self, labelling: Labelling, where: object) -> None:
        self.labelling, self._where = labelling, where
        self.values = OrganValues(labelling.organs)
        self._defaults = OrganValues(
            f"{_DEFAULT_VALUES},{self.values.text}" * (not self.values.spans)
        )
        self._fields = [field for field in labelling.fields if field.lower() != FILES]
        self._files: list[ListedFile] = []
        self._parts: dict[str, list[OrganFile]] = {}
        self._unclear: dict[str, tuple[Column, np.ndarray, np.ndarray]] = {}

    def gathered(self, files: list[ListedFile]) -> list[ListedFile]:
        """A file for each scan. One stands for all of a scan's parts, and has that scan's name."""
        self._files = files
        self._parts = organ_files(files, self.values, self._has_numbered_parts())
        parts = [part for own in self._parts.values() for part in own]
        if unknown := [part for part in parts if part.organ == UNKNOWN]:
            words = sorted({part.word for part in unknown})
            added = [f"{'leaf' if word.isdecimal() else word}={word}" for word in words]
            raise Da3dError(
                f"{self._where} has a file for each organ, but the organ of "
                f"{some_of((part.file.name for part in unknown), 3)} is not known. Move any scan "
                "of a whole plant out of the way. Give the other files an organ, or the name "
                f"`{IGNORE}` for points that should not count, as in:\n  {self._option(added)}"
            )
        taken = {part.file.name for part in parts}
        whole = [file for file in files if file.name not in taken]
        standing = [replace(own[0].file, name=name) for name, own in self._parts.items()]
        return sorted([*whole, *standing], key=lambda file: file.name)

    def notes(self) -> list[str]:
        return [
            f"The files of each organ are joined into {counted(len(self._parts), 'scan')}. "
            f"One is {name}, from {some_of(PurePosixPath(p.file.name).name for p in parts)}."
            for name, parts in list(self._parts.items())[:1]
        ]

    def labelled(self, scan: Scan, file: ListedFile) -> Scan:
        if not (parts := self._parts.get(file.name)):
            return replace(scan, read_labelled=partial(self._from_field, file))
        # Renaming a file changes its points' organ.
        own, names = identity_of([part.file for part in parts]), [p.file.name for p in parts]
        identity = Checksum(own.stamp and f"{own.stamp}{names}", lambda: f"{own.compute()}{names}")
        read = partial(joined, parts, self.values)
        return replace(scan, read=lambda: read().points, read_labelled=read, identity=identity)

    def unclear(self) -> str:
        """Why some of the scans that were read were refused, and the option that would mend it."""
        if not self._unclear:
            return ""
        names = sorted(self._unclear)
        fields, *columns = zip(*map(self._unclear.get, names), strict=True)
        found, unknown = (np.unique(np.concatenate(column)) for column in columns)
        start = (
            f"In {counted(len(names), 'scan')} of {self._where} ({some_of(names, 3)}), "
            f"{_described(fields[0])} holds"
        )
        if len(odd := _not_whole(unknown)):
            return (
                f"{start} values that are not whole numbers: {listing(odd, 3)}. Give "
                "--point-labels the field that has the labels. If it is this one, the labels were "
                "averaged, as in resampling a cloud, so export them again. "
                + self._offered(names[0])[0]
            )
        gaps = " A point whose label is missing has the value nan." * bool(np.isnan(unknown).any())
        if not self.values.spans:
            return (
                f"{start} the values {listing(found)}.{gaps} Say which organ each one is. Correct "
                f"this example, and add it to the command:\n  --organs {example_for(found)}"
            )
        return (
            f"{start} the values {listing(found)}, and --organs does not cover {listing(unknown)}."
            f"{gaps} Give each an organ, or keep its points from counting with:\n  "
            + self._option([f"{IGNORE}={','.join(spelt(unknown))}"])
        )

    def missing(self) -> str:
        """What to do about a folder in which no point has a label."""
        if self._parts:
            return f"--organs ignores every file of {self._where}."
        with suppress(Da3dError):
            if self._field_in(self._files[0]) is not None:
                return f"--organs ignores every point of {self._where} that has a label."
        wanted = " or ".join(_described(_keys(field)[0]) for field in self._fields)
        offered, likely = self._offered(self._files[0].name)
        start = f"No scan of {self._where} has {wanted or 'a field named organ'}. {offered}"
        if likely:
            options = "".join(f"\n  --point-labels {shlex.quote(field)}" for field in likely[:5])
            return f"{start} If one of them holds the labels, name it:{options}"
        if all(
            PurePosixPath(file.name).stem.isdecimal() and "/" in file.name for file in self._files
        ):
            return (
                f"{start} If each numbered file is one organ, correct this example and add it to "
                f"the command:\n  --point-labels {FILES} --organs {EXAMPLE}"
            )
        return (
            f"{start} Labels come from a field of each file, or from a folder for each plant "
            "with files such as stem.ply and leaf_1.ply."
        )

    def _has_numbered_parts(self) -> bool:
        """`plant1/2.ply` may as well be a whole plant on its second day."""
        if self.labelling.fields or not self.values.spans:
            return len(self._fields) < len(self.labelling.fields)
        numbered = (file for file in self._files if PurePosixPath(file.name).stem.isdecimal())
        return (first := next(numbered, None)) is not None and self._field_in(first) is None

    def _wanted(self, file: ListedFile) -> list[Column]:
        suffix = PurePosixPath(file.name.lower().removesuffix(".gz")).suffix
        keys = [key for field in self._fields or [_DEFAULT_FIELD] for key in _keys(field)]
        return [key for key in keys if isinstance(key, str) or suffix not in _NAMED_FORMATS]

    def _field_in(self, file: ListedFile) -> Column | None:
        return next(iter(file.scan(self._wanted(file)).columns), None)

    def _from_field(self, file: ListedFile) -> LabelledPoints:
        wanted = self._wanted(file)
        raw = file.scan([*wanted, *_keys(_LEAF_FIELD)])
        points, vertices = surface_sample(raw)
        if (key := next((key for key in wanted if key in raw.columns), None)) is None:
            return LabelledPoints(points, np.full(len(points), UNLABELLED))
        is_default = key in _keys(_DEFAULT_FIELD) and not self.values.spans
        found, each = np.unique(raw.columns[key], return_inverse=True)
        organs = (self._defaults if is_default else self.values).of_values(found)
        if len(unknown := found[organs == UNKNOWN]):
            self._unclear[file.name] = key, found[:_MOST_VALUES], unknown[:_MOST_VALUES]
            raise Da3dError("Its labels are unclear.")
        is_leaf = organs == self.values.leaf
        leaves = (np.cumsum(is_leaf) * is_leaf * self.values.numbers_leaves)[each]
        stated = [raw.columns[key] for key in _keys(_LEAF_FIELD) if key in raw.columns]
        if is_default and stated:
            leaves = np.nan_to_num(stated[0], posinf=0).clip(0, 2**31 - 1) * is_leaf[each]
        organs, leaves = organs[each][vertices], leaves[vertices]
        if raw.every_row is None or raw.faces is not None:
            return LabelledPoints(points, organs, leaves)
        finite = np.isfinite(raw.every_row).all(axis=1)
        rows = np.where(finite, finite.cumsum() - 1, -1)
        organs, leaves = np.append(organs, UNLABELLED)[rows], np.append(leaves, 0)[rows]
        return LabelledPoints(raw.every_row, organs, leaves)

    def _offered(self, name: str) -> tuple[str, list[str]]:
        """A sentence on one file's fields, and those of them that could be labels."""
        file = next(file for file in self._files if file.name == name)
        fields = file.scan().fields
        keys: list[Column] = [
            field or at
            for at, field in enumerate(fields)
            if (not _MEASUREMENT.fullmatch(field.lower()) if field else at > 2)
        ]
        values = {}
        with suppress(Da3dError):  # A column of words cannot be read.
            values = {key: np.unique(rows) for key, rows in file.scan(keys).columns.items()}
        likely = {
            key: f" ({listing(found)})"
            for key, found in values.items()
            if 1 < len(found) <= _MOST_VALUES and not len(_not_whole(found))
        }
        listed = (
            f"{key if isinstance(key, str) else _described(key)}{likely.get(key, '')}"
            for key in sorted(keys, key=lambda key: key not in likely)
        )
        return (
            f"Beside coordinates, colours and normals, {name} has "
            f"{some_of(listed, 20) or 'no fields'}.",
            [key if isinstance(key, str) else str(key + 1) for key in likely],
        )

    def _option(self, added: Sequence[str]) -> str:
        return f"--organs {shlex.quote(','.join(filter(None, [self.values.text, *added])))}"


def _keys(field: str) -> list[Column]:
    """How a file may spell the field, the user's own way first. Users count columns from 1."""
    if field.isdecimal():
        return [int(field) - 1]
    names = (field.lower(), field.lower().replace(" ", "_"))
    others = (key for name in names for key in (f"scalar_{name}", name.removeprefix("scalar_")))
    return list(dict.fromkeys([*names, *others]))


def _not_whole(values: np.ndarray) -> np.ndarray:
    known = values[~np.isnan(values)]
    return known[np.isinf(known) | (known != np.rint(known))]


def _described(key: Column) -> str:
    return f"the field {key}" if isinstance(key, str) else f"column {key + 1}"
