from typing import Any

import click

from da3d_bench.cli import deploying, options


@options.command("export")
@deploying.model_argument
@click.option(
    "--onnx", type=deploying.PATH, required=True, metavar="FILE", help="The .onnx file to write."
)
@click.option(
    "--int8",
    is_flag=True,
    help="Quantise it to 8-bit integers, calibrated on the run's unlabelled scans.",
)
@options.force_option
@deploying.scans_option
@options.plugin_option
@options.json_option
def command(**arguments: Any) -> None:
    """Write a saved model as ONNX, and check its answers."""
    from da3d_bench.deploy.exporting import Export, export

    def show(result: Export) -> None:
        check = result.check
        ties = f" ({check.ties} after a tie between neighbours was broken)" if check.ties else ""
        deploying.say(
            f"The float graph's logits are within {check.largest_difference:.1e} of the model's "
            f"on {check.clouds} clouds{ties}."
        )
        if int8 := result.int8:
            segments = result.objective == "segmentation"
            metric, rows = ("mIoU", "the points of ") if segments else ("balanced acc.", "")
            scores = {n: [f"{s:.3f}"] for n, s in (int8.balanced_accuracy | int8.miou).items()}
            deploying.print_table(
                ["model", "MB", "latency, ms", *[f"{metric} on {result.task}"] * bool(scores)],
                (
                    [
                        name,
                        f"{size / 1e6:.2f}",
                        f"{int8.latency_ms[name]:.2f}",
                        *scores.get(name, []),
                    ]
                    for name, size in int8.bytes.items()
                ),
            )
            deploying.say(f"They agree on {int8.agreement:.1%} of {rows}{int8.scans:,} scans.")
        deploying.say(f"Wrote {result.file} ({result.bytes / 1e6:.2f} MB)")

    deploying.carry_out(export, show, **arguments)
