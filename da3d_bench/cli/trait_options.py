"""The options that `predict` and `traits` share."""

from pathlib import Path

import click

from da3d_bench.cli import options

trait_options = options.together(
    click.option(
        "--out",
        type=click.Path(path_type=Path),
        metavar="DIR",
        help="Write each scan there as a PLY file with an organ and a leaf for every point, and "
        "beside them the traits' tables, a contact sheet and growth curves.",
    ),
    options.force_option,
    click.option(
        "--scale",
        type=float,
        default=1.0,
        metavar="FACTOR",
        help="Multiply the traits' lengths by this, such as 100 for scans in metres and traits in "
        "centimetres.",
    ),
    click.option("--unit", metavar="NAME", help="Name the unit that the traits are then in."),
    click.option("--csv", "as_csv", is_flag=True, help="Print CSV."),
    options.json_option,
)
