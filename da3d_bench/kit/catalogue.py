"""The catalogue page: every plugin's description as Markdown."""

import re
from collections.abc import Iterator, Sequence

from da3d_bench.escaping import markdown
from da3d_bench.kit.describe import Description, OptionRow, describe, training_options
from da3d_bench.plugin.registry import Entry

INTRODUCTION = """\
# Catalogue

`da3d-bench list --markdown > docs/catalogue.md` writes this page from the plugins' own
declarations, and `da3d-bench list KIND NAME` shows one of them. Set an option with
`--set NAME=VALUE`. "Search" is the space that `sweep --trials` draws from."""


def catalogue(entries: Sequence[Entry]) -> str:
    """A section for each kind, in the order of the entries."""
    blocks = [INTRODUCTION, "## Training options", "Every method shares these."]
    blocks.append(_table(training_options()))
    for kind in dict.fromkeys(entry.kind for entry in entries):
        blocks.append(f"## {kind.title()}s")
        for entry in entries:
            if entry.kind == kind:
                blocks += _section(describe(entry))
    return "\n\n".join(blocks) + "\n"


def _section(plugin: Description) -> Iterator[str]:
    yield f"### `{plugin.name}`"
    yield markdown(plugin.summary.removesuffix(".")) + "."
    for paragraph in filter(None, plugin.description.split("\n\n")):
        # An indented paragraph is a formula, and Markdown too takes it as it stands.
        is_formula = all(line.startswith("    ") for line in paragraph.splitlines())
        yield paragraph if is_formula else _with_code(" ".join(paragraph.split()))
    if plugin.facts:
        yield "\n".join(
            f"- {key.replace('_', ' ').capitalize()}: {_with_code(value)}"
            for key, value in plugin.facts.items()
        )
    if plugin.options:
        yield _table(plugin.options)


def _table(options: Sequence[OptionRow]) -> str:
    lines = ["| Option | Default | Allowed | Search | Meaning |", "|---|---|---|---|---|"]
    for row in options:
        cells = (row.typed_default, row.allowed, row.search or "", row.help)
        lines.append(f"| `{row.name}` | {' | '.join(map(_with_code, cells))} |")
    return "\n".join(lines)


def _with_code(text: str) -> str:
    """Text in which only names between backticks are markup."""
    pieces = re.split(r"(`[\w .=+/()-]+`)", text)
    return "".join(piece if odd % 2 else markdown(piece) for odd, piece in enumerate(pieces))
