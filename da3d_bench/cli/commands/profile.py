from typing import Any

import click

from da3d_bench.cli import deploying, options

HEADINGS = ["backbone", "runtime", "M params", "GFLOP", "file MB", "peak MB"]
HEADINGS += ["median ms", "p95 ms", "clouds/s"]


@options.command("profile")
@click.option(
    "--backbone",
    "backbones",
    multiple=True,
    help="A backbone to measure. Repeatable.  [default: all]",
)
@click.option(
    "--runtime",
    "runtimes",
    multiple=True,
    type=click.Choice(["torch", "onnx", "int8"], case_sensitive=False),
    default=["torch", "onnx", "int8"],
    help="How to run it. Repeatable.  [default: all]",
)
@click.option("--points", type=int, default=1024, show_default=True, help="Points in each cloud.")
@click.option(
    "--seconds",
    type=click.FloatRange(0, 600),
    default=0.5,
    show_default=True,
    help="Repeat each measurement for at least this long.",
)
@options.plugin_option
@options.json_option
def command(**arguments: Any) -> None:
    """Tabulate each backbone's size, memory and speed on this CPU."""
    from da3d_bench.deploy.profiling import BATCH, Cost, profile

    def cells(cost: Cost) -> list[str]:
        return [
            *(cost.backbone, cost.runtime, f"{cost.parameters / 1e6:.2f}"),
            *(f"{cost.flops / 1e9:.2f}", f"{cost.file_bytes / 1e6:.2f}"),
            *(f"{cost.peak_memory_bytes / 1e6:.0f}", f"{cost.median_ms:.2f}"),
            *(f"{cost.p95_ms:.2f}", f"{cost.clouds_per_second:,.0f}"),
        ]

    def show(costs: list[Cost]) -> None:
        if not costs:
            raise click.ClickException("Nothing could be profiled.")
        deploying.print_table(HEADINGS, map(cells, costs), names=2)
        asked = arguments["points"]
        others = {c.backbone: f"{c.points:,} for {c.backbone}" for c in costs if c.points != asked}
        points = [f"{asked:,}"] * any(cost.points == asked for cost in costs) + [*others.values()]
        deploying.say(
            f"Points: {'; '.join(points)}. CPU threads: {costs[0].threads}. Latency is for "
            f"one prepared cloud, and throughput for batches of {BATCH}. Peak memory is the "
            "whole process's."
        )

    deploying.carry_out(profile, show, **arguments)
