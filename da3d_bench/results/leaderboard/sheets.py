"""Small tables of plain text, which the terminal, Markdown and the page each draw in their way."""

from dataclasses import dataclass, field

from da3d_bench.plugin.task import MAIN_TASK
from da3d_bench.results.leaderboard import wording
from da3d_bench.results.leaderboard.board import Board, Table
from da3d_bench.results.leaderboard.cells import describe_options
from da3d_bench.results.scores import METRICS, OPEN_SET_METRICS, UNKNOWN, metric_value
from da3d_bench.results.unlabelled import AGREEMENT, Candidate, Recommendation


@dataclass(frozen=True)
class Sheet:
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)
    text_columns: int = 1
    """The columns after these hold numbers."""
    sections: dict[int, str] = field(default_factory=dict)
    """A heading that stands before the row at each position."""
    reported: bool = False
    """Whether its figures were measured by others."""


TABLE_3 = Sheet(
    "Reported in the paper, not measured here",
    ["Table 3 of Fatima et al. (2025)", "accuracy", "macro F1", "maize recall", "tomato recall"],
    [
        ["PointNet, source only", "36.9", "27", "100", "0"],
        ["PointNet + DANN", "73.9", "69", "46", "90"],
        ["PointNet + DeepCORAL", "36.9", "27", "100", "0"],
        ['PointNet + "our method"', "66.7", "57", "27", "90"],
        ["DGCNN, source only", "88.3", "87", "76", "96"],
        ["DGCNN + DeepCORAL", "93.7", "93", "85", "99"],
        ['"Our proposed model"', "94.0", "92", "91", "100"],
    ],
    [
        "From Scientific Reports 15:41995. These are not comparable with the measured rows: each "
        'is one run with no interval, in plain accuracy, under the heading "Best Target Acc".',
        "The abstract's 97% comes from a validation set that the text calls source-domain. We "
        "infer that it, and probably the last row, are source scores, so that the comparable "
        "figure for the paper's method is 66.7%. Its sample counts, sensors and institutions "
        "disagree with the datasets' own papers.",
    ],
    reported=True,
)
NOT_RUN = (
    f"No record here is of this task. To measure it, run `da3d-bench sweep --task {MAIN_TASK}`."
)


def lacks_paper_task(board: Board) -> bool:
    """Whether the paper's table stands alone. A board of users' folders has no use for it."""
    named = {t.sample.task for t in board.tables if not t.sample.task_info.arguments}
    return bool(named) and MAIN_TASK not in named


def side_sheets(table: Table) -> list[Sheet]:
    """Whatever stands beside, or in place of, a task's ranked rows."""
    sheets = []
    if table.recommendation:
        sheets += _unlabelled(table.recommendation, table.sample.task_info.classes)
    if table.rows and table.sample.task_info.setting == "open":
        sheets.append(_open_set(table))
    if table.sample.task == MAIN_TASK:
        sheets.append(TABLE_3)
    return sheets


def regret_sheets(table: Table) -> list[Sheet]:
    if len(table.regrets) < 2:
        return []
    header = ["selector", "runs", "mean regret", "worst"]
    rows = [
        [r.selector, f"{r.runs:,}", *map(wording.percent, (r.mean, r.worst, r.with_options))]
        for r in table.regrets
    ]
    if any(row[-1] for row in rows):
        header.append("choosing options too")
    note = "Points lost against the oracle, which picks the best checkpoint with the test labels."
    return [Sheet("Which selector to trust", header, [row[: len(header)] for row in rows], [note])]


def run_label(candidate: Candidate) -> str:
    record = candidate.run.record
    options = record.variant or describe_options(record)
    method = f"{record.method} [{options}]" if options else record.method
    return f"{method} on {record.backbone}, seed {record.seed}"


def _open_set(table: Table) -> Sheet:
    rows = [
        [row.cell.backbone, wording.label(row.cell)]
        + [wording.percent(row.mean(metric)) for metric in OPEN_SET_METRICS]
        for row in table.rows
    ]
    note = "OS*: mean recall of known classes. UNK: recall of unknown. HOS: their harmonic mean."
    return Sheet(
        "Open-set scores", ["backbone", "method", *OPEN_SET_METRICS.values()], rows, [note], 2
    )


def _unlabelled(recommendation: Recommendation, classes: tuple[str, ...]) -> list[Sheet]:
    candidates, best = recommendation.candidates, recommendation.best
    if best is None:
        return []
    outcomes = [*classes, UNKNOWN][: max(len(candidate.shares) for candidate in candidates)]
    selectors = sorted({name for c in candidates for name in c.scores} - {AGREEMENT})
    metric = best.run.record.task_info.metric
    labelled = best.run.record.metrics.get("target_train") is not None
    shares, scores = [], []
    for place, candidate in enumerate(candidates, 1):
        name = run_label(candidate) + (" (collapsed)" if candidate.collapsed else "")
        padded = [*candidate.shares, *[None] * (len(outcomes) - len(candidate.shares))]
        values = [*padded, candidate.scores.get(AGREEMENT)]
        if labelled:
            values.append(metric_value(candidate.run.record.metrics.get("target_train"), metric))
        shares.append([str(place), name, *map(wording.percent, values)])
        found = (candidate.scores.get(selector) for selector in selectors)
        scores.append([str(place), *("" if score is None else f"{score:z.3f}" for score in found)])
    header = ["#", "run", *outcomes, AGREEMENT, *[f"transductive {METRICS[metric]}"] * labelled]
    notes = [
        "Each class's share of the target (%), and how often other runs give a scan the same class."
    ]
    advice = [
        f"Recommended, unverified: {run_label(best)} (run {best.run.record.id}), by mean rank over "
        f"{', '.join(recommendation.criteria) or 'nothing: no selector scored these runs'}. "
        "No held-out labels back this choice, so check a few of its predictions."
    ]
    if best.collapsed:
        advice.append("Every run gives nearly all scans one class. Trust none unless that is true.")
    if not selectors:
        return [Sheet("Predictions", header, shares, notes + advice, 2)]
    return [
        Sheet("Predictions", header, shares, notes, 2),
        Sheet("Selector scores (higher is better)", ["#", *selectors], scores, advice),
    ]
