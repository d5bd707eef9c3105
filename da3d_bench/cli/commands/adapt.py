from typing import Any

import click

from da3d_bench.cli import deploying, options


@options.command("adapt")
@deploying.model_argument
@click.argument("scans", type=deploying.PATH, nargs=-1, required=True)
@click.option("--method", required=True, help="A method that needs no source: see `list methods`.")
@deploying.new_model_option
@click.option(
    "--accept-worse", is_flag=True, help="Save the model even if it looks worse than the old one."
)
@options.scan_options
@click.option("--steps", type=int, help="The number of training steps.  [default: 300]")
@options.set_option
@deploying.seed_option
@options.plugin_option
@options.device_option
@options.json_option
def command(**arguments: Any) -> None:
    """Fit a saved model to a new scanner's unlabelled scans.

    It needs no source data. If the new model looks worse than the old one, nothing is written.
    """
    from da3d_bench.cli.change_summary import print_change
    from da3d_bench.deploy.adapting import Adaptation, adapt

    def show(result: Adaptation) -> None:
        print_change(result, result.method, result.objective == "segmentation")
        deploying.say(f"Saved {result.model}")

    deploying.carry_out(adapt, show, **arguments)
