"""A report's words and tables: of each run, and of how two differ."""

import shlex
from collections.abc import Sequence
from typing import Any

from msgspec import structs

from da3d_bench.plugin.registry import registry
from da3d_bench.results.leaderboard import wording
from da3d_bench.results.leaderboard.board import Ranking
from da3d_bench.results.leaderboard.columns import shown_score
from da3d_bench.results.leaderboard.groups import describe_options
from da3d_bench.results.record import Record, Scores
from da3d_bench.results.report.analysis import ReportedRun
from da3d_bench.results.scores import (
    class_iou,
    class_report,
    leaf_metrics,
    metric_value,
    task_metrics,
)


def summary(run: ReportedRun) -> dict[str, Any]:
    record = run.record
    ranking = Ranking(record, [])
    scored = {split: scores for split, scores in reversed(record.metrics.items()) if scores}
    possible_notes = (
        ""
        if run.labelled
        else "The target has no labels, so nothing here measures accuracy on it.",
        "A reference run: it was trained on target labels." * record.reads_target_labels,
        f"The method uses {record.task_info.specimen} ids." * record.uses_plant_ids,
    )
    return {
        "record": record,
        "options": record.variant or describe_options(record),
        "caveats": ranking.caveats,
        "budget": ranking.budget,
        "notes": [*filter(None, possible_notes), *record.notes],
        "splits": list(scored),
        "scores": {
            name: [shown_score(metric, metric_value(s, metric)) for s in scored.values()]
            for metric, name in _metrics(record).items()
        },
        "class_headings": [*["IoU"] * run.segments, "precision", "recall", "F1", run.rows],
        "classes": {split: _class_rows(run, scores) for split, scores in scored.items()},
        "command": _command(record) if record.config.holdout else "",
    }


def comparison(first: Record, second: Record) -> dict[str, Any]:
    """The settings in which two runs differ, a tag that tells each, and their scores' gaps."""
    ours, theirs = _settings(first), _settings(second)
    # Two methods, or two backbones, have options of their own, which cannot be compared.
    differing = {k: (v, theirs[k]) for k, v in ours.items() if theirs.get(k, v) != v}
    telling = "" if "method" in differing else next(iter(differing), "")
    unequal = [name for name in ("task", "data", "budget", "seed") if name in differing]
    notes = [f"These runs are not on equal terms. They differ in: {', '.join(unequal)}."]
    splits = [s for s in reversed(first.metrics) if first.metrics[s] and second.metrics.get(s)]
    return {
        "tags": [
            own["method"] + (f", {telling} {own[telling]}" if telling else "")
            for own in (ours, theirs)
        ],
        "notes": [
            *notes * bool(unequal),
            "Two runs cannot show that a method is better. The leaderboard's tests can.",
        ],
        "settings": differing,
        "splits": splits,
        "gaps": {
            name: [_gap(metric, first.metrics[s], second.metrics[s]) for s in splits]
            for metric, name in _metrics(first).items()
        },
    }


def _metrics(record: Record) -> dict[str, str]:
    return task_metrics(record.task_info) | leaf_metrics(record)


def _settings(record: Record) -> dict[str, Any]:
    config = record.config
    owners = {"": config.training, f"{record.method}.": config.method}
    owners[f"{record.backbone}."] = config.backbone
    return {
        **{name: getattr(record, name) for name in ("method", "backbone", "task", "seed")},
        "budget": Ranking(record, []).budget,
        **{owner + k: value for owner, options in owners.items() for k, value in options.items()},
        "selector": config.selector,
        "init": config.init or "none",
        "holdout": config.holdout,
        "data": f"{record.data.source[:6]}-{record.data.target[:6]}",
        "run": record.id,
    }


def _gap(metric: str, *both: Scores | None) -> str:
    first, second = (metric_value(scores, metric) for scores in both)
    if first is None or second is None:
        return ""
    return f"{float(shown_score(metric, second)) - float(shown_score(metric, first)):+.1f}"


def _command(record: Record) -> str:
    """A record holds no paths, so each file that the run needs stands in angle brackets."""
    given: Sequence[str] = record.task_info.arguments
    arguments = tuple(
        f"<path to {word}>"
        if flag in ("--source", "--target") and word not in registry().names("dataset")
        else word
        for flag, word in zip(["", *given], given, strict=False)
    )
    used = [("method", name) for name in record.method.split("+")]
    used += [("backbone", record.backbone), *[("task", record.task)] * (not given)]
    used += [("selector", record.config.selector)] * (record.config.selector != "last")
    words = ["--seed", str(record.seed)]
    for kind, name in used:
        if name not in registry().names(kind):
            words += ["--plugin", f"<file that defines {name}>"]
    info = structs.replace(record.task_info, arguments=arguments)
    return f"{wording.command(structs.replace(record, task_info=info))} {shlex.join(words)}"


def _class_rows(run: ReportedRun, scores: Scores) -> list[list[str]]:
    """A class that the split lacks has no ratios, though predicting it all the same has an IoU."""
    return [
        [
            row["name"],
            *[wording.percent(class_iou(scores, number))] * run.segments,
            *(
                wording.percent(ratio if row["support"] else None)
                for ratio in (row["precision"], row["recall"], row["f1"])
            ),
            f"{row['support']:,}",
        ]
        for number, row in enumerate(class_report(scores, run.record.task_info.classes))
    ]
