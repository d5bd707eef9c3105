"""A sweep's jobs: each request planned on its data, once, with what is already done."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import structs

from da3d_bench.data.clouds import TaskData
from da3d_bench.data.options import DataOptions
from da3d_bench.errors import Da3dError, MissingDataError, UnsupportedError
from da3d_bench.plugin.combined import load_method
from da3d_bench.plugin.dataset import Progress
from da3d_bench.plugin.encoder import Encoder
from da3d_bench.plugin.registry import registry
from da3d_bench.results.load import collector_paused
from da3d_bench.results.record import Record
from da3d_bench.results.skips import Skip
from da3d_bench.sweeps.expansion import Combination
from da3d_bench.training.embeddings import Embeddings
from da3d_bench.training.execute import finished_record, stored_record
from da3d_bench.training.option_router import OptionRouter
from da3d_bench.training.plan import Plan, plan_run, reseeded
from da3d_bench.training.resume import RESUME_FILE

State = Literal["waiting", "interrupted", "to retry", "running", "done", "failed"]


class Workload(NamedTuple):
    """Jobs with the same workload take about the same time."""

    backbone: str
    method: str
    steps: int
    clouds: int
    """In one step, from both domains."""
    points: int


@dataclass(eq=False)
class Job:
    plan: Plan
    data: TaskData
    workload: Workload
    parent: "Job | None" = None
    """The job whose trained network this one starts from."""
    children: "list[Job]" = field(default_factory=list)
    state: State = "waiting"
    record: Record | None = None
    progress: float = 0.0

    @property
    def is_pending(self) -> bool:
        return self.state in ("waiting", "interrupted", "to retry")

    @property
    def label(self) -> str:
        return _label(self.plan.variant, self.plan.overrides)

    def __str__(self) -> str:
        plan = self.plan
        method = f"{plan.method} ({self.label})" if self.label else plan.method
        return f"{plan.task} / {plan.backbone} / {method} / seed {plan.seed}"


class JobWithoutData(NamedTuple):
    """What a dry run can say of a job whose task's data is missing."""

    task: str
    backbone: str
    method: str
    seed: int
    label: str


def load_tasks(
    groups: Sequence[Combination],
    options: DataOptions,
    allow_missing: bool,
    progress: Progress | None,
    notify: Callable[[str], None],
) -> dict[str | None, TaskData]:
    """Each task once. With `allow_missing`, a task whose data is missing is left out."""
    tasks, reasons = {}, []
    for name in dict.fromkeys(name for group in groups for name in group.tasks):
        try:
            tasks[name] = structs.replace(options, task=name).load(progress, notify)
        except MissingDataError as error:
            if not (allow_missing and name):
                raise
            reasons.append(str(error))
    for reason in dict.fromkeys(reasons):
        notify(reason)
    return tasks


def plan_jobs(
    groups: Sequence[Combination],
    tasks: Mapping[str | None, TaskData],
    on_gpu: bool,
    init: str | None,
) -> tuple[list[Job], dict[str, Skip]]:
    """The distinct jobs, parents before their children, and the skipped pairs by message."""
    jobs: dict[str, Job] = {}
    skipped: dict[str, Skip] = {}

    lacking: dict[str, str] = {}

    def check_backbone(plan: Plan, data: TaskData) -> None:
        if (key := repr([plan.task, plan.backbone, plan.config.backbone])) not in lacking:
            lacking[key] = _what_is_lacking(plan, data)
        if lacking[key]:
            raise UnsupportedError(
                f"{plan.method} cannot run with {plan.backbone} on {data.name}", lacking[key]
            )

    def add(plan: Plan, data: TaskData) -> Job:
        if job := jobs.get(plan.id):
            job.plan = job.plan if job.plan.variant else plan
            return job
        parent = add(plan.parent, data) if plan.parent else None
        job = jobs[plan.id] = Job(plan, data, _workload(plan), parent)
        if parent:
            parent.children.append(job)
        return job

    for group in groups:
        for data in (tasks[name] for name in group.tasks if name in tasks):
            # Chosen here, since a cluster's workers may have GPUs where this machine has none.
            usual = None if data.protocol else "full" if on_gpu else "quick"
            request = structs.replace(
                group.request, budget=group.request.budget or usual, init=init
            )
            try:
                plan = plan_run(request, data)
                check_backbone(plan, data)
            except UnsupportedError as error:
                reason = error.reason
                skipped[str(error)] = Skip(data.name, request.backbone, request.method, reason)
                continue
            for seed in group.seeds:
                add(reseeded(plan, data, seed), data)
    return list(jobs.values()), skipped


def jobs_without_data(
    groups: Sequence[Combination], tasks: Mapping[str | None, TaskData]
) -> list[JobWithoutData]:
    """The distinct jobs of the tasks that were not loaded, as their requests name them."""
    jobs = []
    for group in groups:
        request = group.request
        for task in (name for name in group.tasks if name and name not in tasks):
            router = OptionRouter(request.method, request.backbone)
            overrides = router.differences(router.resolve(request.options), router.resolve({}))
            names, label = (request.backbone, request.method), _label(request.variant, overrides)
            jobs += [JobWithoutData(task, *names, seed, label) for seed in group.seeds]
    return list(dict.fromkeys(jobs))


def parse_shard(given: str | None) -> tuple[int, int]:
    """`0/N` is `N/N`, so that an array counted from either 0 or 1 covers every job."""
    match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", "1/1" if given is None else given)
    if not match or not int(match[2]) >= max(1, int(match[1])):
        raise Da3dError(f"A shard is I/N, with I from 1 to N, as in 2/8. It cannot be {given!r}.")
    return (int(match[1]) - 1) % int(match[2]), int(match[2])


def take_shard(jobs: Sequence[Job], index: int, count: int) -> list[Job]:
    """Like jobs are dealt in turn, whatever is done already, and a child goes with its parent."""
    alike = defaultdict(list)
    for job in jobs:
        if not job.parent:
            alike[job.workload].append(job)
    taken = set([job for group in alike.values() for job in group][index::count])
    for job in jobs:
        if job.parent in taken:
            taken.add(job)
    return [job for job in jobs if job in taken]


@collector_paused()
def find_earlier_work(jobs: Sequence[Job], out: Path, retry: bool) -> None:
    for job in jobs:
        if record := stored_record(job.plan, out):
            settle(job, record)
            job.state = "to retry" if retry and job.state == "failed" else job.state
        elif (job.plan.run_dir(out) / RESUME_FILE).exists():
            job.state = "interrupted"
    for job in reversed(jobs):
        needed = any(child.is_pending for child in job.children)
        if needed and job.state == "done" and not finished_record(job.plan, out, with_model=True):
            job.state = "waiting"


def settle(job: Job, record: Record) -> None:
    """A label is no part of a run's identity, so a reused run takes this sweep's."""
    job.record = structs.replace(record, variant=job.plan.variant)
    job.state = record.status


def _what_is_lacking(plan: Plan, data: TaskData) -> str:
    """Why an encoder cannot embed the task's scans, if it cannot."""
    backbone = registry().load("backbone", plan.backbone)
    if issubclass(backbone, Encoder):
        try:
            encoder = backbone(**plan.config.backbone)
            Embeddings(encoder).check_obtainable([*data.source, *data.target])
        except Da3dError as error:
            return str(error).rstrip(".")
    return ""


def _label(variant: str, overrides: Mapping[str, object]) -> str:
    return variant or " ".join(f"{name}={value}" for name, value in overrides.items())


def _workload(plan: Plan) -> Workload:
    method, config = load_method(plan.method), plan.config
    clouds = config.batch_size * max(1, method.uses_source + method.uses_target)
    return Workload(plan.backbone, plan.method, config.steps, clouds, config.points)
