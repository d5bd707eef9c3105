"""`da3d-bench data`"""

from pathlib import Path

import click

from da3d_bench.cli import options
from da3d_bench.cli.inspect_data import audit, show


@click.command()
@click.argument("name", metavar="NAME_OR_DIR")
@click.option("--up", type=options.AXES, help="The scans' up axis.")
@click.option("--remove-soil", is_flag=True, help="Cut the soil.")
@click.option("--remove-outliers", is_flag=True, help="Drop stray points.")
@options.data_dir_option
@options.plugin_option
@options.json_option
def prepare(
    name: str,
    up: str | None,
    remove_soil: bool,
    remove_outliers: bool,
    data_dir: Path | None,
    plugins: tuple[str, ...],
    as_json: bool,
) -> None:
    """Download, verify and prepare scans ahead of a run.

    NAME_OR_DIR is a task, a dataset, a folder or a zip. If interrupted, the same command goes on
    from where it was.
    """
    from da3d_bench.cli.console import note, print_json, progress_bars
    from da3d_bench.data.subject import class_members, load_subject
    from da3d_bench.escaping import printable
    from da3d_bench.plugin.registry import registry
    from da3d_bench.plugin.task import Preparation
    from da3d_bench.wording import counted

    for plugin in plugins:
        registry().add_file(plugin)
    steps = Preparation(up, remove_soil, remove_outliers)
    with progress_bars() as progress:
        subject = load_subject(
            name, data_dir=data_dir, preparation=steps, progress=progress, download=True
        )
    for line in subject.notes:
        note(printable(line))
    summaries = []
    for role, domain in subject.domains.items():
        clouds, plants = domain.clouds, len(set(domain.clouds.plants))
        classes = {label: len(rows) for label, rows in class_members(domain).items() if label}
        summaries.append(
            {
                "role": role,
                "dataset": clouds.dataset,
                "scans": len(clouds),
                "plants": plants,
                "classes": classes,
                "fingerprint": clouds.fingerprint,
            }
        )
        if not as_json:
            counts = ", ".join(f"{label} {count:,}" for label, count in classes.items())
            size = f"{counted(len(clouds), 'scan')} of {counted(plants, 'plant')}"
            click.echo(printable(f"{clouds.dataset} is ready: {size} ({counts or 'no labels'})."))
    if as_json:
        print_json(summaries)


@click.group(commands=[prepare, show, audit])
def command() -> None:
    """Download, prepare, look at and check scans."""
