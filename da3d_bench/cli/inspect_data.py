"""`data show` and `data audit`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from da3d_bench.cli import options
from da3d_bench.errors import Da3dError

if TYPE_CHECKING:
    from da3d_bench.data.subject import Subject

_removal_option = partial(
    click.option,
    type=click.Choice(["source", "target", "both"], case_sensitive=False),
    is_flag=False,
    flag_value="both",
)
_SUBJECT_OPTIONS = (
    click.argument("name", metavar="NAME_OR_DIR", required=False),
    click.option("--up", type=options.AXES, help="The scans' up axis."),
    _removal_option("--remove-soil", help="Cut the soil; of a pair, from this side."),
    _removal_option("--remove-outliers", help="Drop stray points; of a pair, from this side."),
    click.option("--plant-pattern", metavar="REGEX", help="Finds the plant id in a file's name."),
    click.option("--source", help="With --target, in place of NAME_OR_DIR: a pair, as for `run`."),
    click.option("--target", help="The pair's target."),
    click.option("--source-up", type=options.AXES, help="The source's up axis."),
    click.option("--target-up", type=options.AXES, help="The target's up axis."),
    options.data_dir_option,
    options.plugin_option,
    options.json_option,
)


def _subject_options(command: Callable[..., None]) -> Callable[..., None]:
    for decorator in reversed(_SUBJECT_OPTIONS):
        command = decorator(command)
    return command


@click.command()
@_subject_options
@click.option(
    "--scans",
    type=click.IntRange(1, 1000),
    default=40,
    show_default=True,
    help="The most scans on a sheet, spread over the class.",
)
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    default="runs/sheets",
    show_default=True,
    help="The folder for the sheets.",
)
def show(scans: int, out: Path, as_json: bool, **given: Any) -> None:
    """Draw each class's prepared clouds from the side.

    NAME_OR_DIR is a task, a dataset, a folder or a zip. Plants should stand upright.
    """
    from da3d_bench.cli.console import note, print_json
    from da3d_bench.data.show import draw_sheets
    from da3d_bench.escaping import printable

    subject = _load(**given)
    for line in subject.notes:
        note(printable(line))
    sheets = draw_sheets(subject, out, scans)
    if as_json:
        print_json(sheets)
    else:
        click.echo("\n".join(sheet.path for sheet in sheets))


@click.command()
@_subject_options
def audit(as_json: bool, **given: Any) -> None:
    """Check counts, duplicates, up axes, priors and trivial cues.

    NAME_OR_DIR is a task, a dataset, a folder or a zip.
    """
    from da3d_bench.cli.audit_summary import print_audit
    from da3d_bench.cli.console import print_json
    from da3d_bench.data.audit import audit as audit_subject

    report = audit_subject(_load(**given))
    (print_json if as_json else print_audit)(report)


def _load(
    name: str | None,
    source: str | None,
    target: str | None,
    plant_pattern: str | None,
    data_dir: Path | None,
    plugins: tuple[str, ...],
    **steps: str | None,
) -> "Subject":
    from da3d_bench.cli.console import progress_bars
    from da3d_bench.data.loading import custom_task
    from da3d_bench.data.subject import load_subject
    from da3d_bench.plugin.registry import registry
    from da3d_bench.plugin.task import Preparation

    def preparation(*sides: str) -> Preparation:
        return Preparation(
            next((up for side in sides if (up := steps[f"{side}_up"])), steps["up"]),
            steps["remove_soil"] in ("both", *sides),
            steps["remove_outliers"] in ("both", *sides),
        )

    for plugin in plugins:
        registry().add_file(plugin)
    with progress_bars() as progress:
        load = partial(load_subject, data_dir=data_dir, progress=progress)
        if name and not (source or target):
            return load(
                name, preparation=preparation("source", "target"), plant_pattern=plant_pattern
            )
        if name or not (source and target):
            raise Da3dError("Give one task, dataset, folder or zip, or both --source and --target.")
        return load(
            custom_task(
                source,
                target,
                source_preparation=preparation("source"),
                target_preparation=preparation("target"),
                plant_pattern=plant_pattern,
            )
        )
