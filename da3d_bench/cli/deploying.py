"""What the commands that use a saved model share."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from da3d_bench.cli import options

T = TypeVar("T")

PATH = click.Path(path_type=Path)
model_argument = click.argument("model", type=PATH)
up_option = click.option(
    "--up", type=options.AXES, help="These scans' up axis.  [default: that of the model's target]"
)
plant_pattern_option = click.option(
    "--plant-pattern", metavar="REGEX", help="Finds the plant id in a file's name."
)
seed_option = click.option("--seed", type=int, default=0, show_default=True)
new_model_option = click.option(
    "--out",
    type=PATH,
    help="The new model's folder, or .safetensors file.  [default: a new folder in ./runs/models]",
)
scans_option = click.option(
    "--scans", type=PATH, help="A folder or zip of unlabelled scans, in place of the run's own."
)


def load_plugins(files: Iterable[str]) -> None:
    from da3d_bench.plugin.registry import registry

    for file in files:
        registry().add_file(file)


def new_model_folder(given: Path | None, stem: str) -> Path:
    from itertools import count

    unused = (path for n in count(1) if not (path := Path("runs/models", f"{stem}-{n}")).exists())
    return given or next(unused)


def carry_out(
    work: Callable[..., T], show: Callable[[T], None], as_json: bool, **arguments: Any
) -> None:
    """Call the Python API with those arguments that were given, and print its result."""
    from da3d_bench.cli import console
    from da3d_bench.escaping import printable

    load_plugins(arguments.pop("plugins"))
    given = {name: value for name, value in arguments.items() if value is not None}
    with console.progress_bars() as progress:
        result = work(**given, progress=progress, notify=lambda s: console.note(printable(s)))
    if as_json:
        console.print_json(result)
    else:
        show(result)


def say(line: str) -> None:
    from da3d_bench.escaping import printable

    click.echo(printable(line))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], names: int = 1) -> None:
    """The first `names` columns hold text, and the rest numbers. No cell is ever cut short."""
    from da3d_bench.escaping import printable

    lines = [list(map(printable, line)) for line in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for number, line in enumerate(lines):
        cells = (
            cell.ljust(width) if at < names else cell.rjust(width)
            for at, (cell, width) in enumerate(zip(line, widths, strict=True))
        )
        click.secho("  ".join(cells), bold=not number)
