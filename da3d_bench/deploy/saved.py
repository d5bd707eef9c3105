"""A saved model that is opened to be trained further or exported, and the saving of its heir."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import structs

from da3d_bench.deploy.model import Model, labels_from
from da3d_bench.deploy.scans import Notify, Scans, find_scans, prepare_all, turned
from da3d_bench.errors import Da3dError
from da3d_bench.model.card import MODEL_FILE, ModelCard
from da3d_bench.model.kept_scans import (
    SCANS_SUFFIX,
    KeptScans,
    read_kept_scans,
    unlabelled_draws,
    write_kept_scans,
)
from da3d_bench.model.runtimes import Runtime, is_onnx, torch_logits
from da3d_bench.model.weights import load_network, model_path, save_network
from da3d_bench.plugin.backbone import Network
from da3d_bench.plugin.dataset import Progress
from da3d_bench.results.record import RECORD_FILE
from da3d_bench.results.scores import score


@dataclass(frozen=True)
class Saved:
    path: Path
    card: ModelCard
    network: Network

    @classmethod
    def open(cls, given: str | Path, up: str | None = None) -> "Saved":
        """`up` is that of the scans that the model is for from now on."""
        path = Path(given).expanduser()
        if is_onnx(path):
            raise Da3dError(f"{path} can only predict. Give the run that it was exported from.")
        network, card = load_network(path)
        card = structs.replace(card, preparation=turned(card.preparation, up))
        return cls(model_path(path), card, network)

    def labels(self, clouds: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        """What the network now predicts for prepared clouds."""
        model = Model([Runtime(self.path, self.card, torch_logits(self.network))])
        return labels_from(model.shares(list(clouds)), self.card)

    def unlabelled_scans(
        self, given: Scans | None, progress: Progress, notify: Notify
    ) -> KeptScans:
        """The given scans, or else those that lie beside the model."""
        if given is not None:
            clouds = prepare_all(find_scans(given, notify), self.card.preparation, progress)
            return KeptScans(unlabelled_draws(clouds, self.card.points))
        if kept := read_kept_scans(self.path):
            return kept
        raise Da3dError(
            f"This needs unlabelled scans, and {self.path.with_suffix(SCANS_SUFFIX)} is missing. "
            "Copy it from the run's folder, or give --scans."
        )

    def heir_path(self, out: str | Path) -> Path:
        """Where a model made from this one goes. It replaces neither this one nor a run's."""
        path = Path(out).expanduser()
        if is_onnx(path) or (path.is_file() and path.suffix != ".safetensors"):
            raise Da3dError(f"Cannot save a model as {path}. Name a folder or a .safetensors file.")
        if path.suffix != ".safetensors":
            path /= MODEL_FILE
        is_a_runs = path.name == MODEL_FILE and path.with_name(RECORD_FILE).exists()
        if is_a_runs or (path.exists() and path.samefile(self.path)):
            raise Da3dError(f"That would replace {path}. Give --out a new folder.")
        return path

    def after(self, step: str, **changes: Any) -> "Saved":
        card = structs.replace(self.card, history=(*self.card.history, step), **changes)
        return replace(self, card=card)

    def save(self, path: Path, kept: KeptScans) -> None:
        write_kept_scans(kept, path)
        save_network(self.network, self.card, path)


def balanced_accuracies(
    predicted: Mapping[str, np.ndarray], labels: np.ndarray, card: ModelCard
) -> dict[str, float]:
    """Of each set of predictions. Empty if there are no labels."""
    if not len(labels):
        return {}
    plants = np.zeros_like(labels)
    return {
        name: score(labels, given, plants, len(card.classes)).balanced_accuracy
        for name, given in predicted.items()
    }
