"""Everything that is said of a row. The terminal, the files and the page each pick from it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from operator import methodcaller
from typing import Any

from da3d_bench.results.leaderboard import wording
from da3d_bench.results.leaderboard.board import Ranking
from da3d_bench.results.leaderboard.groups import BASELINE
from da3d_bench.results.leaderboard.standings import Standing
from da3d_bench.results.leaderboard.wording import percent, share
from da3d_bench.results.scores import ALL_METRICS, LEAF_METRICS, task_metrics
from da3d_bench.results.table import Table

SIDE_METRICS = 2


@dataclass(frozen=True)
class Column:
    heading: str
    value: Callable[[Standing], Any]
    shown: Callable[[Any], str] = str
    """How a value reads. A value of `None` is left blank."""
    is_text: bool = False

    def text(self, row: Standing) -> str:
        return "" if (value := self.value(row)) is None else self.shown(value)


def organ_columns(ranking: Ranking) -> dict[str, Column]:
    """The IoU of each class of a segmentation, and the leaf scores if any row has them."""
    ious = {
        f"iou_{name}": Column(f"{name} IoU", methodcaller("class_iou", number), percent)
        for number, name in enumerate(ranking.sample.task_info.classes)
        if ranking.segments
    }
    return ious | {
        name: Column(heading, methodcaller("mean", name), partial(shown_score, name))
        for name, heading in LEAF_METRICS.items()
        if any(row.values(name) for row in ranking.rows)
    }


def shown_score(metric: str, value: float | None) -> str:
    """In percent, unless it is a number of leaves."""
    if metric == "leaf_count_error" and value is not None:
        return f"{value:.1f}"
    return percent(value)


def side_metrics(ranking: Ranking) -> list[str]:
    """The task's metrics that are shown beside the one that ranks."""
    info = ranking.sample.task_info
    others = [name for name in task_metrics(info) if name != info.metric]
    return list(organ_columns(ranking)) or others[:SIDE_METRICS]


def columns(ranking: Ranking, baseline: str = BASELINE) -> dict[str, Column]:
    """By their names in the CSV and in the page's data. Scores run from 0 to 1."""
    metric = ranking.sample.task_info.metric

    def mean(heading: str, name: str, split: str = "target_test") -> Column:
        return Column(heading, lambda row: row.mean(name, split), percent)

    return {
        "place": Column("#", wording.rank, is_text=True),
        "rank": Column("rank", lambda row: row.rank),
        "near_best": Column("near the best", lambda row: row.near_best),
        "backbone": Column("backbone", lambda row: row.group.backbone, is_text=True),
        "method": Column("method", lambda row: row.group.method, is_text=True),
        "options": Column("options", lambda row: row.group.options, is_text=True),
        "label": Column("method", lambda row: wording.label(row.group), is_text=True),
        "flagged_label": Column("method", wording.flagged_label, is_text=True),
        "reference": Column("reference", lambda row: row.group.reference),
        "uses_plant_ids": Column("uses plant ids", lambda row: row.group.uses_plant_ids),
        "seeds": Column("seeds", lambda row: len(row.group.counted)),
        "seeds_of": Column("seeds", lambda row: wording.seeds(row.group)),
        "collapsed": Column("collapsed", lambda row: len(row.collapsed)),
        "failed": Column("failed", lambda row: len(row.group.failed)),
        "score": Column(ALL_METRICS[metric], lambda row: row.score, percent),
        "low": Column("low", lambda row: row.interval and row.interval[0], percent),
        "high": Column("high", lambda row: row.interval and row.interval[1], percent),
        "interval": Column("95% interval", wording.interval),
        **{name: mean(heading, name) for name, heading in ALL_METRICS.items()},
        **organ_columns(ranking),
        **{split: mean(f"on {split}", metric, split) for split in ("target_train", "source_val")},
        "oracle": Column("oracle (test labels)", lambda row: row.oracle, percent),
        "gain": Column("gain", lambda row: row.gains.get(baseline), wording.gain),
        "against": Column("against", lambda row: baseline, is_text=True),
        "p": Column("p, t test", lambda row: row.gains[baseline].p_t, wording.p_value),
        "harm": Column("harm", lambda row: row.gains.get(baseline), wording.harm),
        "verdict": Column("verdict", wording.verdict, is_text=True),
        "gap_closed": Column(
            "gap closed", lambda row: row.gap_closed if baseline == BASELINE else None, share
        ),
    }


def tabulate(title: str, rows: Iterable[Standing], chosen: list[Column], *notes: str) -> Table:
    texts = [position for position, column in enumerate(chosen) if column.is_text]
    leading = sum(count == position for count, position in enumerate(texts))
    header = [column.heading for column in chosen]
    body = [[column.text(row) for column in chosen] for row in rows]
    return Table(title, header, body, list(notes), leading, more_text=tuple(texts[leading:]))


def pick(ranking: Ranking, *names: str, baseline: str = BASELINE) -> list[Column]:
    return list(map(columns(ranking, baseline).__getitem__, names))
