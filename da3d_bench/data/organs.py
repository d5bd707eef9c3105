"""Point labels, from a dataset's own organs to a task's classes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from xxhash import xxh3_128_hexdigest

from da3d_bench.data.cache import digest
from da3d_bench.data.clouds import UNLABELLED, CloudSet
from da3d_bench.data.preparation import Prepared
from da3d_bench.errors import Da3dError
from da3d_bench.plugin.dataset import LabelledPoints, Scan
from da3d_bench.wording import counted, folded, some_of


def distinct_names(names: Iterable[str]) -> tuple[str, ...]:
    """The names in order, each once and as it is first spelt."""
    spellings: dict[str, str] = {}
    for name in names:
        spellings.setdefault(folded(name), name)
    return tuple(spellings.values())


def renumbered(labels: np.ndarray, names: Sequence[str], onto: Sequence[str]) -> np.ndarray:
    """Positions in `names` as positions in `onto`, or as `UNLABELLED` where that lacks the name."""
    numbers = {folded(name): number for number, name in enumerate(onto)}
    table = [*(numbers.get(folded(name), UNLABELLED) for name in names), UNLABELLED]
    return np.array(table, np.int16)[labels]


def reading_as(scan: Scan, names: Sequence[str], onto: Sequence[str]) -> Scan:
    """The scan of a dataset whose organs are `names`, with its labels checked and renumbered."""
    if (read := scan.read_labelled) is None:
        return scan

    def read_checked() -> LabelledPoints:
        given = read()
        organs = np.asarray(given.organs)
        leaves = np.zeros(len(organs), int) if given.leaves is None else np.asarray(given.leaves)
        if not organs.shape == leaves.shape == (len(given.points),):
            raise Da3dError(f"It has {len(given.points):,} points, but not one label for each.")
        if len(strange := organs[~np.isin(organs, np.arange(-1, len(names)))]):
            raise Da3dError(
                f"It has the point label {strange[0]}, which is neither −1 nor a position in the "
                f"dataset's organs ({', '.join(names) or 'it lists none'})."
            )
        organs = renumbered(organs.astype(np.int16), names, onto)
        return LabelledPoints(given.points, organs, leaves.astype(np.int32))

    return replace(scan, read_labelled=read_checked)


def labels_digest(given: LabelledPoints) -> str:
    labels = np.stack([given.organs, np.asarray(given.leaves)])
    return xxh3_128_hexdigest(labels.astype("<i4").tobytes())


def with_labels(prepared: Prepared, given: LabelledPoints | None) -> Prepared:
    """The prepared cloud, with the labels of the points that it kept."""
    kept = prepared.indices
    if given is None:
        organs, leaves = np.full(len(kept), UNLABELLED, np.int16), np.zeros(len(kept), np.int32)
        return replace(prepared, organs=organs, leaves=leaves)
    organs, leaves = given.organs[kept], np.asarray(given.leaves)[kept]
    return replace(prepared, organs=organs, leaves=leaves, labelling=labels_digest(given))


def organs_present(clouds: CloudSet) -> tuple[str, ...]:
    return tuple(name for name, share in clouds.organ_shares().items() if share)


def onto_organs(clouds: CloudSet, organs: Sequence[str]) -> CloudSet:
    """The clouds with only these organs counted. A scan that has none of them is unlabelled."""
    assert clouds.point_labels is not None
    labels = renumbered(clouds.point_labels, clouds.classes, organs)
    labelled = np.maximum.reduceat(labels, clouds.offsets[:-1]) != UNLABELLED
    return replace(
        clouds,
        point_labels=labels,
        labels=np.where(labelled, clouds.labels, UNLABELLED),
        classes=tuple(organs),
        fingerprint=digest(clouds.fingerprint, list(organs))[:16],
    )


def matched_organs(
    wanted: Sequence[str], source: CloudSet, target: CloudSet, to_inspect: bool
) -> tuple[CloudSet, CloudSet, list[str]]:
    """Both domains under the task's organs, by default the source's, and notes on what differs.

    Domains that are only `to_inspect` keep the organs of both, and may be unfit to train on.
    """
    in_source, in_target = organs_present(source), organs_present(target)
    organs = tuple(wanted or distinct_names(in_source + in_target * to_inspect))
    if lacking := absent(wanted, in_source):
        raise Da3dError(
            f"No point of the source {source.dataset} is labelled {' or '.join(lacking)}, which "
            f"the task needs. It has {', '.join(in_source) or 'no labels'}. Check that it is "
            "complete, or take that organ out of the task's classes."
        )
    if len(organs) < 2 and not to_inspect:
        has = f"only the organ {organs[0]}" if organs else "no labelled points"
        raise Da3dError(
            f"The source {source.dataset} has {has}, and needs at least two organs. "
            "`data show --segment` draws its labels, and --organs says what they mean."
        )
    source, target = onto_organs(source, organs), onto_organs(target, organs)
    notes = []
    if not wanted and (extra := absent(in_target, organs)):
        notes.append(
            f"Only the target {target.dataset} has {some_of(extra)}, so those points count in no "
            f"score. The source has {some_of(organs, 12)}."
        )
    if 0 < len(kept := np.flatnonzero(source.labels != UNLABELLED)) < len(source):
        notes.append(f"{_unlabelled('source', source)}, so they are left out.")
        source = source.only(kept)
    if 0 < (target.labels == UNLABELLED).sum() < len(target):
        notes.append(f"{_unlabelled('target', target)}, so they are adapted to and not scored.")
    return source, target, notes


def absent(names: Sequence[str], among: Sequence[str]) -> list[str]:
    known = set(map(folded, among))
    return [name for name in names if folded(name) not in known]


def _unlabelled(role: str, clouds: CloudSet) -> str:
    names = sorted(compress(clouds.names, clouds.labels == UNLABELLED))
    return (
        f"The {role} {clouds.dataset} has no point labels in {len(names):,} of its "
        f"{counted(len(clouds), 'scan')} ({some_of(names, 3)})"
    )
