import click

from da3d_bench.cli import options
from da3d_bench.errors import unknown_name

HINT = """\
`da3d-bench list KIND NAME` shows one in full, with its options.
`da3d-bench list options` shows the training options that all methods share."""


@options.command("list")
@click.argument("kind", required=False)
@click.argument("name", required=False)
@options.plugin_option
@options.json_option
@click.option("--markdown", is_flag=True, help="Print the full descriptions as a Markdown page.")
def command(kind: str | None, name: str | None, as_json: bool, markdown: bool) -> None:
    """List the plugins, or describe one with its options.

    KIND is backbones, methods, datasets, tasks, selectors or loggers. `list options` shows the
    training options that all methods share.
    """
    from da3d_bench.cli import console, listing
    from da3d_bench.plugin.registry import KINDS, registry

    if kind is not None:
        plurals = [f"{known}s" for known in (*KINDS, "option")]
        if (plural := kind.lower().removesuffix("s") + "s") not in plurals:
            raise unknown_name("kind", kind, plurals)
        kind = plural.removesuffix("s")
    if as_json and markdown:
        raise click.UsageError("Give either --json or --markdown.")
    listing.note_conflicts()

    kinds = [kind] if kind in KINDS else [] if kind else KINDS
    entries = [entry for each in kinds for entry in registry().entries(each)]
    if markdown:
        from da3d_bench.kit.catalogue import catalogue
        from da3d_bench.kit.describe import find_entry

        chosen = [find_entry(kinds[0], name)] if name and kinds else entries
        console.write(catalogue(chosen).encode())
    elif kind == "option":
        _show_training_options(name, as_json)
    elif kind and name:
        _show_plugin(kind, name, as_json)
    elif as_json:
        fields = ("name", "kind", "summary", "origin")
        console.print_json([{key: getattr(entry, key) for key in fields} for entry in entries])
    else:
        for each in kinds:
            listing.print_entries(each, registry().entries(each))
        click.echo(HINT)


def _show_plugin(kind: str, name: str, as_json: bool) -> None:
    from da3d_bench.cli import console, listing
    from da3d_bench.kit.describe import describe, find_entry

    plugin = describe(find_entry(kind, name))
    if as_json:
        console.print_json(plugin)
        return
    listing.print_description(plugin)
    if kind in ("method", "backbone"):
        click.echo("--set NAME=VALUE sets an option, also those of `da3d-bench list options`.")


def _show_training_options(name: str | None, as_json: bool) -> None:
    from da3d_bench.cli import console, listing
    from da3d_bench.kit.describe import training_options

    rows = {row.name: row for row in training_options()}
    if name and name not in rows:
        raise unknown_name("training option", name, rows)
    chosen = [rows[name]] if name else list(rows.values())
    if as_json:
        console.print_json(chosen[0] if name else chosen)
    else:
        listing.print_options("Training options, for --set", chosen)
