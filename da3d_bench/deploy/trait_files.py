"""The tables and pictures that `--out` writes beside the labelled scans."""

import csv
import io
import json
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from da3d_bench.data.clouds import evenly
from da3d_bench.data.pictures import side_view
from da3d_bench.deploy.growth import growth_curves
from da3d_bench.deploy.labelled_files import colour_keys
from da3d_bench.deploy.measured_scans import SegmentedScan
from da3d_bench.escaping import csv_cell, printable
from da3d_bench.files import atomic_path, check_replaceable, write_atomically
from da3d_bench.phenotype.traits import Leaf
from da3d_bench.plugin.dataset import Scan
from da3d_bench.wording import counted

TRAITS = ("height", "width", "stem_length", "leaf_count", "leaf_area")
_SCAN_COLUMNS = ("file", *TRAITS, "unit", "plant", "day", "note")
_LEAF_COLUMNS = ("file", *(field.name for field in fields(Leaf)), "unit", "plant", "day")
_SOFTWARE = "da3d-bench traits"
_MARKS = {
    "traits.csv": ",".join(_SCAN_COLUMNS),
    "leaf_traits.csv": ",".join(_LEAF_COLUMNS),
    "contact_sheet.png": _SOFTWARE,
    "growth.png": _SOFTWARE,
}
_SHEET_SCANS, _COLUMNS, _DRAWN_POINTS = 48, 6, 20_000
# In pixels.
_PICTURE, _GAP, _CAPTION, _TITLE = 260, 10, 52, 36


def csv_lines(results: Iterable[SegmentedScan], organs: Sequence[str]) -> Iterator[str]:
    """A row for each scan, with the shares of a model's `organs`, and its leaves as JSON."""
    yield _line([*_SCAN_COLUMNS, *(f"share_{name}" for name in organs), "leaves"])
    for each in results:
        leaves = [{name: _rounded(v) for name, v in vars(leaf).items()} for leaf in each.leaves]
        cells = [getattr(each, name) for name in _SCAN_COLUMNS]
        yield _line([*cells, *each.shares.values(), json.dumps(leaves) if leaves else None])


def _leaf_lines(results: Iterable[SegmentedScan]) -> Iterator[str]:
    yield _line(_LEAF_COLUMNS)
    for each in results:
        for leaf in each.leaves:
            yield _line([each.file, *vars(leaf).values(), each.unit, each.plant, each.day])


def _line(cells: Iterable[object]) -> str:
    safe = (csv_cell(cell) if isinstance(cell, str) else _rounded(cell) for cell in cells)
    csv.writer(text := io.StringIO(), lineterminator="\n").writerow(safe)
    return text.getvalue()


def _rounded(value: object) -> object:
    return float(f"{value:.6g}") if isinstance(value, float) else value


def short_figure(value: float | None) -> str:
    """Four significant digits without an exponent, or nothing."""
    return "" if value is None else np.format_float_positional(value, 4, False, False, "-")


class TraitFiles:
    """Checks its paths before the work, and gathers the results as they come."""

    def __init__(
        self,
        out: Path,
        scans: Sequence[Scan],
        below: Sequence[str],
        organs: Sequence[str],
        force: bool,
    ) -> None:
        for name, mark in _MARKS.items():
            check_replaceable(out / name, mark, force)
        self._out, self._organs = out, organs
        self._shown = {scans[at].name: below[at] for at in evenly(len(scans), _SHEET_SCANS)}
        self._pictures: dict[str, np.ndarray] = {}
        self._results: list[SegmentedScan] = []

    def draw(self, scan: Scan, upright: np.ndarray, organs: np.ndarray, leaves: np.ndarray) -> None:
        if scan.name in self._shown:
            rows = np.flatnonzero(organs >= 0)
            rows = np.random.default_rng(0).choice(rows, min(len(rows), _DRAWN_POINTS), False)
            keys = colour_keys(organs[rows], leaves[rows], self._organs)
            self._pictures[scan.name] = side_view(upright[rows], _PICTURE, *keys)

    def add(self, result: SegmentedScan) -> None:
        self._results.append(replace(result, labels=None, leaf_numbers=None))

    def write(self) -> None:
        if not (results := self._results):
            return
        scans, leaves, sheet, growth = (self._out / name for name in _MARKS)
        write_atomically(scans, "".join(csv_lines(results, list(results[0].shares))))
        write_atomically(leaves, "".join(_leaf_lines(results)))
        (info := PngImagePlugin.PngInfo()).add_text("Software", _SOFTWARE)
        with atomic_path(sheet) as partial:
            self._sheet().save(partial, pnginfo=info, compress_level=3)
        if figure := growth_curves(results):
            with atomic_path(growth) as partial, warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Glyph .* missing")
                figure.savefig(partial, dpi=200, metadata={"Software": _SOFTWARE})
        else:
            growth.unlink(missing_ok=True)  # It would show other scans than the tables do.

    def _sheet(self) -> Image.Image:
        shown = [each for each in self._results if each.file in self._pictures]
        width = _GAP + max(3, min(len(shown), _COLUMNS)) * (_PICTURE + _GAP)
        height = _TITLE + -(-len(shown) // _COLUMNS) * (_PICTURE + _CAPTION)
        sheet = Image.new("RGB", (width, height), "white")
        pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(13)
        title = (
            f"{len(shown)} of {counted(len(self._results), 'scan')}, each to its own scale. "
            "The stem is orange, the ground is brown, and leaves take the other colours in turn."
        )
        pen.text((_GAP, _GAP), title, "black", font)
        for place, each in enumerate(shown):
            row, column = divmod(place, _COLUMNS)
            left, top = _GAP + column * (_PICTURE + _GAP), _TITLE + row * (_PICTURE + _CAPTION)
            sheet.paste(Image.fromarray(self._pictures[each.file]), (left, top))
            facts = f"height {short_figure(each.height)} {each.unit or ''}".rstrip()
            facts += f", leaf count {each.leaf_count}"
            name = printable(self._shown[each.file])
            lines = [name if len(name) <= 36 else f"...{name[-33:]}"]
            lines += textwrap.wrap(each.note or printable(facts), 42, max_lines=2)
            pen.text((left, top + _PICTURE + 2), "\n".join(lines), "black", font, spacing=2)
        return sheet
