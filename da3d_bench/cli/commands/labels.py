from typing import Any

import click

from da3d_bench.cli import deploying, options
from da3d_bench.cli.command import Group

_on_scans = options.together(
    deploying.model_argument,
    click.argument("scans", type=deploying.PATH),
    options.scan_options,
    options.plugin_option,
    options.json_option,
)
_table_argument = click.argument("labels", type=deploying.PATH, metavar="LABELS.csv")


@click.group("labels", cls=Group)
def command() -> None:
    """Label a few scans, to estimate accuracy or to fine-tune.

    SCANS is a folder or zip. One plant never serves both purposes.
    """


@command.command("pick")
@_on_scans
@click.option("--count", type=click.IntRange(1, 1000), default=20, show_default=True, help="Scans.")
@click.option("--plants", type=int, help="Use at most so many plants, to keep others for later.")
@click.option("--out", type=deploying.PATH, default="to-label", show_default=True, help="A folder.")
@options.force_option
@deploying.seed_option
def pick_command(**arguments: Any) -> None:
    """Choose scans to label, spread over plants, and draw them."""
    from da3d_bench.deploy.labels.picking import Picked, pick
    from da3d_bench.wording import counted

    def show(result: Picked) -> None:
        scans, plants = counted(len(result.files), "scan"), counted(result.plants, "plant")
        deploying.say(f"Picked {scans} of {plants}. They are drawn in {result.picture}")
        deploying.say(
            f"Fill the label column of {result.table} with {' or '.join(result.classes)}."
        )
        deploying.say(
            "Check its plant column too. Then use `labels estimate` or `labels finetune`."
        )

    deploying.carry_out(pick, show, **arguments)


@command.command("estimate")
@_on_scans
@_table_argument
@options.device_option
def estimate_command(**arguments: Any) -> None:
    """Estimate a model's accuracy from the labels.

    The plants are noted in the model's file, so that it is never fine-tuned on them.
    """
    from da3d_bench.deploy.labels.estimating import Estimate, estimate

    def show(result: Estimate) -> None:
        rows = [("accuracy", result.accuracy), ("balanced accuracy", result.balanced_accuracy)]
        rows += [(f"  {name}", interval) for name, interval in result.classes.items()]
        deploying.print_table(
            ["", "estimate", "95% interval", "plants", "scans"],
            (
                [
                    name,
                    f"{of.value:.2f}",
                    f"{of.low:.2f} to {of.high:.2f}",
                    f"{of.plants}",
                    f"{of.scans}",
                ]
                for name, of in rows
            ),
        )
        deploying.say("Each plant counts once, so only more plants narrow an interval.")

    deploying.carry_out(estimate, show, **arguments)


@command.command("finetune")
@_on_scans
@_table_argument
@deploying.new_model_option
@click.option("--steps", type=int, help="[default: 100]")
@deploying.seed_option
@options.device_option
def finetune_command(**arguments: Any) -> None:
    """Train a model further on the labels, and write a new one."""
    from da3d_bench.deploy.labels.tuning import Tuned, finetune

    def show(result: Tuned) -> None:
        deploying.say(f"Fine-tuned on {result.scans:,} scans of {result.plants:,} plants.")
        deploying.say("To estimate its accuracy, label other plants: `labels pick` finds them.")
        deploying.say(f"Saved {result.model}")

    deploying.carry_out(finetune, show, **arguments)
