"""Printing scans' traits one by one, as they arrive."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import click
import msgspec

from da3d_bench.cli import console
from da3d_bench.deploy import SegmentedScan, Unreadable
from da3d_bench.deploy.trait_files import TRAITS, csv_lines, short_figure
from da3d_bench.escaping import printable
from da3d_bench.wording import counted

_PER_POINT = ("labels", "leaf_numbers")


def print_traits(
    results: Iterable[SegmentedScan | Unreadable],
    organs: Sequence[str],
    as_csv: bool,
    as_json: bool,
    out: Path | None,
    unit: str | None,
) -> None:
    """`organs` are those whose shares the results give."""
    done = failed = 0

    def readable() -> Iterator[SegmentedScan]:
        nonlocal done, failed
        for result in results:
            if isinstance(result, Unreadable):
                failed += 1
                console.note(result.error)
            else:
                done += 1
                yield result

    scans = readable()
    for line in csv_lines(scans, organs) if as_csv else (_json if as_json else _table)(scans):
        console.write(line)
    summary = f"Measured {counted(done, 'scan')}."
    if done:
        summary += f" Lengths are in {unit} and areas in {unit}²." if unit else ""
        summary += f" The labelled scans, tables and pictures are in {out}" if out else ""
    if failed:
        raise click.ClickException(f"{failed:,} could not be read. {summary}")
    if not (as_csv or as_json):
        click.echo(summary, err=True)


def _table(results: Iterable[SegmentedScan]) -> Iterator[str]:
    def line(cells: Iterable[str], text: str) -> str:
        return printable("  ".join([*(cell.rjust(11) for cell in cells), text])) + "\n"

    yield line((trait.replace("_", " ") for trait in TRAITS), "file")
    for each in results:
        figures = (short_figure(getattr(each, trait)) for trait in TRAITS)
        yield line(figures, f"{each.file}  {each.note}".rstrip())


def _json(results: Iterable[SegmentedScan]) -> Iterator[str]:
    yield "["
    for number, each in enumerate(results):
        row = {"file": each.file} | {k: v for k, v in vars(each).items() if k not in _PER_POINT}
        yield f"{',' * bool(number)}\n  {msgspec.json.encode(row).decode()}"
    yield "\n]\n"
