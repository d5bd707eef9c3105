"""Times our backbones beside the textbook networks and their peers, and prints Markdown tables."""

import os
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from statistics import median

import click
import torch

from benchmarks.speed.contenders import (
    BF16,
    BFLOAT16_PEERS,
    FLOAT32_PEERS,
    OTHERS,
    Cell,
    captured,
    network,
    step_of,
)
from benchmarks.speed.measure import (
    finishes,
    gemm_rates,
    interleaved,
    our_flops,
    peak_bytes,
    torch_flops,
)
from benchmarks.speed.segmenters import SEGMENTERS
from benchmarks.speed.textbook import TEXTBOOKS
from da3d_bench.files import cache_dir
from da3d_bench.ops.memory import keep_freed_memory
from da3d_bench.training.device import describe_environment

# Clouds, points, threads, work.
_SHAPES = [
    (32, 256, 2, "train"),
    (32, 256, 1, "train"),
    (7, 777, 2, "train"),
    (2, 4096, 2, "train"),
    (1, 1024, 2, "infer"),
    (1, 4096, 1, "infer"),
    (64, 256, 2, "infer"),
]
SECTIONS = {
    "headline": [Cell(name, 32 if name == "pointnet" else 16, 1024) for name in TEXTBOOKS],
    "segmentation": [
        Cell(name, *shape, work="segment")
        for name in SEGMENTERS
        for shape in [(16, 512), (8, 2048)]
    ],
    "grid": [Cell(name, *shape) for name in TEXTBOOKS for shape in _SHAPES],
}
_UNCOMPILED = tuple(name for name in OTHERS if not name.startswith("compiled"))
_RATIOS = {
    "vs textbook": ("textbook",),
    "vs fastest float32": FLOAT32_PEERS,
    "vs fastest bfloat16": BFLOAT16_PEERS,
}


def compare(
    cell: Cell,
    others: tuple[str, ...],
    rounds: int,
    limit: float,
    device: torch.device,
    clock: Callable[[], float],
) -> list[str]:
    """One row of the table."""
    torch.set_num_threads(cell.threads)
    torch.compiler.reset()
    steps, memory, flops, stopped = {}, {}, {}, set()
    for name in ("ours", *others):
        # A compiled step cannot be stopped, and it calls the same products as the textbook's.
        hopeless = name == "compiled" + BF16 and "textbook" + BF16 in stopped
        if hopeless or (model := network(name, cell, device)) is None:
            continue
        step = step_of(name, model, cell, device)
        if name == "ours":
            flops[name] = our_flops(step, device)
        elif name == "textbook":
            flops[name] = torch_flops(step)
        elif name not in BFLOAT16_PEERS or name not in _UNCOMPILED:
            step()
        elif not finishes(step, limit, clock):
            stopped.add(name)
            continue
        if name in flops:
            memory[name] = peak_bytes(step, device)
        steps[name] = captured(step, name == "ours") if device.type == "cuda" else step
    times = interleaved(steps, rounds, device, clock, limit)
    medians = {name: median(each) for name, each in times.items()}
    rate = max(_rates(device, cell.threads, clock).values())

    def ratio(peers: tuple[str, ...]) -> str:
        if rivals := [medians[name] for name in peers if name in medians]:
            return f"{min(rivals) / medians['ours']:.1f}×"
        return f"over {limit / medians['ours']:.0f}×" if stopped.intersection(peers) else "–"

    return [
        cell.backbone,
        f"{cell.work} {cell.clouds} × {cell.points:,}",
        str(cell.threads) if device.type == "cpu" else "–",
        *(
            f"over {limit * 1e3:,.0f}" if name in stopped else _milliseconds(times.get(name))
            for name in ("ours", *others)
        ),
        *map(ratio, _RATIOS.values()),
        " / ".join(f"{peak / 1e6:,.0f}" for peak in memory.values()),
        " / ".join(f"{count / medians[name] / rate:.0%}" for name, count in flops.items()),
    ]


@cache
def _rates(device: torch.device, threads: int, clock: Callable[[], float]) -> dict[str, float]:
    torch.set_num_threads(threads)
    return gemm_rates(device, clock)


def _milliseconds(times: list[float] | None) -> str:
    if not times:
        return "–"
    middle, spread = median(times) * 1e3, (max(times) - min(times)) / 2 / median(times)
    text = f"{middle:,.{0 if middle >= 100 else 1 if middle >= 10 else 2}f}"
    return f"{text} ±{spread:.0%}" if len(times) > 1 else text


def _print_row(cells: list[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


@click.command(help=__doc__)
@click.argument("sections", nargs=-1, type=click.Choice(list(SECTIONS)))
@click.option("--backbone", "backbones", multiple=True, type=click.Choice(list(TEXTBOOKS)))
@click.option("--points", "sizes", multiple=True, type=int, help="Only clouds of this size.")
@click.option(
    "--peer",
    "peers",
    multiple=True,
    type=click.Choice(OTHERS),
    help="A contender besides ours. Default: all, but no compiled one in the grid.",
)
@click.option(
    "--rounds", type=click.IntRange(1), help="Timed rounds. Default: 5, or 3 in the grid."
)
@click.option(
    "--limit",
    type=click.FloatRange(0, min_open=True),
    default=20,
    show_default=True,
    help="Seconds in a cell after which a contender takes no more turns.",
)
@click.option("--device", default="cpu", show_default=True)
@click.option("--cpu-time", is_flag=True, help="One thread, timed in CPU time, for a busy machine.")
def main(
    sections: tuple[str, ...],
    backbones: tuple[str, ...],
    sizes: tuple[int, ...],
    peers: tuple[str, ...],
    rounds: int | None,
    limit: float,
    device: str,
    cpu_time: bool,
) -> None:
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(cache_dir() / "inductor"))
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    warnings.simplefilter("ignore", UserWarning)
    torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32 = True, False
    keep_freed_memory()
    target, clock = torch.device(device), time.process_time if cpu_time else time.perf_counter
    threads = 1 if cpu_time else 2
    rates = ", ".join(
        f"{name} {rate / 1e9:,.0f}" for name, rate in _rates(target, threads, clock).items()
    )
    hardware = describe_environment(target).hardware
    search = "with" if find_spec("torch_cluster") else "without"
    print(f"{hardware}, torch {torch.__version__}, {search} torch-cluster. GFLOP/s: {rates}.")
    for section in sections or SECTIONS:
        usual, turns = (_UNCOMPILED, 3) if section == "grid" else (OTHERS, 5)
        chosen = tuple(name for name in OTHERS if name in (peers or usual))
        header = ["backbone", "work", "threads", *(f"{name}, ms" for name in ("ours", *chosen))]
        header += [*_RATIOS, "peak MB, ours / textbook", "share of GEMM rate"]
        print()
        _print_row(header)
        _print_row(["---"] * len(header))
        cells = [cell for cell in SECTIONS[section] if cell.backbone in (backbones or TEXTBOOKS)]
        cells = [cell for cell in cells if cell.points in sizes or not sizes]
        if cpu_time or target.type != "cpu":
            cells = list(dict.fromkeys(replace(cell, threads=threads) for cell in cells))
        for cell in cells:
            _print_row(compare(cell, chosen, rounds or turns, limit, target, clock))


if __name__ == "__main__":
    main()
