"""How the files in `v1` were written. It was run once, with da3d-bench at commit e8b8446.

The files are a promise to users who stored theirs, so never write them again.
"""

import json
import shutil
import sys
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import da3d_bench
from da3d_bench.deploy.exporting import export
from da3d_bench.deploy.labels.estimating import estimate
from da3d_bench.deploy.labels.tuning import finetune
from da3d_plugins.datasets.generated import SimulatedClean

SUITE = """\
format = 1
description = "Every kind of key that a suite of format 1 can have"
tasks = ["simulated"]
backbones = "pointnet"
seeds = 2
steps = 4
points = 64
batch_size = 4

[options]
width = 0.25
weight = 0.5

[[blocks]]
methods = ["source_only", "dann", "deep_coral"]

[[blocks]]
methods = ["entropy"]
seeds = [5]
budget = "quick"
selector = "source_val"
grid = { lr = [0.001, 0.01] }
variants = { gentle = { entropy.weight = 0.1 } }

[[blocks]]
methods = ["mmd"]
seeds = 1
trials = 2
"""


def write_scans(folder, seed):
    for scan in SimulatedClean(plants=3, scans_per_plant=2, points=256, seed=seed).scans(folder):
        path = folder / scan.label / f"{scan.plant}_day{scan.meta['day']}.npy"
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, scan.read().astype(np.float32))


def write_labels(path, scans, number):
    files = sorted(scans.glob(f"*/*{number}_day*"))
    path.write_text("file,label\n" + "".join(f"{f.name},{f.parent.name}\n" for f in files))
    return path


def main(out, scratch):
    write_scans(scratch / "lab", 1)
    write_scans(scans := out / "scans", 2)
    points = np.load(min(scans.glob("maize/*")))
    np.save(out / "stray.npy", np.vstack([points, points.mean(0) + 9 * np.ptp(points, axis=0)]))
    shared = {"source": scratch / "lab", "target": scans, "out": scratch, "points": 64}
    shared |= {"batch_size": 8, "steps": 60, "options": {"width": 0.125}, "device": "cpu"}
    run = shutil.copytree(da3d_bench.run("dann", "pointnet", **shared).run_dir, out / "run")
    altered = da3d_bench.run("pointdan", "pointnet", **shared).run_dir
    shutil.copy(altered / "model.safetensors", out / "altered.safetensors")
    export(run, out / "model.onnx")
    estimate(run, scans, write_labels(out / "estimated.csv", scans, "01"))
    finetune(run, scans, write_labels(out / "tuned.csv", scans, "02"), out / "tuned", steps=5)
    (out / "suite.toml").write_text(SUITE)

    expected = {"predictions": {}}
    for model in ("run", "tuned", "altered.safetensors", "model.onnx"):
        answers = da3d_bench.load_model(out / model).predict([scans, out / "stray.npy"])
        expected["predictions"][model] = {
            Path(each.file).name: [each.label, asdict(each)["probabilities"]] for each in answers
        }
    jobs = da3d_bench.sweep(out / "suite.toml", out=scratch, dry_run=True, device="cpu").jobs
    expected["jobs"] = [
        [plan.task, plan.backbone, plan.method, plan.seed, plan.variant, plan.overrides]
        for plan in (job.plan for job in jobs)
    ]
    (out / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
