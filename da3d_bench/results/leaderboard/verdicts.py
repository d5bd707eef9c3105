"""Whether a paired difference shows a gain."""

from dataclasses import dataclass
from math import isfinite

from da3d_bench.results.leaderboard.paired import Difference
from da3d_bench.results.statistics import ALPHA, holm, signed_rank_test

TOO_FEW_PLANTS = "too few plants"


@dataclass(frozen=True)
class Gain:
    """A paired difference from a baseline. A p is Holm-adjusted, or says why there is none."""

    mean: float
    margin: float | None
    p_t: float | str
    p_wilcoxon: float | str
    verdict: str
    harmed: int
    """The seeds on which the method scored below the baseline."""
    pairs: int


def tested(family: list[Difference]) -> list[Gain]:
    """The differences with their verdicts, corrected for being tested together."""
    several = [len(difference.by_run) > 1 for difference in family]
    tests = max(1, sum(several))
    signed_ranks = [signed_rank_test(difference.by_plant) for difference in family]
    t_values = holm([difference.p_value for difference in family]).tolist()
    wilcoxon_values = holm(
        [p if run else float("nan") for (p, _), run in zip(signed_ranks, several, strict=True)]
    ).tolist()

    def shown(p: float, least: float) -> float | str:
        return p if p < ALPHA or least * tests < ALPHA else TOO_FEW_PLANTS

    gains = []
    for n, difference in enumerate(family):
        p_t = shown(t_values[n], difference.least_p_value)
        p_wilcoxon = shown(wilcoxon_values[n], signed_ranks[n][1])
        if not several[n]:
            verdict = p_t = p_wilcoxon = "one seed"
        elif t_values[n] < ALPHA:
            verdict = "helps" if difference.mean > 0 else "harms"
        elif p_t == TOO_FEW_PLANTS or 2.0 ** (1 - len(difference.by_plant)) * tests >= ALPHA:
            verdict = TOO_FEW_PLANTS
        else:
            verdict = "unclear"
        margin = difference.margin if isfinite(difference.margin) else None
        harmed = sum(run < 0 for run in difference.by_run)
        gains.append(
            Gain(difference.mean, margin, p_t, p_wilcoxon, verdict, harmed, len(difference.by_run))
        )
    return gains
