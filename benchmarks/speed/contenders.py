"""One cell's work, as each contender does it at its best."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Literal

import torch
from torch import Tensor, nn

from benchmarks.speed import textbook
from benchmarks.speed.segmenters import SEGMENTERS
from da3d_bench import create_backbone, ops
from da3d_bench.plugin.backbone import PointRows

BF16 = "-bf16"
FLOAT32_PEERS = ("textbook", "compiled", "pyg")
BFLOAT16_PEERS = tuple(name + BF16 for name in FLOAT32_PEERS)
OTHERS = ("plain", *FLOAT32_PEERS, *BFLOAT16_PEERS)
"""Every contender besides ours. `plain` is ours without its kernels, so it is not a peer."""
CLASSES, ORGANS = 10, 3

Step = Callable[[], object]


@dataclass(frozen=True)
class Cell:
    backbone: str
    clouds: int
    points: int
    threads: int = 2
    work: Literal["train", "infer", "segment"] = "train"


def leafy_clouds(count: int, points: int) -> Tensor:
    """Five crossing strips in the unit sphere. As on a plant, most balls fill at 1,024 points."""
    generator = torch.Generator().manual_seed(0)
    frames = torch.linalg.qr(torch.randn(count, 5, 3, 3, generator=generator)).Q
    strip = (torch.rand(count, points, 1, 3, generator=generator) - 0.5) * torch.tensor(
        [2, 0.25, 0.02]
    )
    clouds = (strip @ frames[:, torch.arange(points) % 5]).squeeze(2)
    return clouds / clouds.norm(dim=2).amax(1)[:, None, None]


def network(contender: str, cell: Cell, device: torch.device) -> nn.Module | None:
    """The contender's backbone under our head, or None if it has no such backbone."""
    torch.manual_seed(0)
    form, segments = contender.removesuffix(BF16), cell.work == "segment"
    ours = create_backbone(cell.backbone)
    ours = PointRows(ours) if segments else ours
    encoder: nn.Module = ours
    if form == "pyg":
        from benchmarks.speed import pyg

        if cell.backbone not in pyg.NETWORKS:
            return None
        encoder = (pyg.SEGMENTERS if segments else pyg.NETWORKS)[cell.backbone]()
        if pyg.CLUSTER:
            encoder.sampler = pyg.cluster_sample
    elif form in FLOAT32_PEERS:
        encoder = (SEGMENTERS if segments else textbook.TEXTBOOKS)[cell.backbone]()
        textbook.copy_state(ours, encoder)
    if form == "compiled":
        options = {"freezing": cell.work == "infer"}
        encoder.encode = torch.compile(
            encoder.encode, dynamic=False, fullgraph=True, options=options
        )
        encoder.sampler.step = torch.compile(textbook.farthest_step, dynamic=False)
    head = ours.make_head(ORGANS if segments else CLASSES)
    return nn.Sequential(encoder, head).to(device).train(cell.work != "infer")


def step_of(contender: str, model: nn.Module, cell: Cell, device: torch.device) -> Step:
    """Inference, or a whole training step: forward, cross-entropy, backward and Adam."""
    clouds = leafy_clouds(cell.clouds, cell.points).to(device)
    mode = ops.plain_torch if contender == "plain" else nullcontext
    if contender.endswith(BF16):
        mode = partial(torch.autocast, device.type, torch.bfloat16, cache_enabled=False)

    def logits() -> Tensor:
        with mode():
            return model(clouds).float()

    if cell.work == "infer":
        return torch.no_grad()(logits)
    labels = torch.arange(cell.clouds, device=device) % CLASSES
    if cell.work == "segment":
        labels = torch.arange(cell.clouds * cell.points, device=device) % ORGANS
    optimiser = torch.optim.Adam(model.parameters(), 1e-4, fused=True, capturable=clouds.is_cuda)

    def step() -> None:
        nn.functional.cross_entropy(logits(), labels).backward()
        optimiser.step()
        optimiser.zero_grad()

    return step


def captured(step: Step, deterministic: bool) -> Step:
    """The step as one CUDA graph, sampling loop and optimiser included."""
    torch.use_deterministic_algorithms(deterministic)
    torch.utils.deterministic.fill_uninitialized_memory = False
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        step()
    with torch.cuda.graph(graph, stream=stream):
        step()
    torch.use_deterministic_algorithms(False)
    return lambda alive=step: graph.replay()
