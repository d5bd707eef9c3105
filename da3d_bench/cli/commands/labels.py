from pathlib import Path
from typing import Any

import click

from da3d_bench.cli import deploying, options
from da3d_bench.cli.command import Group

_on_scans = options.together(
    click.argument("scans", type=deploying.PATH),
    options.scan_options,
    options.plugin_option,
    options.json_option,
)
_table_argument = click.argument("labels", type=deploying.PATH, metavar="LABELS.csv")


@click.group("labels", cls=Group)
def command() -> None:
    """Label a few scans, to estimate accuracy or to fine-tune.

    SCANS is a folder or zip. No plant is used both to estimate and to fine-tune.
    """


@command.command("pick")
@deploying.model_argument
@_on_scans
@click.option(
    "--count",
    type=click.IntRange(1, 1000),
    default=20,
    show_default=True,
    help="How many scans to choose.",
)
@click.option("--plants", type=int, help="Use at most this many plants, to keep others for later.")
@click.option(
    "--out",
    type=deploying.PATH,
    default="to-label",
    show_default=True,
    help="The folder for the table and the picture.",
)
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
@click.argument("models", type=deploying.PATH, nargs=-1, required=True, metavar="MODEL...")
@_on_scans
@_table_argument
@options.device_option
def estimate_command(models: tuple[Path, ...], **arguments: Any) -> None:
    """Estimate a model's accuracy from the labels, or compare several.

    The plants are noted in each model's file, so that it is never fine-tuned on them.
    """
    from da3d_bench.deploy.labels.estimating import Compared, Estimate, compare, estimate
    from da3d_bench.results.leaderboard.wording import p_value
    from da3d_bench.results.statistics import ALPHA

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

    def show_each(results: list[Compared]) -> None:
        rows = []
        for place, each in enumerate(results, 1):
            deploying.say(f"{place}: {each.model}")
            of = each.estimate.accuracy
            against = [f"{each.better_on}", f"{each.worse_on}", p_value(each.p_value)]
            figures = [f"{of.value:.2f}", f"{of.low:.2f} to {of.high:.2f}"]
            rows.append([f"{place}", *figures, *(against if place > 1 else [""] * 3)])
        headings = ["model", "accuracy", "95% interval", "better on", "worse on", "p"]
        deploying.print_table(headings, rows)
        deploying.say(f"Each is set against model 1, plant by plant. Plants in all: {of.plants}.")
        if close := [f"{n}" for n, each in enumerate(results[1:], 2) if each.p_value >= ALPHA]:
            deploying.say(
                f"These labels cannot tell model 1 from {' or '.join(close)}. Label more plants on "
                "which they disagree."
            )
        else:
            deploying.say("Model 1 is the best, by more than chance would explain.")

    if len(models) == 1:
        deploying.carry_out(estimate, show, model=models[0], **arguments)
    else:
        deploying.carry_out(compare, show_each, models=models, **arguments)


@command.command("finetune")
@deploying.model_argument
@_on_scans
@_table_argument
@deploying.new_model_option
@click.option("--steps", type=int, help="The number of training steps.  [default: 100]")
@deploying.seed_option
@options.device_option
def finetune_command(**arguments: Any) -> None:
    """Train a model further on the labels, and write a new one."""
    from da3d_bench.deploy.labels.tuning import Tuned, finetune
    from da3d_bench.wording import counted

    def show(result: Tuned) -> None:
        scans, plants = counted(result.scans, "scan"), counted(result.plants, "plant")
        deploying.say(f"Fine-tuned on {scans} of {plants}.")
        deploying.say("To estimate its accuracy, label other plants: `labels pick` finds them.")
        deploying.say(f"Saved {result.model}")

    deploying.carry_out(finetune, show, **arguments)
