"""Which plants the scans' names show, judged by which of their fields vary and how they cross."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum

from da3d_bench.data.name_fields import Column, Table, split, tables

MOST_READINGS = 3
_FILLER = re.compile(r"(?:(?:scans?|img|image|point|clouds?|data|plants?|capture|at)[\W_]*)+")
_VIEWS = re.compile(r"view|angle|cam|side|\d+deg")


@dataclass(frozen=True)
class Reading:
    """One way to tell the plants from the names."""

    plants: list[str]
    """A lower-case id for each path."""
    pattern: str
    """The `--plant-pattern` that groups the paths in the same way, letter case aside."""
    rule: str
    identified: bool
    """False where the names hold no plant id, so that each scan stands alone."""


class _Role(Enum):
    """Whether a column is part of the plant's id."""

    YES, LIKELY, UNLIKELY, NO = range(4)


def readings(paths: Sequence[str]) -> list[Reading]:
    """One reading if the names are plain, and otherwise up to three, the likeliest first."""
    # A pattern tries its branches in turn, so those with the fewest wildcards go first.
    found = sorted(tables(paths), key=lambda t: sum(c.kind in ("words", "code") for c in t.columns))
    options = [_options(table) for table in found]
    distinct: dict[tuple[int, ...], Reading] = {}
    for rank in range(max(map(len, options), default=1)):
        chosen = [kept[rank] if rank < len(kept) else kept[0] for kept in options]
        reading = _reading(paths, list(zip(found, chosen, strict=True)))
        numbers: dict[str, int] = {}
        partition = tuple(numbers.setdefault(plant, len(numbers)) for plant in reading.plants)
        distinct.setdefault(partition, reading)
        if len(distinct) == MOST_READINGS:
            break
    return list(distinct.values())


def is_visit(folder_name: str) -> bool:
    """Whether a folder is clearly named for a date, a day or a session, and not for a class."""
    kinds, texts, _ = split(folder_name.lower())
    columns = [Column(kind, [text], set(), True) for kind, text in zip(kinds, texts, strict=True)]
    return bool(telling := [c for c in columns if not _is_filler(c)]) and all(
        c.kind in ("visit", "clock") or c.could_be_dates or re.fullmatch(r"d\d\d+", c.texts[0])
        for c in telling
    )


def _options(table: Table) -> list[list[Column]]:
    """The sets of columns that could make up the id, the likeliest first."""
    columns = table.columns
    roles = _roles(columns)
    likeliest = {c for c in columns if roles[c] in (_Role.YES, _Role.LIKELY)}
    doubts = [c for c in columns if roles[c] in (_Role.LIKELY, _Role.UNLIKELY)]
    if all(_is_filler(c) or c.kind == "version" for c in likeliest):
        return [columns]
    doubts.sort(key=lambda c: not c.varies)
    flips = [{c} for c in doubts] + ([set(doubts)] if len(doubts) > 1 else [])
    others = [likeliest ^ flip for flip in flips]
    # No reading makes one plant of everything, unless the name says that it is a plant.
    others = [kept for kept in others if any(c.varies or c.kind == "plant" for c in kept)]
    if all(c.kind in ("counter", "hash") or not c.varies for c in likeliest) and any(
        c.varies for c in likeliest
    ):
        others.append(set(columns))  # A scanner may count from one again at each visit.
    return [[c for c in columns if c in kept] for kept in (likeliest, *others)]


def _roles(columns: list[Column]) -> dict[Column, _Role]:
    roles = {c: _Role.NO for c in columns if c.kind == "visit"}
    names = [c for c in columns if c.kind in ("plant", "place", "code", "number", "words")]
    if not any(c.varies for c in roles) and (guess := _unnamed_visit(names, columns)):
        roles[guess[0]] = guess[1]
        names.remove(guess[0])
    visits = list(roles)
    revisited = any(c.varies and roles[c] is _Role.NO for c in visits)
    plant = next((c for c in names if c.kind == "plant"), None)
    anchors = [c for c in names if c.varies or c is plant]
    if not plant and len(anchors) > 1 and not revisited and anchors[-2].in_folder:
        last = anchors[-1]
        if last.kind == "number" and not last.in_folder and anchors[-2].kind != "place":
            names.remove(anchors.pop())  # Files that are just numbered, in a folder for each plant.
    for column in names:
        earlier = columns[: columns.index(column)]
        if column.kind in ("plant", "place"):
            roles[column] = _Role.YES
        elif plant:
            roles[column] = _beside_plant(column, plant, columns, revisited)
        elif any(c in visits and _follows_id(c, column, columns, anchors) for c in earlier):
            roles[column] = _Role.UNLIKELY if column.varies else _Role.NO
        else:
            roles[column] = _without_plant(column, anchors, columns, revisited)
    for column in columns:
        if column not in roles:
            roles[column] = _repeat(column, columns, names, anchors, visits)
    return roles


def _unnamed_visit(names: list[Column], columns: list[Column]) -> tuple[Column, _Role] | None:
    """The column that holds the visits although no word says so: 0504, D04, T1 or V2."""
    dates = [c for c in names if c.could_be_dates]
    codes = [c for letter in "dtv" for c in names if c.kind == "code" and c.letters == {letter}]
    for column in sorted(dates + codes, key=lambda c: not c.varies):
        others = [c for c in names if c is not column and not _is_filler(c)]
        if any(c.kind == "plant" for c in columns[: columns.index(column)]):
            return column, _Role.NO
        if column in dates:
            if any(c.varies or c.kind != "words" for c in others):
                rivals = sum(c.varies for c in dates) > 1
                return column, _Role.UNLIKELY if rivals else _Role.NO
        elif column.letters == {"d"} and any(
            c.kind in ("plant", "code") or (c.varies and c.kind != "number") for c in others
        ):
            return column, _Role.NO
        elif column.varies and any(c.varies or c.kind == "plant" for c in others):
            return column, _Role.UNLIKELY
    return None


def _beside_plant(column: Column, plant: Column, columns: list[Column], revisited: bool) -> _Role:
    is_spare = _is_spare(column, columns)
    if column.kind == "number" and is_spare and _all_differ([column, *_ids(columns, column)]):
        return _Role.NO  # A running index.
    if columns.index(column) > columns.index(plant):
        is_inside = plant.in_folder and not column.in_folder
        return _Role.NO if is_inside or not column.varies or _is_time(column) else _Role.UNLIKELY
    if column.kind == "number":
        return _Role.NO if column.could_be_dates and is_spare else _Role.UNLIKELY
    if column.kind == "words":
        return _Role.LIKELY if column.in_folder and not revisited else _Role.YES
    is_counted = len(column.letters) == 1 and column.varies
    unindexed = [c for c in columns if c.kind != "number" or c.could_be_dates]
    is_plain = revisited and not _is_time(column) and not _is_spare(column, unindexed)
    return _Role.LIKELY if is_counted and not is_plain else _Role.YES


def _without_plant(
    column: Column, anchors: list[Column], columns: list[Column], revisited: bool
) -> _Role:
    rivals = [c for c in anchors if c is not column and c.kind != "place"]
    if not column.varies or not rivals:
        return _Role.YES
    if revisited:
        is_index = column.kind != "words" and any(c.kind != "words" for c in rivals)
        return _Role.LIKELY if is_index and _is_spare(column, columns) else _Role.YES
    *kinds, number = (c for c in anchors if c.kind != "place")
    is_numbered_kind = all(c.kind == "words" and not c.in_folder for c in kinds)
    return _Role.YES if is_numbered_kind and number.kind != "words" else _Role.LIKELY


def _repeat(
    column: Column,
    columns: list[Column],
    names: list[Column],
    anchors: list[Column],
    visits: list[Column],
) -> _Role:
    """The role of a view, a counter or a time of day: does it tell scans apart, or plants?"""
    if column.kind == "version":
        return _Role.NO if set(names) & set(columns[: columns.index(column)]) else _Role.LIKELY
    if any(c.kind == "plant" for c in names) or any(map(_VIEWS.match, column.letters)):
        return _Role.NO
    if not anchors:
        if column.kind == "clock" and all(map(_is_filler, names)):
            return _Role.NO
        if all(map(_is_filler, names)) or (column.varies and all(c.kind == "words" for c in names)):
            return _Role.UNLIKELY if column.kind == "clock" and _all_differ(visits) else _Role.YES
        return _Role.UNLIKELY if column.varies else _Role.NO
    # A few scans of each of many plants are usual. Many of each of a few are kinds, not plants.
    most = max(Counter(_rows(anchors + visits)).values())
    is_crowded = most > (1 if column.kind == "clock" else max(len(set(_rows(anchors))), 4))
    is_unsure = is_crowded or all(c.kind == "place" for c in anchors)
    return _Role.UNLIKELY if is_unsure else _Role.NO


def _follows_id(
    visit: Column, column: Column, columns: list[Column], anchors: list[Column]
) -> bool:
    """Whether the id is complete before the visit, so that the column after it may be a remark."""
    earlier = [c for c in columns[: columns.index(visit)] if c.kind != "place"]
    if column.varies:
        return any(c in anchors for c in earlier)
    return any(c in anchors or c.kind == "code" for c in earlier)


def _is_filler(column: Column) -> bool:
    return column.kind == "words" and all(map(_FILLER.fullmatch, set(column.texts)))


def _is_time(column: Column) -> bool:
    return column.could_be_dates or (column.kind == "code" and column.letters <= set("dtv"))


def _is_spare(column: Column, columns: list[Column]) -> bool:
    """Whether the other fields are enough to tell all the scans apart."""
    return len(set(_rows([c for c in columns if c is not column]))) == len(set(_rows(columns)))


def _ids(columns: list[Column], but: Column) -> list[Column]:
    return [c for c in columns if c.kind in ("plant", "place", "words") and c is not but]


def _all_differ(columns: list[Column]) -> bool:
    return not columns or len(set(_rows(columns))) == len(columns[0].texts)


def _rows(columns: list[Column]) -> Iterable[tuple[str, ...]]:
    return zip(*(column.values for column in columns), strict=True)


def _reading(paths: Sequence[str], choice: list[tuple[Table, list[Column]]]) -> Reading:
    keys: dict[str, str] = {}
    spellings: dict[str, str] = {}
    branches = []
    identified = False
    for table, kept in choice:
        words = zip(*(_spelled(column) for column in kept), strict=True)
        for path, values, texts in zip(table.paths, _rows(kept), words, strict=False):
            keys[path] = key = "_".join(values)
            spelling = "_".join(texts)
            spellings[key] = min(spelling, spellings.get(key, spelling))
        branches.append("".join(c.regex(c in kept) for c in table.columns) + table.ending)
        is_dated = any(c not in kept and (c.kind == "visit" or _is_time(c)) for c in table.columns)
        identified |= any(
            c.kind in ("plant", "place") or (is_dated and c.kind == "code") for c in kept
        )
    plants = [spellings[keys[path]] if path in keys else path.lower() for path in paths]
    sizes = Counter(plants)
    identified |= len(sizes) < len({path.lower().rpartition(".")[0] for path in paths})
    example = min(sizes, key=lambda plant: (-sizes[plant], plant), default="")
    rule = f"by the part like {example}" if identified else "each scan alone"
    branches = list(dict.fromkeys(branches))
    body = branches[0] if len(branches) == 1 else f"(?:{'|'.join(branches)})"
    return Reading(plants, f"(?i)^{body}$", rule, identified)


def _spelled(column: Column) -> Sequence[str]:
    if column.kind in ("plant", "place"):
        spelled = {value: re.sub(r"_(?=\d)", "", value) for value in set(column.values)}
        return [spelled[value] for value in column.values]
    return column.texts
