"""Contact sheets: a class's prepared clouds from the side, so that a wrong axis is plain."""

import re
import textwrap
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from da3d_bench.data.clouds import UNLABELLED, CloudSet, evenly
from da3d_bench.data.pictures import UNCOUNTED_COLOUR, grey_pictures, organ_colours, side_view
from da3d_bench.data.subject import Subject
from da3d_bench.files import atomic_path, check_replaceable
from da3d_bench.wording import counted

SHEET_SCANS = 40
_COLUMNS = 8
_LEGEND_COLUMNS = 7
# In pixels.
_PICTURE, _GAP, _CAPTION, _TITLE, _LEGEND = 180, 10, 32, 64, 24
_DPI = 100
_MARK = "da3d-bench contact sheet"

Views = Callable[[np.ndarray], np.ndarray]
"""From a prepared cloud to grey images (views, H, W), from 0 to 1."""


@dataclass(frozen=True)
class Sheet:
    path: str
    role: str
    dataset: str
    label: str | None
    shown: int
    scans: int


def draw_sheets(
    subject: Subject,
    out: str | Path,
    most: int = SHEET_SCANS,
    force: bool = False,
    views: tuple[str, Views] | None = None,
) -> list[Sheet]:
    """Write one PNG for each class of each domain, with at most so many of its scans.

    `views` gives a backbone's name and its images, which take the place of the side view.
    """
    sheets: list[Sheet] = []
    for role, clouds in subject.domains.items():
        applied = clouds.preparation
        steps = ["organs"] * (clouds.point_labels is not None) + [f"up {applied.up}"]
        steps += ["soil removed"] * bool(applied.remove_soil or applied.find_ground)
        steps += ["outliers removed"] * applied.remove_outliers
        steps += ["strays kept"] * (not applied.drop_strays)
        steps += [f"views of {views[0]}"] if views else []
        whose = [subject.name] if role == "dataset" else [subject.name, role]
        for label, members in clouds.by_class().items():
            shown, name = members[evenly(len(members), most)], label or "unlabelled"
            plants = len({clouds.plants[index] for index in members})
            facts = [
                f"{len(shown)} of {counted(len(members), 'scan')}, "
                f"{counted(plants, subject.specimen)}",
                ", ".join(steps),
                subject.caveat,
                "" if views else "from the side, each to its own scale",
            ]
            figure = _sheet(clouds, shown, f"{', '.join(whose)}: {name}", facts, views and views[1])
            path = _unused_path(Path(out).expanduser(), [*whose, name, *steps], sheets)
            check_replaceable(path, _MARK, force)
            with atomic_path(path) as partial, warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Glyph .* missing")
                figure.savefig(partial, dpi=_DPI, metadata={"Software": _MARK})
            sheets.append(Sheet(str(path), role, clouds.dataset, label, len(shown), len(members)))
    return sheets


def _sheet(
    clouds: CloudSet, shown: np.ndarray, title: str, facts: Sequence[str], views: Views | None
) -> Figure:
    labelled = (
        not views and clouds.point_labels is not None and clouds.labels[shown[0]] != UNLABELLED
    )
    labels = clouds.labels_of_points if labelled else lambda _: None
    tiles = [
        (clouds.names[index], picture)
        for index in shown
        for picture in (
            grey_pictures(views(clouds[index]), _PICTURE)
            if views
            else [side_view(clouds[index], _PICTURE, labels(index), clouds.classes)]
        )
    ]
    width = _GAP + max(5, min(len(tiles), _COLUMNS)) * (_PICTURE + _GAP)
    key = _legend(clouds, shown) if labelled else []
    start = _TITLE + -(-len(key) // _LEGEND_COLUMNS) * _LEGEND
    height = start + -(-len(tiles) // _COLUMNS) * (_PICTURE + _CAPTION)
    canvas = np.full((height, width, 3), 255, np.uint8)
    figure = Figure((width / _DPI, height / _DPI), _DPI)

    def write(left: float, top: float, text: str, size: float, align: str = "left") -> None:
        position = left / width, 1 - top / height
        figure.text(*position, text, size=size, ha=align, va="top", parse_math=False, usetex=False)

    write(_GAP, 10, _one_line(title, 80), 14)
    write(_GAP, 38, _one_line("  ·  ".join(filter(None, facts)), 200), 9)
    for place, (name, picture) in enumerate(tiles):
        row, column = divmod(place, _COLUMNS)
        top, left = start + row * (_PICTURE + _CAPTION), _GAP + column * (_PICTURE + _GAP)
        canvas[top : top + _PICTURE, left : left + _PICTURE] = picture
        caption = "\n".join(textwrap.wrap(_one_line(name, 60), 30)[:3])
        write(left + _PICTURE / 2, top + _PICTURE + 3, caption, 7, "center")
    if key:
        corner = 0, 1 - (_TITLE - 14) / height
        legend = figure.legend(
            handles=key,
            loc="upper left",
            bbox_to_anchor=corner,
            ncols=_LEGEND_COLUMNS,
            frameon=False,
            fontsize=9,
            handlelength=1,
        )
        for text in legend.get_texts():
            text.set(parse_math=False, usetex=False)
    figure.figimage(canvas, origin="upper", zorder=-1)
    return figure


def _legend(clouds: CloudSet, shown: np.ndarray) -> list[Patch]:
    entries = dict(zip(clouds.classes, organ_colours(clouds.classes), strict=True))
    if any(clouds.labels_of_points(index).min() == UNLABELLED for index in shown):
        entries["not counted"] = np.array(UNCOUNTED_COLOUR)
    return [Patch(color=rgb / 255, label=_one_line(name, 24)) for name, rgb in entries.items()]


def _one_line(text: str, most: int) -> str:
    plain = "".join(letter if letter.isprintable() else " " for letter in text)
    return plain if len(plain) <= most else f"…{plain[1 - most :]}"


def _unused_path(folder: Path, parts: Sequence[str], sheets: Sequence[Sheet]) -> Path:
    """Named by its options too, so that previews lie side by side."""
    stem = "-".join(
        re.sub(r"[^\w-]+", "_", part).encode()[:60].decode(errors="ignore") for part in parts
    )
    taken = {sheet.path.casefold() for sheet in sheets}
    while str(path := folder / f"{stem}.png").casefold() in taken:
        stem += "_"
    return path
