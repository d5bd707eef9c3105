from typing import Any

import click

from da3d_bench.cli import options


@options.command("traits")
@click.argument("scans", nargs=-1, required=True, metavar="SCAN_OR_DIR...")
@options.label_options
@click.option("--up", type=options.AXES, help="The scans' up axis.  [default: z]")
@options.plant_pattern_option
@options.trait_options
@options.data_dir_option
@options.plugin_option
def command(scans: tuple[str, ...], as_csv: bool, as_json: bool, **given: Any) -> None:
    """Measure plants whose points have labels already.

    The scans are files, folders, zips or registered datasets. Leaves that have no numbers are
    separated. A scan that cannot be read is reported, the rest are still measured, and the exit
    status is 1. For scans without labels, use `predict`.
    """
    from da3d_bench.cli import console
    from da3d_bench.cli.trait_output import print_traits
    from da3d_bench.deploy.labelled_scans import stream_traits

    if as_csv and as_json:
        raise click.UsageError("Choose one of --csv and --json.")
    results = stream_traits(scans, every_point=False, notify=console.note, **given)
    print_traits(results, (), as_csv, as_json, given["out"], given["unit"])
