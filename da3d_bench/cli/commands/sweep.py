import signal
import sys
from contextlib import redirect_stdout
from typing import Any

import click

from da3d_bench.cli import options


def _stop(number: int, _: object) -> None:
    raise KeyboardInterrupt(number)


@options.command("sweep")
@click.argument("suite", required=False)
@click.option(
    "--task", "tasks", multiple=True, help="A task to run. Repeatable.  [default: as for `run`]"
)
@click.option(
    "--method", "methods", multiple=True, help="A method to run. Repeatable.  [default: all]"
)
@click.option(
    "--backbone", "backbones", multiple=True, help="A backbone to run. Repeatable.  [default: all]"
)
@click.option("--seeds", type=int, metavar="N", help="Run the seeds 0 to N-1.  [default: 3]")
@click.option("--trials", type=int, metavar="N", help="Draw N sets of options for each method.")
@click.option("--selector", help="Choose checkpoints and options by this selector, without labels.")
@options.data_options
@options.budget_options
@click.option("--init", metavar="WEIGHTS", help="Start from this model's or run's backbone.")
@click.option(
    "--jobs",
    type=int,
    metavar="N",
    help="Jobs at once. 0 runs them in this process.  [default: one for each GPU or core]",
)
@click.option(
    "--threads", type=int, metavar="N", help="Threads of each job.  [default: a share of the cores]"
)
@click.option("--shard", metavar="I/N", help="Run only the I-th of N equal parts.")
@click.option("--scheduler", metavar="ADDRESS", help="Send the jobs to this Dask scheduler.")
@click.option(
    "--retry/--no-retry", default=True, show_default=True, help="Run failed jobs once more."
)
@click.option("--dry-run", is_flag=True, help="List the jobs and estimate their time.")
@click.option("--logger", "loggers", multiple=True, help="Also send the curves to this logger.")
@options.plugin_option
@options.out_option
@options.device_option
@options.json_option
@click.pass_context
def command(context: click.Context, as_json: bool, **arguments: Any) -> None:
    """Run every combination, or a suite, and print the leaderboard.

    SUITE is a TOML file, or one of: paper, ablation, real, pointda, smoke. Finished runs are
    reused, so the same command goes on after any interruption. It exits with 1 if a run failed.
    """
    from da3d_bench.cli import console, sweep_summary
    from da3d_bench.cli.sweep_view import live_view
    from da3d_bench.sweeps.api import sweep

    before = signal.signal(signal.SIGTERM, _stop)
    try:
        with redirect_stdout(sys.stderr), live_view() as view:
            result = sweep(
                **arguments, progress=view.progress, watch=view.watch, notify=console.note
            )
    except KeyboardInterrupt as stop:
        console.note("Stopped. Finished runs are kept, and the same command goes on from here.")
        context.exit(128 + (stop.args[0] if stop.args else signal.SIGINT))
    finally:
        signal.signal(signal.SIGTERM, before)
    if arguments["dry_run"]:
        sweep_summary.print_plan(result, as_json)
    else:
        sweep_summary.print_results(result, as_json)
        context.exit(1 if result.failed else 0)
