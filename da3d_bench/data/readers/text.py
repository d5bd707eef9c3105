"""Delimited text: finds the separator, the header and the coordinates from the first lines."""

import codecs
import re
from collections import Counter
from contextlib import suppress
from itertools import pairwise
from typing import IO, Any, cast

import numpy as np

from da3d_bench.data.readers.headings import find_heading
from da3d_bench.data.readers.lines import Lines
from da3d_bench.data.readers.rows import Dialect, RowParser, count_line
from da3d_bench.data.readers.scan import (
    RawScan,
    Source,
    UnreadableError,
    check_count,
    cut_short,
    damaged,
    excerpt,
    scan_of,
)

_SAMPLE_BYTES = 1 << 16
_SAMPLE_ROWS = 40
_FEW_ROWS = 5
_SEPARATORS = (";", "\t", "|", " ", ",")
_NUMBER = re.compile(
    r"[-+−]?((\d+([.,]\d+)*\.?|[.,]\d+)([eD][-+]?\d+)?|na|nan\S*|inf|1\.#\w+)", re.I
)
_INTEGER = re.compile(r"[-+]?\d{1,18}")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+")
_ADD_HEADER = "Add a header row that names the columns x, y and z."

Rows = list[list[str]]


def read(source: Source) -> RawScan:
    lines = Lines(_as_utf8(source.stream))
    start = lines.peek(_SAMPLE_BYTES)
    if b"\0" in start.rstrip(b"\0"):
        raise UnreadableError("it is binary data, not text. Check its extension, or save as UTF-8.")
    sample = start.decode(errors="replace").split("\n")
    separator, rows = _sample_rows(sample)
    numeric = _numeric_columns(rows)
    preamble = _preamble(sample, Dialect(separator), rows, numeric)
    heading = find_heading(preamble, separator, len(rows[0]), _counts_up(rows, 0))
    axes = heading.axes or _unnamed_axes(rows, numeric, heading.names)
    dialect = Dialect(separator, _decimal_mark(rows, axes, separator))

    width = len(rows[0])
    while width > max(axes) + 1 and not any(fields[width - 1] for fields in rows):
        width -= 1
    width = max(axes) + 1 if heading.ragged else width
    extras = source.extras((heading.names + [""] * width)[:width])
    counts = [count for line in preamble if (count := count_line(dialect.split(line)))][-1:]
    for count in counts:
        check_count(count, least_bytes=5 * count, available=source.size)
    # Half of the estimate, since later rows may be longer, or two bytes a letter.
    check_count(source.size * len(sample) // len(start) // 2 * (len(preamble) < len(sample) // 2))

    skipped = len(preamble) + 1
    while lines.number < skipped and lines.take(skipped - lines.number):
        pass
    table = RowParser(dialect, width, [*axes, *extras.values()], heading.ragged, counts or None)
    values = table.read(lines)
    if len(values) < sum(counts):
        raise cut_short(sum(counts))
    return scan_of(values, extras)


def holds_points(stream: IO[bytes]) -> bool:
    """Whether most of the first lines that are not comments hold three numbers."""
    start = _as_utf8(stream).read(_SAMPLE_BYTES).decode(errors="replace")
    lines = [line for line in start.splitlines() if Dialect().split(line)]
    rows = sum(_numbers(re.split(r'[\s;|"]+|,', line)) >= 3 for line in lines)
    return 2 * rows > len(lines)


def _as_utf8(stream: IO[bytes]) -> IO[bytes]:
    mark = stream.read(2)
    stream.seek(0)
    if mark in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return cast(IO[bytes], codecs.EncodedFile(cast(Any, stream), "utf-8", "utf-16", "replace"))
    return stream


def _numbers(fields: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(text)) for text in fields)


def _sample_rows(sample: list[str]) -> tuple[str, Rows]:
    """The separator that gives most lines three numbers, and its rows of the commonest length."""
    lines = [line for line in sample if _NUMBER.search(line)] or sample
    spread = lines[:: max(1, len(lines) // _SAMPLE_ROWS)]
    found = {}
    for separator in _SEPARATORS:
        split = (Dialect(separator).split(line) for line in spread if separator in line)
        rows = [fields for fields in split if _numbers(fields) >= 3]
        mixed = separator != " " and any(
            _numbers(text.split()) == len(text.split()) > 1 for row in rows for text in row
        )
        found[separator] = [] if mixed and separator == "\t" else rows
    spaced = (Dialect().split(line) for line in spread)
    found[" "] = [fields for fields in spaced if _numbers(fields) >= 3]
    separator = max(found, key=lambda separator: len(found[separator]))
    if not found[separator]:
        raise _no_rows(spread)
    lengths = Counter(len(fields) for fields in reversed(found[separator]))
    width = lengths.most_common(1)[0][0]
    return separator, [fields for fields in found[separator] if len(fields) == width]


def _no_rows(lines: list[str]) -> UnreadableError:
    filled = [line.strip() for line in lines if Dialect().split(line)]
    if not filled:
        return damaged("it holds no points")
    if any(_numbers(Dialect(separator).split(filled[-1])) == 2 for separator in _SEPARATORS):
        return UnreadableError(
            f"it has only two columns of numbers where three are needed ({excerpt(filled[-1])}). "
            "Export x, y and z."
        )
    return UnreadableError(
        f"it has no rows of three numbers, only such as {excerpt(filled[-1])}. "
        "Export one point a line, as x, y and z."
    )


def _numeric_columns(rows: Rows) -> list[int]:
    columns = enumerate(zip(*rows, strict=True))
    return [position for position, texts in columns if 2 * _numbers(list(texts)) >= len(rows)]


def _preamble(sample: list[str], dialect: Dialect, rows: Rows, numeric: list[int]) -> list[str]:
    """The comments, titles, count and heading before the first line that looks like a point."""
    for index, line in enumerate(sample):
        fields = dialect.split(line)
        filled = [text for text in fields if text]
        if not filled or count_line(fields) is not None:
            continue
        # pandas heads a bare array's columns with their numbers.
        numbered = filled == [str(position) for position in range(len(filled))]
        later = (text for row in rows if row != fields for text in row)
        if numbered and not (fields[0] and all(map(_INTEGER.fullmatch, later))):
            continue
        known = [fields[at] for at in numeric] if len(fields) == len(rows[0]) else []
        aligned = _numbers(known) >= 3 or _numbers([t for t in known if not t.isdecimal()]) == 2
        if aligned or (_numbers(filled[:1]) and 2 * _numbers(filled) > len(filled)):
            return sample[:index]
    return []


def _counts_up(rows: Rows, position: int) -> bool:
    texts = [fields[position] for fields in rows if fields[position]]
    return all(map(_INTEGER.fullmatch, texts)) and all(a < b for a, b in pairwise(map(int, texts)))


def _unnamed_axes(rows: Rows, numeric: list[int], names: list[str]) -> list[int]:
    """The first three columns of numbers, after any index."""
    if len(numeric) < 3:
        raise UnreadableError(f"its rows do not hold numbers in the same columns. {_ADD_HEADER}")
    if len(numeric) > 3 and _is_index(rows, numeric, names):
        numeric = numeric[1:]
    if len(numeric) > 3 and _may_precede_axes(_values(rows, numeric)):
        raise UnreadableError(
            f"column {numeric[0] + 1} may be a time, a label or another value that comes before "
            f"the coordinates ({excerpt(' '.join(rows[0]))}), so it is unclear which columns "
            f"they are. {_ADD_HEADER}"
        )
    return numeric[:3]


def _is_index(rows: Rows, numeric: list[int], names: list[str]) -> bool:
    if names and names[numeric[0]].lower() in ("", "id", "index", "unnamed: 0"):
        return True
    whole = [all(_INTEGER.fullmatch(fields[at]) for fields in rows) for at in numeric[1:4]]
    return len(rows) >= _FEW_ROWS and _counts_up(rows, numeric[0]) and not any(whole)


def _values(rows: Rows, positions: list[int]) -> np.ndarray:
    """The rows whose fields at these positions are all finite numbers."""
    found = []
    for fields in rows:
        with suppress(ValueError):
            found.append([Dialect().number(fields[at].replace(",", ".")) for at in positions])
    values = np.array(found).reshape(-1, len(positions))
    return values[np.isfinite(values).all(axis=1)]


def _may_precede_axes(values: np.ndarray) -> bool:
    """Whether three later columns could be the coordinates, and the first looks unlike them."""
    if len(values) < _FEW_ROWS:
        return False
    whole = (values == values.round()).all(axis=0)
    if len(whole) % 3 == 0 and not whole[[0, 1, 3, 4, 5]].any() and abs(values[:, 3:6]).max() <= 1:
        return False  # Normals or colours follow the coordinates.
    steps = np.diff(values[:, 0])
    # Voxels are often sorted too, but then many share their first coordinate.
    if whole[0] and len(steps) >= _SAMPLE_ROWS // 2 and (steps > 0).all():
        return True
    if whole[:4].all():
        return False
    if whole[:3].any():
        decimals_later = any(not whole[at : at + 3].any() for at in range(1, len(whole) - 2))
        return bool(decimals_later or whole[1:4].all())
    if whole[3]:
        return False
    sizes = np.median(np.abs(values[:, :4]), axis=0)
    spreads = np.median(np.abs(values[:, :4] - np.median(values[:, :4], axis=0)), axis=0)
    others_agree = spreads[1:].max() < 5 * spreads[1:].min()
    return bool(
        (len(steps) >= 2 * _FEW_ROWS and ((steps >= 0).all() or (steps <= 0).all()))
        or sizes[0] > 1000 * sizes[1:].max()
        or (others_agree and not 1 / 30 < spreads[0] / spreads[1:].mean() < 30)
    )


def _decimal_mark(rows: Rows, axes: list[int], separator: str) -> str:
    texts = [fields[position] for fields in rows for position in axes]
    with_comma = [text for text in texts if "," in text]
    if any("." in text for text in texts):
        return "," if len(with_comma) > sum("." in text for text in texts) else "."
    halves = (text for fields in rows for text in fields[:6])
    if separator == "," and len(rows[0]) >= 6 and any(re.fullmatch(r"-0|0\d+", t) for t in halves):
        raise UnreadableError(
            f"commas mark both decimals and columns ({excerpt(','.join(rows[0]))}). "
            "Export it with decimal points, or with semicolons between columns."
        )
    if 0 < len(with_comma) < 0.9 * len(texts) and all(map(_THOUSANDS.fullmatch, with_comma)):
        raise UnreadableError(
            f"the comma in {excerpt(with_comma[0])} may mark decimals or thousands. "
            "Export it with decimal points and no thousands separators."
        )
    return "," if with_comma else "."
