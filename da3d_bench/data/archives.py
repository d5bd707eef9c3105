"""Published datasets: finding a zip or its unpacked folder, and downloading it."""

import hashlib
import logging
import os
import re
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from da3d_bench.data.listed_files import ListedFile, list_files
from da3d_bench.errors import Da3dError, MissingDataError
from da3d_bench.files import atomic_path, cache_dir
from da3d_bench.plugin.dataset import Dataset, Progress, Scan

LARGE_BYTES = 500_000_000

Member = tuple[ListedFile, re.Match[str]]


@dataclass(frozen=True)
class Archive:
    dataset: str
    """The name that `data prepare` takes."""
    file: str
    """What the zip is saved as."""
    names: str
    """A regular expression for what the zip, bar `.zip`, or its unpacked folders may be called."""
    members: str
    """A regular expression for the end of a scan's path, in any letter case. Its group `name`, or
    else its whole match, names the file. Files of one name count once."""
    layout: str
    """The same for people."""
    url: str | None = None
    size: int = 0
    """Roughly, in bytes. Only `data prepare` downloads a large archive."""
    sha256: str | None = None
    """Of the zip."""
    members_sha256: str | None = None
    """Of the matching members, for a zip whose own bytes are not stable."""
    mirrors: tuple[str, ...] = ()
    """Other addresses of the same zip, which are tried in turn if `url` fails."""

    def find(self, data_dir: Path) -> list[Member]:
        """The scans' files, from the most complete of the zips and folders that are there."""
        listings: list[list[Member]] = []
        problems = []
        for places in self._places(data_dir):
            try:
                listings.append(self._matching(places))
            except Da3dError as error:
                problems.append(error)
        if listings:
            return max(listings, key=len)
        if problems:
            raise problems[0]
        unset = "Unset DA3D_OFFLINE and download" if _is_offline() else "Download"
        how = f"{unset} it with `da3d-bench data prepare {self.dataset}`, or put"
        raise MissingDataError(
            f"{self.dataset} is not in {data_dir}. {how if self.url else 'Put'} {self.file} "
            "or its unpacked folder there. --data-dir names another folder."
        )

    def fetch(self, data_dir: Path, progress: Progress, *, asked: bool) -> None:
        """Downloads into the data folder or, if that is read-only, into the cache."""
        if not self.url or (self.size > LARGE_BYTES and not asked):
            return
        if _is_offline() or self._places(data_dir):
            return
        from da3d_bench.data.download import download

        path = _writable(data_dir) / self.file
        size = f"{self.size / 1e9:.1f} GB" if self.size > 1e9 else f"{self.size / 1e6:.0f} MB"
        logging.getLogger("da3d_bench").warning(
            f"Downloading {self.dataset} (about {size}) from {self.url} to {path}"
        )
        download([self.url, *self.mirrors], path, self._verify, progress)

    def members_digest(self, path: Path) -> str:
        total = hashlib.sha256()
        for file, _ in self._matching([path]):
            with file.open() as stream:
                total.update(file.name.encode() + hashlib.sha256(stream.read()).digest())
        return total.hexdigest()

    def _verify(self, path: Path) -> str | None:
        """Raises if the download is useless, and describes a checksum that differs."""
        self._matching([path])
        if self.members_sha256 and (found := self.members_digest(path)) != self.members_sha256:
            return f"its scans have the SHA-256 {found}, where we recorded {self.members_sha256}"
        if self.sha256:
            with path.open("rb") as stream:
                found = hashlib.file_digest(stream, "sha256").hexdigest()
            if found != self.sha256:
                return (
                    f"its SHA-256 is {found}, not {self.sha256}. That checksum comes from a third "
                    "party and not from the dataset's authors, so it may be the one that is wrong"
                )
        return None

    def _places(self, data_dir: Path) -> list[list[Path]]:
        """Each zip alone, then the unpacked folders together."""
        return (
            self._places_in(data_dir)
            or self._itself(data_dir)
            or self._places_in(_downloads())
            or self._wrappers_in(data_dir)
        )

    def _wrappers_in(self, folder: Path) -> list[list[Path]]:
        """A host's "Download all" gives a zip of another name, with the published one inside."""
        for path in sorted(folder.glob("*.zip")):
            with suppress(Da3dError):
                if self._wrapped(list_files(path)):
                    return [[path]]
        return []

    def _wrapped(self, files: list[ListedFile]) -> ListedFile | None:
        return next((file for file in files if self._is_named(Path(file.name), r"\.zip")), None)

    def _places_in(self, folder: Path) -> list[list[Path]]:
        entries = sorted(folder.glob("*"))
        zips = [[path] for path in entries if self._is_named(path, r"\.zip") and path.is_file()]
        folders = [path for path in entries if self._is_named(path) and any(path.glob("*"))]
        return [*zips, folders] if folders else zips

    def _itself(self, data_dir: Path) -> list[list[Path]]:
        """The data folder, if it is the dataset and not just named after it."""
        with suppress(Da3dError):
            if self._is_named(path := data_dir.resolve(), r"(\.zip)?") and self._matching([path]):
                return [[path]]
        return []

    def _is_named(self, path: Path, ending: str = "") -> bool:
        return bool(re.fullmatch(f"(?:{self.names}){ending}", path.name, re.IGNORECASE))

    def _matching(self, places: list[Path]) -> list[Member]:
        found: dict[str, Member] = {}
        for place in places:
            members = self._members(place.name, files := list_files(place))
            if not members and (inner := self._wrapped(files)):
                members = self._members(inner.name, list_files(_on_disk(inner)))
            for file, match in members:
                name = match.groupdict().get("name") or match[0]
                found.setdefault(name, (replace(file, name=name), match))
        if not found:
            raise Da3dError(
                f"{places[0]} holds no scans in the layout of {self.dataset}, which is "
                f"{self.layout}. Put the published {self.file} in its place."
            )
        return [found[name] for name in sorted(found)]

    def _members(self, holder: str, files: list[ListedFile]) -> list[Member]:
        pattern = re.compile(f"(?<=/)(?:{self.members})$", re.IGNORECASE)
        top = holder.removesuffix(".zip")
        return [(file, match) for file in files if (match := pattern.search(f"/{top}/{file.name}"))]


class ArchivedDataset(Dataset):
    """A dataset that is read from one published archive."""

    archive: ClassVar[Archive]
    published_scans: ClassVar[int]

    def fetch(self, data_dir: Path, progress: Progress, *, asked: bool) -> None:
        self.archive.fetch(data_dir, progress, asked=asked)

    def is_complete(self, scans: Sequence[Scan]) -> bool:
        return len(scans) == self.published_scans

    def caveat(self, scans: Sequence[Scan]) -> str:
        return "" if self.is_complete(scans) else "not the published data"

    def notes(self, scans: Sequence[Scan]) -> Iterable[str]:
        if not self.is_complete(scans):
            yield (
                f"Found {len(scans):,} scans where the published dataset has "
                f"{self.published_scans:,}, so the results are not those of the published dataset."
            )


def _on_disk(inner: ListedFile) -> Path:
    """A zip within a zip is copied out once, since reading it in place would inflate it often."""
    if not inner.member:
        return inner.path
    name = f"unwrapped-{inner.member[1].CRC:08x}-{Path(inner.name).name}"
    if not (path := _writable(inner.path.parent) / name).exists():
        logging.getLogger("da3d_bench").warning(
            f"Copying {inner.name} out of {inner.path} to {path}. To save space afterwards, "
            f"delete the outer zip and rename the copy to {Path(inner.name).name}."
        )
        with inner.open() as stream, atomic_path(path) as partial, partial.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
    return path


def _writable(folder: Path) -> Path:
    """The folder or, if it is read-only, the cache's folder of downloads."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    return folder if os.access(nearest, os.W_OK) else _downloads()


def _downloads() -> Path:
    return cache_dir() / "downloads"


def _is_offline() -> bool:
    return os.environ.get("DA3D_OFFLINE", "") not in ("", "0")
