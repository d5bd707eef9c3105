"""What `sweep` prints at its end, and for `--dry-run`."""

import click
from msgspec import structs

from da3d_bench.cli.console import err, note, out, print_json
from da3d_bench.cli.sweep_view import duration, failure
from da3d_bench.cli.tables import print_table
from da3d_bench.escaping import printable
from da3d_bench.results.leaderboard.board import build_board, chosen_options
from da3d_bench.results.rescoring import rescored
from da3d_bench.results.table import Table
from da3d_bench.sweeps.result import Sweep

FAILURES_LISTED = 20
JOB_COLUMNS = ("state", "task", "backbone", "method", "seed", "id", "options")


def print_results(sweep: Sweep, as_json: bool) -> None:
    runs = sweep.runs
    failed = [job for job in sweep.jobs if job.state == "failed"]
    counts = {"ran": len(runs) - sweep.reused - len(failed), "reused": sweep.reused}
    counts["failed"] = len(failed)
    selector = sweep.selector if len(failed) < len(runs) else None
    if as_json:
        records = [structs.asdict(run.record) | {"run_dir": str(run.run_dir)} for run in runs]
        chosen = chosen_options(build_board(rescored(runs, selector), selector)) if selector else []
        print_json({**counts, "skipped": sweep.skipped, "chosen": chosen, "runs": records})
    elif runs:
        from da3d_bench.cli.board import print_leaderboard

        print_leaderboard(rescored(runs, selector), selector)
        out.print()
    _note_skipped(sweep)
    for job in failed[:FAILURES_LISTED]:
        err.print(failure(job), style="red", soft_wrap=True)
    tally = ", ".join(f"{count:,} {word}" for word, count in counts.items())
    advice = " The same command retries the failed jobs alone." if failed else ""
    summary = printable(f"{tally}. The runs are in {sweep.out}.{advice}")
    (err if as_json else out).print(summary, soft_wrap=True)


def print_plan(sweep: Sweep, as_json: bool) -> None:
    rows: list[tuple[object, ...]] = [
        (job.state, plan.task, plan.backbone, plan.method, plan.seed, plan.id, job.label)
        for job in sweep.jobs
        for plan in [job.plan]
    ]
    rows += [("no data", *names, None, label) for *names, label in sweep.without_data]
    resources = sweep.resources
    if as_json:
        jobs = [dict(zip(JOB_COLUMNS, row, strict=True)) for row in rows]
        used = {key: getattr(resources, key) for key in ("device", "workers", "threads")}
        print_json({"jobs": jobs, "skipped": sweep.skipped, "seconds": sweep.estimate, **used})
        return
    if rows:
        texts = [["-" if value is None else str(value) for value in row] for row in rows]
        print_table(Table("", list(JOB_COLUMNS), texts, text_columns=len(JOB_COLUMNS)))
    _note_skipped(sweep)
    tally = ", ".join(f"{n:,} {state}" for state, n in ({"done": 0} | dict(sweep.states)).items())
    where = "one job at a time" if resources.scheduler else f"--jobs {resources.workers}"
    time = f"about {duration(sweep.estimate)}" if sweep.estimate else "none"
    if sweep.estimate is None:
        time = "unknown until each backbone has a finished run"
    click.echo(
        f"\nJobs: {len(rows):,} ({tally}). Estimated time: {time}, "
        f"with {where} --threads {resources.threads} --device {resources.device}."
    )


def _note_skipped(sweep: Sweep) -> None:
    for reason in sweep.skipped:
        note(printable(f"Skipped: {reason}"))
