from typing import Any

import click

from da3d_bench.cli import options


@options.command("run")
@click.option("--method", required=True, help="See `list methods`. Join several with +.")
@click.option("--backbone", required=True, help="See `list backbones`.")
@click.option(
    "--task",
    help="See `list tasks`.  [default: the main task if its data is here]",
)
@options.data_options
@click.option("--seed", type=int, default=0, show_default=True, help="Also picks the test fold.")
@options.budget_options
@click.option("--selector", help="Report the checkpoint that this selector picks, not the last.")
@click.option(
    "--all-data",
    is_flag=True,
    help="Hold nothing out, to train a model for deployment. It never enters a leaderboard.",
)
@click.option("--init", metavar="WEIGHTS", help="Start from this model's or run's backbone.")
@click.option("--logger", "loggers", multiple=True, help="Also send the curves to this logger.")
@options.plugin_option
@options.out_option
@options.device_option
@options.json_option
def command(as_json: bool, all_data: bool, **arguments: Any) -> None:
    """Train one method on one backbone, and score it."""
    import msgspec

    from da3d_bench.cli import console
    from da3d_bench.cli.run_summary import print_summary
    from da3d_bench.training.api import run

    with console.progress_bars() as progress:
        result = run(**arguments, holdout=not all_data, progress=progress, notify=console.note)
    for message in result.record.notes:
        console.note(message)
    if as_json:
        console.print_json(msgspec.to_builtins(result.record) | {"run_dir": str(result.run_dir)})
    else:
        print_summary(result.record, result.run_dir)
