"""Whether a paired difference shows a gain."""

from dataclasses import dataclass
from math import isfinite

from da3d_bench.results.leaderboard.paired import Difference
from da3d_bench.results.statistics import ALPHA, holm, negligible

NO_EFFECT = "no effect"


@dataclass(frozen=True)
class Gain:
    """A paired difference from a baseline. A p is Holm-adjusted, or says why there is none."""

    mean: float
    margin: float | None
    p_t: float | str
    verdict: str
    harmed: int
    """The seeds on which the method scored below the baseline."""
    pairs: int


def tested(family: list[Difference]) -> list[Gain]:
    """The differences with their verdicts, corrected for being tested together."""
    tests = max(1, sum(len(difference.by_run) > 1 for difference in family))
    adjusted = holm([difference.p_value for difference in family]).tolist()
    return [_gain(*pair, tests) for pair in zip(family, adjusted, strict=True)]


def _gain(difference: Difference, p: float, tests: int) -> Gain:
    too_few = f"too few {difference.specimen}s"
    shown: float | str = p
    if len(difference.by_run) < 2:
        verdict = shown = "one seed"
    elif negligible(difference.mean, difference.margin):
        verdict = NO_EFFECT
    elif p < ALPHA:
        verdict = "helps" if difference.mean > 0 else "harms"
    elif not difference.least_p_value * tests < ALPHA:
        verdict = shown = too_few
    else:
        verdict = "unclear" if difference.unanimous * tests < ALPHA else too_few
    margin = difference.margin if isfinite(difference.margin) else None
    harmed = sum(run < 0 for run in difference.by_run)
    return Gain(difference.mean, margin, shown, verdict, harmed, len(difference.by_run))
