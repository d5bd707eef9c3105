"""What to know about a dataset or a task before training on it."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from da3d_bench.data.clouds import CloudSet
from da3d_bench.data.duplicates import duplicate_pairs
from da3d_bench.data.lookalikes import lookalike_pairs
from da3d_bench.data.separability import (
    Separability,
    cross_validated,
    transferred,
    trivial_features,
)
from da3d_bench.data.subject import Subject
from da3d_bench.data.upright import UpCheck, check_up
from da3d_bench.wording import counted

AUDIT_SCHEMA = 1
_PRIOR_GAP = 0.2
_EASY = 0.85
_FEW_PLANTS = 3


@dataclass(frozen=True)
class ClassSummary:
    label: str | None
    scans: int
    prior: float
    plants: dict[str, int]
    """Each plant's number of scans."""
    median_points: int
    median_height: float
    """In the files' unit."""
    up: UpCheck | None
    """`None` unless the scans are plants, since the check looks for a stem or soil."""


@dataclass(frozen=True)
class DomainSummary:
    role: str
    dataset: str
    scans: int
    plants: int
    up: str | None
    classes: list[ClassSummary]
    """In segmentation, the kinds of plant that have point labels, and the unlabelled scans."""
    organs: dict[str, float] | None
    """In segmentation, each organ's share of the prepared points that count."""


@dataclass(frozen=True)
class ScanId:
    role: str
    name: str
    label: str | None
    plant: str


@dataclass(frozen=True)
class Duplicate:
    first: ScanId
    second: ScanId
    exact: bool
    """The same points, in any unit, pose or order. Otherwise a look-alike: the same shape."""

    @property
    def across(self) -> bool:
        return self.first.role != self.second.role


@dataclass(frozen=True)
class Audit:
    schema: int
    name: str
    caveat: str
    domains: list[DomainSummary]
    duplicates: list[Duplicate]
    separability: list[Separability]
    warnings: list[str]
    notes: list[str]
    specimen: str


def audit(subject: Subject) -> Audit:
    """Counts, duplicates, up axes, class priors, and what trivial measures give away."""
    specimen = subject.specimen
    domains = [_summary(role, domain, specimen) for role, domain in subject.domains.items()]
    duplicates, separability = _duplicates(subject), _separability(subject)
    segmented = domains[0].organs is not None
    warnings = [
        *subject.warnings,
        *_duplicate_warnings(duplicates, segmented, specimen),
        *(warning for domain in domains for warning in _domain_warnings(domain, specimen)),
        *(_organ_warnings if segmented else _prior_warnings)(domains),
        *(
            f"Box proportions alone separate {probe.what} ({probe.proportions:.2f}), "
            "so a network can do that without learning any shape."
            for probe in separability
            if probe.proportions >= _EASY and not segmented
        ),
    ]
    return Audit(
        AUDIT_SCHEMA,
        subject.name,
        subject.caveat,
        domains,
        duplicates,
        separability,
        warnings,
        list(subject.notes),
        specimen,
    )


def _summary(role: str, clouds: CloudSet, specimen: str) -> DomainSummary:
    classes = [
        ClassSummary(
            label=label,
            scans=len(members),
            prior=len(members) / len(clouds),
            plants=dict(Counter(clouds.plants[index] for index in members)),
            median_points=int(np.median(clouds.signatures[members, 0])),
            median_height=float(np.median(clouds.sizes[members, 2])),
            up=check_up(clouds, clouds.preparation.up, members) if specimen == "plant" else None,
        )
        for label, members in clouds.by_class().items()
    ]
    plants = len(set(clouds.plants))
    organs = None if clouds.point_labels is None else clouds.organ_shares()
    up = clouds.preparation.up
    return DomainSummary(role, clouds.dataset, len(clouds), plants, up, classes, organs)


def _duplicates(subject: Subject) -> list[Duplicate]:
    scans, clouds = [], []
    for role, domain in subject.domains.items():
        labels = {i: label for label, members in domain.by_class().items() for i in members}
        for index, name in enumerate(domain.names):
            scans.append(ScanId(role, name, labels[index], domain.plants[index]))
            clouds.append(domain[index])
    domains = subject.domains.values()
    exact = duplicate_pairs(np.concatenate([domain.signatures for domain in domains]))
    alike = lookalike_pairs(clouds, np.concatenate([domain.sizes for domain in domains]))
    found = [Duplicate(scans[i], scans[j], True) for i, j in exact]
    for i, j in sorted(set(alike) - set(exact)):
        # One plant is expected to look alike from one scan to the next.
        if (scans[i].role, scans[i].plant) != (scans[j].role, scans[j].plant):
            found.append(Duplicate(scans[i], scans[j], False))
    return sorted(found, key=lambda pair: (not pair.exact, not pair.across))


def _separability(subject: Subject) -> list[Separability]:
    features = {role: trivial_features(domain) for role, domain in subject.domains.items()}
    probes = [
        cross_validated(
            f"the {role}'s classes",
            features[role],
            domain.labels,
            np.array(domain.plants),
        )
        for role, domain in subject.domains.items()
        if domain.point_labels is None
    ]
    if len(subject.domains) == 2:
        source, target = subject.domains.values()
        if source.point_labels is None:
            probes.append(transferred("the target's classes, fitted on the source", source, target))
        sides = np.repeat([0, 1], [len(source), len(target)])
        plants = np.char.add(sides.astype(str), [*source.plants, *target.plants])
        both = np.concatenate(list(features.values()))
        probes.append(cross_validated("source from target", both, sides, plants))
    return [probe for probe in probes if probe]


def _duplicate_warnings(duplicates: list[Duplicate], segmented: bool, specimen: str) -> list[str]:
    exact = [pair for pair in duplicates if pair.exact]
    within = [pair for pair in exact if not pair.across]
    findings = [
        (
            len(exact) - len(within),
            "of equal scans across source and target. A run will stop: remove each from one side.",
        ),
        (len(within), "of equal scans within a dataset. Each counts twice: remove the copies."),
        (
            sum(pair.first.label != pair.second.label for pair in within if not segmented),
            "of equal scans under two classes. Correct the labels.",
        ),
        (
            len(duplicates) - len(exact),
            f"of look-alikes under different {specimen}s or domains. If each is one scan sampled "
            "twice, that inflates the scores: remove the copies.",
        ),
    ]
    return [f"{counted(count, 'pair')} {what}" for count, what in findings if count]


def _domain_warnings(domain: DomainSummary, specimen: str) -> list[str]:
    warnings = []
    for group in domain.classes:
        whose = f"{domain.dataset}, {group.label}" if group.label else domain.dataset
        if group.up and (axis := group.up.likely_up):
            warnings.append(
                f"{whose}: if these are plants, their up axis is likely {axis}, not {domain.up}. "
                f"Look at them with `data show --up {axis}`."
            )
        if len(group.plants) < _FEW_PLANTS and (group.label or domain.organs is None):
            warnings.append(
                f"{whose}: only {counted(len(group.plants), specimen)}, "
                "too few to have one in each split."
            )
    return warnings


def _organ_warnings(domains: list[DomainSummary]) -> list[str]:
    consequences = {
        "source": "so a network cannot learn it, and the target's points of it count in no score",
        "target": "so every point that a network calls that is a mistake",
    }
    warnings = []
    for domain in domains:
        shares = domain.organs or {}
        if len(has := [organ for organ in shares if shares[organ]]) == 1:
            warnings.append(
                f"{domain.dataset}: every labelled point is {has[0]}. A source needs two organs."
            )
        warnings += [
            f"The {domain.role} {domain.dataset} has no {organ}, {consequences[domain.role]}."
            for organ in shares
            if has and organ not in has
        ]
    return warnings


def _prior_warnings(domains: list[DomainSummary]) -> list[str]:
    priors = [{group.label: group.prior for group in domain.classes} for domain in domains]
    if len(priors) < 2 or None in priors[1]:
        return []
    source, target = priors
    label = max(source | target, key=lambda name: abs(source.get(name, 0) - target.get(name, 0)))
    shares = source.get(label, 0), target.get(label, 0)
    if abs(shares[0] - shares[1]) < _PRIOR_GAP:
        return []
    return [
        f"Class priors differ: {label} is {shares[0]:.0%} of the source and {shares[1]:.0%} of "
        "the target. Compare methods by balanced accuracy."
    ]
