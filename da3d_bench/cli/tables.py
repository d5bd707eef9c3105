"""Draws a table in the terminal."""

from collections.abc import Callable
from functools import partial
from itertools import zip_longest

from rich.cells import cell_len
from rich.text import Text

from da3d_bench.cli.console import out
from da3d_bench.escaping import printable
from da3d_bench.results.table import Table

NARROWEST_TEXT = 16


def print_table(table: Table, style: Callable[[int, int], str] = lambda row, column: "") -> None:
    """Print a blank line, the title, the table and its notes. `style` gives each cell's look.

    Figures are never cut short. Where the terminal is too narrow, headings and names fold, and
    then the columns go on in a second block. If the last column holds text, such as a path,
    nothing folds and each row stays on one line.
    """
    out.print()
    if table.title:
        out.print(printable(table.title), style="bold")
    waiting = list(range(len(table.header)))
    while True:
        widths, gap = _layout(table, waiting)
        _print_block(table, widths, gap, style)
        if len(widths) == len(waiting):
            break
        waiting = [n for n in waiting if n < table.text_columns or n not in widths]
        out.print()
    for note in table.notes:
        out.print(printable(note))


def _layout(table: Table, columns: list[int]) -> tuple[dict[int, int], int]:
    """The widths of as many of the columns as fit, and the space between them."""
    widths, least = {}, {}
    for n in columns:
        body = max((cell_len(printable(row[n])) for row in table.rows), default=0)
        heading = printable(table.header[n])
        widths[n] = max(body, cell_len(heading), 1)
        word = max(map(cell_len, heading.split()), default=1)
        least[n] = max(
            min(word, NARROWEST_TEXT), min(body, NARROWEST_TEXT) if table.is_text(n) else body
        )

    def excess(of: dict[int, int], gap: int = 1) -> int:
        return sum(of.values()) + gap * (len(of) - 1) - out.width

    if table.is_text(len(table.header) - 1):
        return widths, 2
    while excess(least) > 0 and len(least) > table.text_columns + 1:
        del widths[least.popitem()[0]]
    while excess(widths) > 0 and widths != least:
        widths[max(widths, key=lambda n: widths[n] - least[n])] -= 1
    return widths, 2 if excess(widths, 2) <= 0 else 1


def _print_block(
    table: Table, widths: dict[int, int], gap: int, style: Callable[[int, int], str]
) -> None:
    def lines(row: list[str], looks: Callable[[int], str]) -> list[Text]:
        cells = [Text(printable(row[n]), looks(n)).wrap(out, widths[n]) for n in widths]
        found = []
        for parts in zip_longest(*cells):
            line = Text()
            for n, part in zip(widths, parts, strict=True):
                part = part or Text()
                part.rstrip()
                part.align("left" if table.is_text(n) else "right", widths[n])
                line.append(part).append(" " * gap)
            line.rstrip()
            found.append(line)
        return found

    rule = "─" * min(out.width, sum(widths.values()) + gap * (len(widths) - 1))
    block = [*lines(table.header, lambda n: "bold"), Text(rule, "dim")]
    for position, row in enumerate(table.rows):
        if heading := table.sections.get(position):
            block.append(Text(printable(heading), "cyan"))
        block += lines(row, partial(style, position))
    out.print(Text("\n").join(block), soft_wrap=True)
