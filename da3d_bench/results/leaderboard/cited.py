"""Other people's published figures, from a CSV with a row for each method."""

import re
from dataclasses import dataclass
from pathlib import Path

from da3d_bench.data.spreadsheets import Spreadsheet, find_table
from da3d_bench.errors import Da3dError

LARGEST_FILE = 1_000_000
_TEXT_COLUMNS = ("method", "backbone", "citation")
_BLANKS = {"", "-", "--", "–", "—", "n/a", "na"}
_NUMBER = r"(\d+(?:[.,]\d+)?)\s*%?"
_FIGURE = re.compile(rf"{_NUMBER}(?:\s*(?:±|\+/?-)\s*{_NUMBER})?")
_LAYOUT = "It needs the columns method and citation, and one for each task, in percent."


@dataclass(frozen=True)
class Cited:
    method: str
    backbone: str
    citation: str
    figures: dict[str, tuple[float, float | None]]
    """A mean and perhaps a deviation, from 0 to 1, by the task's `column_name`."""


def read_cited(path: Path) -> list[Cited]:
    header, lines = _table(path)
    if repeated := {name for name in header if name and header.count(name) > 1}:
        raise Da3dError(f"{path} has two columns named {min(repeated)!r}. Remove one.")
    # A column without any digit holds remarks. If all are so, the first bad figure is named.
    filled = (pair for _, cells in lines for pair in zip(header, cells, strict=False))
    tasks = {name for name, text in filled if re.search(r"\d", text)} - {*_TEXT_COLUMNS, ""}
    tasks = tasks or set(header) - {""}
    cited = []
    for number, cells in lines:
        where = f"{path}, row {number},"
        if any(cells[len(header) :]) or len(cells) < len(header):
            raise Da3dError(f"{where} has {len(cells)} cells under {len(header)} headings.")
        row = dict(zip(header, cells, strict=False))
        method, backbone, citation = (row.pop(name, "") for name in _TEXT_COLUMNS)
        if not (method and citation):
            raise Da3dError(f"{where} lacks its method or its citation. Fill in both.")
        given = {k: text for k, text in row.items() if k in tasks and text.lower() not in _BLANKS}
        figures = {task: _figure(text, f"{where} column {task}") for task, text in given.items()}
        cited.append(Cited(method, backbone, citation, figures))
    means = [mean for row in cited for mean, _ in row.figures.values()]
    if max(means, default=0) <= 0.01:
        raise Da3dError(f"{path} has no figure above 1. Write them in percent, as in 62.2.")
    return cited


def column_name(text: str) -> str:
    return re.sub(r"[\s-]+", "_", text.lower())


def _table(path: Path) -> Spreadsheet:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise Da3dError(f"{path} is over 1 MB, too large for cited rows. {_LAYOUT}")
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise Da3dError(f"Cannot read {path}: {error}. Give a CSV file saved as UTF-8.") from error
    if table := find_table(path, text, column_name, {"method", "citation"}.issubset):
        return table
    raise Da3dError(f"{path} has no header that fits. {_LAYOUT}")


def _figure(text: str, where: str) -> tuple[float, float | None]:
    if match := _FIGURE.fullmatch(text):
        mean, deviation = (float(n.replace(",", ".")) / 100 if n else None for n in match.groups())
        if mean is not None and mean <= 1:
            return mean, deviation
    raise Da3dError(f"{where}: {text!r} is not a percentage. Write it as 62.2 or 62.2 ± 0.4.")
