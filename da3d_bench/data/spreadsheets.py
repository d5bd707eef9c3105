"""Tables as spreadsheets save them: with any separator, and perhaps a title above the header."""

import csv
import io
from collections.abc import Callable
from typing import NamedTuple

from da3d_bench.errors import Da3dError


class Spreadsheet(NamedTuple):
    headings: list[str]
    lines: list[tuple[int, list[str]]]
    """Each line's number and cells, without empty lines and repeats of the header."""


def find_table(
    name: object, text: str, heading: Callable[[str], str], is_header: Callable[[set[str]], bool]
) -> Spreadsheet | None:
    """`heading` gives a cell's standard spelling, and `is_header` judges a line's."""
    for delimiter in ",;\t|":
        reader = csv.reader(
            io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True
        )
        try:
            lines = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        except csv.Error as error:
            raise Da3dError(f"{name} is not a table: {error}. Save it as CSV.") from error
        for position, (_, first) in enumerate(lines):
            if is_header(set(headings := list(map(heading, first))) - {""}):
                below = [
                    (number, cells)
                    for number, cells in lines[position + 1 :]
                    if any(cells) and list(map(heading, cells)) != headings
                ]
                return Spreadsheet(headings, below)
    return None
