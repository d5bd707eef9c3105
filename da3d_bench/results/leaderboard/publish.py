"""Writing the board's files, and gathering the records that it is built from."""

import re
from collections.abc import Collection
from pathlib import Path

from da3d_bench.errors import Da3dError, unknown_name
from da3d_bench.files import write_atomically
from da3d_bench.results.leaderboard.board import Board, build_board
from da3d_bench.results.leaderboard.documents import (
    CSV_START,
    GENERATED,
    as_csv,
    as_latex,
    as_markdown,
)
from da3d_bench.results.leaderboard.page import as_html
from da3d_bench.results.leaderboard.selection import selector_names
from da3d_bench.results.leaderboard.sheets import Sheet
from da3d_bench.results.load import find_runs
from da3d_bench.results.record import write_record
from da3d_bench.results.rescoring import rescored
from da3d_bench.results.webpage import check_replaceable

RECORDS_FOLDER = "records"


def read_board(
    folder: Path, selector: str | None = None, rescore: bool = False, tasks: Collection[str] = ()
) -> Board:
    """The board of the records under the folder. Its notes name those that cannot be read.

    A selector scores the outputs of the runs that are older than it, or with `rescore` of all.
    """
    runs, problems = find_runs(folder)
    if not runs:
        first = f" {problems[0]}" if problems else " Make some with `da3d-bench run` or `sweep`."
        raise Da3dError(f"There are no usable records under {folder}.{first}")
    if tasks:
        present = {run.record.task for run in runs}
        if missing := set(tasks) - present:
            raise unknown_name("recorded task", min(missing), present)
        runs = [run for run in runs if run.record.task in tasks]
    if selector:
        runs = [
            rescored([run], selector)[0]
            if rescore or selector not in selector_names([run.record])
            else run
            for run in runs
        ]
    # Pages travel, so they name a record by its place in the folder.
    prefix = re.compile(rf"(?<![^\s']){re.escape(str(folder / '_')[:-1])}")
    return build_board(runs, selector, [prefix.sub("", problem) for problem in problems])


def render_pages(board: Board, folder: Path, papers: list[Sheet]) -> dict[str, str]:
    """Each file's text by its name. `folder` may hold pictures, named after their tasks."""
    return {
        "index.html": as_html(board, papers, folder),
        "README.md": as_markdown(board, papers),
        "leaderboard.csv": as_csv(board),
        "leaderboard.tex": as_latex(papers),
    }


def write_pages(pages: dict[str, str], out: Path) -> None:
    """Writes nothing if one of the names belongs to a file that somebody else made."""
    for name in pages:
        check_replaceable(out / name, CSV_START if name.endswith(".csv") else GENERATED)
    for name, text in pages.items():
        write_atomically(out / name, text)


def add_records(source: Path, folder: Path) -> tuple[int, list[str]]:
    """Copy the records alone, none of which holds a scan, to the board's `records` folder.

    Gives the number copied, and why any could not be read. A run that is already there stays,
    unless it had failed.
    """
    runs, problems = find_runs(source)
    if not runs and not problems:
        raise Da3dError(f"There are no records under {source}. Give the folder of your runs.")
    present = {run.record.id: run for run in find_runs(folder)[0]} if folder.is_dir() else {}
    copied = 0
    for record in (run.record for run in runs):
        earlier = present.get(record.id)
        improves = not earlier or (earlier.record.status, record.status) == ("failed", "done")
        if record.config.holdout and improves:
            names = (record.task, record.backbone, record.method, f"seed{record.seed}-{record.id}")
            place = Path(RECORDS_FOLDER, *(re.sub(r"[^\w+-]", "_", n)[:64] or "_" for n in names))
            write_record(record, folder / place)
            copied += 1
    return copied, problems
