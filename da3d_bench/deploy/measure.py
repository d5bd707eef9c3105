"""The process in which `profile` measures one model's file."""

import json
import os
import re
import sys
from pathlib import Path

import numpy as np

from da3d_bench.deploy.timing import latency, throughput
from da3d_bench.model.runtimes import open_runtime
from da3d_bench.plugin.registry import registry


def peak_memory() -> int:
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset
    elif sys.platform == "linux":
        # getrusage would also count the parent's peak.
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    else:
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def main(model: str, clouds_file: str, seconds: str, threads: str, *plugins: str) -> None:
    os.environ["OMP_NUM_THREADS"] = threads
    registry().add_files(plugins, print)
    logits, clouds = open_runtime(Path(model), "cpu").logits, np.load(clouds_file)
    single = latency(logits, clouds, float(seconds))
    peak, rate = peak_memory(), throughput(logits, clouds, float(seconds))
    print(json.dumps({**vars(single), "peak_memory_bytes": peak, "clouds_per_second": rate}))


if __name__ == "__main__":
    main(*sys.argv[1:])
