import shlex
from pathlib import Path
from typing import Any

import click

from da3d_bench.cli import options as shared
from da3d_bench.cli.command import Group


@click.group("plugin", cls=Group)
def command() -> None:
    """Start a new plugin, or check one."""


@command.command()
@click.argument(
    "kind", type=click.Choice(["method", "backbone", "encoder", "dataset"], case_sensitive=False)
)
@click.argument("name")
@click.option(
    "--out", type=click.Path(path_type=Path), default=".", help="The folder to put it in."
)
def new(kind: str, name: str, out: Path) -> None:
    """Write an installable package, da3d-NAME, that runs and passes its test as it is."""
    from da3d_bench.kit.scaffold import new_plugin, registered_as, run_arguments

    folder, kind = new_plugin(kind, name, out), registered_as(kind)
    installable = shlex.quote(str(folder) if folder.is_absolute() else f"./{folder}")
    click.echo(
        f"Wrote {folder}. Your {kind} goes in {next(folder.glob(f'*/{kind}.py'))}.\n\n"
        f"  pip install -e {installable}\n"
        f"  da3d-bench plugin check {name}\n"
        f"  da3d-bench run {run_arguments(kind, name)}"
    )


@command.command()
@click.argument("name")
@click.option("--kind", help="The plugin's kind, such as method, if several kinds have this name.")
@click.option("--backbone", help="The backbone to try a method on.  [default: a small one]")
@shared.set_option
@shared.data_dir_option
@shared.plugin_option
@shared.json_option
def check(as_json: bool, **arguments: Any) -> None:
    """Test a plugin for common faults. Each failure says what to change.

    --set takes the plugin's own options. The exit status is 1 if a check fails.
    """
    from itertools import groupby

    from da3d_bench.cli import console, listing
    from da3d_bench.kit.checks import check_plugin

    listing.note_conflicts()
    results = check_plugin(**arguments)
    failures = sum(result.status == "failed" for result in results)
    if as_json:
        console.print_json(results)
    else:
        for title, group in groupby(results, lambda each: f"The {each.kind} {each.name}"):
            listing.print_results(title, group)
        passes = sum(result.status == "passed" for result in results)
        click.echo(
            f"{passes} passed, {failures} failed, {len(results) - passes - failures} skipped."
        )
    if failures:
        raise SystemExit(1)
