"""A table of plain text, and how it is written as Markdown, LaTeX and CSV.

`cli/tables.py` draws the same table in a terminal, and the leaderboard's page in a browser.
"""

import csv
import io
import re
from dataclasses import dataclass, field

from da3d_bench.escaping import csv_cell, latex, markdown


@dataclass(frozen=True)
class Table:
    title: str
    """An empty title is not printed."""
    header: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)
    text_columns: int = 1
    """How many columns at the left hold text. The others hold figures."""
    sections: dict[int, str] = field(default_factory=dict)
    """A heading that stands before the row at each position."""
    more_text: tuple[int, ...] = ()
    """The positions of any further columns that hold text. The last column is -1."""

    def is_text(self, column: int) -> bool:
        further = {column, column - len(self.header)}.intersection(self.more_text)
        return column < self.text_columns or bool(further)


def as_markdown(table: Table) -> str:
    width = len(table.header)
    before = [""] * (table.text_columns - 1)
    lines = [
        list(map(markdown, table.header)),
        ["---" if table.is_text(column) else "---:" for column in range(width)],
    ]
    for position, row in enumerate(table.rows):
        if heading := table.sections.get(position):
            lines.append([*before, f"*{markdown(heading)}*", *[""] * (width - len(before) - 1)])
        lines.append(list(map(markdown, row)))
    title = [f"### {markdown(table.title)}"] if table.title else []
    body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return "\n\n".join([*title, body, *map(markdown, table.notes)])


def as_latex(table: Table) -> str:
    """A floating table that needs the booktabs package."""
    width = len(table.header)
    caption = " ".join(filter(None, [table.title and f"{table.title}.", *table.notes]))
    alignment = "".join("l" if table.is_text(column) else "r" for column in range(width))
    lines = [
        r"\begin{table*}",
        r"\centering\small",
        *([rf"\caption{{{latex(caption)}}}"] if caption else []),
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        " & ".join(map(_latex_heading, table.header)) + r" \\",
        r"\midrule",
    ]
    for position, row in enumerate(table.rows):
        if heading := table.sections.get(position):
            lines += [r"\midrule"] * (position > 0)
            lines.append(rf"\multicolumn{{{width}}}{{l}}{{\emph{{{latex(heading)}}}}} \\")
        lines.append(" & ".join(map(latex, row)) + r" \\")
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table*}"])


def as_csv(table: Table) -> str:
    """The header and the rows. A spreadsheet takes no cell for a formula."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [cell if re.fullmatch(r"[+-][\d.]+", cell) else csv_cell(cell) for cell in line]
        for line in [table.header, *table.rows]
    )
    return text.getvalue()


def _latex_heading(text: str) -> str:
    """What is in brackets, such as a task's caveat, goes below to keep the column narrow."""
    name, bracket, rest = text.partition(" (")
    if not bracket:
        return latex(text)
    parts = [name, *f"({rest}".replace(", ", ",\n").replace("; ", ";\n").split("\n")]
    first, *small = map(latex, parts)
    return r"\shortstack[r]{" + r"\\".join([first, *(rf"{{\tiny {p}}}" for p in small)]) + "}"
