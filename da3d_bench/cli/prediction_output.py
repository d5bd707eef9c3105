"""Printing predictions one by one, as they arrive."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict

import msgspec

from da3d_bench.deploy import Prediction
from da3d_bench.escaping import csv_cell, printable
from da3d_bench.results.scores import UNKNOWN


def table_lines(
    predictions: Iterable[Prediction], outputs: Sequence[str], pooled: bool
) -> Iterator[str]:
    widths = [max(len(name), 5) for name in outputs]

    def line(label: str, shares: Iterable[str], review: str, plant: str | None, file: str) -> str:
        cells = [label.ljust(max(len(UNKNOWN), *widths)), *map(str.rjust, shares, widths)]
        cells += [f"{review:8}", *[f"{plant!s:16}"] * pooled, file]
        return printable("  ".join(cells)) + "\n"

    yield line("label", outputs, "review", "plant", "file")
    for each in predictions:
        shares = (f"{share:.3f}" for share in each.probabilities.values())
        yield line(each.label, shares, "doubtful" * each.doubtful, each.plant, each.file)


def csv_lines(
    predictions: Iterable[Prediction], outputs: Sequence[str], pooled: bool
) -> Iterator[str]:
    """The columns of a run's predictions.csv, and then some."""

    def line(*cells: str) -> str:
        csv.writer(text := io.StringIO(), lineterminator="\n").writerow(map(csv_cell, cells))
        return text.getvalue()

    yield line("file", "label", *(f"p_{name}" for name in outputs), "doubtful", *["plant"] * pooled)
    for each in predictions:
        shares = (f"{share:.6f}" for share in each.probabilities.values())
        doubtful = str(each.doubtful).lower()
        yield line(each.file, each.label, *shares, doubtful, *[str(each.plant)] * pooled)


def json_lines(predictions: Iterable[Prediction]) -> Iterator[str]:
    yield "["
    for number, each in enumerate(predictions):
        fields = {name: value for name, value in asdict(each).items() if value is not None}
        yield f"{',' * bool(number)}\n  {msgspec.json.encode(fields).decode()}"
    yield "\n]\n"
