"""Which scans show one plant. Joining two plants costs little; parting one inflates scores."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath

from da3d_bench.errors import Da3dError
from da3d_bench.wording import some_of

_PLANT = re.compile(r"(?<![a-z])(?:plant|pot|specimen|individual)[ _-]?(\d+|[a-z](?![a-z]))")
_TIME = re.compile(
    r"(?<![a-z])(?:day|dap|das|dat|week|wk|time|tp)[ _-]?\d+|(?<=[ _-])d\d+"
    r"|(?<![a-z\d])\d+[ _-]?(?:dap|das|dat|days?)(?![a-z])"
    r"|(?<!\d)(?:19|20)\d\d([-_.]?)(?:0\d|1[0-2])\1[0-3]\d(?:[t_ -]\d\d(?:[-_.:]?\d\d){1,2})?(?!\d)"
)
_REPEAT = re.compile(r"(?<=[ _-])(?:scan|view|take|t)[ _-]?\d+")
_CODE = re.compile(r"([a-z]+\d+)[ _-]\d")
_NOT_A_PLANT = re.compile(r"train|test|val|validation|raw|scans?|data")


def ids_by_pattern(names: Sequence[str], pattern: str) -> list[str]:
    """The pattern's groups, or its whole match, in each scan's path."""
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise Da3dError(
            f"The plant pattern {pattern} is not a regular expression: {error}. "
            r"Give one such as (plant\d+)."
        ) from error
    ids = {}
    for name in names:
        if match := compiled.search(PurePosixPath(name).name) or compiled.search(name):
            ids[name] = "_".join(filter(None, match.groups())) or match[0]
    if unmatched := [name for name in names if not ids.get(name)]:
        raise Da3dError(
            f"The plant pattern {pattern} finds no plant in {some_of(unmatched)}. "
            "Widen it, or list the plants in a manifest.csv."
        )
    return [ids[name] for name in names]


def guess_ids(paths: Sequence[str], one_class: bool = True) -> list[str]:
    """Plant ids from the paths below a class's folder, or from those of unlabelled scans."""
    stems = [str(PurePosixPath(path).with_suffix("")).lower() for path in paths]
    timeless = [_tidy(_TIME.sub("", stem)) or "plant" for stem in stems]
    weak_rules: tuple[Callable[[str], str | None], ...] = (_folder, _without_repeat, _code)
    ids = timeless
    for rule in weak_rules:
        found = [rule(stem) for stem in timeless]
        # A part that all scans share names a scanner or a trial, not a plant.
        if len(set(found) - {None}) > 1:
            ids = [id or stem for id, stem in zip(found, timeless, strict=True)]
            break
    named = (_PLANT.search(stem) for stem in stems)
    return [_named(m, one_class) if m else id for m, id in zip(named, ids, strict=True)]


def unique_across_classes(ids: Sequence[str], labels: Sequence[str | None]) -> list[str]:
    """Maize plant 1 is not tomato plant 1, so an id that classes share gets its class in front."""
    classes = defaultdict(set)
    for id, label in zip(ids, labels, strict=True):
        classes[id].add(label)
    return [
        f"{label}/{id}" if len(classes[id]) > 1 else id
        for id, label in zip(ids, labels, strict=True)
    ]


def _named(match: re.Match[str], one_class: bool) -> str:
    # Among unlabelled scans, the words in front may be all that tells maize 1 from tomato 1.
    words = [] if one_class else re.findall(r"[a-z]+", _TIME.sub("", match.string[: match.start()]))
    return "_".join([*words, f"plant{match[1].lstrip('0') or 0}"])


def _tidy(stem: str) -> str:
    parts = (part.strip(" _-.") for part in stem.split("/"))
    return "/".join(part for part in parts if part and not _NOT_A_PLANT.fullmatch(part))


def _folder(stem: str) -> str | None:
    return stem.rpartition("/")[0] or None


def _without_repeat(stem: str) -> str | None:
    return _tidy(_REPEAT.sub("", stem)) if _REPEAT.search(stem) else None


def _code(stem: str) -> str | None:
    match = _CODE.match(stem.rpartition("/")[2])
    return match[1] if match else None
