"""What `list` and `plugin check` print."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import click

from da3d_bench.cli import console
from da3d_bench.escaping import printable
from da3d_bench.plugin.registry import Entry, registry

if TYPE_CHECKING:
    from da3d_bench.kit.checks import CheckResult
    from da3d_bench.kit.describe import Description, OptionRow

_COLOURS = {"passed": "green", "failed": "red", "skipped": "yellow"}


def note_conflicts() -> None:
    for conflict in registry().conflicts():
        console.note(conflict)


def print_entries(kind: str, entries: Sequence[Entry]) -> None:
    rows = [(entry.name, entry.summary.removesuffix(".")) for entry in entries]
    _print_section(f"{kind.title()}s", rows)


def print_description(plugin: "Description") -> None:
    click.echo(f"{click.style(plugin.name, bold=True)}: {printable(plugin.summary)}\n")
    if plugin.description:
        click.echo("\n".join(map(printable, plugin.description.splitlines())) + "\n")
    facts = plugin.facts | {"from": plugin.origin}
    _print_section("About", [(key.replace("_", " "), value) for key, value in facts.items()])
    if plugin.options:
        print_options("Options", plugin.options)


def print_options(title: str, options: Sequence["OptionRow"]) -> None:
    def explained(row: "OptionRow") -> str:
        search = f"; search {row.search}" if row.search else ""
        return f"{row.help} [{row.allowed}{search}]"

    _print_section(
        title, [(printable(f"{row.name}={row.typed_default}"), explained(row)) for row in options]
    )


def print_results(title: str, results: Iterable["CheckResult"]) -> None:
    rows = [
        (f"{click.style(each.status.ljust(7), _COLOURS[each.status])} {each.check}", each.message)
        for each in results
    ]
    _print_section(title, rows)


def _print_section(title: str, rows: Iterable[tuple[str, str]]) -> None:
    formatter = click.HelpFormatter(max_width=120)
    with formatter.section(click.style(title, bold=True)):
        cleaned = [(term, printable(text)) for term, text in rows]
        formatter.write_dl(cleaned or [("(none)", "")])
    click.echo(formatter.getvalue())
