"""What `run` prints when it is done."""

from pathlib import Path

from da3d_bench.cli.console import out, say
from da3d_bench.cli.tables import print_table
from da3d_bench.results.record import Record, Scores
from da3d_bench.results.scores import OPEN_SET_METRICS, class_report, metric_value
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
    open_set = OPEN_SET_METRICS if record.task_info.setting == "open" else {}
    metrics = {"balanced_accuracy": "balanced acc.", "accuracy": "accuracy", "macro_f1": "macro F1"}
    metrics |= open_set
    rows = []
    for split, scores in record.metrics.items():
        values = (metric_value(scores, metric) for metric in metrics)
        cells = ["" if value is None else f"{value:.3f}" for value in values]
        scans = str(sum(count[-1] for count in scores.counts)) if scores else ""
        rows.append(
            [split, str(len(record.splits[split])), scans, cells[0] or "unavailable", *cells[1:]]
        )
    return Table("", ["split", "plants", "scans", *metrics.values()], rows)


def _class_table(split: str, scores: Scores, classes: tuple[str, ...]) -> Table:
    rows = [
        [
            row["name"],
            *(f"{row[key]:.3f}" if row["support"] else "" for key in ("precision", "recall", "f1")),
            str(row["support"]),
        ]
        for row in class_report(scores, classes)
    ]
    return Table("", [f"class in {split}", "precision", "recall", "F1", "scans"], rows)
