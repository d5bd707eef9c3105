"""The PLY files that `predict --out` writes: each scan's own points, with their organs."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from xxhash import xxh3_128

from da3d_bench.data.pictures import UNCOUNTED_COLOUR, organ_colours
from da3d_bench.deploy.point_labels import NO_ORGAN
from da3d_bench.errors import Da3dError
from da3d_bench.files import write_atomically
from da3d_bench.plugin.dataset import Scan

_PLY_TYPES = {"float32": "float", "float64": "double", "uint8": "uchar", "int32": "int"}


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

    def write(self, scan: Scan, labels: np.ndarray, organs: Sequence[str]) -> str:
        """Reads the scan again, since holding every scan that waits its turn could fill memory."""
        path, points = self._paths[scan.name], np.asarray(scan.read(), np.float64)
        if len(points) != len(labels):
            raise Da3dError(f"{scan.name} changed while it was being labelled. Predict it again.")
        mark, exists = self._mark(points), os.path.lexists(path)
        if exists and not self._force:
            self._check_own(path, mark)
        write_atomically(path, _ply(points, labels, organs, mark), self._force or exists)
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


def _inode(path: str | Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = Path(path).stat()
        return status.st_dev, status.st_ino
    return None


def _ply(points: np.ndarray, labels: np.ndarray, organs: Sequence[str], mark: str) -> bytes:
    with np.errstate(over="ignore"):
        single = points.astype(np.float32)
    exact = single if np.array_equal(single, points, equal_nan=True) else points
    colours = np.array([*organ_colours(organs), UNCOUNTED_COLOUR], np.uint8)[labels]
    names = ("x", "y", "z", "red", "green", "blue", "scalar_organ")
    columns = dict(zip(names, (*exact.T, *colours.T, labels), strict=True))
    layout = [(name, column.dtype.newbyteorder("<")) for name, column in columns.items()]
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"comment {mark}",
        f"comment scalar_organ {NO_ORGAN} is no organ",
        *(f"comment scalar_organ {at} is {json.dumps(name)}" for at, name in enumerate(organs)),
        f"element vertex {len(points)}",
        *(f"property {_PLY_TYPES[kind.name]} {name}" for name, kind in layout),
        "end_header\n",
    ]
    return "\n".join(header).encode() + np.rec.fromarrays(list(columns.values()), layout).tobytes()
