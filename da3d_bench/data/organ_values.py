"""`--organs`: which of a user's label values and file names mean which organ."""

import math
import re
from collections.abc import Iterable
from itertools import combinations
from typing import NamedTuple

import numpy as np

from da3d_bench.data.clouds import UNLABELLED
from da3d_bench.data.organs import distinct_names
from da3d_bench.errors import Da3dError
from da3d_bench.wording import folded, some_of

BUILT_IN_ORGANS = ("ground", "stem", "leaf")
IGNORE = "ignore"
EXAMPLE = "ground=0,stem=1,leaf=2+"
UNKNOWN = -2
WORD = re.compile(r"[^\W\d_]+")

_SYNONYMS = {"soil": "ground", "pot": "ground", "stems": "stem", "leaves": "leaf"}
_SPAN = re.compile(r"(-?\d{1,15})(?:(\+)|(?:-|–|\.\.)(-?\d{1,15}))?")


class _Span(NamedTuple):
    low: float
    high: float
    organ: str
    text: str


class OrganValues:
    """Text such as `ground=0,5,stem=1,leaf=2+,ignore=255`, where a value may also be a word."""

    def __init__(self, text: str | None) -> None:
        self.text = re.sub(r"\s*([=,])\s*", r"\1", (text or "").strip()).strip(",")
        self.spans: list[_Span] = []
        words: dict[str, str] = {}
        names: list[str] = []
        for entry in filter(None, re.split(r"[,;\s]+", self.text)):
            name, named, value = entry.rpartition("=")
            names += [name] * bool(named)
            if not (names and re.fullmatch(r"[^\W\d_][\w-]*", names[-1])):
                raise self._error(f"{entry} does not start with an organ's name and =")
            organ = folded(names[-1])
            if span := _SPAN.fullmatch(value):
                low, high = int(span[1]), math.inf if span[2] else int(span[3] or span[1])
                if high < low:
                    raise self._error(f"the range {value} runs backwards")
                self.spans.append(_Span(low, high, organ, value))
            elif not WORD.fullmatch(value):
                raise self._error(f"{entry} gives no whole number, range or word")
            elif words.setdefault(folded(value), organ) != organ:
                raise self._error(f"{value} is given to two organs")
        for one, other in combinations(self.spans, 2):
            overlap = one.low <= other.high and other.low <= one.high and one.organ != other.organ
            if overlap and math.isinf(one.high) == math.isinf(other.high):
                raise self._error(
                    f"{one.organ}={one.text} and {other.organ}={other.text} share a value"
                )
        own = [name for name in names if folded(name) != IGNORE]
        self.names = distinct_names([*BUILT_IN_ORGANS, *own])
        self._numbers = {folded(name): at for at, name in enumerate(self.names)}
        self.words = _SYNONYMS | {name: name for name in self._numbers} | words
        self._numbers[IGNORE] = UNLABELLED
        open_ended = [span.organ for span in self.spans if math.isinf(span.high)]
        has_leaf = any(span.organ == "leaf" for span in self.spans)
        self.leaf = self._numbers["leaf" if has_leaf else next(iter(open_ended), "leaf")]
        """The organ whose values or files are single leaves."""

    def of_word(self, word: str) -> int:
        return self._numbers[self.words[word]] if word in self.words else UNKNOWN

    def of_values(self, values: np.ndarray) -> np.ndarray:
        """Each value's position in `names`, `UNLABELLED` if it is ignored, or else `UNKNOWN`."""
        organs = np.where(np.isnan(values), self.of_word("nan"), UNKNOWN)
        whole = np.isfinite(values) & (values == np.rint(values))
        # An open range takes only what no other entry names.
        for low, high, organ, _ in sorted(self.spans, key=lambda span: -span.high):
            organs[whole & (values >= low) & (values <= high)] = self._numbers[organ]
        return organs

    @property
    def numbers_leaves(self) -> bool:
        spans = [span for span in self.spans if self._numbers[span.organ] == self.leaf]
        return self.leaf != UNLABELLED and sum(s.high - s.low + 1 for s in spans) > 1

    def _error(self, cause: str) -> Da3dError:
        return Da3dError(
            f"In --organs {self.text}, {cause}. Give each organ its values, as in "
            "--organs ground=0,5,stem=1,leaf=2-4,6+,ignore=-1"
        )


def spelt(values: Iterable[float]) -> list[str]:
    """Distinct values in order as `--organs` takes them, with a run of over three as a range."""
    runs: list[list[float]] = []
    for value in np.unique(np.fromiter(values, float)).tolist():
        if runs and value.is_integer() and value == runs[-1][-1] + 1:
            runs[-1].append(value)
        else:
            runs.append([value])
    texts = [[f"{v:.0f}" if v.is_integer() else f"{v:.8g}" for v in run] for run in runs]
    return [text for run in texts for text in ([f"{run[0]}-{run[-1]}"] if run[3:] else run)]


def listing(values: Iterable[float], most: int = 12) -> str:
    return some_of(spelt(values), most)


def example_for(values: Iterable[float]) -> str:
    """An `--organs` that covers these whole numbers, for the user to correct."""
    known = sorted({int(value) for value in values if value >= 0})
    names = BUILT_IN_ORGANS[-max(2, min(len(known), 3)) :]
    entries = [f"{name}={value}" for name, value in zip(names, known, strict=False)]
    ignored = spelt(value for value in values if not value >= 0)
    text = ",".join(entries) + "+" * (len(known) > 3)
    return ",".join(filter(None, [text, f"{IGNORE}={','.join(ignored)}" * bool(ignored)]))
