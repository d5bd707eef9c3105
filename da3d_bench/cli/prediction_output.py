"""Printing predictions one by one, as they arrive."""

from collections.abc import Iterable, Iterator, Sequence

import msgspec

from da3d_bench.deploy import Prediction
from da3d_bench.escaping import printable
from da3d_bench.model.card import ModelCard
from da3d_bench.model.decisions import UNKNOWN, prediction_lines

Results = Iterable[Prediction]


def table_lines(results: Results, card: ModelCard, pooled: bool) -> Iterator[str]:
    widths = [max(len(name), 5) for name in card.output_names]

    def line(
        file: str, label: str, shares: Iterable[str], review: str = "", plant: str = ""
    ) -> str:
        cells = [label.ljust(max(len(UNKNOWN), *widths)), *map(str.rjust, shares, widths)]
        cells.append(f"{review:8}")
        return printable("  ".join([*cells, *[f"{plant:16}"] * pooled, file])) + "\n"

    yield line("file", "label", card.output_names, "review", "plant")
    for file, label, shares, more in _rows(results, ("", "doubtful")):
        yield line(file, label, (f"{share:.3f}" for share in shares), *more)


def csv_lines(results: Results, card: ModelCard, pooled: bool) -> Iterator[str]:
    """The columns of a run's predictions.csv, and some more."""
    more = ["doubtful", *["plant"] * pooled]
    rows = _rows(results, ("false", "true"))
    return prediction_lines(rows, card.output_names, False, more)


def json_lines(results: Results) -> Iterator[str]:
    yield "["
    for number, each in enumerate(results):
        fields = {name: value for name, value in vars(each).items() if value is not None}
        yield f"{',' * bool(number)}\n  {msgspec.json.encode(fields).decode()}"
    yield "\n]\n"


def _rows(
    results: Results, doubts: tuple[str, str]
) -> Iterator[tuple[str, str, Iterable[float], Sequence[str]]]:
    for each in results:
        plant = () if each.plant is None else (each.plant,)
        yield each.file, each.label, each.probabilities.values(), (doubts[each.doubtful], *plant)
