"""Which plant a scan shows on which day, and the curves of each plant's growth."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING

import numpy as np

from da3d_bench.data.folders import WITHIN
from da3d_bench.data.own_scans import Grouping
from da3d_bench.errors import Da3dError
from da3d_bench.plugin.dataset import Notify, Scan

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from da3d_bench.deploy.measured_scans import SegmentedScan

_DAY = re.compile(r"(?i)(?<![^\W\d_])(?:days?|da[gpst]|d)[ _-]?(\d{1,3})(?!\d)")
_DATE = re.compile(r"(?<!\d)(20\d\d)[-_.]?([01]\d)[-_.]?([0-3]\d)")
_POWERS = {"height": "", "width": "", "stem_length": "", "leaf_count": None, "leaf_area": "²"}
_MOST_NAMED = 10


def with_plants_and_days(
    scans: list[Scan], patterns: str | Sequence[str] | None, notify: Notify
) -> list[Scan]:
    """From a manifest, or else from names such as `plant3_day12` and `2026-05-04/plant3`."""
    if not all(WITHIN in scan.meta for scan in scans):
        return scans  # A dataset states its own.
    texts = [str(scan.meta.get("day", scan.meta[WITHIN])) for scan in scans]
    dates = list(map(_ordinal, texts))
    first, dated = min(filter(None, dates), default=0), []
    for scan, text, ordinal in zip(scans, texts, dates, strict=True):
        if not isinstance(scan.meta.get("day"), int | float):
            numbers = list(map(int, _DAY.findall(text))) or [ordinal - first] * bool(ordinal)
            scan = replace(scan, meta={**scan.meta, "day": numbers[-1]}) if numbers else scan
        dated.append(scan)
    if not (patterns or len({scan.meta.get("day") for scan in dated} - {None}) > 1):
        return dated
    grouping = Grouping([replace(scan, label=None) for scan in dated], (), patterns, "these scans")
    if grouping.misfit:
        raise Da3dError(grouping.misfit)
    if grouping.question:
        notify(f"No growth curves are drawn. {grouping.question}")
        return dated
    return [replace(s, plant=own.plant) for s, own in zip(dated, grouping.scans, strict=True)]


def _ordinal(text: str) -> int:
    with suppress(ValueError, IndexError):
        return date(*map(int, _DATE.findall(text)[-1])).toordinal()
    return 0


def growth_curves(results: Iterable["SegmentedScan"]) -> "Figure | None":
    """A panel for each trait and a line for each plant, if any was scanned on two days."""
    plants = defaultdict(list)
    for result in sorted(results, key=lambda result: result.day or 0):
        if result.plant and result.day is not None:
            plants[result.plant].append(result)
    if not any(own[0].day != own[-1].day for own in plants.values()):
        return None
    from matplotlib import rc_context
    from matplotlib.collections import LineCollection
    from matplotlib.lines import Line2D
    from matplotlib.ticker import MaxNLocator

    from da3d_bench.results.report import style

    names, unit = sorted(plants), next(iter(plants.values()))[0].unit
    colours, few = list(map(style.colour, range(len(names)))), len(names) <= _MOST_NAMED
    dots = [colour for name, colour in zip(names, colours, strict=True) for _ in plants[name]]
    with rc_context(style.SETTINGS):
        figure, (*panels, key) = style.canvas(6, 3, 2)
        for panel, (trait, power) in zip(panels, _POWERS.items(), strict=True):
            lines = [
                np.array([(r.day, getattr(r, trait)) for r in plants[n]], float) for n in names
            ]
            panel.add_collection(
                LineCollection(lines, colors=colours, linewidths=1 if few else 0.4)
            )
            panel.scatter(*np.vstack(lines).T, c=dots, s=8 if few else 2)
            measure = f" ({style.short(unit)}{power})" if unit and power is not None else ""
            panel.set(xlabel="day", ylabel=trait.replace("_", " ") + measure, ylim=(0, None))
            panel.xaxis.set_major_locator(MaxNLocator(6, integer=True))
            panel.yaxis.set_major_locator(MaxNLocator(5, integer=power is None))
        key.set_axis_off()
        if few:
            handles = [Line2D([], [], color=colour, marker="o") for colour in colours]
            key.legend(handles, list(map(style.short, names)), loc="center", labelspacing=0.2)
        else:
            key.text(0.5, 0.5, f"{len(names):,} plants, a line for each", ha="center")
    return figure
