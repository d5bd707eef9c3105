"""Resumable downloads. A file gets its real name only once it is whole and verified."""

import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import requests
from filelock import FileLock

from da3d_bench.errors import Da3dError
from da3d_bench.plugin.dataset import Progress

FRUITLESS_TRIES = 3
PAUSE_SECONDS = 2.0
TIMEOUT_SECONDS = (15, 60)
BLOCK_BYTES = 1 << 16
_LOST = (requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError)

Verify = Callable[[Path], str | None]


def download(urls: Sequence[str], path: Path, verify: Verify, progress: Progress) -> None:
    """From the first of `urls` that gives the file.

    `verify` raises `Da3dError` for a useless file, and returns any other doubt about it.
    """
    partial = path.with_name(f"{path.name}.partial")
    kept = path.with_name(f"{path.name}.unverified")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock")):
            if path.exists():
                return
            failures = []
            for url in urls:
                try:
                    # A file that failed its checksum is judged again, not fetched again.
                    if kept.exists():
                        kept.replace(partial)
                    else:
                        _transfer(url, partial, progress)
                    progress(f"Verifying {path.name}", 0, 1)
                    doubt = verify(partial)
                    break
                except requests.RequestException as error:
                    failures.append(f"Cannot download {url}: {_cause(error)}.")
                except Da3dError:
                    partial.unlink()
                    failures.append(f"What {url} sent is not the whole dataset, and was discarded.")
            else:
                if _size(partial):
                    failures.append(
                        "What has arrived is kept, and the next try goes on from there."
                    )
                raise Da3dError(
                    f"{' '.join(failures)} Try again later, or download it in a browser and save "
                    f"it as {path}."
                )
            if doubt:
                partial.replace(kept)
                raise Da3dError(
                    f"{path.name} was downloaded, but {doubt}. It is kept as {kept}. If you trust "
                    f"it, rename it to {path.name}, and it will be judged by its contents. "
                    "If not, delete it and try again."
                )
            partial.replace(path)
            progress(f"Verifying {path.name}", 1, 1)
    except OSError as error:
        raise Da3dError(
            f"Cannot write {path}: {error.strerror}. Give a --data-dir that is writable and has "
            "free space."
        ) from error


def _transfer(url: str, partial: Path, progress: Progress) -> None:
    """Once the server has sent something, tries again until several tries get no further."""
    start = furthest = _size(partial)
    fruitless = 0
    while True:
        try:
            return _request(url, partial, progress)
        except _LOST:
            fruitless = 0 if _size(partial) > furthest else fruitless + 1
            furthest = max(furthest, _size(partial))
            if furthest == start or fruitless == FRUITLESS_TRIES:
                raise
            time.sleep(PAUSE_SECONDS * fruitless)


def _request(url: str, partial: Path, progress: Progress) -> None:
    done = _size(partial)
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={done}-"} if done else {})
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
        if response.status_code == 416 and done:
            return  # Nothing lies past what has arrived; verification has the last word.
        response.raise_for_status()
        is_page = "html" in response.headers.get("Content-Type", "")
        if is_page or response.status_code not in (200, 206):
            raise requests.RequestException("the server sent a web page instead of the file")
        # A server may ignore the range, and send the whole file.
        span = re.match(r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range", ""))
        start, total = map(int, span.groups()) if span else (0, 0)
        total = total or int(response.headers.get("Content-Length", 0))
        if start > done or (response.status_code == 206 and not span):
            raise requests.RequestException("the server sent another part of the file")
        with partial.open("ab") as file:
            file.truncate(done := start)
            for block in response.iter_content(BLOCK_BYTES):
                done += file.write(block)
                progress(f"Downloading {partial.stem}", done, total or done + 1)
        if done < total:
            raise requests.exceptions.ChunkedEncodingError
        progress(f"Downloading {partial.stem}", done, done)


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _cause(error: requests.RequestException) -> str:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"the server answered {error.response.status_code} {error.response.reason}"
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the connection was lost"
    if isinstance(error, requests.ConnectionError | requests.Timeout):
        return "the server cannot be reached"
    return str(error)
