"""The PLY files that `--out` writes: each scan's own points, with organs and leaves."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

import numpy as np
from xxhash import xxh3_128

from da3d_bench.data.folders import Scans
from da3d_bench.data.pictures import UNCOUNTED_COLOUR, organ_colours
from da3d_bench.deploy.point_labels import NO_ORGAN
from da3d_bench.errors import Da3dError
from da3d_bench.files import atomic_path
from da3d_bench.plugin.dataset import Scan

_PLY_TYPES = {"float": "<f4", "double": "<f8", "uchar": "u1", "int": "<i4"}
_BLOCK = 2**15


class LabelledFiles:
    """Checks every path before the work. `job` is whatever, beside its scan, decides a file."""

    def __init__(
        self, out: Path, scans: Sequence[Scan], below: Sequence[str], job: bytes, force: bool
    ) -> None:
        self._job, self._force = xxh3_128(job), force
        self._paths: dict[str, Path] = {}
        if out.exists() and not out.is_dir():
            raise Da3dError(f"{out} is a file. Give --out a folder for the labelled scans.")
        inputs = {_inode(scan.name) for scan in scans} - {None}
        taken: dict[str, str] = {}
        for scan, name in zip(scans, below, strict=True):
            path = out / (re.sub(r"(?i)\.\w+(\.gz)?$", "", name) + ".ply")
            if _inode(path) in inputs:
                raise Da3dError(
                    f"That would replace {path}, which is one of the scans. "
                    "Give --out a folder outside theirs."
                )
            # Some file systems ignore case.
            if (key := str(path).casefold()) in taken:
                raise Da3dError(
                    f"{taken[key]} and {scan.name} would both be written to {path}. "
                    "Rename one, or predict them apart with different --out folders."
                )
            taken[key], self._paths[scan.name] = scan.name, path
        for scan in scans:
            if os.path.lexists(path := self._paths[scan.name]) and not force:
                try:
                    points = scan.read()
                except Da3dError:
                    continue  # It is reported in its turn, and nothing is written for it.
                self._check_own(path, self._mark(points))

    def write(
        self,
        scan: Scan,
        points: np.ndarray,
        organs: np.ndarray,
        leaves: np.ndarray,
        names: Sequence[str],
    ) -> str:
        path, mark = self._paths[scan.name], self._mark(points)
        if (exists := os.path.lexists(path)) and not self._force:
            self._check_own(path, mark)
        with atomic_path(path, self._force or exists) as partial, partial.open("wb") as file:
            file.writelines(_ply(points, organs, leaves, names, mark))
        return str(path)

    def _mark(self, points: np.ndarray) -> str:
        job = self._job.copy()
        job.update(np.ascontiguousarray(points, np.float64).data)
        return f"Written by da3d-bench predict, job {job.hexdigest()}"

    @staticmethod
    def _check_own(path: Path, mark: str) -> None:
        with suppress(OSError), path.open("rb") as file:
            if mark.encode() in file.read(200):
                return
        raise Da3dError(
            f"{path} exists, and was not written from the same scan, model and options, so it is "
            "left alone. Choose another --out, or replace it with --force."
        )


def paths_below(scans: Sequence[Scan], given: Scans) -> list[str]:
    """Each scan's path below the folder or zip that was given, or a given file's name."""
    listed = given if isinstance(given, list | tuple) else [given]
    places = {Path(p).expanduser().as_posix() for p in listed if isinstance(p, str | os.PathLike)}

    def below(path: PurePosixPath) -> str:
        place = next((each for each in (path, *path.parents) if str(each) in places), None)
        return path.name if place == path else str(path.relative_to(place or path.anchor))

    return [below(PurePosixPath(scan.name)) for scan in scans]


def colour_keys(
    organs: np.ndarray, leaves: np.ndarray, names: Sequence[str]
) -> tuple[np.ndarray, list[str]]:
    """Labels and names for `organ_colours`, in which each leaf is an organ of its own."""
    return np.where(leaves > 0, leaves + (len(names) - 1), organs), [*names, *[""] * leaves.max()]


def _inode(path: str | Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = Path(path).stat()
        return status.st_dev, status.st_ino
    return None


def _ply(
    points: np.ndarray, organs: np.ndarray, leaves: np.ndarray, names: Sequence[str], mark: str
) -> Iterator[bytes]:
    blocks = [slice(start, start + _BLOCK) for start in range(0, len(points), _BLOCK)]
    with np.errstate(over="ignore"):
        is_single = all(
            np.array_equal(points[rows].astype(np.float32), points[rows], equal_nan=True)
            for rows in blocks
        )
    kinds = dict.fromkeys("xyz", "float" if is_single else "double")
    kinds |= dict.fromkeys(("red", "green", "blue"), "uchar")
    kinds |= dict.fromkeys(("scalar_organ", "scalar_leaf"), "int")
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"comment {mark}",
        f"comment scalar_organ {NO_ORGAN} is no organ",
        *(f"comment scalar_organ {at} is {json.dumps(name)}" for at, name in enumerate(names)),
        f"element vertex {len(points)}",
        *(f"property {kind} {name}" for name, kind in kinds.items()),
        "end_header\n",
    ]
    yield "\n".join(header).encode()
    keys, coloured = colour_keys(organs, leaves, names)
    palette = np.array([*organ_colours(coloured), UNCOUNTED_COLOUR], np.uint8)
    layout = [(name, _PLY_TYPES[kind]) for name, kind in kinds.items()]
    for rows in blocks:
        columns = [*points[rows].T, *palette.take(keys[rows], axis=0).T, organs[rows], leaves[rows]]
        yield np.rec.fromarrays(columns, np.dtype(layout)).tobytes()
