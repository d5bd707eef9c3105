"""An encoder's embeddings on disk: a small file for each cloud, named by the cloud's content."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

import numpy as np
import torch
from filelock import FileLock, Timeout
from torch import Tensor
from xxhash import xxh3_64_digest, xxh3_64_intdigest, xxh3_128_hexdigest

from da3d_bench.data.clouds import Clouds, evaluation_draw
from da3d_bench.errors import Da3dError
from da3d_bench.files import cache_dir, write_atomically
from da3d_bench.plugin.backbone import create_backbone
from da3d_bench.plugin.dataset import Progress, no_progress
from da3d_bench.plugin.encoder import Encoder
from da3d_bench.plugin.method import Edit
from da3d_bench.training.device import repeatable

CHECKSUM_BYTES = 8
CPU = torch.device("cpu")


class Embeddings:
    """Embeds one cloud at a time, so that memory is bounded and an interruption loses nothing."""

    def __init__(
        self, encoder: Encoder, device: torch.device = CPU, progress: Progress | None = None
    ) -> None:
        self._encoder, self._device, self._progress = encoder, device, progress or no_progress
        self._folder = encoder.cache_folder

    def of(self, clouds: Clouds) -> Tensor:
        """(n, views, width), of prepared clouds."""
        return self._gather(lambda at: self._seen(clouds[at]), len(clouds), "Embedding scans")

    def of_copies(self, clouds: Sequence[np.ndarray], name: str, edit: Edit) -> Tensor:
        """The same, of each cloud after an edit, whose randomness follows the cloud and `name`."""

        def edited(at: int) -> np.ndarray:
            cloud = torch.tensor(clouds[at], dtype=torch.float32)[None]
            seed = xxh3_64_intdigest(name.encode() + cloud.numpy().tobytes()) % 2**32
            with repeatable(seed, CPU), torch.no_grad():
                copy = edit(cloud)
            if copy.shape[::2] != (1, 3) or not (copy.numel() and copy.isfinite().all()):
                raise Da3dError(
                    f"The copy {name!r} came out with the shape {tuple(copy.shape)}, or with NaN. "
                    "An edit must return one cloud (1, M, 3) of finite points."
                )
            # Nothing is cut off, since an edit may have put what it adds at the end.
            return self._seen(copy[0].numpy(), copy.shape[1] * (copy.shape[1] > cloud.shape[1]))

        return self._gather(edited, len(clouds), f"Embedding copies ({name})")

    def check_obtainable(self, clouds: Iterable[np.ndarray]) -> None:
        """Raises `Da3dError` if some are not cached, and the model cannot be loaded."""
        if not all((self._folder / _key(self._seen(cloud))).exists() for cloud in clouds):
            self._encoder.frozen(self._device)

    def _seen(self, cloud: np.ndarray, at_least: int = 0) -> np.ndarray:
        points = max(self._encoder.points, at_least)
        drawn = cloud if len(cloud) == points else evaluation_draw(cloud, points)
        return np.ascontiguousarray(drawn, np.float32)

    def _gather(self, cloud_at: Callable[[int], np.ndarray], count: int, label: str) -> Tensor:
        size = self._encoder.size
        rows = np.empty((count, size.views * size.width), np.float32)
        missing = [at for at in range(count) if not self._read(_key(cloud_at(at)), rows[at])]
        total, done = len(missing), 0
        # Processes share the work: each passes over what another is embedding, and waits last.
        for wait in (False, True):
            pending, missing = missing, []
            for at in pending:
                self._progress(label, done, total)
                try:
                    self._embed(cloud_at(at), rows[at], wait)
                    done += 1
                except Timeout:
                    missing.append(at)
        if total:
            self._progress(label, total, total)
        return torch.from_numpy(rows).view(count, size.views, size.width)

    def _read(self, key: str, row: np.ndarray) -> bool:
        """Fill the row, unless its file is missing or damaged."""
        with suppress(OSError):
            stored = (self._folder / key).read_bytes()
            if stored[:CHECKSUM_BYTES] == xxh3_64_digest(content := stored[CHECKSUM_BYTES:]):
                row[:] = np.frombuffer(content, np.float32)
                return True
        return False

    def _embed(self, cloud: np.ndarray, row: np.ndarray, wait: bool) -> None:
        if self._read(key := _key(cloud), row):
            return
        frozen = self._encoder.frozen(self._device)
        lock = FileLock(self._folder / "locks" / key[:2], blocking=wait)
        try:
            with lock, torch.no_grad():
                if not self._read(key, row):
                    row[:] = frozen(torch.tensor(cloud[None], device=self._device)).cpu().ravel()
                    write_atomically(self._folder / key, xxh3_64_digest(row.data) + row.tobytes())
        except Timeout:
            raise
        except OSError as error:
            raise Da3dError(
                f"Cannot write to the cache in {cache_dir()}: {error.strerror}. "
                "Set DA3D_CACHE to a folder that is writable and has free space."
            ) from error


def views_of(backbone: str) -> Callable[[np.ndarray], np.ndarray]:
    """From a prepared cloud to the images (views, H, W) that this encoder is shown."""
    encoder = create_backbone(backbone)

    def views(cloud: np.ndarray) -> np.ndarray:
        if isinstance(encoder, Encoder):
            drawn = encoder.draw(torch.tensor(evaluation_draw(cloud, encoder.points)[None]))
            if drawn.ndim == 4:
                return drawn[0].numpy()
        raise Da3dError(f"{backbone} is not shown grey images of a scan. Omit --backbone.")

    return views


def _key(cloud: np.ndarray) -> str:
    return xxh3_128_hexdigest(cloud.data)
