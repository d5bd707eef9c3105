"""A model's file, opened in torch or in ONNX Runtime."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from da3d_bench.data.clouds import Clouds, evaluation_draw, pieces
from da3d_bench.errors import Da3dError
from da3d_bench.model.card import MODEL_FILE, ModelCard, read_card
from da3d_bench.model.decisions import probabilities

if TYPE_CHECKING:
    from da3d_bench.plugin.backbone import Network

INPUT, OUTPUT, FEATURES = "points", "logits", "features"
# Larger passes are slower in ONNX Runtime, whose widest tensor then outgrows the cache.
POINTS_PER_PASS = 1024

Logits = Callable[[np.ndarray], np.ndarray]
"""From float32 clouds (B, N, 3) to logits (B, outputs), or a segmenter's (B, N, outputs)."""
Passes = Callable[[np.ndarray], list[np.ndarray]]
"""From such clouds to their logits, followed by their features if the model has a bank."""


class Verdicts(NamedTuple):
    """Of each scan. The distances are from the card's banks, and NaN where it has none."""

    shares: np.ndarray
    from_known: np.ndarray
    from_familiar: np.ndarray


@dataclass(frozen=True)
class Runtime:
    path: Path
    card: ModelCard
    passes: Passes

    def logits(self, clouds: np.ndarray) -> np.ndarray:
        return self.passes(clouds)[0]

    def labels(self, clouds: Clouds) -> np.ndarray:
        shares, from_known, _ = self.verdicts(clouds)
        return self.card.decide(shares, from_known)

    def verdicts(self, clouds: Clouds) -> Verdicts:
        """A row for each prepared cloud, or for each point of each."""
        points, outputs = self.card.points, self.card.outputs
        if self.card.segments:
            whole = (self.logits(pieces(c, points)).reshape(-1, outputs)[: len(c)] for c in clouds)
            logits, features = np.concatenate(list(whole)), []
        else:
            drawn = [evaluation_draw(cloud, points) for cloud in clouds]
            logits, *features = self.passes(np.stack(drawn, dtype=np.float32))
        if not np.isfinite(logits).all():
            raise Da3dError(f"{self.path} is damaged: its outputs are not finite.")
        distances = (
            bank.distances(*features) if bank and features else np.full(len(logits), np.nan)
            for bank in (self.card.known, self.card.familiar)
        )
        return Verdicts(probabilities(logits), *distances)


def is_onnx(path: Path) -> bool:
    return path.suffix.lower() == ".onnx"


def is_model(path: Path) -> bool:
    return is_onnx(path) or path.suffix.lower() == ".safetensors" or (path / MODEL_FILE).is_file()


def open_runtime(path: Path, device: str | None = None) -> Runtime:
    if is_onnx(path):
        if device and device.lower() not in ("cpu", "auto"):
            raise Da3dError(f"An ONNX file runs on the CPU here, not on {device}. Omit --device.")
        return _open_onnx(path)
    from da3d_bench.model.weights import load_network, model_path
    from da3d_bench.ops.device import choose_device

    network, card = load_network(path)
    return Runtime(model_path(path), card, torch_passes(network.to(choose_device(device))))


def torch_passes(network: "Network") -> Passes:
    import torch

    from da3d_bench.model.inference import infer_comparable

    def passes(clouds: np.ndarray) -> list[np.ndarray]:
        features, logits = infer_comparable(network, torch.from_numpy(clouds))
        if network.encoder is not network.backbone:
            return [logits.cpu().numpy().reshape(*clouds.shape[:2], -1)]
        return [logits.cpu().numpy(), features.cpu().numpy()]

    return passes


def onnx_passes(session: Any, smallest_batch: int = 1) -> Passes:
    def passes(clouds: np.ndarray) -> list[np.ndarray]:
        step = max(smallest_batch, POINTS_PER_PASS // clouds.shape[1])
        parts = (clouds[start : start + step] for start in range(0, len(clouds), step))
        outputs = [session.run(None, {INPUT: part}) for part in parts]
        return [np.concatenate(each) for each in zip(*outputs, strict=True)]

    return passes


def onnx_session(content: bytes, threads: int | None = None) -> Any:
    """Follows `OMP_NUM_THREADS` as torch does, and leaves the cores free between passes."""
    runtime = onnx_module("onnxruntime")
    options = runtime.SessionOptions()
    limit = os.environ.get("OMP_NUM_THREADS", "")
    options.intra_op_num_threads = threads or (int(limit) if limit.isdecimal() else 0)
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.log_severity_level = 4
    return runtime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


def onnx_module(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise Da3dError(f"This needs {name}. Run: pip install 'da3d-bench[onnx]'") from error


def _open_onnx(path: Path) -> Runtime:
    onnx_module("onnxruntime")
    try:
        session = onnx_session(path.read_bytes())
    except OSError as error:
        raise Da3dError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except Exception as error:  # ONNX Runtime's errors have no narrower base.
        raise Da3dError(
            f"{path} is damaged, or is not an ONNX model ({error}). Copy or export it again."
        ) from error
    card = read_card(session.get_modelmeta().custom_metadata_map, path)
    ends = [(end.name, end.shape[1:]) for end in (*session.get_inputs(), *session.get_outputs())]
    rows = [card.points] * card.segments
    fits = ends[:2] == [(INPUT, [card.points, 3]), (OUTPUT, [*rows, card.outputs])]
    if not fits or [name for name, _ in ends[2:]] != [FEATURES] * bool(card.banks):
        raise Da3dError(f"The network in {path} does not fit its card. Export it again.")
    return Runtime(path, card, onnx_passes(session))
