"""How long jobs will take."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from da3d_bench.sweeps.jobs import Job, Workload
from da3d_bench.sweeps.resources import Resources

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
            for likeness in _likenesses(job.workload):
                self._timed[likeness][0] += timing.total
                self._timed[likeness][1] += points_passed(job.workload)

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


def estimate(jobs: Sequence[Job], resources: Resources) -> float | None:
    """The seconds that the pending jobs should take, if each backbone has a finished run."""
    costs = Costs(resources.device, jobs)
    pending = Counter(job.workload for job in jobs if job.is_pending)
    if not all(map(costs.knows, pending)):
        return None
    seconds = costs.to_finish(pending, [], resources.workers)
    return seconds and SECONDS_TO_START + seconds


def points_passed(workload: Workload) -> int:
    return workload.steps * workload.clouds * workload.points


def _likenesses(workload: Workload) -> list[tuple[object, ...]]:
    return [workload, workload[:2], workload[:1], ()]
