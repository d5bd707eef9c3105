"""Pairs of a method and a backbone that a sweep left out, kept so that the leaderboard says why."""

from hashlib import sha256
from pathlib import Path

import msgspec

from da3d_bench.files import write_atomically

SCHEMA = 1
SKIP_SUFFIX = ".skip.json"


class Skip(msgspec.Struct, frozen=True, order=True):
    task: str
    backbone: str
    method: str
    reason: str
    schema: int = SCHEMA


def write_skip(skip: Skip, out: Path) -> None:
    """Write one file under `out/skipped`, in place of any earlier one for the same pair."""
    name = sha256(msgspec.json.encode([skip.task, skip.backbone, skip.method])).hexdigest()[:16]
    write_atomically(out / "skipped" / f"{name}{SKIP_SUFFIX}", msgspec.json.encode(skip) + b"\n")


def find_skips(folder: Path) -> tuple[list[Skip], list[str]]:
    """Each skip under the folder once, and why any file could not be read."""
    skips, problems = set(), []
    for path in sorted(folder.rglob(f"*{SKIP_SUFFIX}")):
        try:
            skip = msgspec.json.decode(path.read_bytes(), type=Skip)
        except (OSError, msgspec.DecodeError, UnicodeDecodeError) as error:
            problems.append(f"Cannot read {path}: {error}. Delete it, and sweep again.")
            continue
        if skip.schema > SCHEMA:
            problems.append(f"{path} comes from a newer version. Upgrade da3d-bench to read it.")
        else:
            skips.add(skip)
    return sorted(skips), problems
