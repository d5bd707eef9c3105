"""The target's clouds that lie beside a model, for `export` and `distill`. Keep them local."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from da3d_bench.data.clouds import UNLABELLED, Clouds, CloudSet, Splits, evaluation_draw, evenly
from da3d_bench.errors import Da3dError
from da3d_bench.files import write_atomically

SCANS_FORMAT = 1
SCANS_SUFFIX = ".scans"
MOST_UNLABELLED = 256
MOST_HELD_OUT = 512
# More than a quick run's points, so that a student sees other draws of each scan.
FEWEST_POINTS = 1024


@dataclass(frozen=True)
class KeptScans:
    unlabelled: np.ndarray
    """(n, points, 3), of the scans that the model was adapted to."""
    held_out: np.ndarray = field(default_factory=lambda: np.empty((0, 1, 3), np.float32))
    """The evaluation draws of the run's `target_test`."""
    labels: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    """Of `held_out`, for scores alone. A segmenter's are (n, points), one for each point."""


def unlabelled_draws(clouds: Clouds, points: int) -> np.ndarray:
    chosen = evenly(len(clouds), MOST_UNLABELLED)
    draws = [evaluation_draw(clouds[index], max(points, FEWEST_POINTS)) for index in chosen]
    return np.stack(draws).astype(np.float16)


def scans_to_keep(target: CloudSet, splits: Splits, points: int) -> KeptScans:
    labelled = splits.target_test[target.labels[splits.target_test] != UNLABELLED]
    held_out = labelled[evenly(len(labelled), MOST_HELD_OUT)]
    labels = target.labels[held_out]
    if target.point_labels is not None:
        drawn = [evaluation_draw(target.labels_of_points(index), points) for index in held_out]
        labels = np.array(drawn, np.int16).reshape(-1, points)
    return KeptScans(
        unlabelled_draws([target[index] for index in splits.target_train], points),
        target.evaluation_clouds(held_out, points),
        labels,
    )


def write_kept_scans(kept: KeptScans, model: Path) -> None:
    arrays = {name: np.ascontiguousarray(array) for name, array in vars(kept).items()}
    content = save(arrays | {"format": np.array([SCANS_FORMAT])})
    write_atomically(model.with_suffix(SCANS_SUFFIX), content)


def read_kept_scans(model: Path) -> KeptScans | None:
    """The scans beside a model's file, or `None` if it was copied without them."""
    path = model.with_suffix(SCANS_SUFFIX)
    if not path.exists():
        return None
    try:
        arrays = load(path.read_bytes())
        if arrays.pop("format").item() > SCANS_FORMAT:
            raise Da3dError(f"{path} is from a newer version. Upgrade da3d-bench to read it.")
        kept = KeptScans(**arrays)
        for clouds in (kept.unlabelled, kept.held_out):
            if clouds.shape[2:] != (3,) or not np.isfinite(clouds).all():
                raise ValueError("it holds no clouds")
        shapes = kept.held_out.shape[:1], kept.held_out.shape[:2]
        if not kept.unlabelled.size or kept.labels.shape not in shapes:
            raise ValueError("it is incomplete")
    except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise Da3dError(f"Cannot read {path}: {error}. Delete it, and give --scans.") from error
    return kept
