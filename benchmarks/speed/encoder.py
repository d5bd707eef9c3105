"""Times embedding with dinov2, and a run on its cached embeddings, and prints Markdown tables.

The scans are a task's, and the cache is a temporary one.
"""

import os
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import click
import numpy as np
import torch

from benchmarks.speed.measure import interleaved, peak_bytes
from da3d_bench.data.clouds import TaskData, evenly
from da3d_bench.data.options import DataOptions
from da3d_bench.ops.memory import keep_freed_memory
from da3d_bench.plugin.dataset import no_progress
from da3d_bench.training.device import describe_environment
from da3d_bench.training.embeddings import CPU, Embeddings
from da3d_bench.training.execute import execute
from da3d_bench.training.plan import Request, plan_run
from da3d_plugins.backbones.dinov2 import Dinov2

SCANS_PER_BATCH = 8
Clock = Callable[[], float]


class Unseen(Sequence[np.ndarray]):
    """Clouds that no cache holds: the given ones in turn, each at another size."""

    def __init__(self, clouds: Sequence[np.ndarray], count: int) -> None:
        self._clouds, self._sizes = clouds, np.random.default_rng().uniform(0.5, 1, count)

    def __len__(self) -> int:
        return len(self._sizes)

    def __getitem__(self, at: int) -> np.ndarray:  # type: ignore[override]
        return self._clouds[at % len(self._clouds)] * np.float32(self._sizes[at])


def embedding(data: TaskData, scans: int, rounds: int, clock: Clock) -> list[float]:
    """Seconds a scan. Ours draws, embeds and caches; the peer is handed the finished images."""
    encoder, chosen = Dinov2(), evenly(len(data.source), scans)
    model, clouds = encoder.frozen(CPU).model, [data.source[index] for index in chosen]
    images = encoder.draw(torch.from_numpy(data.source.evaluation_clouds(chosen, encoder.points)))
    batches = [
        part.flatten(0, 1)[:, None].repeat(1, 3, 1, 1) for part in images.split(SCANS_PER_BATCH)
    ]
    steps = {
        "ours": lambda: Embeddings(encoder).of(Unseen(clouds, len(clouds))),
        "peer": torch.inference_mode()(lambda: [model(batch) for batch in batches]),
    }
    return [median(each) / len(clouds) for each in interleaved(steps, rounds, CPU, clock).values()]


def cached_run(data: TaskData, out: Path, steps: int, rounds: int, clock: Clock) -> list[float]:
    """Seconds for a whole run on dinov2, and on PointNet. A first one of each is not timed."""
    runs = {}
    for backbone in ("dinov2", "pointnet"):
        request = Request(method="dann_entropy", backbone=backbone, budget="quick", steps=steps)
        runs[backbone] = partial(execute, plan_run(request, data), data, out, device="cpu")
        runs[backbone]()
    return [median(each) for each in interleaved(runs, rounds, CPU, clock).values()]


@click.command(help=__doc__)
@click.argument("sections", nargs=-1, type=click.Choice(["embedding", "run", "scale"]))
@click.option("--task", default="simulated", show_default=True)
@click.option("--scans", default=32, show_default=True, help="Scans in each round of embedding.")
@click.option("--steps", default=300, show_default=True, help="Steps of each run.")
@click.option("--size", "sizes", multiple=True, default=(300, 3000), help="Scans, for the scale.")
@click.option("--rounds", default=3, show_default=True, help="Timed rounds.")
@click.option("--cpu-time", is_flag=True, help="One thread, timed in CPU time, for a busy machine.")
def main(
    sections: tuple[str, ...],
    task: str,
    scans: int,
    steps: int,
    sizes: tuple[int, ...],
    rounds: int,
    cpu_time: bool,
) -> None:
    clock = time.process_time if cpu_time else time.perf_counter
    torch.set_num_threads(1 if cpu_time else 2)
    keep_freed_memory()
    data = DataOptions(task=task).load(no_progress, print)
    print(f"{describe_environment(CPU).hardware}, threads: {torch.get_num_threads()}, on {task}.")
    with TemporaryDirectory() as folder:
        os.environ["DA3D_CACHE"] = folder
        print("\n| work | dinov2, s | peer | peer, s | ratio |\n|---|---|---|---|---|")
        row = "| {} | {:.3f} | {} | {:.3f} | {:.1f}× |".format
        if not sections or "embedding" in sections:
            ours, peer = embedding(data, scans, rounds, clock)
            print(row("embedding a scan", ours, "batched float32 transformers", peer, peer / ours))
        if not sections or "run" in sections:
            ours, peer = cached_run(data, Path(folder, "runs"), steps, rounds, clock)
            print(row("a cached dann_entropy run", ours, "pointnet", peer, peer / ours))
        if not sections or "scale" in sections:
            print("\n| scans | embedding, s | added MB | from the cache, s |\n|---|---|---|---|")
            encoder = Dinov2()
            Embeddings(encoder).of(Unseen(list(data.source), 1))
            for size in sizes:
                embed = partial(Embeddings(encoder).of, Unseen(list(data.source), size))
                started, peak, between = clock(), peak_bytes(embed, CPU), clock()
                embed()
                times = between - started, clock() - between
                print(f"| {size:,} | {times[0]:.1f} | {peak / 1e6:.0f} | {times[1]:.2f} |")


if __name__ == "__main__":
    main()
