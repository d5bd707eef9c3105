"""How figures and findings read, in the same way on every page. Scores are shown in percent."""

import shlex
from collections.abc import Iterable

from da3d_bench.plugin.registry import registry
from da3d_bench.results.leaderboard.board import Board, Ranking
from da3d_bench.results.leaderboard.groups import BASELINE, RunGroup
from da3d_bench.results.leaderboard.standings import Standing
from da3d_bench.results.leaderboard.verdicts import Gain
from da3d_bench.results.record import Record
from da3d_bench.results.scores import ALL_METRICS
from da3d_bench.wording import counted

STAR = (
    "A star marks the best row, and those that a paired test cannot tell from it. If that is "
    "most rows, none has one."
)
LEGEND = {
    "Adaptation": "A network, the backbone, learns from labelled scans of one domain, the source. "
    "It is scored on another domain, the target. A method adapts it with the target's unlabelled "
    "scans, and source_only does not adapt it at all.",
    "Scores": "In percent, on held-out target {specimen}s, as the mean over seeds. Each seed tests "
    "one of three folds, so only complete rounds of three are ranked.",
    "Intervals": "95%, counting both {specimen}s and seeds. One seed gives none.",
    "Rank": f"{STAR} The test is at 5%, with Holm's correction over the ranked rows. A method "
    "that harms has no star, nor has source_only where a method helps it.",
    "Gain": "Percentage points over source_only on the same backbone, paired by {specimen}.",
    "Verdict": "A comparison is decided if the method helps, harms or has no effect, which means "
    "that the whole interval lies within 3 points of zero. Helps and harms come from the paired t "
    "test at 5%, with Holm's correction for the number of methods tried on a backbone. Intervals "
    "are not corrected, so one may exclude zero where the verdict is unclear.",
    "Uses {specimen} ids": "The method is told which unlabelled scans show the same {specimen}. "
    "The other methods do without that.",
    "Pretrained": "The backbone is a frozen model that has learned from other data, and it may see "
    "more points of a scan than the others.",
    "Time": "A run's median, with the training of the model that a source-free method adapts. It "
    "leaves out a pretrained model's one pass over the scans.",
    "Gap closed": "The gain as a share of target_supervised's gain.",
    "Harm": "The seeds that scored below source_only.",
    "Oracle": "The best checkpoint, chosen with the test labels. Nobody can reach it in practice, "
    "so it never ranks.",
}
SCAN_LEGEND = {
    "Collapsed": "The seeds that gave at least 95% of test scans one class. They stay in the mean.",
    "References": "Never ranked. majority always gives the source's commonest class, box_probe "
    "sees only the bounding box, source_bn only passes the target through batch norm, and "
    "target_supervised trains on target labels.",
}
POINT_LEGEND = {
    "mIoU": "An organ's IoU (intersection over union) is the points rightly given that organ, as a "
    "share of those that either are it or were given it. mIoU is the mean over a scan's organs, "
    "then each {specimen}'s scans, then the {specimen}s.",
    "Leaf scores": "Where the target's leaves are numbered, the predicted leaf points are "
    "separated into single leaves. Leaf coverage is each true leaf's best IoU with one of them, "
    "and leaf count error is by how many leaves a scan's count is off. Neither ranks.",
    "Collapsed segmenters": "The seeds that all but never predicted one of the test {specimen}s' "
    "organs. They stay in the mean.",
    "References in segmentation": "Never ranked. majority gives every point the source's commonest "
    "organ, and geometry_probe is a random forest on the shape around each point. The domains pass "
    "through the network apart, so source_bn has source_only's weights and the target's batch-norm "
    "statistics. target_supervised trains on target labels.",
}


def legend(board: Board) -> dict[str, str]:
    """The terms that this board's objectives need."""
    kinds = {ranking.segments for ranking in board.rankings}
    texts = (
        LEGEND | (SCAN_LEGEND if False in kinds else {}) | (POINT_LEGEND if True in kinds else {})
    )
    specimen = specimen_of(board.rankings)
    return {
        term.format(specimen=specimen): text.format(specimen=specimen)
        for term, text in texts.items()
    }


def descriptions(board: Board) -> dict[str, dict[str, str]]:
    """The installed plugins' own summaries of the board's methods, backbones and selectors."""
    groups = [row.group for ranking in board.every_ranking for row in ranking.rows]
    used = {
        "method": {group.method for group in groups},
        "backbone": {group.backbone for group in groups},
        "selector": {regret.selector for r in board.rankings for regret in r.regrets},
    }
    return {
        kind: {e.name: e.summary for e in registry().entries(kind) if e.name in names}
        for kind, names in used.items()
    }


def specimen_of(rankings: Iterable[Ranking]) -> str:
    """What these tasks call each thing that was scanned, or "specimen" if they differ."""
    names = {ranking.sample.task_info.specimen for ranking in rankings}
    return names.pop() if len(names) == 1 else "specimen"


def heading(metric: str, ranking: Ranking) -> str:
    """A metric's name at the start of a sentence."""
    if metric == "miou":
        return ALL_METRICS[metric]
    name = ALL_METRICS[metric] + " of points" * ranking.segments
    return name[0].upper() + name[1:]


def percent(value: float | None) -> str:
    return "" if value is None else f"{100 * value:.1f}"


def interval(row: Standing) -> str:
    if row.interval is None:
        return ""
    low, high = row.interval
    return f"{_rounded(low, (high - low) / 2)}–{_rounded(high, (high - low) / 2)}"


def share(value: float) -> str:
    return f"{value:z.0%}"


def harm(found: Gain) -> str:
    return f"{found.harmed}/{found.pairs}"


def gain(found: Gain | None) -> str:
    if found is None:
        return ""
    margin = "" if found.margin is None else f" ±{_rounded(found.margin, found.margin)}"
    return f"{100 * found.mean:+z.1f}{margin}"


def p_value(p: float | str) -> str:
    return p if isinstance(p, str) else "<0.001" if p < 0.001 else f"{p:.3f}"


def rank(row: Standing) -> str:
    return f"{row.rank}{'*' if row.starred else ''}" if row.rank else ""


def label(group: RunGroup) -> str:
    return f"{group.method} [{group.options}]" if group.options else group.method


def marked_label(group: RunGroup) -> str:
    return " ".join([label(group), *(f"({mark})" for mark in _advantages(group))])


def flagged_label(row: Standing) -> str:
    return " ".join([label(row.group), *(f"({flag})" for flag in flags(row))])


def verdict(row: Standing) -> str:
    if not row.group.runs:
        return "failed"
    if row.group.reference:
        return "reference"
    if found := row.gains.get(BASELINE):
        return found.verdict
    return "baseline" if row.group.method == BASELINE else "no baseline"


def flags(row: Standing) -> list[str]:
    group, runs = row.group, len(row.group.runs)
    found = []
    if group.failed:
        found.append(f"failed {len(group.failed)}/{runs + len(group.failed)}")
    if row.collapsed:
        found.append(f"collapsed {len(row.collapsed)}/{runs}")
    return found + _advantages(group)


def seeds(group: RunGroup) -> str:
    used, runs = len(group.counted), len(group.runs)
    return str(used) if used == runs else f"{used} of {runs}"


def terms(ranking: Ranking, board: Board) -> str:
    """What was measured, and under which budget."""
    parts = [ranking.budget]
    if ranking.plants:
        metric = heading(ranking.sample.task_info.metric, ranking)
        specimen = ranking.sample.task_info.specimen
        unit = "test sample" if ranking.sample.fold is None else f"held-out {specimen}"
        parts.insert(0, f"{metric} (%) on {counted(ranking.plants.count, unit)}")
    reported = ranking.sample.config.selector if ranking.sample.task_info.protocol else None
    if (selector := board.selector or reported) and ranking.rows:
        parts.append(f"checkpoints chosen by {selector}")
    return "; ".join(parts) + "."


def command(record: Record) -> str:
    """Repeats the run, given `--seed`. A record holds no paths, so those stand as names."""
    config = record.config
    words = ["da3d-bench", "run", *(record.task_info.arguments or ("--task", record.task))]
    words += ["--backbone", record.backbone, "--method", record.method]
    if config.budget not in ("published", "custom"):
        words += ["--budget", config.budget]
    for name in ("steps", "points", "batch_size"):
        words += [f"--{name.replace('_', '-')}", str(getattr(config, name))]
    if config.selector != "last" or record.task_info.protocol:
        words += ["--selector", config.selector]
    if config.init:
        words += ["--init", f"<weights {config.init}>"]
    for name, value in sorted(record.overrides.items()):
        words += ["--set", f"{name}={str(value).lower() if isinstance(value, bool) else value}"]
    return shlex.join(words)


def _advantages(group: RunGroup) -> list[str]:
    """What the row has that others lack."""
    found = [f"uses {group.runs[0].record.task_info.specimen} ids"] if group.uses_plant_ids else []
    if group.backbone and group.runs and (record := group.runs[0].record).pretrained:
        found.append(f"pretrained, {record.config.points:,} points")
    return found


def _rounded(value: float, margin: float) -> str:
    """In percent, with a decimal only where the margin is small enough to need one."""
    return f"{100 * value:.{int(margin < 0.03)}f}"
