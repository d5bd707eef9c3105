"""Which runs are compared with each other, and which are the seeds of one row."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean, median
from typing import TypeVar

import msgspec
from msgspec import structs

from da3d_bench.results.record import Record, Scores
from da3d_bench.wording import counted

BASELINE = "source_only"
BATCH_NORM_BASELINE = "source_bn"
BASELINES = (BASELINE, BATCH_NORM_BASELINE)
CEILING = "target_supervised"

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)
_encode = msgspec.json.Encoder(order="sorted").encode


@dataclass(frozen=True, eq=False)
class ScoredRun:
    """A finished run, and the scores that stand for it."""

    record: Record
    metrics: dict[str, Scores | None]
    step: int | None

    @cached_property
    def test(self) -> Scores:
        scores = self.metrics["target_test"]
        assert scores is not None
        return scores

    @cached_property
    def score(self) -> float:
        return getattr(self.test, self.record.task_info.metric)

    @property
    def is_subset(self) -> bool:
        whole = self.record.metrics["target_test"] or self.test
        return sum(c[-1] for c in self.test.counts) < sum(c[-1] for c in whole.counts)


@dataclass(eq=False)
class RunGroup:
    """The seeds of one method on one backbone, with the same options and code."""

    method: str
    backbone: str
    options: str
    terms: bytes
    """What a baseline must share for a gain to be fair: backbone, weights and training options."""
    runs: list[ScoredRun]
    failed: list[Record] = field(default_factory=list)
    reference: bool = False
    option_sets: int = 1
    """How many sets of options a selector chose each seed's run from."""
    parent: "RunGroup | None" = None
    """The runs whose trained models these adapt."""

    @cached_property
    def rounds(self) -> list[ScoredRun]:
        """The runs that make complete rounds, in which every plant is tested equally often."""
        return complete_rounds(self.runs, lambda run: run.record.fold)

    @property
    def counted(self) -> list[ScoredRun]:
        return self.rounds or self.runs

    @property
    def uses_plant_ids(self) -> bool:
        return bool(self.backbone and self.runs) and self.runs[0].record.uses_plant_ids

    @property
    def score(self) -> float:
        return fmean([run.score for run in self.counted])

    @property
    def seconds(self) -> float | None:
        """A run's median time, with that of the model that it adapts. Unknown without that."""
        records = [run.record for run in self.counted if self.backbone]
        if not (times := [record.timing.total for record in records if record.timing]):
            return None
        if not _parent_method(records[0]):
            return median(times)
        earlier = self.parent.seconds if self.parent else None
        return earlier and earlier + median(times)

    @property
    def parameters(self) -> int | None:
        """With those of a frozen, pretrained model."""
        if not (self.backbone and self.runs):
            return None
        record = self.runs[0].record
        frozen = record.pretrained.parameters if record.pretrained else 0
        return record.parameters and record.parameters + frozen

    @property
    def machines(self) -> set[str]:
        found = (run.record.environment for run in self.counted if self.backbone)
        return {environment.hardware for environment in found if environment}

    @property
    def chosen_options(self) -> dict[str, list[int]]:
        """The seeds for which a selector chose each set of options, if it had a choice."""
        runs = self.runs if self.option_sets > 1 else []
        chosen = grouped(runs, lambda run: describe_options(run.record) or "the defaults")
        return {options: [run.record.seed for run in own] for options, own in chosen.items()}


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def complete_rounds(items: list[T], fold: Callable[[T], int | None], folds: int = 3) -> list[T]:
    """The first items of each fold, as many as every fold has. Without folds, all of them."""
    by_fold = grouped(items, fold)
    if None in by_fold:
        return items
    rounds = min(len(by_fold[number]) for number in range(folds))
    return [by_fold[number][turn] for turn in range(rounds) for number in range(folds)]


def ranking_key(record: Record) -> tuple:
    """Runs can be compared when their task, data, protocol and budget match."""
    config, info = record.config, record.task_info
    budget = (config.steps, config.points, config.batch_size, config.budget, info.protocol or "")
    task = (info.classes, info.setting, info.label_noise, info.metric)
    return (info.development, record.task, budget, record.data.source, record.data.target, task)


def comparable(records: list[Record]) -> list[list[Record]]:
    """The runs of each ranking. A pretrained backbone sees whole scans under any budget, so its
    runs join those that differ from them only in their points."""

    def but_points(record: Record) -> tuple:
        return ranking_key(structs.replace(record, config=structs.replace(record.config, points=0)))

    pretrained = {record.backbone for record in records if record.pretrained}
    found = []
    for alike in grouped(records, but_points).values():
        whole = [record for record in alike if record.backbone in pretrained]
        drawn = grouped((r for r in alike if r.backbone not in pretrained), ranking_key)
        found += [members + whole for members in drawn.values()] or [whole]
    return sorted(found, key=lambda members: ranking_key(members[0]))


def newest_code(records: list[Record]) -> tuple[list[Record], list[str]]:
    """The runs of the newest core, and of each plugin's latest code, with notes of the others.

    Code that has finished no run never displaces code that has. Its failures become notes.
    """
    core = max((record.status == "done", record.code.core) for record in records)[1]
    by_age = sorted(
        (record for record in records if record.code.core == core),
        key=lambda record: (record.status == "done", record.created, record.id),
    )
    backbones = {record.backbone: record for record in by_age}
    # A run's selector is part of its method's digest.
    methods = {(record.method, record.config.selector): record for record in by_age}
    kept, failures, older = [], [], Counter[str]()
    for record in records:
        if record.code.core != core:
            name, latest = "da3d-bench", by_age[-1]
        elif record.code.backbone != (latest := backbones[record.backbone]).code.backbone:
            name = record.backbone
        else:
            name, latest = record.method, methods[record.method, record.config.selector]
            if record.code.method == latest.code.method:
                kept.append(record)
                continue
        if record.status == "failed" and record.created >= latest.created:
            failures.append(describe_failure(record, f"Failed after a change to {name}"))
        else:
            older[name] += 1
    return kept, failures + [
        f"Set aside: {counted(runs, 'run')} made with older code of {name}."
        for name, runs in sorted(older.items())
    ]


def describe_failure(record: Record, lead: str = "Failed") -> str:
    return f"{lead}: {record.method} on {record.backbone}, seed {record.seed}: {record.error}"


def make_groups(records: list[Record]) -> list[RunGroup]:
    groups = []
    for (*_, terms), members in sorted(grouped(records, _group_key).items()):
        by_seed = grouped(members, lambda record: record.seed)
        runs = [min(by_seed[seed], key=lambda r: (r.status, r.id)) for seed in sorted(by_seed)]
        first = runs[0]
        groups.append(
            RunGroup(
                first.method,
                first.backbone,
                max((run.variant for run in runs), default="") or describe_options(first),
                terms,
                [ScoredRun(r, r.metrics, r.reported_step) for r in runs if r.status == "done"],
                [run for run in runs if run.status == "failed"],
                first.reads_target_labels or first.method == BATCH_NORM_BASELINE,
            )
        )
    for namesakes in grouped(groups, lambda c: (c.backbone, c.method, c.options)).values():
        for number, group in enumerate(namesakes[1:], 2):
            group.options = f"{group.options} (other options, {number})".strip()
    # A method's group with the fewest changed options comes last, and so prevails.
    defaults = {(group.method, group.terms): group for group in reversed(groups)}
    for group in groups:
        if group.runs and (name := _parent_method(group.runs[0].record)) != group.method:
            group.parent = defaults.get((name, group.terms))
    return groups


def _parent_method(record: Record) -> str:
    """An earlier record does not name it, but then only a source-free run has no source loss."""
    if record.starts_from is not None:
        return record.starts_from
    losses = [checkpoint.losses for checkpoint in record.checkpoints]
    free = losses and "source" not in losses[-1] and record.method != BASELINE
    return BASELINE if free else ""


def reference_groups(records: list[Record]) -> list[RunGroup]:
    """The rows that need no network. Every run of a seed holds the same ones."""
    found: dict[str, dict[int, ScoredRun]] = defaultdict(dict)
    for record in records:
        for name, metrics in record.references.items():
            if record.seed not in found[name] and metrics.get("target_test"):
                found[name][record.seed] = ScoredRun(record, metrics, None)
    return [
        RunGroup(name, "", "", b"", [seeds[seed] for seed in sorted(seeds)], reference=True)
        for name, seeds in sorted(found.items())
        if seeds
    ]


def describe_options(record: Record) -> str:
    parts = [
        f"{name.removeprefix(f'{record.method}.')}="
        + (f"{value:.3g}" if isinstance(value, float) else str(value))
        for name, value in sorted(record.overrides.items())
    ]
    if record.config.init:
        parts.append(f"init={record.config.init[:6]}")
    if record.config.selector != "last" and not record.task_info.protocol:
        parts.append(f"selector={record.config.selector}")
    return ", ".join(parts)


def _group_key(record: Record) -> tuple[str, str, int, bytes, bytes]:
    config = record.config
    own = _encode([config.method, config.selector])
    # A training option is added switched off, so a record from before it had it off.
    training = {name: value for name, value in config.training.items() if value}
    terms = _encode([record.backbone, config.backbone, config.init, training])
    return record.backbone, record.method, len(record.overrides), own, terms
