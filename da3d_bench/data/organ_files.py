"""Scans that come as a file for each organ, such as `plant1/stem.ply` and `plant1/leaf_2.ply`."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from da3d_bench.data.listed_files import ListedFile
from da3d_bench.data.organ_values import UNKNOWN, WORD, OrganValues
from da3d_bench.plugin.dataset import LabelledPoints
from da3d_bench.wording import folded


class OrganFile(NamedTuple):
    file: ListedFile
    prefix: str
    """What its name has before `word`, which may say whose organ it is."""
    word: str
    """The word or number that should name its organ."""
    organ: int


def organ_files(
    files: Sequence[ListedFile], values: OrganValues, numbered: bool
) -> dict[str, list[OrganFile]]:
    """The files that are parts of a scan, by that scan's name. `numbered` lets `1.ply` be one."""
    folders: dict[str, list[OrganFile]] = defaultdict(list)
    for file in files:
        folders[file.name.rpartition("/")[0]].append(_read_name(file, values))
    # Numbered files that all lie in one folder are plants.
    numbered = numbered and len(folders) > 1
    scans: dict[str, list[OrganFile]] = defaultdict(list)
    for folder, parts in folders.items():
        named = [part for part in parts if not part.word.isdecimal() and part.organ != UNKNOWN]
        if not (named or (numbered and folder and all(part.word.isdecimal() for part in parts))):
            continue
        single = {(p.word, p.prefix) for p in named if p.organ != values.leaf}
        several_plants = len(single) > len({word for word, _ in single})
        for part in parts:
            name = f"{folder}/{part.prefix * several_plants}".strip("/")
            scans[name or "plant"].append(part)
    # `pot1.ply` and `pot2.ply`, with no other organ, are whole scans.
    kinds = ({p.organ for p in parts if p.organ != UNKNOWN} for parts in scans.values())
    return scans if any(len(organs) > 1 for organs in kinds) or (numbered and scans) else {}


def joined(parts: Sequence[OrganFile], values: OrganValues) -> LabelledPoints:
    clouds = [part.file.points() for part in parts]
    organs, sizes = np.array([part.organ for part in parts]), list(map(len, clouds))
    is_leaf = organs == values.leaf
    leaves = np.cumsum(is_leaf) * is_leaf * (is_leaf.sum() > 1)
    points = np.concatenate(clouds)
    # In the files' order, the labels would decide which points are sampled.
    order = np.lexsort(points.T)
    return LabelledPoints(points[order], organs.repeat(sizes)[order], leaves.repeat(sizes)[order])


def _read_name(file: ListedFile, values: OrganValues) -> OrganFile:
    stem = PurePosixPath(folded(file.name).removesuffix(".gz")).stem
    if not (words := list(WORD.finditer(stem))):
        organ = values.of_values(np.array([float(stem)]))[0] if stem.isdecimal() else UNKNOWN
        return OrganFile(file, "", stem, int(organ))
    word = ([word for word in words if word[0] in values.words] or words)[-1]
    prefix = re.sub(r"[\W_]+$", "", stem[: word.start()])
    return OrganFile(file, prefix, word[0], values.of_word(word[0]))
