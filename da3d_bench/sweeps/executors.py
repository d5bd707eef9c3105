"""Where a sweep's jobs run: in worker processes, in this process, or on a Dask cluster."""

import pickle
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

import torch
from threadpoolctl import threadpool_limits

from da3d_bench.data.clouds import TaskData
from da3d_bench.errors import Da3dError
from da3d_bench.plugin.registry import registry
from da3d_bench.sweeps.jobs import Job
from da3d_bench.sweeps.messages import JobOrder, JobResult, ReportProgress, WorkerSetup
from da3d_bench.sweeps.processes import WorkerProcesses
from da3d_bench.sweeps.resources import Resources
from da3d_bench.sweeps.runner import Runner, code_version, plugin_digest

_LOCAL_ADVICE = (
    "If you edited a plugin just now, run the sweep again. A plugin that exists only in this "
    "process needs --plugin FILE.py, or --jobs 0."
)
_CLUSTER_ADVICE = "Install the same da3d-bench and plugins on it, and run the sweep again."


class JobExecutor(Protocol):
    @property
    def capacity(self) -> int:
        """How many jobs can run at once just now."""

    def submit(self, order: JobOrder, report: ReportProgress) -> Future[JobResult]: ...

    def close(self) -> None:
        """End every job at once."""


class ProcessExecutor:
    def __init__(self, setup: WorkerSetup, tasks: Mapping[str, bytes], workers: int) -> None:
        self.capacity = workers
        self._workers = WorkerProcesses(setup, tasks, "A worker")
        self._threads = ThreadPoolExecutor(workers)

    def submit(self, order: JobOrder, report: ReportProgress) -> Future[JobResult]:
        return self._threads.submit(self._workers.run, order, report)

    def close(self) -> None:
        self._workers.close()
        self._threads.shutdown()


class InlineExecutor:
    """Runs each job as it is submitted: for a debugger, or for plugins defined in a notebook."""

    capacity = 1

    def __init__(self, setup: WorkerSetup, tasks: Mapping[str, TaskData]) -> None:
        self._threads_before = torch.get_num_threads()
        self._runner, self._tasks = Runner(setup, slot=0), tasks
        self._limits = threadpool_limits(setup.threads)

    def submit(self, order: JobOrder, report: ReportProgress) -> Future[JobResult]:
        future: Future[JobResult] = Future()
        future.set_result(self._runner.run(order, self._tasks[order.task], report))
        return future

    def close(self) -> None:
        self._limits.restore_original_limits()
        torch.set_num_threads(self._threads_before)


def open_executor(
    pending: Sequence[Job],
    resources: Resources,
    out: Path,
    loggers: Sequence[str],
    notify: Callable[[str], None],
) -> JobExecutor:
    tasks = {job.plan.task: job.data for job in pending}
    init, remote = pending[0].plan.init, bool(resources.scheduler)
    sent = {str(path): registry().contents(path) for path in registry().files if remote}
    sent |= {init: {Path(init): Path(init).read_bytes()}} if init and remote else {}
    setup = WorkerSetup(
        version=code_version(),
        digests=_digests(pending, loggers),
        plugin_files=registry().files,
        device=resources.device,
        threads=resources.threads,
        loggers=loggers,
        out=None if remote else out.absolute(),
        init=init,
        contents={
            main: {
                file.relative_to(Path(main).parent).as_posix(): text
                for file, text in own.items()
                if file.is_relative_to(Path(main).parent)
            }
            for main, own in sent.items()
        },
        advice=_CLUSTER_ADVICE if remote else _LOCAL_ADVICE,
    )
    if resources.in_this_process:
        return InlineExecutor(setup, tasks)
    pickled = {name: pickle.dumps(data) for name, data in tasks.items()}
    if not resources.scheduler:
        return ProcessExecutor(setup, pickled, resources.workers)
    if not find_spec("distributed"):
        raise Da3dError('--scheduler needs Dask. Run: pip install "da3d-bench[dask]"')
    from da3d_bench.sweeps.cluster import DaskExecutor

    return DaskExecutor(resources.scheduler, setup, pickled, notify)


def _digests(jobs: Sequence[Job], loggers: Sequence[str]) -> dict[tuple[str, str], str]:
    used = {("method", job.plan.method) for job in jobs}
    used |= {("backbone", job.plan.backbone) for job in jobs}
    used |= {("logger", name) for name in loggers}
    digests = {plugin: plugin_digest(*plugin) for plugin in sorted(used)}
    for name in registry().names("selector"):
        try:
            digests["selector", name] = plugin_digest("selector", name)
        except Da3dError:
            continue  # Each run notes that this selector failed.
    return digests
