"""Where a model that is made from another one goes."""

from contextlib import suppress
from itertools import count
from pathlib import Path

from da3d_bench.errors import Da3dError
from da3d_bench.files import refuse_existing
from da3d_bench.model.card import MODEL_FILE
from da3d_bench.model.kept_scans import SCANS_SUFFIX, KeptScans
from da3d_bench.model.runtimes import is_onnx
from da3d_bench.model.saved import SavedModel
from da3d_bench.results.record import RECORD_FILE

MODELS_FOLDER = Path("runs/models")


class Destination:
    """Checks `out` before the work. Without one, it takes a new folder that is named `stem-N`."""

    def __init__(self, out: str | Path | None, stem: str, force: bool) -> None:
        self._stem, self._force = stem, force
        self._path = None if out is None else _checked(Path(out).expanduser(), force)

    def save(self, model: SavedModel, kept: KeptScans) -> str:
        path = self._path or self._new_folder() / MODEL_FILE
        model.save(path, kept, self._force)
        return str(path)

    def _new_folder(self) -> Path:
        """Creating it is what reserves it, should another command want one at the same time."""
        try:
            MODELS_FOLDER.mkdir(parents=True, exist_ok=True)
            for number in count(1):
                with suppress(FileExistsError):
                    (folder := MODELS_FOLDER / f"{self._stem}-{number}").mkdir()
                    break
        except OSError as error:
            raise Da3dError(
                f"Cannot write to {MODELS_FOLDER}: {error.strerror}. Give --out a writable folder."
            ) from error
        return folder


def _checked(path: Path, force: bool) -> Path:
    if is_onnx(path) or (path.is_file() and path.suffix != ".safetensors"):
        raise Da3dError(f"Cannot save a model as {path}. Name a folder or a .safetensors file.")
    if path.suffix != ".safetensors":
        path /= MODEL_FILE
    if path.name == MODEL_FILE and path.with_name(RECORD_FILE).exists():
        raise Da3dError(
            f"That would replace {path}, which its run's record describes. Give --out a new folder."
        )
    if not force:
        refuse_existing(path, path.with_suffix(SCANS_SUFFIX))
    return path
