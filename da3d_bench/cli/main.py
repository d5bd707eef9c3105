"""The `da3d-bench` command."""

import atexit
import gc
import os
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

import click

from da3d_bench.cli import commands
from da3d_bench.errors import Da3dError


class Commands(click.Group):
    """Imports a command's module only when it is asked for, and shortens users' errors."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return import_module(f"{commands.__name__}.{cmd_name}").command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Da3dError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="da3d-bench")
def main() -> None:
    """A benchmark for unsupervised domain adaptation on 3D point clouds.

    Start with: da3d-bench run --method dann_entropy --backbone pointnet
    """
    # Collecting among the objects that torch's import makes would take a quarter of the start-up.
    gc.set_threshold(100_000)
    # Nor need they be collected just before the process ends.
    atexit.register(gc.freeze)
    # OpenMP's longer default wait makes a run many times slower when other work shares its cores.
    os.environ.setdefault("GOMP_SPINCOUNT", "30000")
