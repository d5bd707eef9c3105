"""Printing predictions one by one, as they arrive."""

from collections.abc import Iterable, Iterator

import msgspec

from da3d_bench.deploy import Prediction
from da3d_bench.escaping import printable
from da3d_bench.model.card import ModelCard
from da3d_bench.model.decisions import CSV_MARKS, UNKNOWN, prediction_lines

Results = Iterable[Prediction]


def table_lines(results: Results, card: ModelCard, pooled: bool) -> Iterator[str]:
    widths = [max(len(name), 5) for name in card.output_names]

    def line(
        file: str, label: str, shares: Iterable[str], review: str = "", plant: str = ""
    ) -> str:
        cells = [label.ljust(max(len(UNKNOWN), *widths)), *map(str.rjust, shares, widths)]
        cells.append(f"{review:20}")
        return printable("  ".join([*cells, *[f"{plant:16}"] * pooled, file])) + "\n"

    yield line("file", "label", card.output_names, "review", "plant")
    for each in results:
        shares = (f"{share:.3f}" for share in each.probabilities.values())
        review = ", ".join(mark for mark in ("doubtful", "unfamiliar") if getattr(each, mark))
        yield line(each.file, each.label, shares, review, each.plant or "")


def csv_lines(results: Results, card: ModelCard, pooled: bool) -> Iterator[str]:
    """The columns of a run's predictions.csv, and some more."""

    def cells(each: Prediction) -> list[str]:
        return [CSV_MARKS[each.doubtful], *[each.plant or ""] * pooled, CSV_MARKS[each.unfamiliar]]

    more = ["doubtful", *["plant"] * pooled, "unfamiliar"]
    rows = ((each.file, each.label, each.probabilities.values(), cells(each)) for each in results)
    return prediction_lines(rows, card.output_names, False, more)


def json_lines(results: Results) -> Iterator[str]:
    yield "["
    for number, each in enumerate(results):
        fields = {name: value for name, value in vars(each).items() if value or name != "plant"}
        yield f"{',' * bool(number)}\n  {msgspec.json.encode(fields).decode()}"
    yield "\n]\n"
