"""Sharing the allotted cores and GPUs among jobs."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import torch
from joblib import cpu_count

from da3d_bench.errors import Da3dError
from da3d_bench.files import write_atomically
from da3d_bench.ops.device import choose_device
from da3d_bench.sweeps.jobs import Job
from da3d_bench.training.identity import digest

MOST_THREADS = 1024


@dataclass(frozen=True)
class Resources:
    device: str
    workers: int
    """On a cluster, its own workers count instead."""
    threads: int
    """Of each job."""
    scheduler: str | None = None
    in_this_process: bool = False


class ResourceChooser:
    """Chooses workers and threads. Scores depend on the threads, so a command that ran before
    keeps its number, even if it now has less to do or other cores to do it on."""

    def __init__(
        self, device: str | None, jobs: int | None, threads: int | None, scheduler: str | None
    ) -> None:
        if jobs is not None and jobs < 0:
            raise Da3dError(f"--jobs cannot be {jobs}. Leave it out to use every core.")
        if threads is not None and not 1 <= threads <= MOST_THREADS:
            raise Da3dError(f"--threads must be from 1 to {MOST_THREADS}, not {threads}.")
        if scheduler and jobs is not None:
            raise Da3dError("A Dask worker runs one job for each of its threads. Leave out --jobs.")
        workers_own = scheduler and str(device).lower() == "cuda"
        self.device = "cuda" if workers_own else str(choose_device(device))
        self._jobs, self._threads, self._scheduler = jobs, threads, scheduler

    def choose(self, jobs: Sequence[Job], out: Path, notify: Callable[[str], None]) -> Resources:
        if self._scheduler:
            return Resources(self.device, 1, self._threads or 1, self._scheduler)
        cores = cpu_count()
        gpus = torch.cuda.device_count() if self.device == "cuda" else int(self.device != "cpu")
        wanted = (gpus or cores) if self._jobs is None else max(1, self._jobs)
        share = 1 if gpus else max(1, cores // min(wanted, len(jobs) or wanted))
        threads = self._threads or self._recall(jobs, out) or min(share, _thread_limit(cores))
        workers = min(wanted, max(1, gpus, cores // threads))
        if self._jobs and workers < self._jobs:
            notify(f"Using --jobs {workers}, which fills the {cores} cores at --threads {threads}.")
        return Resources(self.device, workers, threads, in_this_process=self._jobs == 0)

    def remember(self, jobs: Sequence[Job], out: Path, resources: Resources) -> None:
        if not (self._threads or self._scheduler):
            write_atomically(self._memory(jobs, out), str(resources.threads))

    def _recall(self, jobs: Sequence[Job], out: Path) -> int | None:
        with suppress(OSError, ValueError):
            return int(self._memory(jobs, out).read_text())
        return None

    def _memory(self, jobs: Sequence[Job], out: Path) -> Path:
        command = digest([sorted(job.plan.id for job in jobs), self._jobs, self.device])
        return out / ".locks" / f"{command}.threads"


def note_other_conditions(
    jobs: Sequence[Job], resources: Resources, notify: Callable[[str], None]
) -> None:
    now = (resources.device.partition(":")[0], resources.threads)
    environments = (job.record.environment for job in jobs if job.record)
    if others := {(ran.device, ran.threads) for ran in environments if ran} - {now}:
        device, threads = min(others)
        notify(
            f"Finished runs used --device {device} --threads {threads}, and the rest will use "
            f"--device {now[0]} --threads {now[1]}. Scores repeat exactly only at equal values."
        )


def _thread_limit(cores: int) -> int:
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(limit)) if limit.isdecimal() else cores
