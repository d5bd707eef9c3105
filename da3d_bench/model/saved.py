"""A saved model in torch, opened to be trained further or exported."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import structs

from da3d_bench.data.clouds import Clouds
from da3d_bench.errors import Da3dError
from da3d_bench.model.card import ModelCard
from da3d_bench.model.kept_scans import KeptScans, write_kept_scans
from da3d_bench.model.runtimes import Runtime, is_onnx, torch_passes
from da3d_bench.model.weights import load_network, model_path, save_network
from da3d_bench.plugin.backbone import Network


@dataclass(frozen=True)
class SavedModel:
    path: Path
    card: ModelCard
    network: Network

    @classmethod
    def open(cls, given: str | Path) -> "SavedModel":
        path = Path(given).expanduser()
        if is_onnx(path):
            raise Da3dError(f"{path} can only predict. Give the run that it was exported from.")
        network, card = load_network(path)
        return cls(model_path(path), card, network)

    @property
    def runtime(self) -> Runtime:
        return Runtime(self.path, self.card, torch_passes(self.network))

    def labels(self, clouds: Clouds) -> np.ndarray:
        """What the network now predicts for prepared clouds, or for each of their points."""
        return self.runtime.labels(clouds)

    def with_card(self, **changes: Any) -> "SavedModel":
        return replace(self, card=structs.replace(self.card, **changes))

    def after(self, step: str, **changes: Any) -> "SavedModel":
        """With the step, and these changes, in its lineage."""
        lineage = self.card.lineage
        steps = (*lineage.steps, step)
        return self.with_card(lineage=structs.replace(lineage, steps=steps, **changes))

    def save(self, path: Path, kept: KeptScans, force: bool) -> None:
        save_network(self.network, self.card, path, force)
        write_kept_scans(kept, path)
