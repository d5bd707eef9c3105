"""Prepares a dataset's scans on all cores, and only those that the cache lacks."""

import os
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from typing import TypeVar

import numpy as np
from xxhash import xxh3_128_hexdigest

from da3d_bench.data.cache import CloudCache, Prepared, digest
from da3d_bench.data.duplicates import signature
from da3d_bench.data.preparation import UP_AXES, above_soil, clean, finite_points, sample, up_axis
from da3d_bench.errors import Da3dError
from da3d_bench.plugin.dataset import Checksum, Progress, Scan
from da3d_bench.plugin.task import Preparation
from da3d_bench.wording import counted

SHARD_SCANS = 512
SHARD_SECONDS = 5.0
WORKER_BYTES = 1 << 30

T = TypeVar("T")


class UnreadableScansError(Da3dError):
    """Lists every scan that could not be read."""


def prepare_scans(
    scans: Sequence[Scan],
    preparation: Preparation,
    cache: CloudCache,
    name: str,
    progress: Progress,
) -> list[Prepared]:
    """Each scan's prepared cloud. A scan's own up axis must already be filled in."""
    job = _Job(scans, cache, name, progress)
    keys = job.keys()
    wanted = set(keys.values())
    found = cache.read(wanted)
    if len(found) < len(wanted):
        with cache.locked():
            found |= cache.read(wanted)
            missing = {index: key for index, key in keys.items() if key not in found}
            found |= job.prepare(missing, preparation)
    if job.problems:
        listing = "\n".join(f"  {job.problems[index]}" for index in sorted(job.problems))
        raise UnreadableScansError(
            f"{len(job.problems)} of the {len(scans)} scans of {name} cannot be read. "
            f"Repair or remove them, then run again.\n{listing}"
        )
    return [found[keys[index]] for index in range(len(scans))]


def prepare_points(points: np.ndarray, preparation: Preparation) -> Prepared:
    points = finite_points(points)
    plant = above_soil(points, preparation)
    cleaned = clean(plant, preparation)
    # Taken before sampling and coarsely, because processors differ in the last bits.
    content = xxh3_128_hexdigest(np.rint(cleaned * 4096).astype("<i2").tobytes())
    size = [np.ptp(points[:, axis]) for axis in UP_AXES[up_axis(preparation.up or "z")][0]]
    cloud = sample(cleaned, preparation.points)
    return Prepared(cloud, content, signature(points), np.array(size), len(plant) < len(points))


class _Job:
    def __init__(
        self, scans: Sequence[Scan], cache: CloudCache, name: str, progress: Progress
    ) -> None:
        self.scans, self.cache, self.name, self.progress = scans, cache, name, progress
        self.problems: dict[int, str] = {}

    def keys(self) -> dict[int, str]:
        """Each scan's key in the cache, by its position."""
        known = self.cache.read_stamps()
        keys, stamps = {}, {}
        for index, scan in enumerate(self.scans):
            if isinstance(scan.identity, str):
                keys[index] = _key(scan)
            elif scan.identity and scan.identity.stamp:
                stamps[index] = digest(scan.name, scan.up, scan.identity.stamp)
                if stamps[index] in known:
                    keys[index] = known[stamps[index]]
        unknown = [index for index in range(len(self.scans)) if index not in keys]
        keys |= self._each("Checking", unknown, lambda index: _key(self.scans[index]))
        if learnt := {stamps[i]: keys[i] for i in unknown if i in stamps and i in keys}:
            self.cache.write_stamps(known | learnt)
        return dict(sorted(keys.items()))

    def prepare(self, keys: dict[int, str], preparation: Preparation) -> dict[str, Prepared]:
        def prepare_one(index: int) -> Prepared:
            scan = self.scans[index]
            points = scan.read()
            # An edit since the key was made would file the new points under the old content.
            if _key(scan, points) != keys[index]:
                raise Da3dError("It changed while it was being read.")
            return prepare_points(points, replace(preparation, up=scan.up))

        done: dict[str, Prepared] = {}
        shard: dict[str, Prepared] = {}
        started = time.monotonic()
        try:
            with closing(self._each("Preparing", list(keys), prepare_one)) as results:
                for index, prepared in results:
                    done[keys[index]] = shard[keys[index]] = prepared
                    if len(shard) >= SHARD_SCANS or time.monotonic() - started > SHARD_SECONDS:
                        self.cache.write(shard)
                        shard, started = {}, time.monotonic()
        finally:
            if shard:
                self.cache.write(shard)
        return done

    def _each(
        self, verb: str, indices: Sequence[int], work: Callable[[int], T]
    ) -> Generator[tuple[int, T], None, None]:
        """Yields the results of the scans that work, and notes the problems of the others."""
        if not indices:
            return
        label = f"{verb} {counted(len(indices), 'scan')} of {self.name}"
        self.progress(label, 0, len(indices))
        pool = ThreadPoolExecutor(worker_count())
        try:
            futures = {index: pool.submit(work, index) for index in indices}
            for done, index in enumerate(indices, 1):
                future = futures.pop(index)
                if error := future.exception():
                    self.problems[index] = problem_with(self.scans[index], error)
                else:
                    yield index, future.result()
                self.progress(label, done, len(indices))
        finally:
            pool.shutdown(cancel_futures=True)


def _key(scan: Scan, points: np.ndarray | None = None) -> str:
    identity = scan.identity
    if isinstance(identity, Checksum):
        identity = identity.compute()
    elif identity is None:
        raw = scan.read() if points is None else points
        identity = xxh3_128_hexdigest(np.asarray(raw, np.float64).tobytes())
    return digest(scan.name, scan.up, identity)


def problem_with(scan: Scan, error: BaseException) -> str:
    cause = str(error) if isinstance(error, Da3dError) else f"{type(error).__name__}: {error}"
    return cause if scan.name in cause else f"{scan.name}: {cause}"


def worker_count() -> int:
    """How many scans to prepare at once: one for each core that has the memory for it."""
    import psutil

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, min(cores or 1, psutil.virtual_memory().available // WORKER_BYTES))
