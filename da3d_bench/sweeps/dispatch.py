"""Handing jobs to an executor, longest first, and keeping what comes back."""

import math
import pickle
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path
from threading import get_ident

import msgspec

from da3d_bench.errors import Da3dError
from da3d_bench.model.card import MODEL_FILE
from da3d_bench.results.record import RECORD_FILE, Record
from da3d_bench.sweeps.costs import Costs, points_passed
from da3d_bench.sweeps.executors import JobExecutor
from da3d_bench.sweeps.jobs import Job, Workload, settle
from da3d_bench.sweeps.messages import Files, JobOrder, JobResult
from da3d_bench.sweeps.resources import Resources
from da3d_bench.sweeps.runner import write_files
from da3d_bench.training.execute import (
    claim,
    finished_record,
    mark_finished,
    record_failure,
)
from da3d_bench.training.records import failed_record

SECONDS_BETWEEN_UPDATES = 0.5


class Status:
    """A running sweep, as those who watch it see it."""

    def __init__(self, jobs: Sequence[Job], costs: Costs, resources: Resources) -> None:
        self.resources = resources
        self.total = len(jobs)
        self.ended: list[Job] = []
        """In this sweep, in order."""
        self.failed: list[Job] = []
        self.running: list[Job] = []
        self.workers = 0
        self.unstarted = Counter(job.workload for job in jobs if job.is_pending)
        self.earlier = self.total - self.unstarted.total()
        """How many jobs had ended before this sweep began."""
        self._costs = costs

    def seconds_left(self) -> float | None:
        """`None` until a first run has been timed."""
        return self._costs.to_finish(self.unstarted, self.running, self.workers)


class Dispatcher:
    def __init__(
        self, jobs: Sequence[Job], executor: JobExecutor, resources: Resources, out: Path
    ) -> None:
        costs = Costs(resources.device, jobs)
        self.status = Status(jobs, costs, resources)
        self._executor, self._costs, self._out = executor, costs, out
        self._ready: dict[Workload, deque[Job]] = defaultdict(deque)
        self._elsewhere: deque[Job] = deque()
        """Jobs that another sweep was running. They are waited for last."""
        self._futures: dict[Future[JobResult], Job] = {}
        for job in jobs:
            if job.is_pending and not (job.parent and job.parent.is_pending):
                self._ready[job.workload].append(job)

    def run(self, watch: Callable[[Status], None]) -> None:
        status = self.status
        while self._ready or self._elsewhere or status.running:
            status.workers = self._executor.capacity
            # A cluster with no workers yet may be waiting for work before it starts any.
            while len(status.running) < max(1, status.workers) and (self._ready or self._elsewhere):
                self._start(watch)
            watch(status)
            ended, _ = wait(self._futures, SECONDS_BETWEEN_UPDATES, FIRST_COMPLETED)
            for future in ended:
                self._receive(self._futures.pop(future), future.result())
        watch(status)

    def _start(self, watch: Callable[[Status], None]) -> None:
        may_wait = not self._ready
        job = self._elsewhere.popleft() if may_wait else self._take_longest()
        job.state = "running"
        self.status.unstarted[job.workload] -= 1
        self.status.running.append(job)
        if job.parent and job.parent.record and job.parent.state == "failed":
            cause = f"{job.parent.plan.method}, which it starts from, failed: "
            self._receive(job, JobResult("failed", f"{cause}{job.parent.record.error}"))
            return
        parent_files = {}
        if job.parent and self.status.resources.scheduler:
            folder = job.parent.plan.run_dir(self._out)
            parent_files = {n: (folder / n).read_bytes() for n in (MODEL_FILE, RECORD_FILE)}
        plan = pickle.dumps(job.plan)
        order = JobOrder(job.plan.task, plan, bool(job.children), may_wait, parent_files)
        own_thread = get_ident()

        def report(progress: float) -> None:
            job.progress = progress
            # A job in this thread blocks the loop in `run`, which would otherwise call `watch`.
            if get_ident() == own_thread:
                watch(self.status)

        self._futures[self._executor.submit(order, report)] = job

    def _take_longest(self) -> Job:
        def urgency(workload: Workload) -> tuple[bool, float, int]:
            # A backbone that has not been timed may be the slowest, and others wait on a parent.
            seconds = self._costs.seconds(workload) if self._costs.knows(workload) else None
            is_parent = bool(self._ready[workload][0].children)
            return is_parent, math.inf if seconds is None else seconds, points_passed(workload)

        workload = max(self._ready, key=urgency)
        job = self._ready[workload].popleft()
        if not self._ready[workload]:
            del self._ready[workload]
        return job

    def _receive(self, job: Job, result: JobResult) -> None:
        if result.status == "stop":
            raise Da3dError(result.cause)
        self.status.running.remove(job)
        if result.status == "busy":
            self.status.unstarted[job.workload] += 1
            self._elsewhere.append(job)
            return
        settle(job, self._keep(job, result))
        self._costs.learn(job)
        self.status.ended.append(job)
        if job.state == "failed":
            self.status.failed.append(job)
        for child in job.children:
            if child.is_pending:
                self._ready[child.workload].append(child)

    def _keep(self, job: Job, result: JobResult) -> Record:
        """The job's record. It counts as done only if that is what the folder says."""
        plan, out = job.plan, self._out
        if result.files:
            self._store(job, result.files)
        if record := finished_record(plan, out, with_model=bool(job.children)):
            return record
        cause = result.cause or "Its files vanished as it ended."
        record_failure(plan, job.data, out, cause, result.traceback)
        return failed_record(plan, job.data, cause)

    def _store(self, job: Job, files: Files) -> None:
        record = msgspec.json.decode(files.pop(RECORD_FILE), type=Record)
        with claim(job.plan, self._out):
            if not finished_record(job.plan, self._out, with_model=True):
                write_files(files, job.plan.run_dir(self._out))
                mark_finished(record, job.plan.run_dir(self._out))
