"""Terminal output. Results go to standard output; progress and notes go to standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click
from rich.console import Console

from da3d_bench.cli.command import RESULTS_STREAM
from da3d_bench.escaping import printable

# Markup is off, so that names from plugins and folders stay text.
out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def say(line: str, style: str = "") -> None:
    out.print(printable(line), style=style, soft_wrap=True)


def note(message: str) -> None:
    err.print("\n".join(map(printable, message.split("\n"))), style="yellow", soft_wrap=True)


def write(text: str | bytes) -> None:
    """Part of a document, to standard output even while stray prints are kept away from that."""
    click.echo(text, click.get_current_context().meta.get(RESULTS_STREAM), nl=False)


def print_json(document: object) -> None:
    import msgspec

    write(msgspec.json.format(msgspec.json.encode(document)) + b"\n")


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """Gives `progress(label, done, total)`, which keeps one live bar for each label."""
    from rich import progress as bars

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
    )
    tasks: dict[str, bars.TaskID] = {}
    with bars.Progress(*columns, console=err, transient=True, disable=not err.is_terminal) as live:

        def progress(label: str, done: int, total: int) -> None:
            if label not in tasks:
                tasks[label] = live.add_task(label)
                if not err.is_terminal:
                    err.print(f"{label} ...", soft_wrap=True)
            live.update(tasks[label], completed=done, total=total, visible=done < total)

        yield progress
