"""The tables and the advice that take the place of a ranking where the target has no labels."""

from da3d_bench.results.leaderboard import wording
from da3d_bench.results.leaderboard.groups import BASELINE, describe_options
from da3d_bench.results.record import TaskInfo
from da3d_bench.results.scores import ALL_METRICS, metric_value
from da3d_bench.results.table import Table
from da3d_bench.results.unlabelled import Candidate, Recommendation, answers_of


def advice_tables(recommendation: Recommendation, info: TaskInfo) -> list[Table]:
    candidates, answers = recommendation.candidates, answers_of(info)
    if not candidates:
        return []
    segments = info.objective == "segmentation"
    selectors = sorted({name for candidate in candidates for name in candidate.scores})
    labelled = candidates[0].run.record.metrics.get("target_train") is not None
    shares, scores = [], []
    for place, candidate in enumerate(candidates, 1):
        padded = [*candidate.shares, *[None] * len(answers)][: len(answers)]
        row = [str(place), _label(candidate), *map(wording.percent, padded)]
        if candidate is recommendation.baseline:
            row += ["", "", "baseline"]
        elif change := candidate.change:
            changed = wording.percent(change.changed) if segments else f"{change.changed:,}"
            row += [changed, f"{100 * change.evidence:+z.1f}", change.outlook]
        else:
            row += [""] * 3
        score = metric_value(candidate.run.record.metrics.get("target_train"), info.metric)
        shares.append(row + [wording.percent(score)] * labelled)
        found = (candidate.scores.get(selector) for selector in selectors)
        scores.append([str(place), *("" if score is None else f"{score:z.3f}" for score in found)])
    header = ["#", "run", *answers, "changed", "evidence", "looks"]
    header += [f"transductive {ALL_METRICS[info.metric]}"] * labelled
    rows = "points (%)" if segments else "scans"
    note = (
        f"Each class's share of the target (%), the {rows} whose label differs from the "
        "baseline's, and the evidence for those changes, from −100 to 100."
    )
    tables = [Table("Selector scores (higher is better)", ["#", *selectors], scores)]
    return [Table("Predictions", header, shares, [note], 2), *tables * bool(selectors)]


def advice_lines(recommendation: Recommendation, info: TaskInfo) -> list[dict[str, object]]:
    """Each run's values for the CSV, best first."""
    return [
        {
            "backbone": record.backbone,
            "method": record.method,
            "options": record.variant or describe_options(record),
            "rank": None,
            "near_best": None,
            "seed": record.seed,
            "run": record.id,
            "recommended": candidate is recommendation.best,
            **{n: getattr(candidate.change, n, None) for n in ("changed", "evidence", "outlook")},
            **{f"share_{n}": s for n, s in zip(answers_of(info), candidate.shares, strict=False)},
        }
        for candidate in recommendation.candidates
        for record in [candidate.run.record]
    ]


def _label(candidate: Candidate) -> str:
    record = candidate.run.record
    options = record.variant or describe_options(record)
    method = f"{record.method} [{options}]" if options else record.method
    return f"{method} on {record.backbone}, seed {record.seed}"


def advice_sentences(recommendation: Recommendation, segments: bool) -> list[str]:
    """The first says what to use."""
    best, baseline = recommendation.best, recommendation.baseline
    if best is None:
        return [
            f"No model is recommended: there is no {BASELINE} run to judge these against.",
            f"Adapting can do harm, so repeat the sweep with --method {BASELINE} added.",
        ]
    name = f"{_label(best)} (run {best.run.record.id})"
    if best.run.record.method != BASELINE:
        advice = [
            f"Recommended, unverified: {name}.",
            "The evidence favours the labels it changed.",
        ]
    else:
        advice = [
            f"Recommended, unverified: do not adapt, and use {name}.",
            "No adapted run has clear evidence for its changes.",
        ]
    if best.change and best.change.lost:
        advice.append(f"It gives no point to {' or '.join(best.change.lost)}, so do not trust it.")
    changes = [(c, c.change) for c in recommendation.candidates if c.change and c.change.disputed]
    if changes and baseline:
        rival, change = changes[0]
        pair = " and ".join(f"#{recommendation.candidates.index(c) + 1}" for c in (baseline, rival))
        how = "compare them with `predict --out` on" if segments else "label"
        advice.append(f"To choose between {pair}, {how} these scans: {', '.join(change.disputed)}.")
        if not segments:
            advice.append(
                "List them in a CSV file with the columns `file` and `label`, and give both runs' "
                f"folders to `labels estimate`. That of {_label(rival)} ends in "
                f"{rival.run.record.id}."
            )
    return advice
