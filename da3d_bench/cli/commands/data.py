"""`da3d-bench data`"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from da3d_bench.cli import options
from da3d_bench.cli.command import Group

if TYPE_CHECKING:
    from da3d_bench.data.subject import Subject

_subject_options = options.together(
    click.argument("what", metavar="NAME_OR_DIR", required=False),
    options.data_options,
    options.plugin_option,
    options.json_option,
)


@click.group("data", cls=Group)
def command() -> None:
    """Download, prepare, look at and check scans."""


@command.command()
@_subject_options
def prepare(as_json: bool, **given: Any) -> None:
    """Download, verify and prepare scans ahead of a run.

    NAME_OR_DIR is a task, a dataset, a folder or a zip. If interrupted, the same command goes on
    from where it was.
    """
    from da3d_bench.cli.console import print_json, say
    from da3d_bench.wording import counted

    subject, summaries = _load(download=True, **given), []
    for role, clouds in subject.domains.items():
        plants = len(set(clouds.plants))
        classes = {label: len(rows) for label, rows in clouds.by_class().items() if label}
        facts = {"role": role, "dataset": clouds.dataset, "scans": len(clouds), "plants": plants}
        summaries.append(facts | {"classes": classes, "fingerprint": clouds.fingerprint})
        if not as_json:
            counts = ", ".join(f"{label} {count:,}" for label, count in classes.items())
            size = f"{counted(len(clouds), 'scan')} of {counted(plants, subject.specimen)}"
            say(f"{clouds.dataset} is ready: {size} ({counts or 'no labels'}).")
    if as_json:
        print_json(summaries)


@command.command()
@_subject_options
@click.option(
    "--scans",
    type=click.IntRange(1, 1000),
    default=40,
    show_default=True,
    help="The most scans to draw of each class.",
)
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    default="runs/sheets",
    show_default=True,
    help="The folder for the pictures.",
)
@click.option("--backbone", help="Draw the images that this pretrained backbone is shown.")
@options.force_option
def show(
    scans: int, out: Path, backbone: str | None, force: bool, as_json: bool, **given: Any
) -> None:
    """Draw each class's prepared clouds from the side.

    NAME_OR_DIR is a task, a dataset, a folder or a zip. Plants should stand upright. With
    --segment, or for a task that segments, each organ has its own colour.
    """
    from da3d_bench.cli.console import print_json
    from da3d_bench.data.show import draw_sheets

    subject, views = _load(**given), None
    if backbone:
        from da3d_bench.training.embeddings import views_of

        views = backbone, views_of(backbone)
    sheets = draw_sheets(subject, out, scans, force, views)
    if as_json:
        print_json(sheets)
    else:
        click.echo("\n".join(sheet.path for sheet in sheets))


@command.command()
@_subject_options
def audit(as_json: bool, **given: Any) -> None:
    """Check scans for duplicates, a wrong up axis and other faults.

    NAME_OR_DIR is a task, a dataset, a folder or a zip. It also counts scans and plants, and says
    whether size alone tells the classes or domains apart. With --segment, or for a task that
    segments, it gives each organ's share of the points.
    """
    from da3d_bench.cli.audit_summary import print_audit
    from da3d_bench.cli.console import print_json
    from da3d_bench.data.audit import audit as audit_subject

    (print_json if as_json else print_audit)(audit_subject(_load(tell=False, **given)))


def _load(tell: bool = True, **given: Any) -> "Subject":
    from da3d_bench.cli.console import note, progress_bars
    from da3d_bench.data.subject import load_subject

    with progress_bars() as progress:
        subject = load_subject(**given, progress=progress)
    for message in (*subject.notes, *subject.warnings) if tell else ():
        note(message)
    return subject
