"""Which plants the scans' names show, judged by which of their fields vary and how they cross."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum

from da3d_bench.data.name_fields import Column, FieldGrid, split, tables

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
    found = sorted(tables(paths), key=_wildcards)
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
    kinds, texts, _ = split(folder_name)
    columns = [Column(kind, [text], set(), True) for kind, text in zip(kinds, texts, strict=True)]
    return bool(telling := [c for c in columns if not _is_filler(c)]) and all(
        c.kind in ("visit", "clock") or c.could_be_dates or re.fullmatch(r"d\d\d+", c.texts[0])
        for c in telling
    )


def _wildcards(table: FieldGrid) -> int:
    return sum(
        c.kind in ("words", "code", "number") and not c.could_be_dates for c in table.columns
    )


def _options(table: FieldGrid) -> list[list[Column]]:
    """The sets of columns that could make up the id, the likeliest first."""
    columns = table.columns
    roles = _roles(columns)
    likeliest = {c for c in columns if roles[c] in (_Role.YES, _Role.LIKELY)}
    doubts = [c for c in columns if roles[c] in (_Role.LIKELY, _Role.UNLIKELY)]
    if all(_is_filler(c) or c.kind == "version" for c in likeliest):
        return [columns]
    # What tells one plant's scans apart is mostly last in the name, or else first.
    varying = [c for c in doubts if c.varies]
    doubts = [*varying[-1:], *varying[:-1], *(c for c in doubts if not c.varies)]
    flips = [{c} for c in doubts] + ([set(doubts)] if len(doubts) > 1 else [])
    others = [likeliest ^ flip for flip in flips]
    # No reading makes one plant of everything, unless the name says that it is a plant.
    others = [kept for kept in others if any(c.varies or c.kind == "plant" for c in kept)]
    telling = [c for c in likeliest if c.varies]
    if len(telling) == 1 and _may_restart(telling[0], columns):
        others.append(set(columns))
    # A time of day tells plants apart only together with its date.
    return [
        columns if any(c.kind == "clock" for c in kept) else [c for c in columns if c in kept]
        for kept in (likeliest, *others)
    ]


def _may_restart(column: Column, columns: list[Column]) -> bool:
    """Whether this may be a scanner's count, which starts again each day: 20240501_001."""
    earlier = columns[: columns.index(column)]
    is_after_date = any(
        c.kind == "visit" and c.texts[0][:4].isdigit() and not c.in_folder for c in earlier
    )
    return column.kind == "counter" or (column.kind == "number" and is_after_date)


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
            # A plant that is never in two places at once may have been moved.
            may_move = plant and revisited and column.kind == "place" and column.varies
            roles[column] = _Role.LIKELY if may_move and _is_spare(column, columns) else _Role.YES
        elif plant:
            roles[column] = _beside_plant(column, plant, columns, visits)
        elif any(c in visits and _follows_id(c, column, columns, anchors) for c in earlier):
            doubt = _Role.LIKELY if all(c.kind == "words" for c in anchors[:-1]) else _Role.UNLIKELY
            roles[column] = doubt if column.varies else _Role.NO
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


def _beside_plant(
    column: Column, plant: Column, columns: list[Column], visits: list[Column]
) -> _Role:
    """The role of a field of no known meaning, in a name that says `plant`."""
    if column.kind == "number" and _is_spare(column, columns):
        ids = [c for c in columns if c.kind in ("plant", "place", "words")]
        if column.could_be_dates or _all_differ([column, *ids]):
            return _Role.NO  # A running index, or the date beside the day.
    if columns.index(column) > columns.index(plant):
        is_inside = plant.in_folder and not column.in_folder
        return _Role.NO if is_inside or _is_time(column) else _Role.UNLIKELY
    if column.kind == "number":
        return _Role.UNLIKELY
    if column.kind == "words":
        return _Role.LIKELY if column.in_folder and not visits else _Role.YES
    if len(column.letters) > 1 or not column.varies:
        return _Role.YES
    # Counted codes such as S1 and S2 are sessions if they change just when the day does.
    is_in_step = _count([column]) == _count([column, *visits]) == _count(visits)
    return _Role.LIKELY if not visits or is_in_step or _is_time(column) else _Role.YES


def _without_plant(
    column: Column, anchors: list[Column], columns: list[Column], revisited: bool
) -> _Role:
    """The role of a field of no known meaning, where no word marks the plant."""
    rivals = [c for c in anchors if c is not column and c.kind != "place"]
    if not column.varies or not rivals:
        return _Role.YES
    if revisited:
        # The 2 of M01_2 may be a second scan, since M01 is already one of a numbered series.
        is_second = column.kind == "number" and any(
            c.kind == "code" and len(c.letters) == 1 for c in anchors[: anchors.index(column)]
        )
        is_index = column.kind != "words" and any(c.kind != "words" for c in rivals)
        return _Role.LIKELY if is_second or (is_index and _is_spare(column, columns)) else _Role.YES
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
    is_crowded = most > (1 if column.kind == "clock" else max(_count(anchors), 4))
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
    return _count([c for c in columns if c is not column]) == _count(columns)


def _count(columns: list[Column]) -> int:
    return len(set(_rows(columns)))


def _all_differ(columns: list[Column]) -> bool:
    return not columns or _count(columns) == len(columns[0].texts)


def _rows(columns: list[Column]) -> Iterable[tuple[str, ...]]:
    return zip(*(column.values for column in columns), strict=True)


def _reading(paths: Sequence[str], choice: list[tuple[FieldGrid, list[Column]]]) -> Reading:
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
        branches.append("".join(c.regex(c in kept) for c in table.columns) + table.trailing)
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
    zipped = r"(?:\.gz)?" if any(path.lower().endswith(".gz") for path in paths) else ""
    return Reading(plants, rf"(?i)^{body}\.\w+{zipped}$", rule, identified)


def _spelled(column: Column) -> Sequence[str]:
    if column.kind in ("plant", "place"):
        spelled = {value: re.sub(r"_(?=\d)", "", value) for value in set(column.values)}
        return [spelled[value] for value in column.values]
    return column.texts
