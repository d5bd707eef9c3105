"""Each group's score, rank and gains."""

from dataclasses import dataclass, field
from math import isfinite
from statistics import fmean

from da3d_bench.results.leaderboard.groups import (
    BASELINE,
    BASELINES,
    CEILING,
    RunGroup,
    ScoredRun,
    grouped,
)
from da3d_bench.results.leaderboard.paired import Comparison, paired
from da3d_bench.results.leaderboard.plants import Plants
from da3d_bench.results.leaderboard.selection import oracle
from da3d_bench.results.leaderboard.verdicts import Gain, tested
from da3d_bench.results.scores import class_iou, metric_value
from da3d_bench.results.statistics import ALPHA, holm

SMALLEST_GAP = 0.02


@dataclass(eq=False)
class Standing:
    group: RunGroup
    score: float | None = None
    interval: tuple[float, float] | None = None
    rank: int | None = None
    near_best: bool = False
    """The best row, or one that cannot be told from it."""
    starred: bool = False
    """It may be the best row, and most rows may not."""
    gains: dict[str, Gain] = field(default_factory=dict)
    gap_closed: float | None = None
    oracle: float | None = None
    collapsed: list[ScoredRun] = field(default_factory=list)
    confusion: list[list[int]] = field(default_factory=list)

    def values(self, metric: str, split: str = "target_test") -> list[float]:
        found = (metric_value(run.metrics.get(split), metric) for run in self.group.counted)
        return [value for value in found if value is not None]

    def mean(self, metric: str, split: str = "target_test") -> float | None:
        return fmean(values) if (values := self.values(metric, split)) else None

    def class_iou(self, number: int) -> float | None:
        found = (class_iou(run.test, number) for run in self.group.counted)
        return fmean(ious) if (ious := [iou for iou in found if iou is not None]) else None


def score_groups(groups: list[RunGroup]) -> tuple[list[Standing], Plants | None]:
    """The rows in the order that they are shown, and the plants that any of them tested."""
    rows = [Standing(group) for group in groups]
    scored = [row for row in rows if row.group.runs]
    if not scored:
        return rows, None
    plants = Plants([run for group in groups for run in group.runs])
    for row, ends in zip(scored, plants.intervals([row.group for row in scored]), strict=True):
        group = row.group
        row.score = group.score
        row.confusion = plants.confusion(group.counted)
        if isfinite(ends[0]) and group.method != "majority":
            row.interval = ends
        if group.backbone:
            row.oracle = fmean([oracle(run) for run in group.counted])
            row.collapsed = [run for run in group.runs if plants.collapsed(run)]
    for baseline in BASELINES:
        add_gains(scored, baseline, plants)
    add_gaps(scored)
    add_ranks(scored, plants)
    return _in_order(rows), plants


def _by_terms(rows: list[Standing], method: str) -> dict[bytes, Standing]:
    """Cells are sorted by their number of changed options, so the first is nearest the default."""
    return {row.group.terms: row for row in reversed(rows) if row.group.method == method}


def add_gains(rows: list[Standing], baseline: str, plants: Comparison) -> None:
    bases = _by_terms(rows, baseline)
    compared = {
        row: (row.group, base.group)
        for row in rows
        if (base := bases.get(row.group.terms))
        and base is not row
        and (baseline == BASELINE or row.group.method != BASELINE)
        and paired(row.group, base.group)
    }
    results = zip(compared, plants.differences(list(compared.values())), strict=True)
    # Holm's family is the methods on one backbone. A reference row is no contender.
    for family in grouped(results, lambda r: (r[0].group.backbone, r[0].group.reference)).values():
        gains = tested([difference for _, difference in family])
        for (row, _), gain in zip(family, gains, strict=True):
            row.gains[baseline] = gain


def add_gaps(rows: list[Standing]) -> None:
    ceilings = _by_terms(rows, CEILING)
    for row in rows:
        ceiling, gain = ceilings.get(row.group.terms), row.gains.get(BASELINE)
        gap = ceiling.gains.get(BASELINE) if ceiling and ceiling is not row else None
        if gain and gap and gap.mean >= SMALLEST_GAP:
            row.gap_closed = gain.mean / gap.mean


def add_ranks(rows: list[Standing], plants: Comparison) -> None:
    ranked = sorted(
        (row for row in rows if row.group.rounds and not row.group.reference), key=_worse
    )
    if not ranked:
        return
    for place, row in enumerate(ranked):
        tied = place and _worse(row) == _worse(ranked[place - 1])
        row.rank = ranked[place - 1].rank if tied else place + 1
    best = ranked[0]
    best.near_best = True
    rivals = [row for row in ranked[1:] if paired(best.group, row.group)]
    differences = plants.differences([(best.group, row.group) for row in rivals])
    adjusted = holm([difference.p_value for difference in differences])
    for row, difference, p in zip(rivals, differences, adjusted, strict=True):
        row.near_best = not (p < ALPHA and difference.mean > 0)
    # A method and its own baseline have been tested already, and the two answers must agree.
    base = _by_terms(rows, BASELINE).get(best.group.terms)
    for row in rivals:
        gain = (best if row is base else row).gains.get(BASELINE)
        if gain and row.group.terms == best.group.terms and (row is base or best is base):
            row.near_best = gain.verdict != ("helps" if row is base else "harms")
    # A star on most rows would say nothing.
    for row in (possible := contenders(ranked)):
        row.starred = 2 * len(possible) <= len(ranked)


def contenders(ranked: list[Standing]) -> list[Standing]:
    """The rows that may be the best: none is shown to be worse than the leader or another row."""
    verdicts = {row: row.gains[BASELINE].verdict for row in ranked if BASELINE in row.gains}
    beaten = {row.group.terms for row, verdict in verdicts.items() if verdict == "helps"}
    return [
        row
        for row in ranked
        if row.near_best
        and verdicts.get(row) != "harms"
        and not (row.group.method == BASELINE and row.group.terms in beaten)
    ]


def _worse(row: Standing) -> float:
    return 1 if row.score is None else -round(row.score, 6)


def _in_order(rows: list[Standing]) -> list[Standing]:
    """By backbone, the leader's first: ranked rows, then unranked ones, then references."""
    rows = sorted(rows, key=lambda row: (row.group.reference, row.rank is None, _worse(row)))
    blocks = grouped(rows, lambda row: row.group.backbone)
    return [row for name in sorted(blocks, key=lambda name: not name) for row in blocks[name]]
