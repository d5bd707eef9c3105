"""What can be said of runs whose target gives no test score, and which model to try first."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from statistics import fmean

from da3d_bench.errors import Da3dError
from da3d_bench.plugin.registry import registry
from da3d_bench.results.load import Run
from da3d_bench.results.outputs import read_outputs
from da3d_bench.results.scores import COLLAPSED_SHARE

AGREEMENT = "agreement"


@dataclass
class Candidate:
    run: Run
    scores: dict[str, float] = field(default_factory=dict)
    """The selectors' scores of the saved model, and its agreement with the other runs."""
    shares: list[float] = field(default_factory=list)
    """The share of the target that it gives each class."""

    @property
    def collapsed(self) -> bool:
        return max(self.shares, default=0) >= COLLAPSED_SHARE


@dataclass(frozen=True)
class Recommendation:
    candidates: list[Candidate]
    """Best first."""
    criteria: list[str]
    """The scores whose mean rank gave the order."""

    @property
    def best(self) -> Candidate | None:
        return self.candidates[0] if self.candidates else None


def recommend(runs: list[Run], selector: str | None = None) -> Recommendation:
    """Order the finished runs of one task without labels. Nothing verifies the order.

    Runs that give nearly every scan one class come last. Without a selector, the order is the mean
    rank by agreement and by every stored selector but those that reward such a collapse.
    """
    finished = [run for run in runs if run.record.status == "done"]
    candidates = [_candidate(run) for run in sorted(finished, key=lambda run: run.record.id)]
    candidates = [c for c in candidates if not c.run.record.reads_target_labels]
    _add_agreement(candidates)
    stored = sorted({name for candidate in candidates for name in candidate.scores})
    criteria = [name for name in stored if name == selector]
    criteria = criteria or [name for name in stored if not _rewards_collapse(name)]
    places = [_places(candidates, name) for name in criteria]
    order = sorted(
        range(len(candidates)),
        key=lambda n: (candidates[n].collapsed, sum(ranks[n] for ranks in places)),
    )
    return Recommendation([candidates[n] for n in order], criteria)


def _rewards_collapse(selector: str) -> bool:
    with suppress(Da3dError):
        return registry().load("selector", selector).rewards_collapse
    return False


def _candidate(run: Run) -> Candidate:
    record = run.record
    if not record.checkpoints:
        return Candidate(run)
    # A selector that judges every epoch may stop between two stored checkpoints.
    nearest = min(record.checkpoints, key=lambda c: abs(c.step - (record.reported_step or 0)))
    scores = {name: score for name, score in nearest.selectors.items() if score is not None}
    return Candidate(run, scores, nearest.predicted_shares)


def _add_agreement(candidates: list[Candidate]) -> None:
    """The share of other runs that give a scan the same class. Collapsed runs have no vote."""
    answers: dict[int, list[tuple[str, int]]] = {}
    for number, candidate in enumerate(candidates):
        # A record that was copied without its outputs shows no agreement.
        with suppress(Da3dError):
            target = read_outputs(candidate.run.run_dir)["target_train"]
            answers[number] = list(
                zip(target.names.tolist(), target.predicted.tolist(), strict=True)
            )
            given = Counter(label for _, label in answers[number])
            classes = range(len(candidate.shares))
            candidate.shares = [given[label] / len(answers[number]) for label in classes]
    ballots = [
        pair for n, pairs in answers.items() if not candidates[n].collapsed for pair in pairs
    ]
    votes, voters = Counter(ballots), Counter(name for name, _ in ballots)
    for number, pairs in answers.items():
        own = int(not candidates[number].collapsed)
        shares = [(votes[p] - own) / (voters[p[0]] - own) for p in pairs if voters[p[0]] > own]
        if shares:
            candidates[number].scores[AGREEMENT] = fmean(shares)


def _places(candidates: list[Candidate], name: str) -> list[float]:
    from scipy.stats import rankdata

    return rankdata([-c.scores.get(name, -float("inf")) for c in candidates]).tolist()
