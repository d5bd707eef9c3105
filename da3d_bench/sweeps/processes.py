"""The worker processes of one machine.

Each is a fresh interpreter, as under `spawn`, except that the caller's script is not run again.
They are plain subprocesses because `multiprocessing` and loky leave helper processes behind,
and cannot start any from a Dask worker, which is a daemon.
"""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import count
from threading import Event, Lock, Thread
from typing import IO

from da3d_bench.sweeps.messages import JobOrder, JobResult, ReportProgress, WorkerSetup

THREAD_VARIABLES = ("OMP", "MKL", "OPENBLAS", "NUMBA")
SECONDS_TO_SHUT_DOWN = 5


class ClosedError(Exception):
    """The workers were closed under a job, which has therefore neither finished nor failed."""


class WorkerProcess(subprocess.Popen[bytes]):
    stdin: IO[bytes]
    stdout: IO[bytes]

    def __init__(self, threads: int) -> None:
        limits = {f"{name}_NUM_THREADS": str(threads) for name in THREAD_VARIABLES}
        super().__init__(
            [sys.executable, "-P", "-m", "da3d_bench.sweeps.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | limits | {"PYTHONPATH": os.pathsep.join(sys.path)},
            # Ctrl-C goes to the sweep alone, which then ends its workers.
            start_new_session=True,
        )
        self.is_set_up = False
        self.tasks_sent: set[str] = set()
        self._relay = Thread(target=_relay, args=(self.stderr,), daemon=True)
        self._relay.start()

    def ask(self, message: object, report: ReportProgress) -> JobResult:
        try:
            # Pickled twice, so that the worker reads it whole before it imports anything.
            pickle.dump(pickle.dumps(message), self.stdin)
            self.stdin.flush()
            while not isinstance(answer := pickle.load(self.stdout), JobResult):
                report(answer)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            with suppress(subprocess.TimeoutExpired):
                self.wait(10)
            self.end()
            return JobResult("failed", f"Its worker {_cause_of_death(self.returncode)}.")
        if answer.spoils_worker:
            self.end()
        return answer

    def end(self) -> None:
        if self.poll() is None and hasattr(os, "killpg"):
            with suppress(OSError):
                os.killpg(self.pid, signal.SIGKILL)  # With any processes that a plugin started.
        self.kill()
        self.wait()
        self._relay.join(1)
        for pipe in (self.stdin, self.stdout):
            with suppress(OSError):
                pipe.close()


class WorkerProcesses:
    """Lends a worker to each thread that asks, starting one if none is idle.

    A worker ends with the thread that started it, so those threads must outlast the sweep.
    """

    def __init__(self, setup: WorkerSetup, tasks: Mapping[str, bytes], name: str) -> None:
        self._setup, self._tasks, self._name = setup, tasks, name
        self._workers: dict[int, WorkerProcess] = {}
        self._busy: set[int] = set()
        self._closed = Event()
        self._lock = Lock()

    def run(self, order: JobOrder | None, report: ReportProgress = lambda _: None) -> JobResult:
        """Without an order, this only checks that a worker can start."""
        with self._lock:
            if self._closed.is_set():
                raise ClosedError
            slot = next(number for number in count() if number not in self._busy)
            if slot not in self._workers or self._workers[slot].poll() is not None:
                self._workers[slot] = WorkerProcess(self._setup.threads)
            self._busy.add(slot)
            worker = self._workers[slot]
        result = JobResult("done") if worker.is_set_up else worker.ask((self._setup, slot), report)
        worker.is_set_up = result.status == "done"
        if order and worker.is_set_up:
            data = None if order.task in worker.tasks_sent else self._tasks[order.task]
            worker.tasks_sent.add(order.task)
            result = worker.ask((order, data), report)
        # Pre-emption signals every process at once, and is no fault of the job's.
        if self._closed.wait(SECONDS_TO_SHUT_DOWN if worker.poll() == -signal.SIGTERM else 0):
            raise ClosedError
        with self._lock:
            self._busy.remove(slot)
        if not worker.is_set_up:
            cause = result.cause.replace("Its worker", "as it started, it").rstrip(".")
            result = JobResult("stop", f"{cause}. {self._setup.advice}")
        if result.status == "stop":
            return replace(result, cause=f"{self._name} cannot run this sweep: {result.cause}")
        return result

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            for worker in self._workers.values():
                worker.end()


def _cause_of_death(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    name = {number.value: number.name for number in signal.Signals}.get(
        -status, f"signal {-status}"
    )
    return f"was killed by {name}" + (", as when memory runs out" if name == "SIGKILL" else "")


def _relay(printed: IO[bytes]) -> None:
    """Through `sys.stderr`, which a live view or a notebook may have taken over."""
    with printed:
        for line in printed:
            with suppress(OSError, ValueError):
                sys.stderr.write(line.decode(errors="replace"))
