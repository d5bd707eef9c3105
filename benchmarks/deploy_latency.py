"""One 1,024-point cloud through the textbook network in eager torch, and through each runtime.

python -m benchmarks.deploy_latency [BACKBONE...]

The contenders take turns in one process, with the same weights, head, clouds and threads.
"""

import sys
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from benchmarks.speed.textbook import TEXTBOOKS, copy_state
from da3d_bench.deploy.profiling import RUNTIMES, plant_like_clouds, untrained, write_runtimes
from da3d_bench.deploy.timing import latency
from da3d_bench.model.runtimes import Logits, Runtime, onnx_passes, onnx_session, torch_passes

POINTS = 1024
ROUNDS = 3


def contenders(backbone: str, clouds: np.ndarray) -> dict[str, Logits]:
    network, card = untrained(backbone, POINTS)
    copy_state(network.backbone, textbook := TEXTBOOKS[backbone]())
    published = torch.nn.Sequential(textbook, deepcopy(network.head)).eval()

    @torch.inference_mode()
    def eager(batch: np.ndarray) -> np.ndarray:
        return published(torch.from_numpy(batch)).numpy()

    found = {"textbook": eager, "torch": Runtime(Path(), card, torch_passes(network)).logits}
    np.testing.assert_allclose(found["torch"](clouds[:1]), eager(clouds[:1]), atol=1e-3)
    with TemporaryDirectory() as folder:
        files = write_runtimes(network, card, clouds, RUNTIMES[1:], Path(folder), sys.exit)
        for runtime, file in files.items():
            session = onnx_session(file.read_bytes(), torch.get_num_threads())
            found[runtime] = Runtime(file, card, onnx_passes(session)).logits
    return found


def main(backbones: list[str]) -> None:
    clouds = plant_like_clouds(8, POINTS)
    print(f"Median ms, on {torch.get_num_threads()} CPU threads.\n")
    print("| backbone | textbook | torch | ONNX | INT8 | fastest against textbook |")
    print("|---|--:|--:|--:|--:|--:|")
    for backbone in backbones:
        passes = contenders(backbone, clouds).values()
        rounds = [[latency(each, clouds, 0.2).median_ms for each in passes] for _ in range(ROUNDS)]
        textbook, *ours = times = np.median(rounds, axis=0)
        cells = [backbone, *(f"{ms:.2f}" for ms in times), f"{textbook / min(ours):.1f}×"]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(TEXTBOOKS))
