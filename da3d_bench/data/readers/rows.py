"""Rows of numbers in text. Arrow parses regular blocks; Python takes the rest, and finds faults."""

import csv
import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from da3d_bench.data.readers.lines import Lines
from da3d_bench.data.readers.scan import (
    UnreadableError,
    check_count,
    cut_short,
    damaged,
    excerpt,
)

COMMENT_MARKS = ("#", "//", "%")
_MISSING = re.compile(
    r"|na|n/a|#n/a|null|none|[-+]?nan\(\w*\)|[-+]?1\.#(qnan|snan|ind|inf)0*", re.I
)
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")
_BLANKS = bytes.maketrans(b"\t\r", b"  ")


@dataclass(frozen=True)
class Dialect:
    separator: str = " "
    """A space stands for any run of spaces and tabs."""
    decimal: str = "."

    def split(self, line: str) -> list[str]:
        """A line's fields; none for a comment or an empty row."""
        line = line.strip("\r\n\0\x1a\ufeff ")
        if line.lstrip('"').startswith(COMMENT_MARKS) and not _SPREADSHEET_ERROR.match(line):
            return []
        line = line.partition(" # ")[0]
        fields = line.split() if self.separator == " " else line.split(self.separator)
        if '"' in line:
            with suppress(csv.Error):
                line = " ".join(fields) if self.separator == " " else line
                fields = next(csv.reader([line], delimiter=self.separator, skipinitialspace=True))
        fields = [text.strip() for text in fields]
        return fields if any(fields) else []

    def number(self, text: str) -> float:
        if self.decimal == ",":
            text = text.replace(".", "?").replace(",", ".")
        try:
            return float(text.replace("_", "?"))
        except ValueError:
            if _MISSING.fullmatch(text):
                return np.nan
            return float(text.translate({ord("−"): "-", ord("D"): "e", ord("_"): "?"}))


@dataclass
class RowParser:
    """Reads the columns at `wanted` from rows of `width` fields."""

    dialect: Dialect
    width: int
    wanted: list[int]
    ragged: bool = False
    """Whether rows may have any length that holds the wanted columns."""
    counts: list[int] | None = None
    """Where count lines may stand between the rows, those met so far."""

    def read(self, lines: Lines, count: int | None = None) -> np.ndarray:
        """So many rows, or all that are left."""
        parts = [np.empty((0, len(self.wanted)))]
        rows, block = 0, b""
        while rows != count:
            first, previous = lines.number, block[-4096:]
            block = lines.take(None if count is None else count - rows)
            if not block:
                break
            if not block.endswith((b"\n", b"\r")):
                self._check_last_line(previous, block, first)
            parts.append(self.parse(block, first))
            rows += len(parts[-1])
            check_count(rows)
        if count is not None and rows < count:
            raise cut_short(count)
        return np.concatenate(parts)

    def parse(self, block: bytes, first_line: int) -> np.ndarray:
        # Arrow knows no comments, but fails on one if it has to convert the first column.
        if 0 in self.wanted or not any(mark.encode()[:1] in block for mark in COMMENT_MARKS):
            # Rows that all end in a separator have one more, empty, field.
            ending = block[:4096].partition(b"\n")[0].rstrip(b"\r")
            padded = ending.count(self.dialect.separator.encode()) == self.width
            with suppress(pa.ArrowInvalid):
                return self._parse_regular(block, padded)
            if self.dialect.separator == " ":
                with suppress(pa.ArrowInvalid):
                    return self._parse_regular(single_spaced(block), padded=False)
        return self._parse_by_line(block, first_line)

    def _parse_regular(self, block: bytes, padded: bool) -> np.ndarray:
        names = [str(position) for position in range(self.width + padded)]
        types = {names[position]: pa.float64() for position in self.wanted}
        spaced = self.dialect.separator == " "
        if padded:
            types[names[-1]] = pa.null()
        table = arrow_csv.read_csv(
            pa.BufferReader(_arrow_copy(block)),
            arrow_csv.ReadOptions(column_names=names),
            arrow_csv.ParseOptions(delimiter=self.dialect.separator, quote_char=not spaced and '"'),
            arrow_csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=["", "NA"],
                decimal_point=self.dialect.decimal,
            ),
        )
        values = np.empty((table.num_rows, len(self.wanted)))
        for target, position in enumerate(self.wanted):
            column = table[names[position]]
            if spaced and column.null_count:
                raise pa.ArrowInvalid("Two spaces in a row are not a missing value.")
            chunks = [_floats(chunk) for chunk in column.chunks if len(chunk)]
            np.concatenate([np.empty(0), *chunks], out=values[:, target])
        return values

    def _parse_by_line(self, block: bytes, first_line: int) -> np.ndarray:
        rows, least = [], max(self.wanted) + 1 if self.ragged else self.width
        for number, line in enumerate(block.decode(errors="replace").split("\n"), first_line):
            fields = self.dialect.split(line)
            if not fields:
                continue
            if (
                self.counts is not None
                and (count := count_line(fields[:1]))
                and not any(fields[1:])
            ):
                self.counts.append(count)
                continue
            if len(fields) < least or (any(fields[self.width :]) and not self.ragged):
                raise UnreadableError(
                    f"rows differ in length: line {number:,} holds {len(fields)} values where "
                    f"{self.width} are expected ({excerpt(line.strip())}). Correct that line or, "
                    "if the file is cut short, copy it again."
                )
            try:
                rows.append([self.dialect.number(fields[position]) for position in self.wanted])
            except ValueError:
                raise UnreadableError(
                    f"line {number:,} holds something else where numbers belong "
                    f"({excerpt(line.strip())}). Correct or remove that line; write numbers "
                    "with one kind of decimal mark and no thousands separators."
                ) from None
        return np.array(rows).reshape(-1, len(self.wanted))

    def _check_last_line(self, previous: bytes, last: bytes, number: int) -> None:
        """A last line with no line end may have been cut inside its last number."""
        lines = (previous + last).decode(errors="replace").split("\n")[1:]
        rows = [fields for line in lines if (fields := self.dialect.split(line))]
        decimals = [len(fields[-1].partition(self.dialect.decimal)[2]) for fields in rows]
        regular = len(rows) > 20 and len(set(decimals[:-1])) == 1
        if regular and decimals[-1] < decimals[0] and len(rows[-1]) == len(rows[0]):
            raise damaged(f"line {number:,} stops inside a number, so the file is cut short")


def _arrow_copy(block: bytes) -> pa.Buffer:
    """Arrow's threads may let go of their input late. If Python owns it, that aborts an exit."""
    buffer = pa.allocate_buffer(len(block))
    np.frombuffer(buffer, np.uint8)[:] = np.frombuffer(block, np.uint8)
    return buffer


def _floats(array: pa.Array) -> np.ndarray:
    """With NaN where a value is missing. Arrow's own `to_numpy` would import pandas."""
    validity, data = array.buffers()
    span = slice(array.offset, array.offset + len(array))
    values = np.frombuffer(data, np.float64, span.stop)[span]
    if not array.null_count:
        return values
    present = np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")[span]
    return np.where(present, values, np.nan)


def count_line(fields: list[str]) -> int | None:
    """The number of points that a line such as `300` or `300 3` announces."""
    filled = [text for text in fields if text]
    if 1 <= len(filled) <= 2 and all(text.isdecimal() and len(text) < 20 for text in filled):
        return int(filled[0])
    return None


def single_spaced(block: bytes) -> bytes:
    """With one space between fields, and none at either end of a line."""
    text = np.frombuffer(block.translate(_BLANKS) + b"\n", np.uint8)
    blank = text <= ord(" ")
    spare = (text[:-1] == ord(" ")) & blank[1:]
    return text[:-1][~spare].tobytes().replace(b"\n ", b"\n").lstrip(b" ")


def spaced_table(lines: Lines, width: int | None, wanted: list[int]) -> RowParser:
    """For the body of a format with a header. Without `width`, the first row gives it."""
    start = lines.peek(4096).decode(errors="replace")
    rows = [fields for line in start.split("\n") if (fields := Dialect().split(line))]
    decimal = "," if any("," in text for fields in rows for text in fields) else "."
    return RowParser(Dialect(" ", decimal), width or max(len(rows[0]) if rows else 0, 3), wanted)
