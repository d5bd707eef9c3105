"""What `sweep` prints at its end, and for `--dry-run`."""

from collections import Counter
from typing import Any

import click
from msgspec import structs

from da3d_bench.cli.console import err, note, out, print_json
from da3d_bench.cli.sweep_view import duration, failure
from da3d_bench.escaping import printable
from da3d_bench.results.rescoring import rescored
from da3d_bench.sweeps.jobs import Job
from da3d_bench.sweeps.result import Sweep

FAILURES_LISTED = 20


def print_results(sweep: Sweep, as_json: bool) -> None:
    runs = sweep.runs
    failed = [job for job in sweep.jobs if job.state == "failed"]
    counts = {"ran": len(runs) - sweep.reused - len(failed), "reused": sweep.reused}
    counts["failed"] = len(failed)
    if as_json:
        records = [structs.asdict(run.record) | {"run_dir": str(run.run_dir)} for run in runs]
        print_json({**counts, "skipped": sweep.skipped, "runs": records})
    elif runs:
        from da3d_bench.cli.board import print_leaderboard

        selector = sweep.selector if len(failed) < len(runs) else None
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
    jobs, resources = [_describe(job) for job in sweep.jobs], sweep.resources
    if as_json:
        used = {key: getattr(resources, key) for key in ("device", "workers", "threads")}
        print_json({"jobs": jobs, "skipped": sweep.skipped, "seconds": sweep.estimate, **used})
        return
    if jobs:
        click.echo(_columns(jobs))
    _note_skipped(sweep)
    states = Counter(job.state for job in sweep.jobs)
    tally = ", ".join(f"{n:,} {state}" for state, n in ({"done": 0} | dict(states)).items())
    where = "one job at a time" if resources.scheduler else f"--jobs {resources.workers}"
    time = "unknown" if sweep.estimate is None else f"about {duration(sweep.estimate)}"
    time = "none" if sweep.estimate == 0 else time
    click.echo(
        f"\nJobs: {len(jobs):,} ({tally}). Estimated time: {time}, "
        f"with {where} --threads {resources.threads} --device {resources.device}."
    )


def _describe(job: Job) -> dict[str, Any]:
    plan = job.plan
    return {
        "state": job.state,
        "task": plan.task,
        "backbone": plan.backbone,
        "method": plan.method,
        "seed": plan.seed,
        "id": None if job.state == "no data" else plan.id,
        "options": job.label,
    }


def _columns(jobs: list[dict[str, Any]]) -> str:
    """A plain line for each job, which grep can filter."""
    rows = [list(jobs[0])]
    rows += [["-" if v is None else printable(str(v)) for v in job.values()] for job in jobs]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _note_skipped(sweep: Sweep) -> None:
    for reason in sweep.skipped:
        note(printable(f"Skipped: {reason}"))
