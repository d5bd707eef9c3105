"""The small tables that stand beside a task's ranked rows, or in their place."""

from contextlib import suppress

from da3d_bench.errors import Da3dError
from da3d_bench.plugin.registry import registry
from da3d_bench.results.leaderboard.advice import advice_tables
from da3d_bench.results.leaderboard.board import Board, Ranking
from da3d_bench.results.leaderboard.columns import pick, tabulate
from da3d_bench.results.scores import OPEN_SET_METRICS
from da3d_bench.results.table import Table

_OPEN_SET = "OS*: mean recall of known classes. UNK: recall of unknown. HOS: their harmonic mean."


def side_tables(ranking: Ranking) -> list[Table]:
    if ranking.recommendation:
        return advice_tables(ranking.recommendation, ranking.sample.task_info)
    if any(row.values("hos") for row in ranking.rows):
        chosen = pick(ranking, "backbone", "label", *OPEN_SET_METRICS)
        return [tabulate("Open-set scores", ranking.rows, chosen, _OPEN_SET)]
    return []


def published(ranking: Ranking) -> list[Table]:
    """The figures that the task cites, if it is a named task whose plugin is installed."""
    with suppress(Da3dError):
        if not ranking.sample.task_info.arguments:
            table = registry().load("task", ranking.sample.task).published
            return [table] if table else []
    return []


def choice_tables(board: Board) -> list[Table]:
    """The option values behind each row that a selector chose among several sets."""
    rows = [
        [ranking.name, row.group.backbone, row.group.method, ", ".join(map(str, seeds)), options]
        for ranking in board.every_ranking
        for row in ranking.rows
        for options, seeds in row.group.chosen_options.items()
    ]
    header = ["task", "backbone", "method", "seeds", "options"]
    return [Table(f"Options chosen by {board.selector}", header, rows, [], 5)] if rows else []
