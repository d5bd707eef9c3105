"""An audit, as tables for the terminal."""

from statistics import median

from da3d_bench.cli.console import out, say
from da3d_bench.cli.tables import print_table
from da3d_bench.data.audit import Audit, DomainSummary
from da3d_bench.results.table import Table
from da3d_bench.wording import counted, some_of

_MOST_DUPLICATES = 50


def print_audit(report: Audit) -> None:
    say(f"{report.name} ({report.caveat})" if report.caveat else report.name, "bold")
    for domain in report.domains:
        _print_domain(domain, report.specimen)

    _heading(f"Duplicates: {counted(len(report.duplicates), 'pair')}")
    for pair in report.duplicates[:_MOST_DUPLICATES]:
        first, second = (
            scan.name if scan.role == "dataset" else f"{scan.role} {scan.name}"
            for scan in (pair.first, pair.second)
        )
        say(f"  {first} {'equals' if pair.exact else 'looks like'} {second}")
    if len(report.duplicates) > _MOST_DUPLICATES:
        say("  and more, which --json lists.")

    if report.separability or report.domains[0].organs is None:
        _print_separability(report)

    for title, items, style in (
        ("Notes", report.notes, ""),
        ("Warnings", report.warnings, "yellow"),
    ):
        if items:
            _heading(f"{title}")
        for item in items:
            for line in f"- {item}".splitlines():
                say(line, style)
    if not report.warnings:
        _heading("No warnings")


def _print_separability(report: Audit) -> None:
    _heading(f"What trivial measures separate (balanced accuracy on held-out {report.specimen}s)")
    rows = [
        [probe.what, *(f"{x:.2f}" for x in (probe.chance, probe.proportions, probe.raw_size))]
        for probe in report.separability
    ]
    if rows:
        _table(["", "chance", "box proportions", "raw size"], rows)
    else:
        say(f"  Not measured: it takes two classes or domains, with two {report.specimen}s each.")


def _print_domain(domain: DomainSummary, specimen: str) -> None:
    counts = f"{counted(domain.scans, 'scan')} of {counted(domain.plants, specimen)}"
    _heading(f"{domain.role.title()} {domain.dataset}: {counts}, up {domain.up}")
    rows = []
    for group in domain.classes:
        scans = group.plants.values()
        spread = f"{median(scans):g} ({min(scans)}–{max(scans)})"
        rows.append(
            [
                group.label or "(unlabelled)",
                f"{group.scans:,}",
                f"{group.prior:.0%}",
                f"{len(scans):,}",
                spread if len(set(scans)) > 1 else str(max(scans)),
                f"{group.median_points:,}",
                f"{group.median_height:.4g}",
                *([f"{group.up.upright}/{group.up.checked}"] if group.up else []),
            ]
        )
    headings = ["class", "scans", "prior", f"{specimen}s", f"per {specimen}", "points", "height"]
    headings += ["upright"] * any(group.up for group in domain.classes)
    if domain.organs is not None:
        headings, *rows = ([*row[:2], *row[3:]] for row in (["", *headings[1:]], *rows))
    _table(headings, rows)
    if domain.organs and any(domain.organs.values()):
        shares = [[organ, f"{share:.1%}"] for organ, share in domain.organs.items()]
        _table(["organ", "share of points"], shares)
    for group in domain.classes:
        if len(group.plants) < group.scans:
            plants = (f"{plant} ({scans})" for plant, scans in sorted(group.plants.items()))
            label = group.label or "unlabelled"
            say(f"Scans per {specimen}, {label}: {some_of(plants, 20)}", "dim")


def _table(headings: list[str], rows: list[list[str]]) -> None:
    print_table(Table("", headings, rows))


def _heading(text: str) -> None:
    out.print()
    say(text, "bold")
