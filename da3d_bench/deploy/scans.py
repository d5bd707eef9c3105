"""Finding the scans that a user names, and preparing them as a stream."""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from da3d_bench.data.folders import list_scans
from da3d_bench.data.listed_files import ListedFile
from da3d_bench.data.plant_ids import guess_ids, ids_by_pattern
from da3d_bench.data.preparation import prepare, up_axis
from da3d_bench.data.preparing import problem_with, worker_count
from da3d_bench.errors import Da3dError
from da3d_bench.plugin.dataset import Progress, Scan
from da3d_bench.plugin.task import Preparation
from da3d_bench.wording import folded

T = TypeVar("T")
Notify = Callable[[str], None]
Scans = Any
"""A file, folder or zip, an array (N, 3) or (B, N, 3), or a list of any of these."""

SCANS_AHEAD_PER_WORKER = 8


@dataclass(frozen=True)
class Unreadable:
    file: str
    error: str
    """The cause, which names the file."""


def find_scans(given: Scans, notify: Notify, *, relative: bool = False) -> list[Scan]:
    """Each scan, named by its path as given, or if `relative` by that below its folder.

    A place that cannot be listed becomes a scan that cannot be read, so that the rest go on.
    """
    items = [given] if _is_path(given) or getattr(given, "ndim", None) == 2 else list(given)
    if items and not _is_path(items[0]) and np.ndim(items[0]) == 1:
        items = [items]
    paths = [Path(item).expanduser().absolute() for item in items if _is_path(item)]
    folders = {path if _holds_scans(path) else path.parent for path in paths}
    shared = len(os.path.commonprefix([folder.parts for folder in folders]))  # noqa: RUF071
    scans = []
    for number, item in enumerate(items):
        if not _is_path(item):
            name = f"array {number}"
            scans.append(Scan(name, partial(np.asarray, item), meta={"within": name}))
            continue
        path = Path(item).expanduser()
        within = _text(Path(*path.absolute().parts[shared:]))
        try:
            scans += _scans_at(path, within, notify, relative)
        except Da3dError as error:
            name = _text(path)
            scans.append(Scan(name, partial(_raise, error), plant=name, meta={"within": within}))
    return scans


def with_plants(scans: Sequence[Scan], classes: Sequence[str], pattern: str | None) -> list[Scan]:
    """Fills in each plant that no manifest gave, from the pattern or else from the names.

    Maize plant 1 is not tomato plant 1, so a folder that is named as a class goes in front.
    """
    known = set(map(folded, classes))
    by_class = defaultdict(list)
    for index, scan in enumerate(scans):
        parts = str(scan.meta["within"]).split("/")
        top = next((at for at, part in enumerate(parts[:-1]) if folded(part) in known), -1)
        prefix = f"{folded(parts[top])}/" if top >= 0 else ""
        by_class[prefix].append((index, "/".join(parts[top + 1 :])))
    plants: dict[int, str] = {}
    for prefix, members in by_class.items():
        lacking = {index: name for index, name in members if not scans[index].plant}
        names = list(lacking.values())
        ids = ids_by_pattern(names, pattern) if pattern else guess_ids(names, bool(prefix))
        found = dict(zip(lacking, ids, strict=True))
        plants |= {index: prefix + (scans[index].plant or found[index]) for index, _ in members}
    return [replace(scan, plant=folded(plants[index])) for index, scan in enumerate(scans)]


def turned(preparation: Preparation, up: str | None) -> Preparation:
    return replace(preparation, up=up_axis(up)) if up else preparation


def read_each(
    scans: Iterable[Scan], work: Callable[[Scan], T]
) -> Iterator[tuple[Scan, T | Unreadable]]:
    """Does the work on all cores, in order, and only a few scans ahead of the consumer."""

    def attempt(scan: Scan) -> T | Unreadable:
        try:
            return work(scan)
        except Exception as error:  # No one file may stop the rest.
            return Unreadable(scan.name, problem_with(scan, error))

    workers = worker_count()
    pool = ThreadPoolExecutor(workers)
    ahead: deque[tuple[Scan, Future[T | Unreadable]]] = deque()
    try:
        for scan in scans:
            ahead.append((scan, pool.submit(attempt, scan)))
            if len(ahead) >= SCANS_AHEAD_PER_WORKER * workers:
                first, future = ahead.popleft()
                yield first, future.result()
        for scan, future in ahead:
            yield scan, future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def read_all(scans: Sequence[Scan], work: Callable[[Scan], T], progress: Progress) -> list[T]:
    """For work that needs every scan: an error lists those that cannot be read."""
    results, failures = [], []
    for done, (_, result) in enumerate(read_each(scans, work), 1):
        if isinstance(result, Unreadable):
            failures.append(result)
        else:
            results.append(result)
        progress("Preparing", done, len(scans))
    refuse_unreadable(failures)
    return results


def prepare_all(
    scans: Sequence[Scan], preparation: Preparation, progress: Progress
) -> list[np.ndarray]:
    return read_all(scans, lambda s: prepare(s.read(), turned(preparation, s.up)), progress)


def refuse_unreadable(failures: Sequence[Unreadable]) -> None:
    if len(failures) > 1:
        listing = "".join(f"\n  {failure.error}" for failure in failures)
        raise Da3dError(f"{len(failures)} scans cannot be read. Repair or remove them.{listing}")
    if failures:
        raise Da3dError(failures[0].error)


def _scans_at(path: Path, within: str, notify: Notify, relative: bool) -> list[Scan]:
    if not _holds_scans(path):
        name = _text(Path(path.name) if relative else path)
        return [Scan(name, ListedFile(name, path).points, meta={"within": within})]
    listing = list_scans(path)
    for note in listing.notes:
        notify(note)
    shown, below = ("" if at == "." else f"{at}/" for at in (_text(path), within))
    scans = []
    for file in listing.files:
        row = listing.rows.get(file.name, {})
        named = file if relative else replace(file, name=shown + file.name)
        meta = {"within": below + file.name}
        scans.append(
            Scan(named.name, named.points, None, row.get("plant"), None, row.get("up"), meta)
        )
    return scans


def _is_path(item: object) -> bool:
    return isinstance(item, str | os.PathLike)


def _holds_scans(path: Path) -> bool:
    return path.suffix.lower() == ".zip" or not os.path.isfile(path)  # noqa: PTH113


def _text(path: Path) -> str:
    return os.fsencode(path.as_posix()).decode(errors="backslashreplace")


def _raise(error: Da3dError) -> np.ndarray:
    raise error
