"""Plant ids from a pattern that a user gives, and ids that several classes share."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

from da3d_bench.errors import Da3dError
from da3d_bench.wording import folded


def ids_by_pattern(names: Sequence[str], pattern: str) -> list[str]:
    """The pattern's groups, or its whole match, in each scan's path. Empty where it finds none."""
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise Da3dError(
            f"The plant pattern {pattern} is not a regular expression: {error}. "
            r"Give one such as (plant\d+)."
        ) from error
    spans_folders = "/" in re.sub(r"\[.*?\]", "", pattern)
    ids = []
    for path in names:
        match = None if spans_folders else compiled.search(PurePosixPath(path).name)
        match = match or compiled.search(path)
        ids.append(folded("_".join(filter(None, match.groups())) or match[0]) if match else "")
    return ids


def unique_across_classes(ids: Sequence[str], labels: Sequence[str | None]) -> list[str]:
    """Maize plant 1 is not tomato plant 1, so an id that classes share gets its class in front."""
    classes = defaultdict(set)
    for id, label in zip(ids, labels, strict=True):
        classes[id].add(label)
    return [
        f"{label}/{id}" if len(classes[id]) > 1 else id
        for id, label in zip(ids, labels, strict=True)
    ]
