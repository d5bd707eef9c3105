"""How long jobs will take."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from time import perf_counter

import torch

from da3d_bench.ops.device import choose_device
from da3d_bench.plugin.backbone import Network, create_backbone
from da3d_bench.plugin.dataset import Progress
from da3d_bench.plugin.registry import registry
from da3d_bench.sweeps.jobs import Job, Workload
from da3d_bench.sweeps.resources import Resources
from da3d_bench.training.device import repeatable

TIMED_POINTS = {"cpu": 4_096, "cuda": 65_536}
TIMED_PASSES = 2
# What evaluation, the optimiser and a method's own loss roughly add to a network's passes.
RUN_OVER_PASSES = 1.4
LEAST_SECONDS = 0.02
SECONDS_TO_START = 5.0


class Costs:
    """Seconds per point passed, from the most alike runs that have been timed."""

    def __init__(self, device: str, jobs: Iterable[Job] = ()) -> None:
        self._device = device.partition(":")[0]
        self._timed: dict[tuple[object, ...], list[float]] = defaultdict(lambda: [0.0, 0.0])
        for job in jobs:
            self.learn(job)

    def learn(self, job: Job) -> None:
        timing, ran_on = (job.record.timing, job.record.environment) if job.record else (None, None)
        if timing and ran_on and ran_on.device == self._device:
            self._add(job.workload, timing.total)

    def knows(self, workload: Workload) -> bool:
        return (workload.backbone,) in self._timed

    def seconds(self, workload: Workload) -> float | None:
        for likeness in _likenesses(workload):
            if likeness in self._timed:
                seconds, points = self._timed[likeness]
                return max(LEAST_SECONDS, seconds / points * points_passed(workload))
        return None

    def to_finish(
        self, unstarted: Counter[Workload], running: Iterable[Job], workers: int
    ) -> float | None:
        shares = [(workload, 1.0, count) for workload, count in unstarted.items() if count]
        shares += [(job.workload, 1 - job.progress, 1) for job in running]
        total = longest = 0.0
        for workload, share, count in shares:
            if (seconds := self.seconds(workload)) is None:
                return None
            total, longest = total + seconds * share * count, max(longest, seconds * share)
        return max(total / max(1, workers), longest)

    def time_backbone(self, job: Job, threads: int) -> None:
        """With no run to go by, time a few passes. The method's own code is never run."""
        workload, device = job.workload, choose_device(self._device)
        fit = TIMED_POINTS.get(device.type, 4_096) // workload.points
        clouds = max(2, min(workload.clouds, fit))
        before, times = torch.get_num_threads(), []
        torch.set_num_threads(threads)
        try:
            with repeatable(0, device):
                backbone = create_backbone(workload.backbone, **job.plan.config.backbone)
                network = Network(backbone, 2).to(device)
                points = torch.rand(clouds, workload.points, 3, device=device) - 0.5
                for _ in range(1 + TIMED_PASSES):
                    started = perf_counter()
                    loss = network(points).sum()
                    loss.backward()
                    loss.item()
                    times.append(perf_counter() - started)
        finally:
            torch.set_num_threads(before)
        self._add(workload._replace(steps=1, clouds=clouds), min(times) * RUN_OVER_PASSES)

    def _add(self, workload: Workload, seconds: float) -> None:
        for likeness in _likenesses(workload):
            self._timed[likeness][0] += seconds
            self._timed[likeness][1] += points_passed(workload)


def estimate(jobs: Sequence[Job], resources: Resources, progress: Progress | None) -> float | None:
    """The seconds that the pending jobs should take, if there is anything to go by."""
    costs = Costs(resources.device, jobs)
    pending = [job for job in jobs if job.is_pending or _has_a_known_budget(job)]
    if not pending:
        return None if any(job.state == "no data" for job in jobs) else 0.0
    untimed = {job.plan.backbone: job for job in pending if not costs.knows(job.workload)}
    if resources.device == "cpu" or torch.cuda.is_available():
        for done, job in enumerate(untimed.values(), 1):
            costs.time_backbone(job, resources.threads)
            if progress:
                progress("Timing the backbones", done, len(untimed))
    seconds = costs.to_finish(Counter(job.workload for job in pending), [], resources.workers)
    return None if seconds is None else SECONDS_TO_START + seconds


def _has_a_known_budget(job: Job) -> bool:
    """Of a job without its data. A published protocol counts epochs, which need the scans."""
    return job.state == "no data" and not registry().load("task", job.plan.task).protocol


def points_passed(workload: Workload) -> int:
    return workload.steps * workload.clouds * workload.points


def _likenesses(workload: Workload) -> list[tuple[object, ...]]:
    return [workload, workload[:2], workload[:1], ()]
