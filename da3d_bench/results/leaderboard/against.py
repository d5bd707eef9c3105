"""Paired gains of every row against one method, which need not be the baseline."""

from collections.abc import Iterator
from typing import NamedTuple

from da3d_bench.errors import unknown_name
from da3d_bench.results.leaderboard import wording
from da3d_bench.results.leaderboard.board import Board, Ranking
from da3d_bench.results.leaderboard.columns import Column, pick, tabulate
from da3d_bench.results.leaderboard.groups import RunGroup, grouped
from da3d_bench.results.leaderboard.paired import Comparison, paired
from da3d_bench.results.leaderboard.standings import Standing
from da3d_bench.results.leaderboard.verdicts import Gain, tested
from da3d_bench.results.table import Table

_NOTE = (
    "A gain is paired by {specimen}, ± half its 95% interval. Its p is from the t test, with "
    "Holm's correction over a backbone's methods."
)


class Duel(NamedTuple):
    rival: RunGroup
    gain: Gain


def set_rival(board: Board, name: str) -> None:
    groups = [row.group for ranking in board.every_ranking for row in ranking.rows]
    known = {n for group in groups for n in (group.method, *_exact_names(group))}
    if name not in known:
        raise unknown_name("recorded method", name, {group.method for group in groups})
    for ranking in board.every_ranking:
        ranking.against = name


def duels(rows: list[Standing], name: str, plants: Comparison) -> dict[Standing, Duel]:
    """Each row against the named method on equal terms, or all against one `BACKBONE/METHOD`."""
    groups = [row.group for row in rows if row.group.runs]
    # Of a method's rows, the one nearest to its defaults comes last, and so prevails.
    groups.sort(key=lambda group: (-len(group.runs[0].record.overrides), not group.options))
    equal = {g.terms: g for g in groups if name in (g.method, wording.label(g))}
    single = next((g for g in groups if name == _exact_names(g)[1]), None)
    rivals = {
        row: rival
        for row in rows
        if (rival := single or equal.get(row.group.terms))
        and rival is not row.group
        and paired(row.group, rival)
    }
    found: dict[Standing, Duel] = {}
    for family in grouped(rivals, lambda row: (row.group.backbone, row.group.reference)).values():
        gains = tested(plants.differences([(row.group, rivals[row]) for row in family]))
        found |= {row: Duel(rivals[row], gain) for row, gain in zip(family, gains, strict=True)}
    return found


def duel_columns(found: dict[Standing, Duel], name: str) -> list[Column]:
    gain = {row: duel.gain for row, duel in found.items()}.get
    return [
        Column(f"against {name}", gain, wording.gain),
        Column("p", gain, lambda gain: wording.p_value(gain.p_t)),
    ]


def against_tables(board: Board, name: str) -> Iterator[Table]:
    """One for each task in which something can be compared with the method."""
    for ranking in board.rankings:
        if ranking.plants and (found := duels(ranking.rows, name, ranking.plants)):
            yield _table(ranking, name, found, wording.terms(ranking, board))


def _table(ranking: Ranking, name: str, found: dict[Standing, Duel], terms: str) -> Table:
    chosen = pick(ranking, "backbone", "flagged_label", "seeds_of", "score")
    notes = [terms, _NOTE.format(specimen=ranking.sample.task_info.specimen)]
    labels = {wording.label(duel.rival) for duel in found.values()}
    if varied := sorted(label for label in labels if not name.endswith(label)):
        notes.append(f"{name} stands for {' or '.join(varied)}.")
    title = f"Against {name} on {ranking.title}"
    return tabulate(title, ranking.rows, chosen + duel_columns(found, name), *notes)


def _exact_names(group: RunGroup) -> tuple[str, str]:
    """Its label, and that with its backbone. A row without a network needs no backbone."""
    label = wording.label(group)
    return label, f"{group.backbone}/{label}" if group.backbone else label
