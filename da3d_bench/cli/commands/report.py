from pathlib import Path

import click

from da3d_bench.cli import options


@options.command("report")
@click.argument("run_dir", type=click.Path(path_type=Path))
@click.argument("other_run_dir", type=click.Path(path_type=Path), required=False)
@click.option(
    "--out",
    type=click.Path(path_type=Path, file_okay=False),
    help="Where the page and its figures go.  [default: RUN_DIR/report]",
)
@options.force_option
def command(run_dir: Path, other_run_dir: Path | None, out: Path | None, force: bool) -> None:
    """Write a report on a run, or on two side by side.

    The report is one self-contained page. Each of its figures is also saved as PDF and PNG.
    """
    from da3d_bench.cli import console
    from da3d_bench.results.report.page import write_report

    with console.progress_bars() as progress:
        page = write_report([run_dir, *filter(None, [other_run_dir])], out, progress, force)
    console.out.print(f"Wrote {page}, and its figures in {page.parent / 'figures'}", soft_wrap=True)
