"""Time, peak memory and arithmetic."""

import ctypes
import math
import re
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.speed.contenders import Step
from da3d_bench import ops
from da3d_bench.ops.dispatch import primitives_for

_SAMPLE_SECONDS = 0.1
_MULTIPLY_ADDS: dict[str, Callable[..., int]] = {
    "product": lambda rows, weight, *_: len(rows) * weight.numel(),
    "add_product": lambda _, rows, weight, *__: len(rows) * weight.numel(),
    "transposed_product": lambda a, b: a.numel() * b.shape[1],
    "covariance": lambda rows, _: rows.numel() * rows.shape[1] // 2,
    "product_max": lambda sets, weight, _: sets.numel() * len(weight),
    "knn": lambda queries, points, _: queries.numel() * points.shape[1],
}


def finishes(step: Step, limit: float, clock: Callable[[], float]) -> bool:
    """Run one step, but stop it at the first of torch's operations that starts after the limit."""
    end = clock() + limit

    class Deadline(TorchDispatchMode):
        def __torch_dispatch__(self, operation: Any, _: Any, args: Any, kwargs: Any = None) -> Any:
            if clock() > end:
                raise TimeoutError
            return operation(*args, **kwargs or {})

    with suppress(TimeoutError), Deadline():
        step()
        return True
    return False


def interleaved(
    steps: dict[str, Step],
    rounds: int,
    device: torch.device,
    clock: Callable[[], float],
    limit: float = math.inf,
) -> dict[str, list[float]]:
    """Seconds a call, in each round. Quick steps are repeated to fill a sample.

    A step sits out once its rounds have taken `limit` seconds.
    """

    def sample(step: Step) -> float:
        if device.type != "cpu":
            torch.accelerator.synchronize()
        start, calls = clock(), 0
        while not calls or clock() - start < _SAMPLE_SECONDS:
            step()
            calls += 1
            if device.type != "cpu":
                torch.accelerator.synchronize()
        return (clock() - start) / calls

    times: dict[str, list[float]] = {name: [] for name in steps}
    for _ in range(rounds):
        for name, step in steps.items():
            if sum(times[name]) < limit:
                times[name].append(sample(step))
    return times


def peak_bytes(step: Step, device: torch.device) -> float:
    """How far one step raises allocated GPU memory, or on Linux resident memory."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        step()
        return torch.cuda.max_memory_allocated() - before
    if device.type != "cpu" or not Path("/proc/self/clear_refs").exists():
        return float("nan")
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = _resident_peak()
    step()
    return _resident_peak() - before


def _resident_peak() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def our_flops(step: Step, device: torch.device) -> int:
    """Those of the matrix products that remain after the rewrites."""
    form = primitives_for(torch.ones(1, device=device))
    counts = []

    def counted(
        primitive: Callable[..., object], count: Callable[..., int]
    ) -> Callable[..., object]:
        return lambda *arguments: counts.append(count(*arguments)) or primitive(*arguments)

    with ExitStack() as patches:
        for name, count in _MULTIPLY_ADDS.items():
            patches.enter_context(patch.object(form, name, counted(getattr(form, name), count)))
        step()
    return 2 * sum(counts)


def torch_flops(step: Step) -> int:
    with FlopCounterMode(display=False) as counter:
        step()
    return counter.get_total_flops()


def gemm_rates(
    device: torch.device, clock: Callable[[], float] = time.perf_counter
) -> dict[str, float]:
    """The best FLOP/s of one large float32 product, by each route."""
    size = 1024 if device.type == "cpu" else 4096
    rows, weight = (torch.randn(height, size, device=device) for height in (4 * size, size))
    image, filters = rows.view(16, -1, 16, size).permute(0, 3, 1, 2), weight[:, :, None, None]
    routes: dict[str, Step] = {
        "matmul": lambda: rows @ weight.T,
        "convolution": lambda: torch.conv2d(image, filters),
        "ours": lambda: ops.linear(rows, weight),
    }
    times = interleaved(routes, 4, device, clock)
    return {name: 2 * rows.numel() * size / min(each) for name, each in times.items()}
