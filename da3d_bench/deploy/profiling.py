"""What each backbone costs on this machine's CPU, in each runtime."""

import json
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from da3d_bench.deploy.onnx_graphs import quantise, trace, with_card
from da3d_bench.errors import Da3dError, unknown_name
from da3d_bench.model.card import ModelCard
from da3d_bench.model.runtimes import onnx_module
from da3d_bench.model.weights import save_network
from da3d_bench.ops.dispatch import plain_torch
from da3d_bench.plugin.backbone import Backbone, Network, create_backbone
from da3d_bench.plugin.dataset import Notify, Progress, log_warning, no_progress
from da3d_bench.plugin.encoder import Encoder
from da3d_bench.plugin.registry import registry
from da3d_bench.training.device import repeatable
from da3d_bench.training.plan import check_limits

RUNTIMES = ("torch", "onnx", "int8")
BATCH = 16


@dataclass(frozen=True)
class Cost:
    backbone: str
    runtime: str
    points: int
    threads: int
    parameters: int
    flops: int
    """Of one cloud's matrix products, with a multiply and an add as two."""
    file_bytes: int
    """With an encoder's pretrained weights, which in torch lie in a file of their own."""
    peak_memory_bytes: int
    """Of a new process that loads the file and passes single clouds, libraries included."""
    median_ms: float
    p95_ms: float
    clouds_per_second: float


def profile(
    backbones: Sequence[str] = (),
    runtimes: Sequence[str] = RUNTIMES,
    *,
    points: int = 1024,
    seconds: float = 0.5,
    progress: Progress = no_progress,
    notify: Notify = log_warning,
) -> list[Cost]:
    """Profile untrained two-class networks, by default of every backbone."""
    named = bool(backbones)
    backbones = list(dict.fromkeys(backbones or registry().names("backbone")))
    for name in backbones:
        registry().load("backbone", name)
    check_limits(points=points)
    for unknown in set(runtimes) - set(RUNTIMES):
        raise unknown_name("runtime", unknown, RUNTIMES)
    costs = []
    with TemporaryDirectory() as folder:
        for done, name in enumerate(backbones):
            progress("Profiling", done, len(backbones))
            try:
                network, card = untrained(name, points)
                frozen = _frozen_parameters(network.backbone)
            except Da3dError as error:
                if named:
                    raise
                notify(f"Skipped {name}. {error}")
                continue
            clouds = plant_like_clouds(BATCH, card.points)
            np.save(clouds_file := Path(folder, "clouds.npy"), clouds)
            with plain_torch(), torch.no_grad(), FlopCounterMode(display=False) as counter:
                network(torch.from_numpy(clouds[:1]))
            size = (
                sum(map(torch.numel, [*network.parameters(), *frozen])),
                counter.get_total_flops(),
            )
            files = write_runtimes(network, card, clouds, runtimes, Path(folder), notify)
            for runtime, file in files.items():
                stored = file.stat().st_size + sum(p.nbytes for p in frozen if runtime == "torch")
                facts = name, runtime, card.points, torch.get_num_threads(), *size, stored
                costs.append(Cost(*facts, **_measure_apart(file, clouds_file, seconds)))
        progress("Profiling", len(backbones), len(backbones))
    return costs


def plant_like_clouds(count: int, points: int) -> np.ndarray:
    """Eight arched leaves each. A ball query's cost depends on how the points lie."""
    random = np.random.default_rng(0)
    heading = random.uniform(0, 7, (count, 1)) + 2.4 * (leaf := np.arange(points) % 8)
    along, across = random.uniform(0, 1, (2, count, points))
    spot = (0.7 * along + 0.15j * (across - 0.5) * np.sin(np.pi * along)) * np.exp(1j * heading)
    height = leaf / 8 - 0.6 + 0.3 * np.sin(2.5 * along)
    return np.stack([spot.real, spot.imag, height], axis=-1, dtype=np.float32)


def untrained(backbone: str, points: int) -> tuple[Network, ModelCard]:
    with repeatable(0, torch.device("cpu")):
        network = Network(create_backbone(backbone), 2).eval()
    options, classes = network.backbone.options, ("first", "second")
    points = network.backbone.points if isinstance(network.backbone, Encoder) else points
    card = ModelCard(
        classes=classes, outputs=2, points=points, backbone=backbone, backbone_options=options
    )
    return network, card


def write_runtimes(
    network: Network,
    card: ModelCard,
    clouds: np.ndarray,
    runtimes: Sequence[str],
    folder: Path,
    notify: Notify,
) -> dict[str, Path]:
    """The network's file for each runtime that can take it."""
    files = {}
    if "torch" in runtimes:
        save_network(network, card, path := folder / "torch.safetensors")
        files["torch"] = path
    if exported := [runtime for runtime in RUNTIMES[1:] if runtime in runtimes]:
        try:
            onnx_module("onnxruntime")
            graph = trace(network, card.points)
            for runtime in exported:
                made = quantise(graph, clouds[:4]) if runtime == "int8" else graph
                (path := folder / f"{runtime}.onnx").write_bytes(with_card(made, card))
                files[runtime] = path
        except Da3dError as error:
            lacking = " and ".join(runtime for runtime in exported if runtime not in files)
            notify(f"Skipped {lacking} for {card.backbone}. {error}")
    return files


def _frozen_parameters(backbone: Backbone) -> list[torch.Tensor]:
    if not isinstance(backbone, Encoder):
        return []
    return list(backbone.frozen(torch.device("cpu")).parameters())


def _measure_apart(model: Path, clouds: Path, seconds: float) -> dict[str, Any]:
    """In a new process, since a process's peak memory never falls."""
    arguments = [model, clouds, seconds, torch.get_num_threads(), *registry().files]
    command = [sys.executable, "-m", "da3d_bench.deploy.measure", *map(str, arguments)]
    child = subprocess.run(command, capture_output=True, text=True, check=False)
    if child.returncode:
        cause = child.stderr.strip().rpartition("\n")[2] or "it was killed. Try fewer --points."
        raise Da3dError(f"Profiling failed: {cause}")
    return json.loads(child.stdout.splitlines()[-1])
