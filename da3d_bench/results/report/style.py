"""The look that a report's figures share: one column of a paper, in colour-blind-safe colours."""

from collections.abc import Iterable
from os.path import commonprefix
from typing import Any

from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names

from da3d_bench.escaping import printable
from da3d_bench.results.leaderboard.groups import grouped

WIDTH = 5.4
SPLIT_COLOURS = {"source_val": "#0072b2", "target_train": "#e69f00", "target_test": "#d55e00"}
_COLOURS = (
    *("#009e73", "#cc79a7", "#56b4e9", "#e69f00", "#0072b2"),
    *("#d55e00", "#777777", "#882255", "#999933", "#332288"),
)
# The default font has no Chinese, Japanese or Korean. These are Linux's, macOS's and Windows's.
_WIDER_FONTS = ("Noto Sans CJK", "WenQuanYi", "Arial Unicode", "Microsoft YaHei", "Malgun Gothic")
SETTINGS: Any = {
    "font.family": [
        "DejaVu Sans",
        *sorted(f for f in get_font_names() if f.startswith(_WIDER_FONTS)),
    ],
    "font.size": 8.5,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#888888",
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
    "text.parse_math": False,
}


def canvas(height: float, rows: int = 1, columns: int = 1, **options: Any) -> tuple[Figure, Any]:
    """A figure, and its axes in a flat array."""
    figure = Figure(figsize=(WIDTH, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options).ravel()


def legend(figure: Figure, runs: Iterable[tuple[Artist, str]]) -> None:
    handles, names = zip(*runs, strict=True)
    labels = told_apart(names, 34)
    columns = min(len(labels), max(1, 80 // (max(map(len, labels)) + 4)))
    figure.legend(handles, labels, loc="outside upper center", ncols=columns, handlelength=1.2)


def colour(number: int) -> str:
    return _COLOURS[number % len(_COLOURS)]


def short(name: str, most: int = 28) -> str:
    """With its middle left out, if it is too long."""
    name = printable(name)
    return name if len(name) <= most else f"{name[: most // 2]}…{name[-((most - 1) // 2) :]}"


def told_apart(names: Iterable[str], most: int = 28) -> list[str]:
    """The names, shortened. Those that would then read alike start from where they differ."""
    whole = list(map(str, names))
    shown: dict[str, str] = {}
    for text, alike in grouped(set(whole), lambda name: short(name, most)).items():
        if start := len(commonprefix(alike)) * (len(alike) > 1):  # noqa: RUF071
            rests = told_apart((name[start:] for name in alike), most)
            shown |= {name: f"{text[:3]}…{rest}" for name, rest in zip(alike, rests, strict=True)}
        else:
            shown |= dict.fromkeys(alike, text)
    return [shown[name] for name in whole]
