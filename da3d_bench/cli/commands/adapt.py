from typing import Any

import click

from da3d_bench.cli import deploying, options


@options.command("adapt")
@deploying.model_argument
@click.argument("scans", type=deploying.PATH, nargs=-1, required=True)
@click.option("--method", required=True, help="A method that needs no source: see `list methods`.")
@deploying.new_model_option
@options.scan_options
@click.option("--steps", type=int, help="[default: 300]")
@options.set_option
@deploying.seed_option
@options.plugin_option
@options.device_option
@options.json_option
def command(**arguments: Any) -> None:
    """Fit a saved model to a new scanner's unlabelled scans.

    It needs no source data. If the predictions collapse to one class, nothing is written.
    """
    from da3d_bench.deploy.adapting import Adaptation, adapt

    def show(result: Adaptation) -> None:
        deploying.say(f"{result.method} changed the label of {result.changed:,} of the scans.")
        deploying.print_table(
            ["predicted", "before", "after"],
            ([name, f"{was:,}", f"{result.after[name]:,}"] for name, was in result.before.items()),
        )
        deploying.say("Only labels can show that it is better: see `da3d-bench labels`.")
        deploying.say(f"Saved {result.model}")

    deploying.carry_out(adapt, show, **arguments)
