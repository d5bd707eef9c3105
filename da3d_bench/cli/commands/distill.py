from typing import Any

import click

from da3d_bench.cli import deploying, options


@options.command("distill")
@deploying.model_argument
@deploying.new_model_option
@deploying.scans_option
@click.option("--backbone", help="The new network's backbone. It must have the option `width`.")
@click.option(
    "--width", type=float, help="Its width, as a share of the usual one.  [default: 0.25]"
)
@click.option("--steps", type=int, help="The number of training steps.  [default: 1,000]")
@deploying.seed_option
@options.plugin_option
@options.device_option
@options.json_option
def command(**arguments: Any) -> None:
    """Teach a narrow network what a saved model predicts.

    MODEL is a run's folder or a model file. The new network learns from the run's unlabelled
    scans, and both networks are scored on the run's test scans.
    """
    from da3d_bench.deploy.distilling import Distilled, distill

    def show(result: Distilled) -> None:
        scores = {name: f"{score:.3f}" for name, score in result.balanced_accuracy.items()}
        deploying.print_table(
            ["model", "parameters", f"balanced acc. on {result.task}"],
            ([n, f"{p:,}", scores.get(n, "unavailable")] for n, p in result.parameters.items()),
        )
        which = "test scans" if scores else "scans that the student learnt from"
        deploying.say(f"They agree on {result.agreement:.1%} of the {result.scans:,} {which}.")
        if not scores:
            deploying.say("No labelled scans were held out. To score them: `da3d-bench labels`.")
        deploying.say(f"Saved {result.model}")

    deploying.carry_out(distill, show, **arguments)
