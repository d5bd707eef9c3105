"""A sweep's one live view. Where there is no terminal, it is a line for each job."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from time import monotonic

from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from da3d_bench.cli.console import err, progress_bars
from da3d_bench.escaping import printable
from da3d_bench.plugin.dataset import Progress
from da3d_bench.sweeps.dispatch import Status
from da3d_bench.sweeps.jobs import Job

SECONDS_BETWEEN_DRAWINGS = 0.2
RUNNING_SHOWN = 8
FAILURES_SHOWN = 5


class SweepDisplay:
    def __init__(self, showing: ExitStack) -> None:
        self._showing = showing
        self.progress: Progress = showing.enter_context(progress_bars())
        self._live = Live(console=err, transient=True, auto_refresh=False)
        self._started: float | None = None
        self._drawn = 0.0
        self._logged = 0

    def watch(self, status: Status) -> None:
        if self._started is None:
            self._started = monotonic()
            self._showing.close()
            err.print(_opening(status), soft_wrap=True)
            if err.is_terminal:
                self._showing.enter_context(self._live)
        if not err.is_terminal:
            self._log(status)
        elif monotonic() - self._drawn > SECONDS_BETWEEN_DRAWINGS:
            self._drawn = monotonic()
            self._live.update(_picture(status, self._drawn - self._started), refresh=True)

    def _log(self, status: Status) -> None:
        for job in status.ended[self._logged :]:
            self._logged += 1
            count = f"{status.earlier + self._logged}/{status.total}"
            ending = failure(job) if job.state == "failed" else f"{printable(str(job))} done"
            print(f"[{count}, {_time_left(status)}] {ending}", file=err.file, flush=True)


@contextmanager
def live_view() -> Iterator[SweepDisplay]:
    with ExitStack() as showing:
        yield SweepDisplay(showing)


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"


def failure(job: Job) -> str:
    return printable(f"{job} failed: {job.record.error if job.record else ''}")


def _opening(status: Status) -> str:
    resources = status.resources
    where = f"--scheduler {resources.scheduler}" if resources.scheduler else ""
    return (
        f"Running {status.total - status.earlier:,} of {status.total:,} jobs, with "
        f"{where or f'--jobs {resources.workers}'} --threads {resources.threads} "
        f"--device {resources.device}."
    )


def _time_left(status: Status) -> str:
    seconds = status.seconds_left()
    return "time left not yet known" if seconds is None else f"about {duration(seconds)} left"


def _picture(status: Status, elapsed: float) -> RenderableType:
    ended = status.earlier + len(status.ended)
    facts = Text(
        f"{ended:,}/{status.total:,} jobs, {duration(elapsed)} so far, {_time_left(status)}"
    )
    if status.failed:
        facts.append(f", {len(status.failed):,} failed", "red")
    grid = Table.grid(padding=(0, 1))
    grid.add_column(min_width=16)
    grid.add_column(no_wrap=True, overflow="ellipsis", max_width=err.width - 17)
    grid.add_row(
        ProgressBar(status.total, ended + sum(j.progress for j in status.running), 16), facts
    )
    for job in status.running[:RUNNING_SHOWN]:
        bar = ProgressBar(1, job.progress, 16, complete_style="cyan", finished_style="cyan")
        grid.add_row(bar, Text(printable(str(job)), "dim"))
    if (hidden := len(status.running) - RUNNING_SHOWN) > 0:
        grid.add_row("", Text(f"and {hidden} more", "dim"))
    return Group(
        grid, *(Text(failure(job)[:240], "red") for job in status.failed[-FAILURES_SHOWN:])
    )
