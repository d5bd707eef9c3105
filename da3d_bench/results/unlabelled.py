"""What can be said of runs whose target gives no test score, and which model to use."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from da3d_bench.errors import Da3dError
from da3d_bench.model.decisions import probabilities
from da3d_bench.results.changes import Change, Labelling, Unadapted
from da3d_bench.results.leaderboard.groups import BASELINE
from da3d_bench.results.load import Run
from da3d_bench.results.outputs import SplitOutputs, read_outputs
from da3d_bench.results.record import TaskInfo
from da3d_bench.results.scores import UNKNOWN


@dataclass(eq=False)
class Candidate:
    run: Run
    scores: dict[str, float]
    """The selectors' scores of the saved model."""
    shares: Sequence[float]
    """The share of the target that it gives each class."""
    labelling: Labelling | None = None
    """None for a record that was copied without its outputs."""
    scans: Sequence[str] = ()
    """The scan of each row of `labelling`."""
    change: Change | None = None
    """From the baseline's labels, if the two runs labelled the same scans."""


@dataclass(frozen=True)
class Recommendation:
    candidates: list[Candidate]
    """Best first."""
    baseline: Candidate | None
    """The unadapted run that the others were judged against."""

    @property
    def best(self) -> Candidate | None:
        """Without a baseline, nothing shows that adapting did no harm, so there is none."""
        return self.candidates[0] if self.baseline else None


def recommend(runs: list[Run], selector: str | None = None) -> Recommendation:
    """Order the finished runs of one task without labels.

    Only a run whose changes look clearly right comes before the unadapted one. Among those, the
    evidence decides, or else the named selector.
    """
    records = sorted(runs, key=lambda run: (run.record.seed, run.record.id))
    usable = [r for r in records if r.record.status == "done" and not r.record.reads_target_labels]
    candidates = list(map(_candidate, usable))
    baseline = _most_typical([c for c in candidates if c.run.record.method == BASELINE])
    if baseline and baseline.labelling:
        judge = _unadapted(baseline.run)
        for each in candidates:
            if each.labelling and each.scans == baseline.scans:
                each.change = judge.change_to(each.labelling)

    def place(candidate: Candidate) -> tuple[float, ...]:
        if candidate is baseline:
            return (1,)
        if (change := candidate.change) is None:
            return (4,)
        if change.outlook == "better":
            return 0, -candidate.scores.get(selector or "", -np.inf), -change.evidence
        return 2 + (change.outlook == "collapsed"), -change.evidence

    return Recommendation(sorted(candidates, key=place), baseline)


def change_between(unadapted: Run, adapted: Run) -> Change:
    """Of two runs on the same split of one task."""
    return _unadapted(unadapted).change_to(_labelling(_target(adapted)))


def answers_of(info: TaskInfo) -> list[str]:
    return [*info.classes, *[UNKNOWN] * (info.setting == "open")]


def _target(run: Run) -> SplitOutputs:
    return read_outputs(run.run_dir)["target_train"]


def _labelling(target: SplitOutputs) -> Labelling:
    return Labelling(target.predicted, probabilities(target.logits))


def _unadapted(run: Run) -> Unadapted:
    target, info = _target(run), run.record.task_info
    rows = target.features, target.names, target.plants
    return Unadapted(_labelling(target), *rows, answers_of(info), info.objective == "segmentation")


def _candidate(run: Run) -> Candidate:
    record = run.record
    candidate = Candidate(run, {}, [])
    if record.checkpoints:
        # A selector that judges every epoch may stop between two stored checkpoints.
        nearest = min(record.checkpoints, key=lambda c: abs(c.step - (record.reported_step or 0)))
        scores = {name: score for name, score in nearest.selectors.items() if score is not None}
        candidate = Candidate(run, scores, nearest.predicted_shares)
    with suppress(Da3dError):
        target = _target(run)
        candidate.labelling, candidate.scans = _labelling(target), target.names.tolist()
        counts = np.bincount(target.predicted, minlength=len(answers_of(record.task_info)))
        candidate.shares = (counts / counts.sum()).tolist()
    return candidate


def _most_typical(unadapted: list[Candidate]) -> Candidate | None:
    """The one that agrees most with the other seeds and backbones."""

    def agreement(own: Candidate) -> float:
        return sum(
            float((own.labelling.predicted == other.labelling.predicted).mean())
            for other in unadapted
            if own.labelling and other.labelling and own.scans == other.scans
        )

    return max(unadapted, key=agreement, default=None)
