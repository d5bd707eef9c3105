"""The time and memory from one large scan to its labelled cloud and traits.

    python benchmarks/trait_speed.py RUN [MODEL.onnx] [--points 1000000 10000000]

The models are segmenters. The scan is a generated tomato in a pot, as a binary PLY file. Each
measurement has a process of its own. "Python" times `predict` on a loaded model that has seen one
small scan, and "command" times the whole process, with its imports.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from da3d_bench.results.table import Table, as_markdown
from da3d_plugins.datasets.generated.ground import Ground
from da3d_plugins.datasets.generated.surface import Surface
from da3d_plugins.datasets.generated.tomato import tomato

IN_PYTHON = """
import json, sys, time, da3d_bench
model, scan, small, out = sys.argv[1:]
model = da3d_bench.load_model(model)
model.predict(small, up="z", out=out, force=True)
wall, cpu = time.perf_counter(), time.process_time()
model.predict(scan, up="z", out=out, force=True)
print(json.dumps([time.perf_counter() - wall, time.process_time() - cpu]))
"""
BLOCK = 100_000


def write_scan(path: Path, count: int) -> None:
    """In blocks, since a child process inherits this one's peak memory."""
    random = np.random.default_rng(0)
    plant, pot = Surface(tomato(22, random)), Ground(60, pot_height=60)
    axes = "".join(f"property float {axis}\n" for axis in "xyz")
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex {count}\n{axes}end_header\n"
    with path.open("wb") as file:
        file.write(header.encode())
        for start in range(0, count, BLOCK):
            size = min(BLOCK, count - start)
            parts = plant.sample(size - size // 5, random)[0], pot.sample(size // 5, random)
            points = np.vstack(parts) + random.normal(0, 0.2, (size, 3))
            file.write(random.permutation(points).astype("<f4").tobytes())


def measure(*arguments: object) -> tuple[float, float, float]:
    """Seconds on the clock, seconds of CPU time, and the peak memory in megabytes."""
    started = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        assert process.stdout is not None
        printed = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(printed)
    wall, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    if arguments[0] == "-c":
        wall, cpu = json.loads(printed.splitlines()[-1])
    return wall, cpu, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--points", nargs="+", type=int, default=[1_000_000, 10_000_000])
    parser.add_argument("--repeats", type=int, default=3)
    given, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        scan, small, out = (Path(folder) / name for name in ("scan.ply", "small.ply", "labelled"))
        write_scan(small, 2 * BLOCK)
        for count in given.points:
            write_scan(scan, count)
            for model in given.models:
                options = "--up", "z", "--out", out, "--force", "--csv"
                for way, arguments in (
                    ("Python", ("-c", IN_PYTHON, model, scan, small, out)),
                    ("command", ("-m", "da3d_bench", "predict", model, scan, *options)),
                ):
                    runs = [measure(*arguments) for _ in range(given.repeats)]
                    wall, cpu, memory = np.median(runs, axis=0)
                    runtime = "ONNX" if model.suffix == ".onnx" else "torch"
                    figures = f"{wall:.2f}", f"{cpu:.2f}", f"{memory:,.0f}"
                    rows.append([f"{count:,}", runtime, way, *figures])
    header = ["points", "runtime", "from", "seconds", "CPU seconds", "peak MB"]
    print(as_markdown(Table("", header, rows, text_columns=3)))


if __name__ == "__main__":
    main()
