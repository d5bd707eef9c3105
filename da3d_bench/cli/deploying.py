"""What the commands that use a saved model share."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from da3d_bench.cli import options

T = TypeVar("T")

PATH = click.Path(path_type=Path)
model_argument = click.argument("model", type=PATH)
seed_option = click.option(
    "--seed", type=int, default=0, show_default=True, help="The seed of every random choice."
)
new_model_option = options.together(
    click.option(
        "--out",
        type=PATH,
        help="The new model's folder or .safetensors file.  [default: a new one in runs/models]",
    ),
    options.force_option,
)
scans_option = options.together(
    click.option(
        "--scans", type=PATH, help="A folder or zip of unlabelled scans, in place of the run's own."
    ),
    options.scan_options,
)


def carry_out(
    work: Callable[..., T], show: Callable[[T], None], as_json: bool, **arguments: Any
) -> None:
    """Call the Python API with those arguments that were given, and print its result."""
    from da3d_bench.cli import console

    given = {name: value for name, value in arguments.items() if value is not None}
    with console.progress_bars() as progress:
        result = work(**given, progress=progress, notify=console.note)
    if as_json:
        console.print_json(result)
    else:
        show(result)


def say(line: str) -> None:
    from da3d_bench.cli import console

    console.say(line)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], names: int = 1) -> None:
    from da3d_bench.cli import tables
    from da3d_bench.results.table import Table

    tables.print_table(Table("", list(headings), list(map(list, rows)), text_columns=names))
