"""Time to prepare one large scan, against the fastest library that merely parses it.

    python benchmarks/read_speed.py [--points 5000000] [--repeats 3]

Each figure is the best of several runs in a fresh process, after a first run on a small file.
"""

import argparse
import io
import multiprocessing
import re
import tempfile
import time
import zipfile
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import numpy as np

COLOURS = ("red", "green", "blue")
CROPS3D = np.dtype(
    [*((axis, "<f4") for axis in "xyz"), *((c, "<i2") for c in COLOURS), ("scalar_sf", "<f4")]
)
TEXT_PEERS = ("pyarrow", "polars", "pandas", "numpy")
CASES = {
    "scan.txt": ("text, as in Pheno4D", TEXT_PEERS),
    "scan.zip": ("the same in a zip", TEXT_PEERS),
    "binary.ply": ("binary PLY, as in Crops3D", ("numpy",)),
    "ascii.ply": ("ASCII PLY", TEXT_PEERS),
    "scan.laz": ("LAZ", ("laspy",)),
}


def ply_header(encoding: str, count: int, properties: list[str]) -> bytes:
    lines = ["ply", f"format {encoding} 1.0", f"element vertex {count}"]
    return "\n".join([*lines, *(f"property {p}" for p in properties), "end_header\n"]).encode()


def write_scans(folder: Path, count: int) -> None:
    import laspy
    import pyarrow as pa
    from pyarrow import csv

    folder.mkdir()
    random = np.random.default_rng(0)
    points = (np.cumsum(random.normal(0, 0.05, (count, 3)), axis=0) + 50).round(6)
    label = np.arange(count) * 5 // count
    rows = io.BytesIO()
    table = pa.table([*points.T, label], names=list("xyzl"))
    csv.write_csv(table, rows, csv.WriteOptions(include_header=False, delimiter=" "))
    axes = [f"float {axis}" for axis in "xyz"]
    (folder / "scan.txt").write_bytes(rows.getvalue())
    with zipfile.ZipFile(
        folder / "scan.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as archive:
        archive.write(folder / "scan.txt", "scan.txt")
    header = ply_header("ascii", count, [*axes, "int label"])
    (folder / "ascii.ply").write_bytes(header + rows.getvalue())
    records = np.rec.fromarrays([*points.T, label, label, label, label], dtype=CROPS3D)
    properties = [*axes, *(f"short {colour}" for colour in COLOURS), "float scalar_sf"]
    header = ply_header("binary_little_endian", count, properties)
    (folder / "binary.ply").write_bytes(header + records.tobytes())
    las = laspy.create(point_format=3)
    las.header.scales = [1e-3] * 3
    las.x, las.y, las.z = points.T
    las.write(folder / "scan.laz")


def prepare(path: Path) -> object:
    from da3d_bench.data.preparation import prepare_scan
    from da3d_bench.plugin.task import Preparation

    return prepare_scan(read(path), Preparation(), identified=True)


def read(path: Path) -> np.ndarray:
    from da3d_bench.data.readers import read_cloud, read_scan

    if path.suffix != ".zip":
        return read_cloud(path)
    with zipfile.ZipFile(path) as archive, archive.open("scan.txt") as member:
        return read_scan(member, name="scan.txt", size=archive.getinfo("scan.txt").file_size).points


def parse_with(library: str, path: Path) -> object:
    if library == "laspy":
        import laspy

        return laspy.read(path)
    if path.name == "binary.ply":
        with path.open("rb") as stream:
            offset = stream.read(1000).index(b"end_header\n") + 11
        return np.fromfile(path, CROPS3D, offset=offset)
    skip = 8 if path.suffix == ".ply" else 0
    file = io.BytesIO(zipfile.ZipFile(path).read("scan.txt")) if path.suffix == ".zip" else path
    if library == "pyarrow":
        from pyarrow import csv

        options = csv.ReadOptions(skip_rows=skip, autogenerate_column_names=True)
        return csv.read_csv(file, options, csv.ParseOptions(delimiter=" "))
    if library == "polars":
        import polars

        return polars.read_csv(file, separator=" ", has_header=False, skip_lines=skip)
    if library == "pandas":
        import pandas

        return pandas.read_csv(file, sep=" ", header=None, skiprows=skip)
    return np.loadtxt(file, skiprows=skip)


def timed(work: str, folder: Path, name: str, repeats: int) -> tuple[float, float]:
    """Seconds, and the process's peak memory in MB."""
    run = {"prepare": prepare, "read": read}.get(work, lambda path: parse_with(work, path))
    run(folder / "small" / name)
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        run(folder / "large" / name)
        seconds.append(time.perf_counter() - start)
    # Linux's own figure: `getrusage` would include the parent's peak.
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return min(seconds), int(peak) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=5_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as fresh,
    ):
        folder = Path(scratch)
        fresh.submit(write_scans, folder / "small", 10_000).result()
        fresh.submit(write_scans, folder / "large", options.points).result()

        def measure(work: str, name: str, repeats: int = options.repeats) -> tuple[float, float]:
            return fresh.submit(timed, work, folder, name, repeats).result()

        print("| scan | MB | fastest parser | read | read and prepare | peak MB |")
        print("|---|--:|--:|--:|--:|--:|")
        for name, (title, peers) in CASES.items():
            once = {peer: measure(peer, name, 1)[0] for peer in peers if find_spec(peer)}
            peer = min(once, key=once.__getitem__)
            parsed = min(once[peer], measure(peer, name)[0])
            prepared, peak = measure("prepare", name)
            print(
                f"| {title} | {(folder / 'large' / name).stat().st_size / 1e6:.0f} "
                f"| {peer} {parsed:.2f} s | {measure('read', name)[0]:.2f} s | {prepared:.2f} s "
                f"| {peak:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
