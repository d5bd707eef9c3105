"""Which tasks and rows an answer rests on. No score has a say in that."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from da3d_bench.results.leaderboard import wording
from da3d_bench.results.leaderboard.averages import Tasks, average_rows
from da3d_bench.results.leaderboard.board import Ranking
from da3d_bench.results.leaderboard.groups import BASELINE, grouped
from da3d_bench.results.leaderboard.standings import Standing, add_ranks


@dataclass(frozen=True)
class Evidence:
    rankings: list[Ranking]
    lines: dict[Standing, Sequence[Standing]]
    """Each row of the tasks' average, best first, with its row in each of them."""

    @property
    def ranked(self) -> list[Standing]:
        return [row for row in self.lines if row.rank]

    def baseline(self, row: Standing) -> Standing | None:
        alike = (other for other in self.lines if other.group.terms == row.group.terms)
        return next((other for other in alike if other.group.method == BASELINE), None)

    def seconds(self, row: Standing) -> float | None:
        times = [own.group.seconds for own in self.lines[row]]
        return fmean(filter(None, times)) if all(times) else None

    def machines(self, *rows: Standing) -> set[str]:
        return {name for row in rows for own in self.lines[row] for name in own.group.machines}


def widest_evidence(rankings: list[Ranking]) -> Evidence:
    """Of the sets of tasks that can be averaged, the one that holds the most comparisons.

    Development tasks count only where no other task compares two rows.
    """
    ranked = [ranking for ranking in rankings if any(row.rank for row in ranking.rows)]
    alike = grouped(ranked, lambda r: (r.footing, r.sample.task_info.development)).values()
    if not alike:
        return Evidence(rankings, {})
    _, chosen, lines = max(map(_fullest, alike), key=lambda found: found[0])
    if chosen[1:]:
        tasks = Tasks(chosen, lines)
        rows = average_rows(tasks, lines)
        add_ranks(rows, tasks)
    else:
        rows = [line[0] for line in lines]
    pairs = sorted(zip(rows, lines, strict=True), key=lambda pair: -round(pair[0].score or 0, 6))
    return Evidence(chosen, dict(pairs))


def _fullest(
    rankings: list[Ranking],
) -> tuple[tuple[int, ...], list[Ranking], list[Sequence[Standing]]]:
    """Its size, its tasks, and the rows that have complete rounds of one code on all of them."""
    by_line: dict[tuple, dict[Ranking, Standing]] = {}
    for ranking in rankings:
        for row in ranking.rows:
            if (group := row.group).backbone and group.rounds:
                key = group.backbone, wording.label(group), group.runs[0].record.code
                by_line.setdefault(key, {})[ranking] = row
    ranked = [{task: row for task, row in line.items() if row.rank} for line in by_line.values()]
    ran = Counter(frozenset(line) for line in ranked)
    compared = Counter(
        frozenset(task for task, row in line.items() if BASELINE in row.gains) for line in ranked
    )

    def size(tasks: frozenset[Ranking]) -> tuple[int, ...]:
        gains, rows = (sum(n for own, n in of.items() if tasks <= own) for of in (compared, ran))
        reported = not rankings[0].sample.task_info.development
        return rows > 1, reported, gains * len(tasks), (rows - 1) * len(tasks), len(tasks)

    fullest = max(filter(None, [*compared, *ran]), key=size)
    chosen = [ranking for ranking in rankings if ranking in fullest]
    complete = (line for line in by_line.values() if fullest <= line.keys())
    return size(fullest), chosen, [[line[ranking] for ranking in chosen] for line in complete]
