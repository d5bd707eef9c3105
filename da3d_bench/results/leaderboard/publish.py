"""Writing the board's files, and gathering the records that it is built from."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from da3d_bench.errors import Da3dError, unknown_name
from da3d_bench.files import check_replaceable, write_atomically
from da3d_bench.results.leaderboard import documents
from da3d_bench.results.leaderboard.against import against_tables
from da3d_bench.results.leaderboard.board import Board, build_board
from da3d_bench.results.leaderboard.groups import BASELINE
from da3d_bench.results.leaderboard.page import html_file
from da3d_bench.results.leaderboard.selection import selector_names
from da3d_bench.results.leaderboard.side_tables import choice_tables
from da3d_bench.results.leaderboard.skew import SKEW_CSV_START, skew_csv, skew_tables
from da3d_bench.results.load import find_runs
from da3d_bench.results.record import RECORD_FILE, write_record
from da3d_bench.results.rescoring import rescored
from da3d_bench.results.skips import find_skips, write_skip
from da3d_bench.results.table import Table

RECORDS_FOLDER = "records"
SKEW_FILE = "skew.csv"


def read_board(
    folder: Path, selector: str | None = None, rescore: bool = False, tasks: Collection[str] = ()
) -> Board:
    """The board of the records under the folder. Its notes name those that cannot be read.

    A selector scores the outputs of the runs that are older than it, or with `rescore` of all.
    """
    runs, problems = find_runs(folder)
    skips, unread = find_skips(folder)
    problems += unread
    if not runs and not skips:
        first = f" {problems[0]}" if problems else " Make some with `da3d-bench run` or `sweep`."
        raise Da3dError(f"There are no usable records under {folder}.{first}")
    if tasks:
        present = {name for run in runs for name in _names(run.record.task)}
        present |= {skip.task for skip in skips}
        if missing := set(tasks) - present:
            raise unknown_name("recorded task", min(missing), present)
        runs = [run for run in runs if _names(run.record.task) & set(tasks)]
        skips = [skip for skip in skips if _names(skip.task) & set(tasks)]
    if selector:
        runs = [
            rescored([run], selector)[0]
            if rescore or selector not in selector_names([run.record])
            else run
            for run in runs
        ]
    # Pages travel, so they name a record by its place in the folder.
    prefix = re.compile(rf"(?<![^\s']){re.escape(str(folder / '_')[:-1])}")
    return build_board(runs, selector, [prefix.sub("", problem) for problem in problems], skips)


def _names(task: str) -> set[str]:
    """A thinned task also goes by the name of the task that it is made from."""
    return {task, task.rpartition("@")[0] or task}


def render_pages(board: Board, folder: Path, papers: list[Table]) -> dict[str, str]:
    """Each file's text by its name. `folder` may hold pictures, named after their tasks."""
    papers = [*papers, *skew_tables(board), *choice_tables(board)]
    # One task has no average, whose gains would otherwise stand under the scores.
    alone = len(board.rankings) == 1 and board.rankings[0].against != BASELINE
    gains = against_tables(board, BASELINE) if alone else []
    pages = {
        "index.html": html_file(board, papers, folder),
        "README.md": documents.markdown_file(board, papers, folder),
        "leaderboard.csv": documents.csv_file(replace(board, rankings=board.every_ranking)),
        "leaderboard.tex": documents.latex_file([*papers, *gains]),
    }
    return pages | ({SKEW_FILE: skew_csv(board)} if board.thinned else {})


def write_pages(pages: dict[str, str], out: Path, force: bool = False) -> None:
    """Writes nothing if one of the names belongs to a file that somebody else made."""
    marks = {"leaderboard.csv": documents.CSV_START, SKEW_FILE: SKEW_CSV_START}
    for name in pages:
        check_replaceable(out / name, marks.get(name, documents.GENERATED), force)
    for name, text in pages.items():
        write_atomically(out / name, text)


def add_records(source: Path, folder: Path, force: bool = False) -> tuple[int, list[str]]:
    """Copy the records and the skipped pairs, and so no scan, to the board's `records` folder.

    Gives the number of records copied, and why any were not. A run that is already there stays,
    unless it had failed.
    """
    runs, problems = find_runs(source)
    skips, unread = find_skips(source)
    problems += unread
    if not (runs or skips or problems):
        raise Da3dError(f"There are no records under {source}. Give the folder of your runs.")
    present = {run.record.id: run for run in find_runs(folder)[0]} if folder.is_dir() else {}
    copied = 0
    for record in (run.record for run in runs):
        earlier = present.get(record.id)
        improves = not earlier or (earlier.record.status, record.status) == ("failed", "done")
        if record.config.holdout and improves:
            names = (record.task, record.backbone, record.method, f"seed{record.seed}-{record.id}")
            place = Path(RECORDS_FOLDER, *(re.sub(r"[^\w+-]", "_", n)[:64] or "_" for n in names))
            if (file := folder / place / RECORD_FILE).exists() and not (earlier or force):
                problems.append(f"{file} is not this run's record. Replace it with --force.")
                continue
            write_record(record, folder / place)
            copied += 1
    for skip in skips:
        write_skip(skip, folder / RECORDS_FOLDER)
    return copied, problems
