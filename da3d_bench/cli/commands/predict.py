from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from da3d_bench.cli import deploying, options


@options.command("predict")
@deploying.model_argument
@click.argument("scans", type=deploying.PATH, nargs=-1, required=True, metavar="SCAN_OR_DIR...")
@options.scan_options
@click.option(
    "--by-plant", is_flag=True, help="Give each scan the mean answer of all its plant's scans."
)
@click.option(
    "--doubt-below",
    type=float,
    metavar="P",
    help="Mark a scan as doubtful if its largest probability is under this.  [default: 0.8]",
)
@options.trait_options
@options.plugin_option
@options.device_option
def command(
    model: Path,
    scans: tuple[Path, ...],
    as_csv: bool,
    as_json: bool,
    device: str | None,
    **given: Any,
) -> None:
    """Classify, or segment and measure, scans with a saved model.

    MODEL is a run's folder, a .safetensors or an .onnx file. Name several to average them.
    The scans are files, folders or zips. One that cannot be read is reported, the rest are still
    predicted, and the exit status is 1.
    """
    from da3d_bench.cli import console
    from da3d_bench.cli import prediction_output as output
    from da3d_bench.deploy import Prediction, Unreadable, load_model
    from da3d_bench.model.runtimes import is_model
    from da3d_bench.wording import counted

    if as_csv and as_json:
        raise click.UsageError("Choose one of --csv and --json.")
    more = [path for path in scans[:-1] if is_model(path)]
    loaded = load_model(model, *more, device=device)
    tally: Counter[str] = Counter()

    chosen = {name: value for name, value in given.items() if value is not None}
    named = [path for path in scans if path not in more]
    results: Iterator[Any] = loaded.stream(named, every_point=False, notify=console.note, **chosen)
    if loaded.card.segments:
        from da3d_bench.cli.trait_output import print_traits

        print_traits(results, loaded.classes, as_csv, as_json, given["out"], given["unit"])
        return

    def predictions() -> Iterator[Prediction]:
        for result in results:
            if isinstance(result, Unreadable):
                tally["unreadable"] += 1
                console.note(result.error)
            else:
                tally.update(predicted=1, doubtful=result.doubtful)
                tally["unfamiliar"] += bool(result.unfamiliar)
                yield result

    pooled = bool(given["by_plant"] or given["plant_pattern"])
    tabulate = output.csv_lines if as_csv else output.table_lines
    if as_json:
        lines = output.json_lines(predictions())
    else:
        lines = tabulate(predictions(), loaded.card, pooled)
    for line in lines:
        console.write(line)
    done = counted(tally["predicted"], "scan")
    can_tell = all(member.card.familiar for member in loaded.members)
    unfamiliar = f", {tally['unfamiliar']:,} unfamiliar" * can_tell
    summary = f"Predicted {done}, {tally['doubtful']:,} doubtful{unfamiliar}."
    if tally["unreadable"]:
        raise click.ClickException(f"{tally['unreadable']:,} could not be read. {summary}")
    if not (as_csv or as_json):
        click.echo(summary, err=True)
