"""A folder's optional `manifest.csv`: one row for each scan, with its plant, up axis or class."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from da3d_bench.data.listed_files import ListedFile
from da3d_bench.data.preparation import up_axis
from da3d_bench.data.spreadsheets import find_table
from da3d_bench.errors import Da3dError
from da3d_bench.wording import some_of

MANIFEST_NAMES = ("manifest.csv", "manifest.tsv", "manifest.txt")
HEADINGS = {
    "file": ("file", "filename", "path", "filepath", "scan"),
    "plant": ("plant",),
    "up": ("up", "upaxis"),
    "label": ("label", "class"),
}
_PLANT_HEADING = re.compile(
    r"(?:id)?(?:plant|pot|specimen|individual|seedling|tree)"
    r"(?:id|no|nr|num|number|name|code|tag|identifier)?"
)

Row = dict[str, str]


def read_manifest(manifest: ListedFile, names: Sequence[str]) -> tuple[dict[str, Row], list[str]]:
    """Each listed scan's filled cells, and the files that are listed but absent."""
    by_ending = defaultdict(list)
    for name in names:
        for spelling in {name, str(PurePosixPath(name).with_suffix(""))}:
            parts = _parts(spelling)
            for start in range(len(parts)):
                by_ending[parts[start:]].append(name)
    exact = set(names)
    rows: dict[str, Row] = {}
    absent = []
    for line, row in _rows(manifest):
        where = f"{manifest.name}, line {line}"
        if not (file := row.pop("file", "")):
            raise Da3dError(f"{where} names no file. Fill it in or delete the row.")
        parts = _parts(file)
        endings = (parts[start:] for start in range(len(parts)))
        # A longer path may lead to a scan, but another folder's file of the same name does not.
        leading = (
            [name for name in by_ending.get(ending, []) if len(_parts(name)) == len(ending)]
            for ending in endings
        )
        matches = [file] if file in exact else next(filter(None, leading), by_ending.get(parts))
        if not matches:
            absent.append(file)
            continue
        if len(matches) > 1:
            raise Da3dError(
                f"{where}: {file} could be {matches[0]} or {matches[1]}. Give its whole path."
            )
        if "up" in row:
            try:
                row["up"] = up_axis(row["up"])
            except Da3dError as error:
                raise Da3dError(f"{where}: {error}") from error
        if rows.setdefault(matches[0], row) != row:
            raise Da3dError(f"{where} lists {file} again, with other values. Keep one row.")
    return rows, absent


def _parts(path: str) -> tuple[str, ...]:
    plain = unicodedata.normalize("NFC", path).casefold().replace("\\", "/")
    return tuple(part for part in plain.split("/") if part not in ("", "."))


def _letters(cell: str) -> str:
    return "".join(filter(str.isalnum, cell.lower()))


def _heading(cell: str) -> str:
    known = (heading for heading, spellings in HEADINGS.items() if _letters(cell) in spellings)
    return next(known, cell.strip().lower())


def _with_plant(name: str, headings: list[str]) -> list[str]:
    """The headings, with the one that gives the plant spelled `plant`."""
    if "plant" in headings:
        return headings
    candidates = [heading for heading in headings if _PLANT_HEADING.fullmatch(_letters(heading))]
    if len(candidates) > 1:
        raise Da3dError(
            f"{name} has several columns that could give the plant ({some_of(candidates)}). "
            "Rename the right one to `plant`."
        )
    return ["plant" if heading in candidates else heading for heading in headings]


def _text(manifest: ListedFile) -> str:
    with manifest.open() as stream:
        content = stream.read()
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Da3dError(
            f"{manifest.name}, line {line} is not {error.encoding.upper()} text. The file may be "
            "in an older encoding, such as Windows-1252. Save it as UTF-8; in Excel, choose "
            "Save As and the type 'CSV UTF-8'."
        ) from error


def _rows(manifest: ListedFile) -> Iterator[tuple[int, Row]]:
    name = manifest.name
    table = find_table(name, _text(manifest), _heading, lambda h: "file" in h and len(h) > 1)
    if not table:
        raise Da3dError(
            f"{name} has no header row. Name its columns: `file`, and any of `plant`, "
            "`up` and `label`."
        )
    headings, lines = _with_plant(name, table.headings), table.lines
    if repeated := [heading for heading in HEADINGS if headings.count(heading) > 1]:
        raise Da3dError(f"{name} has two columns that give the {repeated[0]}. Rename one.")
    for line, cells in lines:
        if cells[0].startswith("#") and not any(cells[1:]):
            continue
        if any(cells[len(headings) :]):
            raise Da3dError(
                f"{name}, line {line} has more cells than the header. Quote any cell that holds "
                "the separator."
            )
        if row := {key: cell for key, cell in zip(headings, cells, strict=False) if key and cell}:
            yield line, row
