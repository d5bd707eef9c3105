"""Scans' paths as tables: paths that are built alike form one, with a column for each field."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

_LETTER = r"[^\W\d_]"
_END = rf"(?!{_LETTER})"
_GAP = "[ _-]?"
_YEAR, _MM, _DD = r"(?:19|20)\d\d", "(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_DATE = (
    rf"(?:{_YEAR}(?:{_MM}{_DD}|[-_.]{_MM}[-_.]{_DD}|-\d\d?-\d\d?)|(?:{_DD}{_MM}|{_MM}{_DD})20\d\d"
    rf"|(?:\d\d?[-.]\d\d?[-.]|\d\d_\d\d_){_YEAR})(?=(?:\d{{6}})?(?!\d))"
)
_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_AGE = "(?:days?|da[gpst]|dpi|weeks?|wk|tag|woche|jour|semaine|d[ií]a|semana|giorno)"
_PLANT = "(?:plant[ae]?|pflanze|pianta|seedling|tree|pot|topf|maceta|specimen|individual)"
_NUMBER = rf"(?:[ _-]?(?:id|n[or]\.?))?[ _#-]?(?!{_DATE})(?:[a-z]{{0,2}}\d+|(?<=[ _-])[a-z]{_END})"
# Only these words have a meaning of their own. What any other field is follows from the table.
_KINDS = {
    "visit": rf"{_DATE}|(?:{_AGE}|time|timepoint|tp|session|visit){_GAP}(?!{_DATE})\d+"
    rf"|(?:mon|tues|wednes|thurs|fri|satur|sun)day{_END}"
    rf"|\d+(?:(?:{_AGE}|h){_END}(?!\d)|[ _-]{_AGE}{_END}(?!{_GAP}\d))"
    rf"|(?:\d\d?{_MONTH}|\d\d?[ -]{_MONTH}(?!{_GAP}\d\d?(?!\d))|{_MONTH}(?:{_GAP}\d\d?(?!\d))?)"
    rf"{_END}(?:{_GAP}{_YEAR}|\d\d)?(?!\d)",
    "clock": r"(?:(?<=\d{8})|(?<=\d{8}[t _-])|(?<=\d\d[-_.]\d\d[t _-])|(?<=[-.]20\d\d[ _]))"
    r"(?:[012]\d[-_.:]?[0-5]\d[-_.:]?[0-5]\d|[012]\d[-.:h][0-5]\d)(?!\d)z?",
    "join": r"(?<=\d\d)t(?=\d\d[-_.:]?\d\d)",
    "hash": r"(?<![^\W_])(?:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}"
    r"|(?=\d*[a-f]+\d+[a-f]|\d+[a-f])[\da-f]{8,})(?![^\W_])",
    "plant": rf"{_PLANT}{_NUMBER}|plant[a-rt-z]{_END}",
    "place": "(?:row|col|column|plot|block|tray|bench|table|bed|pos|position|rep|replicate|line"
    rf"|genotype|accession|treatment|site|field){_NUMBER}",
    "counter": rf"(?:scan|take|img|image|dsc|cloud|pointcloud|frame|capture){_GAP}(?!{_DATE})\d+"
    rf"(?!\d)|\(\d+\)|(?:view|angle|cam|camera|side){_GAP}(?!{_DATE})\d+|\d+deg{_END}",
    "version": "(?:top|side|front|back|left|right|before|after|early|late|morning|evening|raw"
    rf"|clean|cleaned|filtered|cropped|lidar|photo|copy|rescan){_END}(?: \(\d+\)| \d+)?",
    "code": rf"{_LETTER}+(?!{_DATE})\d+",
    "number": r"\d\d[-.]\d\d[-.]\d\d(?![-.]?\d)|\d+",
    "words": rf"(?:{_LETTER}|\+)+",  # The treatments +N and -N differ.
}
_FIELD = re.compile("|".join(f"(?P<{kind}>{regex})" for kind, regex in _KINDS.items()))
_SHORT_DATE = re.compile(rf"(?:\d\d[-.]?)?{_MM}[-.]?{_DD}|{_DD}[-.]?{_MM}(?:[-.]?\d\d)?")
_SUFFIX = re.compile(r"\.\w+(\.gz)?$", re.IGNORECASE)
_ATOM = re.compile(rf"{_LETTER}+|\d+")
_PIECE = re.compile(rf"({_LETTER}+)|(\d+)|(.)")
_ZEROS = str.maketrans("123456789", "0" * 9)
_ID_KINDS = ("plant", "place", "code", "number")


@dataclass(eq=False)
class Column:
    kind: str
    texts: Sequence[str]
    gaps: set[str]
    """The separators that stand before the field."""
    in_folder: bool

    @cached_property
    def values(self) -> list[str]:
        """The texts as the pattern's groups give them, so that `Plant 01` equals `plant1`."""
        if self.kind not in _ID_KINDS:
            return list(self.texts)
        plain = {
            text: "_".join(atom.lstrip("0") or "0" for atom in _ATOM.findall(text))
            for text in set(self.texts)
        }
        return [plain[text] for text in self.texts]

    @cached_property
    def varies(self) -> bool:
        return len(set(self.values)) > 1

    @cached_property
    def letters(self) -> set[str]:
        return {text.rstrip("0123456789 _-") for text in set(self.texts)}

    @cached_property
    def could_be_dates(self) -> bool:
        """Whether all are like 0504 or 240504, and do not just count up, like 0101 and 0102."""
        texts = set(self.texts)
        if self.kind != "number" or not all(map(_SHORT_DATE.fullmatch, texts)):
            return False
        ends = {int(text[-2:]) for text in texts}
        return len(ends) == 1 or ends != set(range(1, len(ends) + 1))

    def regex(self, captured: bool) -> str:
        gap = _either(map(_escaped, self.gaps))
        if self.kind == "hash":
            return gap + (r"([\da-f-]{8,})" if captured else r"[\da-f-]{8,}")
        texts = set(self.texts)
        is_open = self.kind in ("words", "code") and len(self.letters) > 1
        is_open |= self.kind in ("plant", "place") and len(self.letters) > 3
        any_word = "[a-z]+" if all(map(str.isascii, texts)) else f"{_LETTER}+"
        by_atom = captured and self.kind in _ID_KINDS
        is_date = self.kind in ("visit", "clock") or self.could_be_dates

        def piece(match: re.Match[str]) -> str:
            word, digits, other = match.groups()
            if other:
                return _escaped(other)
            if word:
                word = any_word if is_open else word
                return f"({word})" if by_atom else word
            if by_atom:
                return r"0*(\d+)"
            return rf"\d{{{len(digits)}}}" if is_date and len(digits) > 3 else r"\d+"

        shapes = {text.translate(_ZEROS) for text in texts}
        body = _either(_PIECE.sub(piece, shape) for shape in shapes)
        return gap + (f"({body})" if captured and not by_atom else body)


@dataclass
class FieldGrid:
    paths: list[str]
    columns: list[Column]
    trailing: str
    """A regex for what stands between the last field and the suffix."""


def tables(paths: Iterable[str]) -> list[FieldGrid]:
    rows = defaultdict(list)
    for path in sorted(set(paths)):
        kinds, texts, gaps = split(_SUFFIX.sub("", path))
        depths = tuple(gap.count("/") for gap in gaps[:-1])
        rows[tuple(kinds), depths].append((path, texts, gaps))
    found = []
    for (shape, depths), members in sorted(rows.items()):
        names, cells, separators = zip(*members, strict=True)
        *before, after = map(set, zip(*separators, strict=True))
        columns = [
            Column(kind, column, before[place], any(depths[place + 1 :]))
            for place, (kind, column) in enumerate(
                zip(shape, zip(*cells, strict=True), strict=True)
            )
        ]
        found.append(FieldGrid(list(names), columns, _either(map(_escaped, after))))
    return found


def split(stem: str) -> tuple[list[str], list[str], list[str]]:
    """The kinds and texts of a name's fields in lower case, and the gaps around them."""
    stem = stem.replace("İ", "i").lower()  # lower() alone would make two characters of it.
    kinds: list[str] = []
    texts: list[str] = []
    gaps: list[str] = []
    end = 0
    for match in _FIELD.finditer(stem):
        if (kind := str(match.lastgroup)) == "join":
            continue
        gap, end = stem[end : match.start()], match.end()
        if kind == "words" and kinds[-1:] == ["words"] and "/" not in gap:
            texts[-1] += gap + match[0]
        else:
            kinds.append(kind)
            texts.append(match[0])
            gaps.append(gap)
    return kinds, texts, [*gaps, stem[end:]]


def _escaped(text: str) -> str:
    return re.sub(r"[][\\.^$*+?{}()|]", r"\\\g<0>", text)


def _either(regexes: Iterable[str]) -> str:
    choices = sorted(set(regexes))
    return choices[0] if len(choices) == 1 else f"(?:{'|'.join(choices)})"
