"""What a sweep returns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from da3d_bench.results.load import Run
from da3d_bench.sweeps.jobs import Job, JobWithoutData
from da3d_bench.sweeps.resources import Resources


@dataclass(frozen=True, repr=False)
class Sweep:
    jobs: Sequence[Job]
    skipped: Sequence[str]
    """Why each pair that cannot work was left out."""
    reused: int
    """How many jobs were already done."""
    resources: Resources
    out: Path
    selector: str | None = None
    """The one that the tables are to be built under."""
    estimate: float | None = None
    """After a dry run, the seconds that the rest should take, if finished runs tell."""
    without_data: Sequence[JobWithoutData] = ()
    """After a dry run, the jobs of the tasks whose data is missing."""

    @property
    def runs(self) -> list[Run]:
        """The `record` and `run_dir` of each job that is done or has failed."""
        return self._runs(self.jobs)

    @property
    def failed(self) -> list[Run]:
        return self._runs([job for job in self.jobs if job.state == "failed"])

    def _runs(self, jobs: Sequence[Job]) -> list[Run]:
        return [Run(job.record, job.plan.run_dir(self.out)) for job in jobs if job.record]

    @property
    def states(self) -> Counter[str]:
        """How many jobs are in each state."""
        return Counter([job.state for job in self.jobs] + ["no data"] * len(self.without_data))

    def __repr__(self) -> str:
        states = self.states
        return f"<Sweep: {', '.join(f'{count} {state}' for state, count in states.items())}>"
