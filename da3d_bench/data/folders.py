"""Finding the scans in the files, folders, zips and arrays that a user names."""

import math
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from da3d_bench.data.listed_files import ListedFile, identity_of, list_files
from da3d_bench.data.manifest import MANIFEST_NAMES, Row, read_manifest
from da3d_bench.data.own_labels import OwnLabels
from da3d_bench.data.readers import SUFFIXES
from da3d_bench.errors import Da3dError, MissingDataError
from da3d_bench.plugin.dataset import Notify, Scan
from da3d_bench.wording import some_of

Scans = Any
"""A file, folder or zip, an array (N, 3) or (B, N, 3), or a list of any of these."""

WITHIN = "within"
"""The key in `Scan.meta` of a scan's path below the folder that holds all that were named."""

_COMPANION = re.compile(
    r".*\.(jpe?g|png|gif|bmp|tiff?|webp|svg|mp4|md|rst|pdf|docx?|xlsx?|html?|json|ya?ml|toml|xml"
    r"|ini|db|log|mtl|py|ipynb|sh)"
    r"|(.*[ _-])?read[ _-]?me([ _.-].*)?"
    r"|(licen[cs]e|copying|citation|changelog|notes?|info|metadata|labels|classes|predictions"
    r"|(leaf_)?traits)(\.(txt|csv))?"
)
# Scans that no reader takes. They are listed as unreadable, so that none is lost unnoticed.
_UNREADABLE_SUFFIXES = {".glb", ".gltf", ".fbx", ".mat", ".ptx", ".vtk", ".pkl"}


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
            scans.append(Scan(name, partial(np.asarray, item), meta={WITHIN: name}))
            continue
        path = Path(item).expanduser()
        name, within = _text(path), _text(Path(*path.absolute().parts[shared:]))
        try:
            if _holds_scans(path):
                shown, below = ("" if at == "." else f"{at}/" for at in (name, within))
                scans += scans_in(path, notify, "" if relative else shown, below)
            else:
                file = ListedFile(_text(Path(path.name)) if relative else name, path)
                scans.append(_scan(file, {}, within))
        except Da3dError as error:
            scans.append(Scan(name, _failing(error), meta={WITHIN: within}))
    return scans


def scans_in(
    location: Path,
    notify: Notify,
    shown: str = "",
    below: str = "",
    labels: OwnLabels | None = None,
) -> list[Scan]:
    """The scans at any depth in a folder or zip, with what a manifest says of them.

    `shown` goes in front of each name, and `below` in front of each path `WITHIN`.
    """
    if not location.exists():
        raise MissingDataError(f"{location} does not exist. Check the path.")
    files: list[ListedFile] = []
    strangers: list[ListedFile] = []
    manifests = []
    for file in list_files(location):
        if (name := PurePosixPath(file.name.lower()).name) in MANIFEST_NAMES:
            manifests.append(file)
        elif not _COMPANION.fullmatch(name):
            (files if _is_scan(file) else strangers).append(file)
    passed_over = some_of(file.name for file in strangers)
    if not files:
        raise MissingDataError(
            f"{location} holds no scans{f', only {passed_over}' if strangers else ''}. "
            f"A scan's name ends in one of {' '.join(sorted(SUFFIXES))}."
        )
    if strangers:
        notify(f"Passed over, as not in a scan format: {passed_over}.")
    files = labels.gathered(files) if labels else files
    rows: dict[str, Row] = {}
    for manifest in manifests:
        folder = manifest.name[: manifest.name.rfind("/") + 1]
        inside = [file.name.removeprefix(folder) for file in files if file.name.startswith(folder)]
        listed, absent = read_manifest(manifest, inside)
        if absent and not listed:
            raise Da3dError(
                f"{manifest.name} in {location} lists {some_of(absent)}, and none of them is "
                "there. Give each scan's path from the manifest's folder."
            )
        if absent:
            notify(f"{manifest.name} lists scans that are not there: {some_of(absent)}.")
        rows |= {folder + name: row for name, row in listed.items()}
    scans = [
        _scan(replace(file, name=shown + file.name), rows.get(file.name, {}), below + _within(file))
        for file in files
    ]
    return list(map(labels.labelled, scans, files)) if labels else scans


def _within(file: ListedFile) -> str:
    """Plant ids are read from paths that end in a suffix, which a scan in several files lacks."""
    suffix = PurePosixPath(file.member[1].filename if file.member else file.path.name).suffix
    return file.name.removesuffix(suffix) + suffix


def _scan(file: ListedFile, row: Row, within: str) -> Scan:
    meta = {key: _number(row[key]) for key in sorted(row.keys() - {"label", "plant", "up"})}
    label, plant, up = map(row.get, ("label", "plant", "up"))
    read, identity = partial(file.points, every_row=True), identity_of([file])
    return Scan(file.name, read, label, plant, identity, up, meta | {WITHIN: within})


def _is_scan(file: ListedFile) -> bool:
    """A zip among the scans is one of them if it holds just one, as phone apps export them."""
    path = PurePosixPath(file.name.lower())
    if path.suffix == ".zip" and not file.member:
        with suppress(Da3dError):
            return len(scans_in(file.path, lambda _: None)) == 1
        return False
    return path.suffix in SUFFIXES or path.suffix in _UNREADABLE_SUFFIXES


def _number(cell: str) -> str | float:
    try:
        return number if math.isfinite(number := float(cell)) else cell
    except ValueError:
        return cell


def _is_path(item: object) -> bool:
    return isinstance(item, str | os.PathLike)


def _holds_scans(path: Path) -> bool:
    return path.suffix.lower() == ".zip" or not os.path.isfile(path)  # noqa: PTH113


def _text(path: Path) -> str:
    return os.fsencode(path.as_posix()).decode(errors="backslashreplace")


def _failing(error: Da3dError) -> Callable[[], np.ndarray]:
    def read() -> np.ndarray:
        raise error

    return read
