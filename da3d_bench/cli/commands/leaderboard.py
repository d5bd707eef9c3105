from pathlib import Path

import click

from da3d_bench.cli import options

_FOLDER = click.Path(path_type=Path, file_okay=False)


@options.command("leaderboard")
@click.argument("results_dir", type=_FOLDER, default="runs")
@click.option("--out", type=_FOLDER, help="Where the pages go.  [default: RESULTS_DIR]")
@click.option("--task", "tasks", multiple=True, help="Only this task. Repeatable.  [default: all]")
@click.option("--selector", help="Choose checkpoints and options by this selector, without labels.")
@click.option(
    "--against",
    metavar="METHOD",
    help="Also give every row's paired gain, interval and p-value against this method on the same "
    "backbone, or against the one row BACKBONE/METHOD.",
)
@click.option(
    "--regret",
    is_flag=True,
    help="Also print what each selector loses against the best checkpoint.",
)
@click.option("--metric", help="The metric of the methods × tasks table, such as macro_f1 or miou.")
@click.option(
    "--split",
    type=click.Choice(["target_test", "target_train", "source_val"]),
    help="The split of the methods × tasks table.  [default: target_test]",
)
@click.option(
    "--cited",
    type=click.Path(path_type=Path),
    metavar="FILE.csv",
    help="Published figures, to be set apart in the methods × tasks table.",
)
@click.option(
    "--add",
    type=_FOLDER,
    metavar="RUNS_DIR",
    help="First copy only these runs' records and skipped pairs to RESULTS_DIR/records.",
)
@options.force_option
@options.plugin_option
def command(
    results_dir: Path,
    out: Path | None,
    tasks: tuple[str, ...],
    selector: str | None,
    against: str | None,
    regret: bool,
    metric: str | None,
    split: str | None,
    cited: Path | None,
    add: Path | None,
    force: bool,
) -> None:
    """Rank the runs under RESULTS_DIR (default: runs).

    Says what to use, prints the tables, and writes index.html, README.md, leaderboard.csv
    and leaderboard.tex.
    """
    from da3d_bench.cli import board as terminal
    from da3d_bench.cli import console
    from da3d_bench.escaping import printable
    from da3d_bench.plugin.registry import registry
    from da3d_bench.results.leaderboard import paper, publish
    from da3d_bench.results.leaderboard.against import against_tables, set_rival
    from da3d_bench.results.leaderboard.cited import read_cited
    from da3d_bench.results.load import collector_paused

    layout = paper.Layout(metric, split or "target_test", read_cited(cited) if cited else ())
    out = out or results_dir
    with collector_paused():
        if add:
            copied, problems = publish.add_records(add, results_dir, force)
            for problem in problems:
                console.note(printable(problem))
            console.note(f"New records in {results_dir / publish.RECORDS_FOLDER}: {copied:,}")
        board = publish.read_board(
            results_dir, selector, rescore=bool(registry().files), tasks=tasks
        )
        if against:
            set_rival(board, against)
        papers = paper.paper_tables(board, layout)
        papers += against_tables(board, against) if against else []
        pages = publish.render_pages(board, results_dir, papers)
        try:
            terminal.print_board(board, regret)
            for table in papers if metric or split or cited or against or tasks[1:] else ():
                terminal.print_part(table)
        finally:
            # Also when only the answer is read, as through `head`.
            publish.write_pages(pages, out, force)
        del board  # or the collector would scan every record on resuming
    console.out.print(f"Wrote {out / 'index.html'}, with Markdown, CSV and LaTeX.", soft_wrap=True)
