"""What can be said of runs whose target gives no test score, and which model to try first."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from statistics import fmean, median_low

from da3d_bench.errors import Da3dError
from da3d_bench.plugin.registry import registry
from da3d_bench.results.load import Run
from da3d_bench.results.outputs import read_outputs
from da3d_bench.results.scores import COLLAPSED_SHARE, NEVER, lacks_a_class

AGREEMENT = "agreement"
ONE_ORGAN = 0.999


@dataclass
class Candidate:
    run: Run
    scores: dict[str, float] = field(default_factory=dict)
    """The selectors' scores of the saved model, and its agreement with the other runs."""
    shares: list[float] = field(default_factory=list)
    """The share of the target that it gives each class."""
    collapsed: bool = False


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

    Collapsed runs come last. Without a selector, the order is the mean rank by agreement and by
    every stored selector but those that reward a collapse.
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
    """The share of other runs that give a row the same class. Collapsed runs have no vote."""
    answers: dict[int, list[tuple[tuple[str, int], int]]] = {}
    for number, candidate in enumerate(candidates):
        # A record that was copied without its outputs shows no agreement.
        with suppress(Da3dError):
            target = read_outputs(candidate.run.run_dir)["target_train"]
            # Every segmenter stores the same points of a scan, in the same order.
            scans = groupby(target.names.tolist())
            rows = [(name, place) for _, own in scans for place, name in enumerate(own)]
            answers[number] = list(zip(rows, target.predicted.tolist(), strict=True))
            given = Counter(label for _, label in answers[number])
            classes = range(len(candidate.shares))
            candidate.shares = [given[label] / len(answers[number]) for label in classes]
    _mark_collapsed([candidate for candidate in candidates if candidate.shares])
    ballots = [
        pair for n, pairs in answers.items() if not candidates[n].collapsed for pair in pairs
    ]
    votes, voters = Counter(ballots), Counter(row for row, _ in ballots)
    for number, pairs in answers.items():
        own = int(not candidates[number].collapsed)
        shares = [(votes[p] - own) / (voters[p[0]] - own) for p in pairs if voters[p[0]] > own]
        if shares:
            candidates[number].scores[AGREEMENT] = fmean(shares)


def _mark_collapsed(candidates: list[Candidate]) -> None:
    """Most of a plant is leaf, so a segmenter has collapsed only if it gives one class alone, or
    lacks one that most runs find. The target may truly lack a class, such as the ground."""
    usual = map(median_low, zip(*(candidate.shares for candidate in candidates), strict=False))
    due = [share * (share >= NEVER) for share in usual]
    for candidate in candidates:
        shares = candidate.shares
        if candidate.run.record.task_info.objective == "segmentation":
            candidate.collapsed = max(shares) >= ONE_ORGAN or bool(lacks_a_class(shares, due))
        else:
            candidate.collapsed = max(shares) >= COLLAPSED_SHARE


def _places(candidates: list[Candidate], name: str) -> list[float]:
    from scipy.stats import rankdata

    return rankdata([-c.scores.get(name, -float("inf")) for c in candidates]).tolist()
