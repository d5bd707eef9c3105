"""Finding a pretrained model's files: on the Hugging Face hub, or in a folder of the user's.

A record names a folder by its last part and a digest of its files. The cache notes where it lies.
"""

import hashlib
import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

from da3d_bench.errors import Da3dError
from da3d_bench.files import cache_dir, write_atomically

FILES = ("config.json", "model.safetensors")
COMMIT = re.compile("[0-9a-f]{40}")
DIGEST = re.compile("sha256-[0-9a-f]{16}")


def pinned(weights: str, revision: str) -> tuple[str, str]:
    """A name without a path, and a revision that always means the same files."""
    if DIGEST.fullmatch(revision) and Path(weights).name == weights:
        return weights, revision
    if not weights or COMMIT.fullmatch(revision):
        return weights, revision
    if not (folder := Path(weights).expanduser().resolve()).is_dir():
        return weights, _from_hub(weights, revision or "main").name
    if revision not in ("", digest := _digest(folder)):
        raise Da3dError(f"The weights in {folder} are {digest}, not {revision}. Omit the revision.")
    if _noted_folder(digest) != folder:
        write_atomically(_note(digest), os.fsencode(folder))
    return folder.name, digest


def weights_folder(weights: str, revision: str) -> Path:
    """The folder that holds `FILES`, for what `pinned` gave. It downloads them if it must."""
    if not DIGEST.fullmatch(revision):
        return _from_hub(weights, revision)
    for folder in (_noted_folder(revision), Path(weights).resolve()):
        with suppress(Da3dError):
            if folder and _digest(folder) == revision:
                return folder
    raise Da3dError(
        f"The weights came from a folder named {weights}, which has moved or changed. "
        "Put it, as it was, in the current folder."
    )


def _from_hub(name: str, revision: str) -> Path:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    offline = os.environ.get("DA3D_OFFLINE", "") not in ("", "0")
    for local_only in (True, offline):
        try:
            paths = [
                hf_hub_download(name, file, revision=revision, local_files_only=local_only)
                for file in FILES
            ]
            return Path(paths[0]).parent
        except (OSError, ValueError, EntryNotFoundError) as error:
            cause = "DA3D_OFFLINE is set" if offline else str(error).strip().partition("\n")[0]
    raise Da3dError(
        f"{name} is not a folder here, and its revision {revision} cannot be downloaded from the "
        f"Hugging Face hub ({cause.rstrip('.')}). Check the name and go online, or put its "
        f"{' and '.join(FILES)} in a folder and give --set weights=FOLDER."
    )


def _digest(folder: Path) -> str:
    try:
        stats = [(folder / name).stat() for name in FILES]
        return _digest_once(folder, *((stat.st_size, stat.st_mtime_ns) for stat in stats))
    except OSError as error:
        raise Da3dError(
            f"Cannot read {error.filename}: {error.strerror}. A folder of weights needs "
            f"{' and '.join(FILES)}. Pickled checkpoints are never loaded."
        ) from error


@cache
def _digest_once(folder: Path, *_stamps: object) -> str:
    whole = hashlib.sha256()
    for name in FILES:
        with (folder / name).open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return f"sha256-{whole.hexdigest()[:16]}"


def _note(digest: str) -> Path:
    return cache_dir() / "weights" / digest


def _noted_folder(digest: str) -> Path | None:
    with suppress(OSError):
        return Path(os.fsdecode(_note(digest).read_bytes()))
    return None
