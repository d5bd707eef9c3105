"""What adapting changed on an unlabelled target, and whether the change looks right.

Nothing here assumes that the classes are evenly shared. The constants were chosen on development
tasks, and benchmarks/advice_regret.py measures the advice that follows from them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from da3d_bench.data.clouds import evenly
from da3d_bench.wording import folded

NEIGHBOURS = 5
MOST_ROWS = 2048
ADAPTED_WEIGHT = 2 / 3
"""The adapted model has seen the target, so its probabilities count double."""
TARGET_WEIGHT = 0.4
"""Of the target as a whole, among a scan's witnesses."""
EVIDENCE_FOR, EVIDENCE_WITHOUT_PLANTS, EVIDENCE_AGAINST = 0.02, 0.05, -0.04
EVENED = 0.08
"""The shares were evened out if the chance that two rows have one label fell by more than this."""
PLANTS_AGREE = 0.8
LOST_BELOW = 0.25
"""A class is lost if it keeps less than this part of the rows that it had."""
FIRM_BELIEF = 2 / 3
PRESENT_ORGAN = 0.01
SCANS_NAMED = 8

Outlook = Literal["better", "unclear", "worse", "collapsed", "same"]


@dataclass(frozen=True)
class Labelling:
    """A model's answers on the target's rows: its scans, or some points of each."""

    predicted: np.ndarray
    probabilities: np.ndarray

    def votes(self, answers: int) -> np.ndarray:
        """The probabilities, with a column for "unknown" even where the network has none."""
        votes = np.pad(self.probabilities, [(0, 0), (0, answers - self.probabilities.shape[1])])
        unknown = self.predicted >= self.probabilities.shape[1]
        votes[unknown] = np.eye(answers)[-1]
        return votes


@dataclass(frozen=True)
class Change:
    before: dict[str, float]
    """How many scans were given each label. For a segmenter, the shares of the points."""
    after: dict[str, float]
    changed: float
    evidence: float
    """From −1 to 1: how much more the witnesses believe the new labels than the old ones."""
    outlook: Outlook
    lost: list[str]
    """The classes whose loss makes it a collapse."""
    disputed: list[str]
    """A few changed scans of different plants, whose labels would show which model is right."""


def tally(predicted: np.ndarray, answers: Sequence[str], segments: bool) -> dict[str, float]:
    counts = np.bincount(predicted, minlength=len(answers))
    return dict(zip(answers, (counts / counts.sum() if segments else counts).tolist(), strict=True))


class Unadapted:
    """The model before adaptation, against which any other labelling of its rows is judged.

    A changed scan's witnesses are itself, its nearest scans in this model's features, the other
    scans of its plant, and the target as a whole. A point's are its nearest points alone, since a
    plant has many organs, in shares that say nothing of one point.
    """

    def __init__(
        self,
        labelling: Labelling,
        features: np.ndarray,
        scans: Sequence[str] | np.ndarray,
        plants: Sequence[str] | np.ndarray,
        answers: Sequence[str],
        segments: bool,
    ) -> None:
        self._old, self._votes = labelling.predicted, labelling.votes(len(answers))
        self._scans, self._plants = scans, np.unique(plants, return_inverse=True)[1]
        self._answers, self._segments = answers, segments
        self._rows = evenly(len(features), MOST_ROWS)
        self._nearest = self._rows[_nearest(features[self._rows])]

    def change_to(self, labelling: Labelling) -> Change:
        old, new, rows = self._old, labelling.predicted, self._rows
        votes = _no_surer(labelling.votes(len(self._answers)), self._votes)
        votes = ADAPTED_WEIGHT * votes + (1 - ADAPTED_WEIGHT) * self._votes
        beliefs, each = self._nearby(votes), np.arange(len(rows))
        if not self._segments:
            beliefs = (1 - TARGET_WEIGHT) * beliefs + TARGET_WEIGHT * votes.mean(axis=0)
        evidence = float((beliefs[each, new[rows]] - beliefs[each, old[rows]]).mean())
        changed, lost = old != new, self._lost(new)
        outlook: Outlook = "collapsed" if lost else self._outlook(new, evidence)
        before, after = (tally(labels, self._answers, self._segments) for labels in (old, new))
        count = (changed.mean() if self._segments else changed.sum()).item()
        return Change(before, after, count, evidence, outlook, lost, self._disputed(changed))

    def _outlook(self, new: np.ndarray, evidence: float) -> Outlook:
        if (new == self._old).all():
            return "same"
        # Many methods push towards even shares whatever the target holds, so such a change is
        # suspect unless it has clear evidence, or keeps the scans of each plant together.
        evened = _purity(self._old) - _purity(new) > EVENED
        if self._segments:
            better, suspect = evidence > 0 and not evened, False
        else:
            most_have_kin = np.median(np.bincount(self._plants)[self._plants]) > 1
            better = evidence > (EVIDENCE_FOR if most_have_kin else EVIDENCE_WITHOUT_PLANTS)
            suspect = evened and self._plant_agreement(new) < PLANTS_AGREE
        if better:
            return "better"
        return "worse" if suspect or evidence < EVIDENCE_AGAINST else "unclear"

    def _plant_agreement(self, labels: np.ndarray) -> float:
        """How often another scan of the same plant has a scan's label. A lone scan counts as 0."""
        votes = np.eye(len(self._answers))[labels]
        return float((self._kin(votes) * votes).sum(axis=1).mean())

    def _kin(self, votes: np.ndarray) -> np.ndarray:
        """The mean vote of the other scans of each scan's plant, or zeros if it has none."""
        totals = np.column_stack([np.bincount(self._plants, column) for column in votes.T])
        others = np.bincount(self._plants)[self._plants, None] - 1
        return (totals[self._plants] - votes) / others.clip(1)

    def _nearby(self, votes: np.ndarray) -> np.ndarray:
        """The mean vote of each judged row's own witnesses."""
        own, near = votes[self._rows], votes[self._nearest].mean(axis=1)
        if self._segments:
            return near
        kin = self._kin(votes)[self._rows]
        return (own + near + np.where(kin.any(axis=1, keepdims=True), kin, near)) / 3

    def _lost(self, new: np.ndarray) -> list[str]:
        """A target may truly lack a species, or the ground, so the loss of one counts only if the
        unadapted model firmly held its rows to be a group of their own."""
        beliefs, lost = self._nearby(self._votes), []
        for label, name in enumerate(self._answers):
            had, has = (self._old == label).mean(), (new == label).mean()
            if self._segments and folded(name) != "ground":
                one_is_left = not has and len(set(new)) == 1
                gone = one_is_left or (had >= PRESENT_ORGAN and has < LOST_BELOW * had)
            else:
                held = beliefs[self._old[self._rows] == label, label]
                gone = has < LOST_BELOW * had and held.sum() > FIRM_BELIEF * len(held)
            lost += [name] * bool(gone)
        return lost

    def _disputed(self, changed: np.ndarray) -> list[str]:
        rows = np.flatnonzero(changed)
        rows = rows[np.unique(self._plants[rows], return_index=True)[1]]
        return [str(self._scans[row]) for row in rows[evenly(len(rows), SCANS_NAMED)]]


def _no_surer(votes: np.ndarray, than: np.ndarray) -> np.ndarray:
    """Shrunk towards chance, since many methods grow surer whether or not they are right."""
    chance = 1 / votes.shape[1]
    own, limit = (each.max(axis=1).mean() - chance for each in (votes, than))
    return chance + (votes - chance) * limit / own if own > limit else votes


def _purity(labels: np.ndarray) -> float:
    return float(np.square(np.bincount(labels) / len(labels)).sum())


def _nearest(features: np.ndarray) -> np.ndarray:
    """Each row's nearest others, by the cosine of centred features. A lone row has itself."""
    centred = features - features.mean(axis=0, dtype=np.float32)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-12)
    cosines = centred @ centred.T
    np.fill_diagonal(cosines, -2)
    return np.argsort(-cosines, axis=1)[:, : np.clip(len(features) - 1, 1, NEIGHBOURS)]


def describe(change: Change, method: str, segments: bool) -> str:
    """How much changed, and what the unlabelled target says of that."""
    if not (change.changed or change.lost):
        return f"{method} changed no label, so these scans show no need to adapt."
    amount = f"{change.changed:,} of {sum(change.before.values()):,} scans"
    amount = f"{change.changed:.1%} of the points" if segments else amount
    witnesses = "Similar points" if segments else "Similar scans and the rest of the target"
    finding = {
        "same": "That is too little to matter.",
        "better": f"{witnesses} speak for the new labels, though no label verifies that.",
        "unclear": "The evidence is too weak to say whether the new labels are better.",
        "worse": f"{witnesses} do not bear that out, so the new labels are probably worse.",
        "collapsed": f"The predictions collapsed: {' and '.join(change.lost)} all but vanished.",
    }
    return f"{method} changed the label of {amount}. {finding[change.outlook]}"
