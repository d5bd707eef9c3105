"""The leaderboard in a terminal of 80 columns or more."""

from collections.abc import Iterable

from rich import box
from rich.table import Table as Grid
from rich.text import Text

from da3d_bench.cli.console import note, out
from da3d_bench.escaping import printable
from da3d_bench.results.leaderboard import wording
from da3d_bench.results.leaderboard.board import Board, Table, build_board
from da3d_bench.results.leaderboard.cells import BASELINE, grouped
from da3d_bench.results.leaderboard.rows import Row
from da3d_bench.results.leaderboard.sheets import Sheet, regret_sheets, side_sheets
from da3d_bench.results.load import Run
from da3d_bench.wording import counted

MOST_ROWS = 200
FEWEST_ROWS_OF_A_TABLE = 5
_SHORT_NAMES = {"balanced_accuracy": "bal.", "accuracy": "acc."}
_VERDICT_STYLES = {"helps": "green", "harms": "red", "failed": "red"}


def print_leaderboard(runs: Iterable[Run], selector: str | None = None) -> None:
    """Each task's table; for an unlabelled target, selector scores and a recommended model."""
    print_board(build_board(runs, selector))


def print_board(board: Board, regrets: bool = False) -> None:
    for message in board.notes:
        note(printable(message))
    limit = max(FEWEST_ROWS_OF_A_TABLE, MOST_ROWS // max(1, len(board.tables)))
    for table in board.tables:
        out.print()
        _say(table.title, "bold")
        _say(wording.terms(table, board), "dim")
        if table.rows:
            _print_rows(table, limit)
        for sheet in side_sheets(table) + (
            regret_sheets(table) if regrets or board.selector else []
        ):
            print_sheet(sheet, limit=max(limit, 20))
        if table.recommendation and (best := table.recommendation.best):
            out.print(printable(f"Its folder: {best.run.run_dir}"), soft_wrap=True)
        for message in table.notes:
            _say(message, "yellow")
    if any(table.rows for table in board.tables):
        out.print()
        _say(
            f"gain: points over {BASELINE}, ± its 95% interval.  *: the best, or not told from "
            "it.  oracle: the checkpoint picked with test labels; it never ranks.",
            "dim",
        )


def print_sheet(sheet: Sheet, limit: int = MOST_ROWS) -> None:
    out.print()
    _say(sheet.title, "bold")
    grid = _grid(sheet.header, left=range(sheet.text_columns))
    for position, row in enumerate(sheet.rows[:limit]):
        if heading := sheet.sections.get(position):
            grid.add_row(*[""] * (sheet.text_columns - 1), Text(printable(heading), "italic"))
        grid.add_row(*(Text(printable(text)) for text in row))
    _print_grid(grid)
    _say_omitted(len(sheet.rows) - limit)
    for message in sheet.notes:
        _say(message)


def _print_rows(table: Table, limit: int) -> None:
    metric = table.sample.task_info.metric
    other = "accuracy" if metric != "accuracy" else "balanced_accuracy"
    header = ["#", "method", _SHORT_NAMES[metric], "95%", "gain", "verdict"]
    grid = _grid([*header, _SHORT_NAMES[other], "F1", "oracle"], left=(0, 1, 5))
    leading = sorted(table.rows, key=lambda row: row.rank or len(table.rows))[:limit]
    rows = [row for row in table.rows if row in leading]
    for backbone, block in grouped(rows, lambda row: row.cell.backbone).items():
        by_seeds = grouped(block, lambda row: wording.seeds(row.cell))
        usual = max(by_seeds, key=lambda seeds: len(by_seeds[seeds]))
        heading = f"{backbone}, {_seeds(usual)}" if backbone else "no network"
        grid.add_row("", Text(printable(heading), "cyan"))
        for row in block:
            style = "dim" if row.cell.reference else "bold" if row.rank == 1 else None
            grid.add_row(*_cells(row, other, usual), style=style)
    _print_grid(grid)
    _say_omitted(len(table.rows) - limit)
    out.print()
    for finding in wording.findings(table):
        _say(finding)
    failures = [(row, record) for row in table.rows for record in row.cell.failed[:1]]
    for row, record in failures[:limit]:
        _say(f"{wording.label(row.cell)} on {record.backbone} failed: {record.error}", "red")


def _cells(row: Row, other: str, usual_seeds: str) -> list[Text]:
    verdict, seeds = wording.verdict(row), wording.seeds(row.cell)
    flags = wording.flags(row) + [_seeds(seeds)] * (seeds not in (usual_seeds, "0"))
    name = Text(printable(wording.label(row.cell)))
    name.append("".join(f"\n {flag}" for flag in flags), "yellow not bold")
    return [
        Text(wording.rank(row)),
        name,
        Text(wording.percent(row.score)),
        Text(wording.interval(row)),
        Text(wording.gain(row.gains.get(BASELINE))),
        Text(verdict, _VERDICT_STYLES.get(verdict, "")),
        Text(wording.percent(row.mean(other))),
        Text(wording.percent(row.mean("macro_f1"))),
        Text(wording.percent(row.oracle), "dim italic not bold"),
    ]


def _grid(header: list[str], left: Iterable[int]) -> Grid:
    """Figures are never cut short: the widest column, which holds names, folds instead."""
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    texts = set(left)
    for position, heading in enumerate(header):
        grid.add_column(
            Text(printable(heading)),
            justify="left" if position in texts else "right",
            overflow="fold",
        )
    return grid


def _print_grid(grid: Grid) -> None:
    if out.measure(grid, options=out.options.update_width(10 * out.width)).maximum > out.width:
        grid.padding = 0
    out.print(grid)


def _seeds(text: str) -> str:
    return "1 seed" if text == "1" else f"{text} seeds"


def _say(text: str, style: str | None = None) -> None:
    out.print(printable(text), style=style)


def _say_omitted(rows: int) -> None:
    if rows > 0:
        _say(f"... and {counted(rows, 'more row')}, in the pages that `leaderboard` writes.", "dim")
