"""Which folder of a scan's path is its class."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from da3d_bench.data.plant_names import is_visit
from da3d_bench.errors import Da3dError
from da3d_bench.wording import folded, some_of

_SPLIT = re.compile(r"(train(ing)?|test(ing)?|val(id(ation)?)?|eval|holdout)([ _-]?(set|data))?")
_PLANT_FOLDER = re.compile(r"(plant|pot)[ _-]?\d+")


class PathParts(NamedTuple):
    label: str | None
    """The class folder, as it is spelt."""
    split: str
    """Any folders such as `train`, which say nothing of the class or the plant."""
    rest: str
    """The path without those two. It is the same whatever class the scan is filed under."""


def wrapper_of(paths: Sequence[str], classes: Collection[str]) -> str:
    """The folders that hold everything, such as the one that zipping a folder adds."""
    known, wrapper = set(map(folded, classes)), ""
    for folder in paths[0].split("/")[:-1]:
        if folded(folder) in known or not all(p.startswith(f"{wrapper}{folder}/") for p in paths):
            break
        wrapper += f"{folder}/"
    return wrapper


def parted(paths: Sequence[str], classes: Collection[str] | None) -> list[PathParts]:
    """`classes` are those of the source or the model. With `None`, the folders tell them."""
    known = set(map(folded, classes or ()))
    chains, splits = [], []
    for path in paths:
        folders = path.split("/")[:-1]
        parts = [f for f in folders if _SPLIT.fullmatch(folded(f)) and folded(f) not in known]
        chains.append([folder for folder in folders if folder not in parts])
        splits.append("/".join(parts))
    own = [next((at for at, f in enumerate(chain) if folded(f) in known), None) for chain in chains]
    # Beside the folder of a known class, any other folder is a class too.
    level = _class_level(chains) if classes is None else min(set(own) - {None}, default=None)  # type: ignore[type-var]
    found = []
    for path, chain, split, at in zip(paths, chains, splits, own, strict=True):
        at = level if at is None else at
        label = chain.pop(at) if at is not None and at < len(chain) else None
        found.append(PathParts(label, split, "/".join([*chain, path.rpartition("/")[2]])))
    shared = wrapper_of([part.rest for part in found], ())
    return [part._replace(rest=part.rest.removeprefix(shared)) for part in found]


def check_class_level(source_paths: Sequence[str], target_paths: Sequence[str]) -> None:
    """Refuse a source whose classes seem to lie a level deeper than they were looked for."""
    tops = {folded(path.split("/")[0]) for path in target_paths if "/" in path}
    deeper = {folded(folder) for path in source_paths for folder in path.split("/")[1:-1]}
    if len(tops) > 1 and tops <= deeper and all(top.isalpha() for top in tops):
        raise Da3dError(
            f"The target's folders ({some_of(sorted(tops))}) lie below the source's top folders. "
            "If they are the classes, give each of those top folders as a --source of its own. "
            "If not, move the target's scans out of them."
        )


def _class_level(chains: Sequence[list[str]]) -> int | None:
    """The first level of folders that is neither shared by all scans nor a row of dates."""
    below_dates = False
    for level in range(max(map(len, chains), default=0)):
        names = {folded(chain[level]) for chain in chains if level < len(chain)}
        goes_on = all(len(chain) > level + 1 for chain in chains)
        if goes_on and (len(names) == 1 or all(map(is_visit, names))):
            below_dates = below_dates or len(names) > 1
            continue
        numbered = len({re.sub(r"\d+", "", name) for name in names}) == 1 < len(names)
        are_plants = (below_dates and numbered) or all(map(_PLANT_FOLDER.fullmatch, names))
        return None if are_plants else level
    return None
