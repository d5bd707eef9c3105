"""Prepares those of a dataset's scans that the cache lacks."""

import time
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import TypeVar

import numpy as np
from xxhash import xxh3_128_hexdigest

from da3d_bench.data.cache import CloudCache, digest
from da3d_bench.data.organs import labels_digest, with_labels
from da3d_bench.data.preparation import Prepared, prepare_scan
from da3d_bench.data.reading import Unreadable, read_each, refuse_unreadable
from da3d_bench.errors import Da3dError
from da3d_bench.plugin.dataset import Checksum, LabelledPoints, Progress, Scan
from da3d_bench.plugin.task import Preparation
from da3d_bench.wording import counted

SHARD_SCANS = 512
SHARD_SECONDS = 5.0

T = TypeVar("T")


def prepare_cached(
    scans: Sequence[Scan],
    preparation: Preparation,
    cache: CloudCache,
    name: str,
    progress: Progress,
    labelled: bool = False,
) -> list[Prepared]:
    """Each scan's prepared cloud. Only those that the cache lacks are read."""
    failures: list[Unreadable] = []

    def each(
        verb: str, some: Sequence[Scan], work: Callable[[Scan], T]
    ) -> Generator[tuple[str, T], None, None]:
        label = f"{verb} {counted(len(some), 'scan')} of {name}"
        if some:
            progress(label, 0, len(some))
        with closing(read_each(some, work)) as results:
            for done, (scan, result) in enumerate(results, 1):
                if isinstance(result, Unreadable):
                    failures.append(result)
                else:
                    yield scan.name, result
                progress(label, done, len(some))

    def read(scan: Scan) -> tuple[np.ndarray, LabelledPoints | None]:
        given = scan.read_labelled() if labelled and scan.read_labelled else None
        return scan.read() if given is None else given.points, given

    def named(scan: Scan) -> tuple[object, ...]:
        return scan.name, scan.up, labelled and bool(scan.read_labelled)

    def key_of(scan: Scan, held: tuple[np.ndarray, LabelledPoints | None] | None = None) -> str:
        identity = scan.identity
        if isinstance(identity, Checksum):
            identity = identity.compute()
        elif identity is None:
            raw, given = held or read(scan)
            identity = xxh3_128_hexdigest(np.asarray(raw, np.float64).tobytes())
            identity += labels_digest(given) if given else ""
        return digest(*named(scan), identity)

    def prepare_one(scan: Scan) -> Prepared:
        points, given = read(scan)
        # An edit since the key was made would file the new points under the old content.
        if key_of(scan, (points, given)) != keys[scan.name]:
            raise Da3dError("It changed while it was being read.")
        prepared = prepare_scan(points, replace(preparation, up=scan.up), identified=True)
        return with_labels(prepared, given) if labelled else prepared

    known = cache.read_stamps()
    stamps = {
        scan.name: digest(*named(scan), scan.identity.stamp)
        for scan in scans
        if isinstance(scan.identity, Checksum) and scan.identity.stamp
    }
    keys = {scan: known[stamp] for scan, stamp in stamps.items() if stamp in known}
    keys |= {scan.name: key_of(scan) for scan in scans if isinstance(scan.identity, str)}
    checked = dict(each("Checking", [scan for scan in scans if scan.name not in keys], key_of))
    if learnt := {stamps[scan]: key for scan, key in checked.items() if scan in stamps}:
        cache.write_stamps(known | learnt)
    keys |= checked

    wanted = set(keys.values())
    found = cache.read(wanted)
    if len(found) < len(wanted):
        with cache.locked():
            found |= cache.read(wanted)
            missing = [scan for scan in scans if scan.name in keys and keys[scan.name] not in found]
            with closing(each("Preparing", missing, prepare_one)) as results:
                found |= _stored(((keys[scan], cloud) for scan, cloud in results), cache)
    refuse_unreadable(sorted(failures, key=lambda failure: failure.file), len(scans), name)
    return [found[keys[scan.name]] for scan in scans]


def _stored(clouds: Iterable[tuple[str, Prepared]], cache: CloudCache) -> dict[str, Prepared]:
    """Writes a shard every few seconds, so that an interruption loses little."""
    done: dict[str, Prepared] = {}
    shard: dict[str, Prepared] = {}
    started = time.monotonic()
    try:
        for key, prepared in clouds:
            no_rows = prepared.indices[:0].copy()
            done[key] = shard[key] = replace(prepared, indices=no_rows, set_aside=None)
            if len(shard) >= SHARD_SCANS or time.monotonic() - started > SHARD_SECONDS:
                cache.write(shard)
                shard, started = {}, time.monotonic()
    finally:
        if shard:
            cache.write(shard)
    return done
