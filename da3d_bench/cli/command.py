"""What every command does before and around its own work."""

import sys
from collections import Counter
from contextlib import ExitStack, redirect_stdout
from typing import Any

import click

RESULTS_STREAM = "da3d_bench.results_stream"
"""The key in the context's `meta` of the real standard output, while that is redirected."""
PLUGIN_FILES = "da3d_bench.plugin_files"
SIDES = ("source", "target", "both", "none")


class SideOption(click.Option):
    """A flag that may be followed by the side that it applies to. Alone it means `both`."""


class Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        sided = {name for p in self.params if isinstance(p, SideOption) for name in p.opts}
        args = [
            f"{word}=both" if word in sided and following.lower() not in SIDES else word
            for word, following in zip(args, [*args[1:], ""], strict=False)
        ]
        for option, times in Counter(self.make_parser(ctx).parse_args(list(args))[2]).items():
            if (
                isinstance(option, click.Option)
                and times > 1
                and not (option.multiple or option.is_flag)
            ):
                raise click.UsageError(
                    f"{option.opts[0]} takes one value, and was given {times}.", ctx
                )
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with ExitStack() as stack:
            if any(ctx.params.get(flag) for flag in ("as_json", "as_csv", "markdown")):
                # What a plugin prints must not end up in the document.
                ctx.meta[RESULTS_STREAM] = sys.stdout
                stack.enter_context(redirect_stdout(sys.stderr))
            if PLUGIN_FILES in ctx.meta:
                from da3d_bench.cli.console import note
                from da3d_bench.plugin.registry import registry

                registry().add_files(ctx.meta[PLUGIN_FILES], note)
            return super().invoke(ctx)


class Group(click.Group):
    command_class = Command
