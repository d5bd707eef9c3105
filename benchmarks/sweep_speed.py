"""Times sweeps through the command line, start-up included, and prints a Markdown table.

    python -m benchmarks.sweep_speed

It takes about six minutes on two cores. This file is also the plugin for the trivial jobs.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import torch
from joblib import cpu_count
from torch import Tensor, nn
from torch.nn import functional as F

from da3d_bench.data.clouds import CloudSet, TaskData
from da3d_bench.data.options import DataOptions
from da3d_bench.data.splits import split
from da3d_bench.nn.adversarial import Discriminator, domain_loss, reverse_gradient
from da3d_bench.plugin import Backbone, Register, hookimpl
from da3d_bench.plugin.objective import CLASSIFICATION
from da3d_bench.plugin.recipe import Recipe
from da3d_bench.training.device import describe_environment

TASK = "simulated"
METHODS = ("source_only", "dann_entropy")
QUICK = CLASSIFICATION.budgets["quick"]


class Trivial(Backbone):
    out_features = 8

    def build(self) -> None:
        self.layer = nn.Linear(3, self.out_features)

    def forward(self, points: Tensor) -> Tensor:
        return self.layer(points).amax(dim=1)


@hookimpl
def register_backbones(register: Register) -> None:
    register("trivial", "One tiny layer", Trivial)


def timed_sweep(out: Path, *arguments: object) -> float:
    command = [sys.executable, "-m", "da3d_bench", "sweep", "--task", TASK, "--device", "cpu"]
    started = perf_counter()
    ended = subprocess.run(
        [*command, "--out", str(out), *map(str, arguments)], capture_output=True, text=True
    )
    if ended.returncode:
        sys.exit(ended.stderr)
    return perf_counter() - started


def textbook_run(data: TaskData, method: str, seed: int, steps: int) -> None:
    """One run as a paper's script does it, evaluating as often and as much as ours."""
    from benchmarks.speed.textbook import PointNet

    splits, random, recipe = split(data, seed), np.random.default_rng(seed), Recipe()
    head = nn.Sequential(nn.Linear(1024, 256), nn.ReLU(), nn.Dropout(0.3), nn.Linear(256, 2))
    encoder, discriminator = PointNet(), Discriminator(1024)
    model = nn.ModuleList([encoder, head, discriminator])
    optimizer = torch.optim.Adam(model.parameters(), recipe.lr, weight_decay=recipe.weight_decay)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    size = QUICK.batch_size

    def draw(clouds: CloudSet, scans: np.ndarray) -> Tensor:
        drawn = [random.choice(clouds[scan], QUICK.points) for scan in scans]
        return torch.from_numpy(np.stack(drawn))

    @torch.no_grad()
    def evaluate(most: int | None) -> None:
        model.eval()
        targets = ((data.target, scans) for scans in (splits.target_train, splits.target_test))
        for clouds, scans in ((data.source, splits.source_val), *targets):
            for batch in draw(clouds, scans[:most]).split(32):
                head(encoder(batch))
        model.train()

    for step in range(1, steps + 1):
        scans = random.choice(splits.source_train, size)
        domains = [draw(data.source, scans)]
        if method != "source_only":
            domains.append(draw(data.target, random.choice(splits.target_train, size)))
        features = encoder(recipe.augment(torch.cat(domains)))
        logits, labels = head(features), torch.from_numpy(data.source.labels[scans]).long()
        loss = F.cross_entropy(logits[:size], labels, label_smoothing=recipe.label_smoothing)
        if method != "source_only":
            ramp = float(np.tanh(5 * step / steps))
            loss = loss + domain_loss(discriminator(reverse_gradient(features, ramp)), size)
            loss = loss + 0.1 * ramp * F.cross_entropy(logits[size:], logits[size:].softmax(1))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        if step % max(1, steps // 10) == 0:
            evaluate(most=64)
    evaluate(most=None)


def overhead_rows(folder: Path, jobs: int) -> None:
    trivial = ["--plugin", __file__, "--backbone", "trivial", "--method", "source_only"]
    trivial += ["--steps", "1", "--points", "64", "--seeds", str(jobs), "--jobs", "1"]
    first, again = (timed_sweep(folder / "trivial", *trivial, "--threads", 1) for _ in range(2))
    row(f"{jobs:,} trivial jobs, one worker", first, f"{1000 * first / jobs:.0f} ms a job")
    row("the same command again", again, "all reused")


def throughput_rows(folder: Path, data: TaskData, seeds: int, steps: int) -> None:
    runs = ["--backbone", "pointnet", *(f"--method={name}" for name in METHODS)]
    runs += ["--seeds", str(seeds), "--steps", str(steps), "--threads", "1"]
    timed_sweep(folder / "warm", *runs, "--steps", 1, "--seeds", 1)
    one, two = (timed_sweep(folder / f"jobs{jobs}", *runs, "--jobs", jobs) for jobs in (1, 2))
    torch.set_num_threads(2)
    textbook_run(data, METHODS[-1], seed=0, steps=1)
    started = perf_counter()
    for method in METHODS:
        for seed in range(seeds):
            textbook_run(data, method, seed, steps)
    textbook = perf_counter() - started

    count = seeds * len(METHODS)
    for label, seconds, comparison in (
        (f"{count} PointNet runs, textbook loop on two threads", textbook, ""),
        ("the same runs, `--jobs 1 --threads 1`", one, f", {textbook / one:.1f}× the textbook"),
        (
            "the same runs, `--jobs 2 --threads 1`",
            two,
            f", {textbook / two:.1f}× the textbook, {one / two:.2f}× one job",
        ),
    ):
        row(label, seconds, f"{3600 * count / seconds:,.0f} runs an hour{comparison}")


def row(label: str, seconds: float, result: str) -> None:
    print(f"| {label} | {seconds:.1f} | {result} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trivial-jobs", type=int, default=2000)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--steps", type=int, default=QUICK.steps)
    given = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    data = DataOptions(task=TASK).load()
    print(f"{describe_environment(torch.device('cpu')).hardware}, {cpu_count()} cores\n")
    print("| work | seconds | result |\n|---|--:|---|")
    with TemporaryDirectory() as folder:
        overhead_rows(Path(folder), given.trivial_jobs)
        throughput_rows(Path(folder), data, given.seeds, given.steps)


if __name__ == "__main__":
    main()
