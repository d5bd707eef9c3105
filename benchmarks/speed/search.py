"""Times our sampling and search beside torch-cluster's on a CPU, and prints a Markdown table."""

import time
from statistics import median

import torch
import torch_cluster

from benchmarks.speed.contenders import leafy_clouds
from benchmarks.speed.measure import interleaved
from da3d_bench import ops


def main() -> None:
    clouds = leafy_clouds(32, 1024)
    rows, batch = clouds.flatten(0, 1), torch.arange(32).repeat_interleave(1024)
    pairs = {
        "farthest 512": (
            lambda: ops.farthest_points(clouds, 512),
            lambda: torch_cluster.fps(rows, batch, 0.5, False),
        ),
        "nearest 20": (
            lambda: ops.knn(clouds, clouds, 20),
            lambda: torch_cluster.knn(rows, rows, 20, batch, batch),
        ),
        "32 within 0.2": (
            lambda: ops.ball_query(clouds, clouds, 0.2, 32),
            lambda: torch_cluster.radius(rows, rows, 0.2, batch, batch, 32),
        ),
    }
    print("| 32 × 1,024 points | ours, ms | torch-cluster, ms |\n|---|---|---|")
    for work, (ours, theirs) in pairs.items():
        ours(), theirs()
        times = interleaved({"ours": ours, "theirs": theirs}, 5, clouds.device, time.perf_counter)
        print("|", work, "|", *(f"{median(each) * 1e3:.1f} |" for each in times.values()))


if __name__ == "__main__":
    main()
