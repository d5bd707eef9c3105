"""The small tables that stand beside a task's ranked rows, or in their place."""

from contextlib import suppress

from da3d_bench.errors import Da3dError
from da3d_bench.plugin.registry import registry
from da3d_bench.results.leaderboard import wording
from da3d_bench.results.leaderboard.board import Board, Ranking
from da3d_bench.results.leaderboard.columns import pick, tabulate
from da3d_bench.results.leaderboard.groups import describe_options
from da3d_bench.results.scores import ALL_METRICS, OPEN_SET_METRICS, UNKNOWN, metric_value
from da3d_bench.results.table import Table
from da3d_bench.results.unlabelled import AGREEMENT, Candidate, Recommendation

_OPEN_SET = "OS*: mean recall of known classes. UNK: recall of unknown. HOS: their harmonic mean."


def side_tables(ranking: Ranking) -> list[Table]:
    if ranking.recommendation:
        return _unlabelled(ranking.recommendation, ranking)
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


def run_label(candidate: Candidate) -> str:
    record = candidate.run.record
    options = record.variant or describe_options(record)
    method = f"{record.method} [{options}]" if options else record.method
    return f"{method} on {record.backbone}, seed {record.seed}"


def _unlabelled(recommendation: Recommendation, ranking: Ranking) -> list[Table]:
    candidates, best = recommendation.candidates, recommendation.best
    if best is None:
        return []
    classes, row = ranking.sample.task_info.classes, "point" if ranking.segments else "scan"
    answers = [*classes, UNKNOWN][: max(len(candidate.shares) for candidate in candidates)]
    selectors = sorted({name for c in candidates for name in c.scores} - {AGREEMENT})
    metric = best.run.record.task_info.metric
    labelled = best.run.record.metrics.get("target_train") is not None
    shares, scores = [], []
    for place, candidate in enumerate(candidates, 1):
        name = run_label(candidate) + (" (collapsed)" if candidate.collapsed else "")
        padded = [*candidate.shares, *[None] * (len(answers) - len(candidate.shares))]
        values = [*padded, candidate.scores.get(AGREEMENT)]
        if labelled:
            values.append(metric_value(candidate.run.record.metrics.get("target_train"), metric))
        shares.append([str(place), name, *map(wording.percent, values)])
        found = (candidate.scores.get(selector) for selector in selectors)
        scores.append([str(place), *("" if score is None else f"{score:z.3f}" for score in found)])
    header = ["#", "run", *answers, AGREEMENT, *[f"transductive {ALL_METRICS[metric]}"] * labelled]
    notes = [
        f"Each class's share of the target (%), and how often other runs give a {row} the same "
        "class."
    ]
    advice = [
        f"Recommended, unverified: {run_label(best)} (run {best.run.record.id}), by mean rank over "
        f"{', '.join(recommendation.criteria) or 'nothing: no selector scored these runs'}. "
        "No held-out labels back this choice, so check a few of its predictions."
    ]
    if best.collapsed:
        fault = "leaves out an organ" if ranking.segments else "gives nearly all scans one class"
        advice.append(f"Every run {fault}. Trust none unless that is true.")
    if not selectors:
        return [Table("Predictions", header, shares, notes + advice, 2)]
    return [
        Table("Predictions", header, shares, notes, 2),
        Table("Selector scores (higher is better)", ["#", *selectors], scores, advice),
    ]
