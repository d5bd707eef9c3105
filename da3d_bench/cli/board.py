"""The leaderboard in a terminal of 80 columns or more."""

from collections.abc import Iterable
from dataclasses import replace

from da3d_bench.cli.console import note, out
from da3d_bench.cli.tables import print_table
from da3d_bench.escaping import printable
from da3d_bench.results.leaderboard import wording
from da3d_bench.results.leaderboard.answers import answer, answers, decided, topics
from da3d_bench.results.leaderboard.board import Board, Ranking, build_board
from da3d_bench.results.leaderboard.columns import pick, side_metrics, tabulate
from da3d_bench.results.leaderboard.groups import BASELINE, BATCH_NORM_BASELINE, grouped
from da3d_bench.results.leaderboard.regrets import regret_tables
from da3d_bench.results.leaderboard.side_tables import choice_tables, published, side_tables
from da3d_bench.results.leaderboard.skew import skew_tables
from da3d_bench.results.load import Run
from da3d_bench.results.scores import SHORT_NAMES
from da3d_bench.results.table import Table
from da3d_bench.wording import counted

MOST_ROWS = 200
FEWEST_ROWS_OF_A_TABLE = 5
_VERDICT_STYLES = {"helps": "green", "harms": "red", "failed": "red"}


def print_leaderboard(runs: Iterable[Run], selector: str | None = None) -> None:
    """Each task's ranking; for an unlabelled target, selector scores and a recommended model."""
    print_board(build_board(runs, selector))


def print_board(board: Board, regrets: bool = False) -> None:
    for message in board.notes:
        note(printable(message))
    for found in answers(board):
        out.print()
        _say(f"{found.topic}: {found.headline}", "bold")
        _say(found.detail)
        if found.run_dir:
            out.print(printable(f"Its folder: {found.run_dir}"), soft_wrap=True)
        if found.basis:
            _say(found.basis, "dim")
    if tally := decided(board.rankings):
        out.print()
        _say(tally)
    regrets = regrets or bool(board.selector)
    limit = max(FEWEST_ROWS_OF_A_TABLE, MOST_ROWS // max(1, len(board.rankings)))
    for ranking in board.rankings:
        out.print()
        _say(ranking.title, "bold")
        _say(wording.terms(ranking, board), "dim")
        if ranking.rows:
            _print_rows(ranking, limit)
            if board.rankings[1:]:
                out.print()
                own = answer([ranking])
                _say(f"{own.headline} {own.detail}")
        regret = regret_tables([ranking]) if regrets else []
        for table in side_tables(ranking) + published(ranking) + regret:
            print_part(table, max(limit, 20))
        for message in ranking.notes:
            _say(message, "yellow")
    if any(ranking.rows for ranking in board.rankings):
        out.print()
        _say(
            f"The gain is in points over {BASELINE}, ± half its 95% interval. {wording.STAR} The "
            "oracle is the checkpoint picked with test labels, and never ranks.",
            "dim",
        )
    if any(ranking.rows and ranking.segments for ranking in board.rankings):
        _say(
            "Under each organ stands its IoU, and mIoU is the mean over a scan's organs.  "
            f"{BATCH_NORM_BASELINE}: {BASELINE}'s weights with the target's batch-norm statistics.",
            "dim",
        )
    if any("leaf_coverage" in side_metrics(ranking) for ranking in board.rankings):
        _say("cover: each true leaf's best IoU.  count: by how many leaves a scan is off.", "dim")
    several = [own for own in topics(board.rankings) if own[1:] and regrets]
    summaries = [table for own in several for table in regret_tables(own)]
    for table in skew_tables(board) + choice_tables(board) + summaries:
        print_part(table)


def print_part(table: Table, limit: int = MOST_ROWS) -> None:
    print_table(replace(table, rows=table.rows[:limit]))
    _say_omitted(len(table.rows) - limit)


def _print_rows(ranking: Ranking, limit: int) -> None:
    names = ["place", "label", "score", "interval", "gain", "verdict"]
    names += [*side_metrics(ranking), "oracle"]
    short = SHORT_NAMES | {"interval": "95%", "oracle": "oracle"}
    short |= {f"iou_{organ}": organ for organ in ranking.sample.task_info.classes}
    short["score"] = short.get(ranking.sample.task_info.metric, "score")
    chosen = [
        replace(column, heading=short.get(name, column.heading))
        for name, column in zip(names, pick(ranking, *names), strict=True)
    ]
    table, styles = tabulate("", [], chosen), []
    leading = sorted(ranking.rows, key=lambda row: row.rank or len(ranking.rows))[:limit]
    rows = [row for row in ranking.rows if row in leading]
    for backbone, block in grouped(rows, lambda row: row.group.backbone).items():
        by_seeds = grouped(block, lambda row: wording.seeds(row.group))
        usual = max(by_seeds, key=lambda seeds: len(by_seeds[seeds]))
        heading = f"{backbone}, {_seeds(usual)}" if backbone else "no network"
        table.sections[len(table.rows)] = heading
        for row in block:
            seeds = wording.seeds(row.group)
            flags = wording.flags(row) + [_seeds(seeds)] * (seeds not in (usual, "0"))
            table.rows.append([column.text(row) for column in chosen])
            table.rows.extend(["", f" {flag}", *[""] * len(names[2:])] for flag in flags)
            styles.append("dim" if row.group.reference else "bold" if row.rank == 1 else "")
            styles += ["yellow"] * len(flags)

    def style(row: int, column: int) -> str:
        own = _VERDICT_STYLES.get(table.rows[row][column], "") * (names[column] == "verdict")
        return "dim italic" if names[column] == "oracle" else f"{styles[row]} {own}".strip()

    print_table(table, style)
    _say_omitted(len(ranking.rows) - limit)
    failures = [(row, record) for row in ranking.rows for record in row.group.failed[:1]]
    for row, record in failures[:limit]:
        _say(f"{wording.label(row.group)} on {record.backbone} failed: {record.error}", "red")


def _seeds(text: str) -> str:
    return "1 seed" if text == "1" else f"{text} seeds"


def _say(text: str, style: str | None = None) -> None:
    out.print(printable(text), style=style)


def _say_omitted(rows: int) -> None:
    if rows > 0:
        _say(f"... and {counted(rows, 'more row')}, in the pages that `leaderboard` writes.", "dim")
