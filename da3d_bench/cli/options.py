"""Options that several commands share. Each is named as the Python API's argument."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from da3d_bench.cli.command import PLUGIN_FILES, SIDES, Command, SideOption

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

command = partial(click.command, cls=Command)

AXES = click.Choice(["x", "y", "z", "-x", "-y", "-z"], case_sensitive=False)


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _pairs(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    for pair in given:
        if "=" not in pair:
            raise click.BadParameter(f"{pair!r} is not KEY=VALUE, as in --set lr=0.001.")
    return {key.strip(): value.strip() for key, value in (pair.split("=", 1) for pair in given)}


json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON document, and nothing else."
)
device_option = click.option(
    "--device", help="Where to compute: cpu, cuda or cuda:N.  [default: a GPU if present]"
)
data_dir_option = click.option(
    "--data-dir",
    type=click.Path(path_type=Path),
    help="Where the archives or unpacked datasets are.  [default: DA3D_DATA, or ./data]",
)
out_option = click.option(
    "--out",
    type=click.Path(path_type=Path),
    default="runs",
    show_default=True,
    help="The folder in which runs are saved.",
)
plugin_option = click.option(
    "--plugin",
    multiple=True,
    expose_value=False,
    callback=lambda context, _, files: context.meta.update({PLUGIN_FILES: files}),
    metavar="FILE.py",
    help="Load a single-file plugin. Repeatable.",
)
set_option = click.option(
    "--set",
    "options",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_pairs,
    help="Set a method, backbone or training option. Repeatable.",
)
force_option = click.option(
    "--force", is_flag=True, help="Replace a model, or a file that this command did not write."
)
_side_option = partial(
    click.option,
    cls=SideOption,
    type=click.Choice(SIDES, case_sensitive=False),
    metavar="[SIDE]",
)
plant_pattern_option = click.option(
    "--plant-pattern",
    multiple=True,
    metavar="REGEX",
    help="A regular expression that finds the plant's id in a scan's name. Repeat it if "
    "the folders' scans are named differently.",
)
label_options = together(
    click.option(
        "--point-labels",
        multiple=True,
        metavar="FIELD",
        help="The field or column number that holds a folder's point labels. Repeat it if the "
        "files differ.  [default: organ]",
    ),
    click.option(
        "--organs",
        metavar="NAME=VALUES,...",
        help="Which labels mean which organ, as in ground=0,stem=1,leaf=2+,ignore=-1.",
    ),
)
trait_options = together(
    click.option(
        "--out",
        type=click.Path(path_type=Path),
        metavar="DIR",
        help="Write each scan there as a PLY file with an organ and a leaf for every point, and "
        "beside them the traits' tables, a contact sheet and growth curves.",
    ),
    force_option,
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
    json_option,
)
# These and `data_options` are the fields of `DataOptions`.
scan_options = together(
    click.option(
        "--up", type=AXES, help="The scans' up axis.  [default: z, or as the model was saved]"
    ),
    click.option(
        "--target-up", type=AXES, help="The up axis of the target, or of a model's scans."
    ),
    _side_option(
        "--remove-soil",
        help="Remove the soil. SIDE is source, target, none, or by default both. A segmenter "
        "without a ground class does this unless you give none.",
    ),
    _side_option(
        "--remove-outliers",
        help="Drop sparse noise around the plant. SIDE is as for --remove-soil.",
    ),
    _side_option("--keep-strays", help="Keep far, isolated points, which are otherwise dropped."),
    plant_pattern_option,
)
data_options = together(
    click.option(
        "--source",
        multiple=True,
        help="The labelled scans: a dataset, or a folder or zip with a subfolder per class (or "
        "with point labels, for --segment). Repeat it to pool several.",
    ),
    click.option(
        "--target", help="The scans to adapt to: a dataset, folder or zip. They need no labels."
    ),
    click.option(
        "--segment", is_flag=True, help="Label each point with its organ, and not each scan."
    ),
    label_options,
    click.option("--source-up", type=AXES, help="The source's up axis."),
    scan_options,
    click.option(
        "--setting",
        type=click.Choice(["closed", "partial", "open"], case_sensitive=False),
        help="Tell methods that the target lacks classes (partial) or has unknown ones (open).",
    ),
    click.option(
        "--target-shares",
        metavar="SHARES",
        help="Thin a labelled target to these class shares: even, 95:5 (the large class changes "
        "with the seed) or maize=95,tomato=5. A task's name takes them too, as in simulated@95:5.",
    ),
    data_dir_option,
)
budget_options = together(
    click.option(
        "--budget",
        type=click.Choice(["quick", "full"], case_sensitive=False),
        help="How much to train. quick takes 300 steps, and full takes 2,000 with more and larger "
        "clouds.  [default: quick on a CPU, full on a GPU]",
    ),
    click.option("--steps", type=int, help="Override the budget's number of training steps."),
    click.option("--points", type=int, help="Override the budget's points per cloud."),
    click.option(
        "--batch-size", type=int, help="Override how many clouds each step takes from each domain."
    ),
    set_option,
)
