from typing import Any

import click

from da3d_bench.cli import options


@options.command("run")
@click.option(
    "--method", required=True, help="The method to train: see `list methods`. Join several with +."
)
@click.option("--backbone", required=True, help="The network to train: see `list backbones`.")
@click.option(
    "--task",
    help="The source and target: see `list tasks`.  [default: the main task, or generated "
    "plants if its data is missing]",
)
@options.data_options
@click.option(
    "--seed",
    type=int,
    default=0,
    show_default=True,
    help="The seed of every random choice. It also picks the target plants to test on.",
)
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
    """Train one method on one backbone, and score it.

    On an unlabelled target it also trains source_only, or reuses that run, to show what changed.
    """
    import msgspec

    from da3d_bench.cli import console
    from da3d_bench.cli.change_summary import print_change
    from da3d_bench.cli.run_summary import print_summary
    from da3d_bench.results.unlabelled import change_between
    from da3d_bench.training.api import run

    arguments |= {"holdout": not all_data, "with_unadapted": True}
    with console.progress_bars() as progress:
        result = run(**arguments, progress=progress, notify=console.note)
    record, unadapted = result.record, result.unadapted
    change = change_between(unadapted, result) if unadapted else None
    for message in record.notes:
        console.note(message)
    if as_json:
        printed = msgspec.to_builtins(record) | {"run_dir": str(result.run_dir)}
        if unadapted:
            printed |= {"change": change, "unadapted_dir": str(unadapted.run_dir)}
        console.print_json(printed)
        return
    print_summary(record, result.run_dir)
    if unadapted and change:
        print_change(change, record.method, record.task_info.objective == "segmentation")
        console.say(f"The model before adaptation is in {unadapted.run_dir}")
