"""What `run` prints when it is done."""

from pathlib import Path

from da3d_bench.cli.console import out, say
from da3d_bench.cli.tables import print_table
from da3d_bench.results.record import Record, Scores
from da3d_bench.results.scores import class_report, leaf_metrics, metric_value, task_metrics
from da3d_bench.results.table import Table


def print_summary(record: Record, run_dir: Path) -> None:
    config, info = record.config, record.task_info
    caveat = f" ({info.caveat})" if info.caveat else ""
    say(f"{record.method} with {record.backbone} on {record.task}{caveat}", style="bold")
    say(
        f"Seed {record.seed}, {config.budget} budget: {config.steps:,} steps, "
        f"{config.points:,} points, {config.batch_size} clouds per domain"
    )
    if record.reads_target_labels:
        say("A reference row: it was trained on target labels.")
    if not config.holdout:
        say("Trained on all the data, for deployment. It never enters a leaderboard.")
    if config.selector != "last":
        say(f"Checkpoint: step {record.reported_step:,}, chosen by {config.selector}")
    splits = _splits_table(record)
    print_table(splits, lambda row, _: "bold" * (splits.rows[row][0] == "target_test"))
    for split in ("target_test", "target_train", "source_val"):
        if scores := record.metrics[split]:
            print_table(_class_table(split, scores, info.classes))
            break
    out.print()
    if record.metrics["target_train"] is None:
        say("The target has no labels, so its scores are unavailable.")
        say(f"Predictions: {run_dir / 'predictions.csv'}")
    if timing := record.timing:
        say(
            f"Took {timing.total:.1f} s: {timing.steps / timing.total:.0%} in training steps, "
            f"{timing.evaluation / timing.total:.0%} in evaluation."
        )
    say(f"Saved in {run_dir}")


def _splits_table(record: Record) -> Table:
    metrics = task_metrics(record.task_info) | leaf_metrics(record)
    shown = [name for name in metrics if name != "macro_precision"]
    rows = []
    for split, scores in record.metrics.items():
        first, *others = (_figure(metric_value(scores, metric)) for metric in shown)
        scans = str(sum(row[-1] for row in scores.plant_iou or scores.counts)) if scores else ""
        rows.append([split, str(len(record.splits[split])), scans, first or "unavailable", *others])
    counts = [f"{record.task_info.specimen}s", "scans"]
    return Table("", ["split", *counts, *(metrics[name] for name in shown)], rows)


def _class_table(split: str, scores: Scores, classes: tuple[str, ...]) -> Table:
    ious = list(map(_figure, scores.class_iou))
    rows = [
        [
            row["name"],
            *ious[at : at + 1],
            *(
                _figure(row[key] if row["support"] else None)
                for key in ("precision", "recall", "f1")
            ),
            f"{row['support']:,}",
        ]
        for at, row in enumerate(class_report(scores, classes))
    ]
    figures = [*["IoU"] * bool(ious), "precision", "recall", "F1", "points" if ious else "scans"]
    return Table("", [f"class in {split}", *figures], rows)


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"
