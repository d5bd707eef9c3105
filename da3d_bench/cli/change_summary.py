"""What `run` and `adapt` print of the labels that adapting changed."""

from da3d_bench.cli.console import say
from da3d_bench.cli.tables import print_table
from da3d_bench.results.changes import Change, describe
from da3d_bench.results.table import Table


def print_change(change: Change, method: str, segments: bool) -> None:
    total = sum(change.before.values())
    rows = [
        [name, *(f"{n:.1%}" if segments else f"{n:,} ({n / total:.0%})" for n in (was, now))]
        for (name, was), now in zip(change.before.items(), change.after.values(), strict=True)
    ]
    print_table(Table("", ["predicted", "before", "after"], rows))
    say(describe(change, method, segments))
    if change.disputed:
        how = "look at these scans with `predict --out`" if segments else "label these scans"
        say(f"To see which model is right, {how}: {', '.join(change.disputed)}")
