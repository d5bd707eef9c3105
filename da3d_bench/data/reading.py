"""Reading many scans on all cores, and telling what went wrong or was left out."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from time import perf_counter, thread_time
from typing import TypeVar

from da3d_bench.data.preparation import Prepared
from da3d_bench.errors import Da3dError
from da3d_bench.plugin.dataset import Scan
from da3d_bench.plugin.task import Preparation
from da3d_bench.wording import counted, some_of

WORKER_BYTES = 1 << 30
SCANS_AHEAD_PER_WORKER = 8
# Scans that take less than this are done one by one, as threads would only wait for each other.
QUICK_SECONDS = 0.004

T = TypeVar("T")


@dataclass(frozen=True)
class Unreadable:
    file: str
    error: str
    """The cause, which names the file."""


class UnreadableScansError(Da3dError):
    """Lists every scan that could not be read."""


@dataclass
class PreparationNotes:
    """Gathers what preparation did to scans that their owner would not expect."""

    preparation: Preparation
    _strays: dict[str, int] = field(default_factory=dict)
    _uncut: list[str] = field(default_factory=list)
    _cut: int = 0

    def add(self, name: str, prepared: Prepared) -> None:
        if prepared.strays:
            self._strays[name] = int(prepared.strays)
        if prepared.soil_was_cut:
            self._cut += 1
        else:
            self._uncut.append(name)

    def __iter__(self) -> Generator[str, None, None]:
        if self._strays:
            yield (
                f"Dropped {counted(sum(self._strays.values()), 'stray point')}, far from all "
                f"others, from {counted(len(self._strays), 'scan')}: {some_of(self._strays, 3)}. "
                "--keep-strays keeps them."
            )
        if self.preparation.find_ground and self._cut:
            yield (
                f"Found soil, a pot or a table in {self._cut:,} of "
                f"{counted(self._cut + len(self._uncut), 'scan')}, and set it aside as ground. "
                "--remove-soil none turns this off."
            )
        if self.preparation.remove_soil and self._uncut:
            yield (
                f"No soil was found in {counted(len(self._uncut), 'scan')}, so nothing was cut "
                f"from {some_of(self._uncut, 3)}. `data show` draws the result."
            )


def read_each(
    scans: Iterable[Scan], work: Callable[[Scan], T]
) -> Generator[tuple[Scan, T | Unreadable], None, None]:
    """Does the work on all cores, in order, and only a few scans ahead of the consumer."""

    def attempt(scan: Scan) -> T | Unreadable:
        try:
            return work(scan)
        except Exception as error:  # No one file may stop the rest.
            cause = (
                str(error) if isinstance(error, Da3dError) else f"{type(error).__name__}: {error}"
            )
            return Unreadable(scan.name, cause if scan.name in cause else f"{scan.name}: {cause}")

    def timed(scan: Scan, clock: Callable[[], float]) -> tuple[Scan, T | Unreadable, bool]:
        started = clock()
        return scan, attempt(scan), clock() - started < QUICK_SECONDS

    workers, waiting, quick = worker_count(), iter(scans), False
    pool = ThreadPoolExecutor(workers)
    ahead: deque[Future[tuple[Scan, T | Unreadable, bool]]] = deque()
    try:
        while True:
            room = 0 if quick else SCANS_AHEAD_PER_WORKER * workers - len(ahead)
            ahead.extend(pool.submit(timed, scan, thread_time) for scan in islice(waiting, room))
            if ahead:
                scan, result, quick = ahead.popleft().result()
            elif (following := next(waiting, None)) is not None:
                scan, result, quick = timed(following, perf_counter)
            else:
                return
            yield scan, result
    finally:
        pool.shutdown(cancel_futures=True)


def refuse_unreadable(failures: Sequence[Unreadable], scans: int, of: str = "") -> None:
    if failures:
        listing = "".join(f"\n  {failure.error}" for failure in failures)
        raise UnreadableScansError(
            f"{len(failures):,} of the {counted(scans, 'scan')}{of and f' of {of}'} cannot be "
            f"read. Repair or remove them, then run again.{listing}"
        )


def worker_count() -> int:
    """How many scans to prepare at once: one for each core that has the memory for it."""
    import psutil

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, min(cores or 1, psutil.virtual_memory().available // WORKER_BYTES))
