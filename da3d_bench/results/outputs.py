"""The features and logits that lie beside a record. They derive from the scans: keep them local."""

import zipfile
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from da3d_bench.errors import Da3dError
from da3d_bench.files import atomic_path
from da3d_bench.results.record import EVALUATED_SPLITS

OUTPUTS_FILE = "outputs.npz"
OUTPUTS_FORMAT = 2


@dataclass(frozen=True)
class SplitOutputs:
    """One split as n rows, with c checkpoints scored on a fixed subset of m of them.

    A row is a scan, or in segmentation one of a few random points of a scan.
    """

    names: np.ndarray
    plants: np.ndarray
    days: np.ndarray
    """The plants' ages, NaN where unknown."""
    labels: np.ndarray
    predicted: np.ndarray
    logits: np.ndarray
    features: np.ndarray
    subset: np.ndarray
    """(m,) positions among the n rows."""
    checkpoint_logits: np.ndarray
    """(c, m, outputs)"""
    checkpoint_features: np.ndarray
    """(c, m, features), as float16."""
    initial_features: np.ndarray
    """(m, features), before the first step."""
    mistakes: np.ndarray
    """The positions of the most confident mistakes; without labels, of the least sure scans.
    In segmentation, of a scan of each of the worst plants and of the best, worst first."""
    mistake_clouds: np.ndarray
    cloud_labels: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.int16))
    cloud_predicted: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.int16))
    """In segmentation, the true and the predicted class of each point of `mistake_clouds`."""


def write_outputs(outputs: dict[str, SplitOutputs], run_dir: Path) -> None:
    arrays: dict[str, Any] = {
        f"{split}.{name}": array
        for split, stored in outputs.items()
        for name, array in vars(stored).items()
    }
    with atomic_path(run_dir / OUTPUTS_FILE) as partial:
        np.savez(partial, format=OUTPUTS_FORMAT, **arrays)


def read_outputs(run_dir: Path) -> dict[str, SplitOutputs]:
    """The outputs of each evaluated split. An empty split has empty arrays."""
    path, names = run_dir / OUTPUTS_FILE, [each.name for each in fields(SplitOutputs)]
    try:
        with np.load(path, allow_pickle=False) as stored:
            if stored["format"] > OUTPUTS_FORMAT:
                raise Da3dError(f"{path} is from a newer version. Upgrade da3d-bench to read it.")
            return {
                split: SplitOutputs(
                    **{name: stored[key] for name in names if (key := f"{split}.{name}") in stored}
                )
                for split in EVALUATED_SPLITS
            }
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise Da3dError(f"Cannot read {path}: {error}. Repeat the run to write it.") from error
