"""Adapters that make a PyTorch Geometric model a backbone, and its datasets ours."""

import random
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from da3d_bench.data.readers.mesh import FEW_VERTICES, surface_points
from da3d_bench.data.readers.scan import RawScan
from da3d_bench.errors import Da3dError
from da3d_bench.model.inference import evaluating
from da3d_bench.ops.geometry import knn
from da3d_bench.plugin.backbone import Backbone
from da3d_bench.plugin.dataset import Dataset, Scan

_GLOBAL_RANDOMNESS = threading.Lock()


class PygBackbone(Backbone):
    """Override `make_model`. One pass finds `out_features`, and sizes any lazy layers."""

    def make_model(self) -> nn.Module:
        """A model from `(pos, batch)` to one row of features for each cloud."""
        raise NotImplementedError

    def build(self) -> None:
        self.model = self.make_model()
        probe = torch.rand(2, 256, 3, generator=torch.Generator().manual_seed(0)) - 0.5
        with evaluating(self):
            features = self(probe)
        if not (isinstance(features, Tensor) and features.ndim == 2 and len(features) == 2):
            raise Da3dError(
                f"The model of {type(self).__name__} does not give one row for each cloud. "
                "End it with a pooling layer, such as global_max_pool(x, batch)."
            )
        self.out_features = features.shape[1]

    def forward(self, points: Tensor) -> Tensor:
        count, size, _ = points.shape
        batch = torch.arange(count * size, device=points.device) // size
        return self.model(points.flatten(0, 1), batch)


def knn_edges(x: Tensor, batch: Tensor, k: int) -> Tensor:
    """PyG's `knn_graph(x, k, batch, loop=True)` for equal clouds, with no compiled package."""
    sizes = batch.unique_consecutive(return_counts=True)[1].tolist()
    if len(set(sizes)) != 1:
        raise ValueError("knn_edges needs clouds of one size, each in one block of rows.")
    clouds = x.reshape(len(sizes), sizes[0], -1)
    rows = torch.arange(len(x), device=x.device).view(len(sizes), -1, 1)
    neighbours = knn(clouds, clouds, k) + rows[:, :1]
    return torch.stack([neighbours.flatten(), rows.expand_as(neighbours).flatten()])


class PygDataset(Dataset):
    """Override `load`. Each item needs `pos`, and may have `y`, `plant` and `face`."""

    classes: ClassVar[Sequence[str]] = ()
    """The name for each value of `y`. Without them, the numbers are the names."""

    def load(self, data_dir: Path) -> Any:
        """A PyG dataset, or any sequence of `Data`."""
        raise NotImplementedError

    def label(self, data: Any) -> str | None:
        """An item's class name."""
        if (y := getattr(data, "y", None)) is None:
            return None
        values = torch.as_tensor(y).flatten().tolist()
        number = int(values[0]) if len(values) == 1 and values[0] % 1 == 0 else -1
        if number < 0 or (self.classes and number >= len(self.classes)):
            raise Da3dError(
                f"An item of {type(self).__name__} has a `y` that is not the number of one class "
                f"({len(values):,} values: {values[:3]}). Check `classes`, or override `label`."
            )
        return self.classes[number] if self.classes else str(number)

    def scans(self, data_dir: Path) -> Iterator[Scan]:
        with _seeded(0):
            items = self.load(data_dir)
        for index in range(len(items)):
            data = _item(items, index)
            if getattr(data, "pos", None) is None:
                raise Da3dError(f"Item {index} of {type(self).__name__} has no `pos`. Give it one.")
            plant = getattr(data, "plant", None)
            yield Scan(
                name=f"{index:06d}",
                read=partial(_points, items, index),
                label=self.label(data),
                plant=None if plant is None else str(np.asarray(plant).item()),
            )


def _points(items: Any, index: int) -> np.ndarray:
    data = _item(items, index)
    points, face = data.pos.numpy(force=True).astype(np.float64), getattr(data, "face", None)
    if face is None or len(face) != 3 or len(points) >= FEW_VERTICES:
        return points
    return surface_points(RawScan(points, face.T.numpy(force=True)))


def _item(items: Any, index: int) -> Any:
    with _seeded(index):
        return items[index]


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """PyG's transforms draw from all three global generators, and scans are read on threads."""
    with _GLOBAL_RANDOMNESS, torch.random.fork_rng([]):
        of_python, of_numpy = random.getstate(), np.random.get_state()
        torch.default_generator.manual_seed(seed)
        random.seed(seed)
        np.random.seed(seed)
        try:
            yield
        finally:
            random.setstate(of_python)
            np.random.set_state(of_numpy)
