"""What to use, how much it gains, how sure that is and what it costs, in plain sentences."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from os.path import relpath
from pathlib import Path

from da3d_bench.results.leaderboard import wording
from da3d_bench.results.leaderboard.advice import advice_sentences
from da3d_bench.results.leaderboard.board import Board, Ranking
from da3d_bench.results.leaderboard.evidence import Evidence, widest_evidence
from da3d_bench.results.leaderboard.groups import BASELINE, grouped
from da3d_bench.results.leaderboard.standings import Standing, contenders
from da3d_bench.results.leaderboard.verdicts import NO_EFFECT, Gain
from da3d_bench.results.scores import ALL_METRICS
from da3d_bench.wording import counted, some_of

WIDE_MARGIN = 0.15


@dataclass(frozen=True)
class Answer:
    evidence: Evidence
    headline: str
    detail: str
    subject: Standing | None = None
    """The row that the detail speaks of."""
    basis: str = ""
    """What was measured, and what was left out."""

    @property
    def topic(self) -> str:
        first = self.evidence.rankings[0]
        return f"{first.name} (no test labels)" if first.recommendation else first.topic

    @property
    def run_dir(self) -> Path | None:
        """Of the one run that is recommended, where the target has no labels."""
        recommendation = self.evidence.rankings[0].recommendation
        return recommendation.best.run.run_dir if recommendation and recommendation.best else None

    def paragraphs(self, folder: Path) -> list[str]:
        """For a page. Pages travel, so they give a run's place within the folder of the runs."""
        where = (
            [f"Its folder, among the runs: {relpath(self.run_dir, folder)}"] if self.run_dir else []
        )
        return [self.headline, self.detail, *where]


def topics(rankings: Iterable[Ranking]) -> list[list[Ranking]]:
    """The rankings that have rows, by objective and by what was scanned. The largest is first."""
    found = grouped((ranking for ranking in rankings if ranking.rows), lambda r: r.topic)
    return sorted(found.values(), key=lambda own: (-len(own), own[0].topic))


def answers(board: Board) -> list[Answer]:
    unlabelled = [[ranking] for ranking in board.rankings if ranking.recommendation]
    return [answer(own) for own in (topics(board.rankings) or topics(board.thinned)) + unlabelled]


def answer(rankings: list[Ranking]) -> Answer:
    evidence = widest_evidence(rankings)
    if recommendation := rankings[0].recommendation:
        headline, *more = advice_sentences(recommendation, rankings[0].segments)
        return Answer(evidence, headline, " ".join(more))
    if not evidence.ranked:
        return _unranked(evidence)
    headline, row = _choice(evidence.ranked)
    harmed = [
        ranking.name
        for ranking in rankings
        for own in ranking.rows
        if _named(own) == _named(row) and wording.verdict(own) == "harms"
    ]
    name = "it" if _named(row) in headline else _named(row)
    sentences = [
        f"{_where(evidence)}, {name} {_result(row, evidence)}.",
        _cost(row, evidence),
        f"It does harm on {some_of(harmed, 3)}." * bool(harmed),
    ]
    detail = " ".join(filter(None, sentences))
    return Answer(evidence, headline, detail, row, _basis(row, evidence, rankings))


def decided(rankings: list[Ranking]) -> str:
    """How many of the tasks' comparisons with the baseline have a verdict that says something."""
    verdicts = Counter(
        row.gains[BASELINE].verdict
        for ranking in rankings
        for row in ranking.rows
        if BASELINE in row.gains and not row.group.reference
    )
    if not verdicts:
        return ""
    known = {name: verdicts[name] for name in ("helps", "harms", NO_EFFECT)}
    parts = ", ".join(f"{name} {count:,}" for name, count in known.items())
    return (
        f"Decided{' task by task' * bool(rankings[1:])}: {sum(known.values()):,} of "
        f"{counted(verdicts.total(), 'comparison')} against no adaptation"
        + (f" ({parts})." if any(known.values()) else ".")
    )


def _unranked(evidence: Evidence) -> Answer:
    rows = [row for ranking in evidence.rankings for row in ranking.rows]
    detail = "No method has a finished run."
    if any(row.group.runs and not row.group.reference for row in rows):
        detail = (
            f"Each seed tests a third of the {wording.specimen_of(evidence.rankings)}s, so run "
            "seeds 0, 1 and 2, as sweep --seeds 3 does."
        )
    return Answer(evidence, "Nothing is ranked yet.", detail)


def _named(row: Standing) -> str:
    return f"{wording.label(row.group)} on {row.group.backbone}"


def _choice(ranked: list[Standing]) -> tuple[str, Standing]:
    """A row is advised only where a test backs it. Of several, the one that scores highest."""
    leader, rivals = ranked[0], contenders(ranked)
    if not ranked[1:]:
        return "Nothing to compare yet.", leader
    row = next((row for row in rivals if wording.verdict(row) in ("helps", "baseline")), leader)
    if wording.verdict(row) == "helps":
        return f"Use {_named(row)}.", row
    alike = (
        other is row or (other.group.terms, wording.verdict(other)) == (row.group.terms, NO_EFFECT)
        for other in rivals
    )
    if rivals and all(alike):
        return f"Use {_named(row)}{', with no adaptation' * (row.group.method == BASELINE)}.", row
    backbone = leader.group.backbone
    others = [row for row in ranked if row.group.backbone != backbone]
    if others and not any(row.near_best for row in others):
        return f"Use the backbone {backbone}; no method is a clear winner on it.", leader
    return "No clear winner.", leader


def _where(evidence: Evidence) -> str:
    first, *more = evidence.rankings
    kind = "development " * first.sample.task_info.development
    if more:
        return f"Averaged over {len(more) + 1} {kind}tasks"
    return f"On {f'the {kind}task ' * bool(kind)}{first.name}"


def _result(row: Standing, evidence: Evidence) -> str:
    metric = ALL_METRICS[evidence.rankings[0].sample.task_info.metric]
    score, ranked = f"{wording.percent(row.score)}% {metric}", evidence.ranked
    if gain := row.gains.get(BASELINE):
        if gain.verdict == "helps":
            return f"{_gained(gain)} and reaches {score}{_rivals(row, ranked)}"
        leads = "ties for the lead" if sum(other.rank == 1 for other in ranked) > 1 else "leads"
        return f"{leads} with {score} and {_gained(gain)}{_doubt(gain)}"
    verdicts = [wording.verdict(other) for other in ranked if other.group.terms == row.group.terms]
    remark = ""
    if row.group.method != BASELINE:
        remark = f", but without matching {BASELINE} runs its gain is unknown"
    elif not verdicts[1:]:
        remark = ", with no method to compare on that backbone"
    elif "helps" not in verdicts:
        remark = ", and no method is shown to help that backbone"
    return f"reaches {score}{remark}{_rivals(row, ranked)}"


def _gained(gain: Gain) -> str:
    verb, side = ("gains", "over") if gain.mean >= 0 else ("loses", "against")
    text = f"{verb} {wording.percent(abs(gain.mean))} points {side} no adaptation"
    if gain.margin is None:
        return text
    low, high = (f"{100 * (gain.mean + end * gain.margin):+z.1f}" for end in (-1, 1))
    return f"{text} (95% interval {low} to {high})"


def _doubt(gain: Gain) -> str:
    if gain.verdict == "unclear":
        excludes_zero = abs(gain.mean) > (gain.margin or 1)
        return ", but that could be luck" + " with so many methods tried" * excludes_zero
    known = {NO_EFFECT: ", which is too little to matter", "harms": " on the seeds that both have"}
    return known.get(gain.verdict, f", but with {gain.verdict} that is not certain")


def _rivals(row: Standing, ranked: list[Standing]) -> str:
    if row.rank != 1:
        higher = wording.percent(ranked[0].score)
        return f"; {_named(ranked[0])} reaches {higher}%, but is not shown to help"
    rivals = [other for other in contenders(ranked) if other is not row]
    if rivals[2:]:
        return f"; {len(rivals):,} of the {len(ranked) - 1:,} other choices may be as good"
    if rivals:
        return f"; {' and '.join(map(_named, rivals))} may be as good"
    clear = bool(ranked[1:]) and not any(other.near_best for other in ranked if other is not row)
    beaten = "every other choice" if ranked[2:] else "the only other choice"
    return f"; it is shown to beat {beaten}" * clear


def _cost(row: Standing, evidence: Evidence) -> str:
    record, clauses = row.group.runs[0].record, []
    if seconds := evidence.seconds(row):
        time, base = _duration(seconds), evidence.baseline(row) or row
        unadapted = evidence.seconds(base)
        if unadapted and base is not row and len(evidence.machines(row, base)) == 1:
            time += f", against {_duration(unadapted)} without adapting"
        clauses.append(f"a run takes {time}")
    if record.pretrained:
        clauses.append(
            f"the backbone is pretrained and sees {record.config.points:,} points of each scan, in "
            "one pass that is not timed"
        )
        plain = (other for other in evidence.ranked if not other.group.runs[0].record.pretrained)
        if best := next(plain, None):
            clauses[-1] += f" (the best without pretraining reaches {wording.percent(best.score)}%)"
    if row.group.uses_plant_ids:
        clauses.append(f"it must be told which scans show the same {record.task_info.specimen}")
    text = "; ".join(clauses)
    return text and f"{text[0].upper()}{text[1:]}."


def _duration(seconds: float) -> str:
    return f"{seconds:.2g} s" if seconds < 99 else f"{seconds / 60:,.1f} minutes"


def _basis(row: Standing, evidence: Evidence, rankings: list[Ranking]) -> str:
    first, lines = evidence.rankings[0], evidence.lines
    seeds = sorted({len(own.group.counted) for line in lines.values() for own in line})
    span = f"{seeds[0]} to " * (len(seeds) > 1) + counted(seeds[-1], "seed")
    several = evidence.rankings[4:]
    tasks = ", ".join(ranking.name if several else ranking.title for ranking in evidence.rankings)
    parts = [f"This rests on {tasks}, with {span}, {first.budget}."]
    if first.sample.task_info.development:
        parts.append("Defaults are chosen on development tasks, so these scores may flatter.")
    left_out = []
    if others := len(rankings) - len(evidence.rankings):
        left_out.append(counted(others, "other task"))
    methods = {own.group.method for ranking in rankings for own in ranking.rows if own.rank}
    if absent := sorted(methods - {other.group.method for other in lines}):
        left_out.append(f"the methods that did not run alike on all of these ({some_of(absent)})")
    if left_out:
        parts.append(f"It leaves out {', and '.join(left_out)}.")
    if machines := evidence.machines(row):
        parts.append(f"Times are from {' and '.join(sorted(machines))}.")
    gain = row.gains.get(BASELINE)
    if gain and gain.verdict == "unclear" and gain.pairs <= 3 and (gain.margin or 0) > WIDE_MARGIN:
        parts.append("Three seeds leave the intervals wide; six would narrow them.")
    return " ".join(parts)
