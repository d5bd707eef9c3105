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

    It needs no source data. If the predictions collapse to one class, or a segmenter loses an
    organ, nothing is written.
    """
    from da3d_bench.deploy.adapting import Adaptation, adapt

    def show(result: Adaptation) -> None:
        segments = result.objective == "segmentation"
        form, rows = (".1%", "points") if segments else (",", "scans")
        deploying.say(
            f"{result.method} changed the label of {result.changed:{form}} of the {rows}."
        )
        deploying.print_table(
            ["predicted", "before", "after"],
            (
                [name, f"{was:{form}}", f"{result.after[name]:{form}}"]
                for name, was in result.before.items()
            ),
        )
        where = (
            "compare its organs with the old model's, using `predict --out`"
            if segments
            else "see `da3d-bench labels`"
        )
        deploying.say(f"These figures do not show that it is better: {where}.")
        deploying.say(f"Saved {result.model}")

    deploying.carry_out(adapt, show, **arguments)
