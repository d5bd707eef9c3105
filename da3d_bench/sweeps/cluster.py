"""Running jobs on a Dask cluster.

Each Dask worker runs its jobs in the processes that a local sweep uses. So jobs on one worker share
no random state, a crash takes no other job with it, and each sweep imports its plugins afresh.
"""

import asyncio
import math
import uuid
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from importlib.metadata import version
from time import monotonic
from typing import Any

import distributed
from distributed import Client, KilledWorker, Reschedule, Scheduler, Worker

from da3d_bench.errors import Da3dError
from da3d_bench.sweeps.messages import JobOrder, JobResult, ReportProgress, WorkerSetup
from da3d_bench.sweeps.processes import ClosedError, WorkerProcesses

SECONDS_TO_CONNECT = 15
SECONDS_BETWEEN_COUNTS = 1.0


class ProcessesPlugin(distributed.WorkerPlugin):
    """The scheduler sends this once to each worker, also to those that join later."""

    def __init__(self, setup: WorkerSetup, tasks: Mapping[str, bytes]) -> None:
        self._arguments = (setup, tasks)

    def setup(self, worker: Worker) -> None:
        self.processes = WorkerProcesses(*self._arguments, _title(worker.name, worker.address))

    def teardown(self, worker: Worker) -> None:
        self.processes.close()


class CleanupPlugin(distributed.SchedulerPlugin):
    """Ends a sweep's processes when its client goes, even if that was killed."""

    def __init__(self, name: str, client: str) -> None:
        self.name, self._client = name, client

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        if client == self._client:
            scheduler.remove_plugin(self.name)
            if self.name in scheduler.worker_plugins:
                scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, self.name)


class DaskExecutor:
    def __init__(
        self,
        address: str,
        setup: WorkerSetup,
        tasks: Mapping[str, bytes],
        notify: Callable[[str], None],
    ) -> None:
        self._name, self._address = f"da3d-bench-{uuid.uuid4().hex}", address
        self._running: set[distributed.Future] = set()
        self._counted = (-math.inf, 0)
        try:
            self._client = Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise Da3dError(
                f"Cannot reach a Dask scheduler at {address}: {error}. "
                "Give the address that the scheduler printed, as in tcp://127.0.0.1:8786."
            ) from error
        try:
            self._prepare(setup, tasks)
        except BaseException:
            self._client.close()
            raise
        if not self.capacity:
            notify(f"The scheduler at {address} has no workers yet. Waiting for some to join.")

    @property
    def capacity(self) -> int:
        if monotonic() - self._counted[0] > SECONDS_BETWEEN_COUNTS:
            try:
                self._counted = (monotonic(), sum(self._client.nthreads().values()))
            except Exception as error:
                raise self._lost(error) from error
        return self._counted[1]

    def submit(self, order: JobOrder, report: ReportProgress) -> Future[JobResult]:
        future: Future[JobResult] = Future()

        def pass_on(remote: distributed.Future) -> None:
            self._running.discard(remote)
            try:
                future.set_result(remote.result())
            except KilledWorker as error:
                last = error.last_worker.address
                cause = f"Every Dask worker that took it died, the last at {last}."
                future.set_result(JobResult("failed", cause))
            except BaseException as error:
                future.set_exception(self._lost(error))

        try:
            submitted = self._client.submit(run_job, self._name, order, pure=False)
        except Exception as error:
            raise self._lost(error) from error
        self._running.add(submitted)
        submitted.add_done_callback(pass_on)
        return future

    def close(self) -> None:
        with suppress(Exception):
            self._client.cancel(list(self._running))
            self._client.unregister_worker_plugin(self._name)
        self._client.close()

    def _prepare(self, setup: WorkerSetup, tasks: Mapping[str, bytes]) -> None:
        # The first check needs none of our code, since a worker may have none or an older one.
        client, own = self._client, version("da3d-bench")
        found = client.run(version, "da3d-bench", on_error="return")
        workers = client.scheduler_info(n_workers=-1)["workers"]
        problems = [
            f"{_title(workers.get(address, {}).get('name'), address)} cannot run this sweep: "
            f"{problem}. {setup.advice}"
            for address, answer in found.items()
            if (problem := _version_problem(answer, own))
        ]
        if problems:
            raise Da3dError("\n".join(problems))
        try:
            client.register_plugin(CleanupPlugin(self._name, client.id), name=self._name)
        except ImportError as error:
            raise Da3dError(
                f"The scheduler at {self._address} lacks da3d-bench. Install it there too."
            ) from error
        client.register_plugin(ProcessesPlugin(setup, tasks), name=self._name)
        checks = client.run(check_worker, self._name, on_error="ignore").values()
        if problems := [check.cause for check in checks if check.status == "stop"]:
            raise Da3dError("\n".join(problems))

    def _lost(self, error: BaseException) -> Da3dError:
        cause = f"{type(error).__name__}: {error}".splitlines()[0].rstrip(".")
        return Da3dError(
            f"The Dask cluster at {self._address} failed: {cause}. "
            "Finished runs are kept: run the sweep again once it is back."
        )


def run_job(sweep: str, order: JobOrder) -> JobResult:
    plugin: Any = distributed.get_worker().plugins[sweep]
    try:
        return plugin.processes.run(order)
    except ClosedError:
        raise Reschedule from None


async def check_worker(sweep: str, dask_worker: Any) -> JobResult:
    return await asyncio.to_thread(dask_worker.plugins[sweep].processes.run, None)


def _version_problem(answer: object, own: str) -> str | None:
    if isinstance(answer, str) and answer != own:
        return f"it has da3d-bench {answer}, not {own}"
    return "it lacks da3d-bench" if isinstance(answer, ImportError) else None


def _title(name: object, address: str) -> str:
    return "The Dask worker " + (address if name in (None, address) else f"{name} ({address})")
