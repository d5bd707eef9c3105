"""Timing a model on one cloud and on a batch."""

from dataclasses import dataclass
from time import perf_counter

import numpy as np

from da3d_bench.model.runtimes import Logits

WARM_UP_CALLS = 2
FEWEST_CALLS = 20


@dataclass(frozen=True)
class Latency:
    median_ms: float
    p95_ms: float


def latency(logits: Logits, clouds: np.ndarray, seconds: float) -> Latency:
    """Of one prepared cloud at a time, taking the given ones in turn."""
    times = _call_times(logits, clouds[:, None], seconds, FEWEST_CALLS)
    return Latency(*(1000 * np.percentile(times, [50, 95])).tolist())


def throughput(logits: Logits, clouds: np.ndarray, seconds: float) -> float:
    """Clouds a second, when given all at once."""
    return len(clouds) / float(np.median(_call_times(logits, clouds[None], seconds, 3)))


def _call_times(logits: Logits, batches: np.ndarray, seconds: float, fewest: int) -> list[float]:
    for _ in range(WARM_UP_CALLS):
        logits(batches[0])
    times: list[float] = []
    deadline = perf_counter() + seconds
    while len(times) < fewest or perf_counter() < deadline:
        started = perf_counter()
        logits(batches[len(times) % len(batches)])
        times.append(perf_counter() - started)
    return times
