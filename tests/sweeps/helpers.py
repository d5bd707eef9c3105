import time
from pathlib import Path

import numpy as np
import psutil
from msgspec import structs

from da3d_bench.model.card import MODEL_FILE
from da3d_bench.model.weights import read_tensors

TOY_PLUGIN = Path(__file__).with_name("toy_plugin.py")
TOY = {
    "tasks": "toy",
    "backbones": "tiny",
    "steps": 6,
    "points": 64,
    "batch_size": 4,
    "threads": 1,
    "device": "cpu",
}
TOY_ARGUMENTS = [
    *("--task", "toy", "--backbone", "tiny", "--steps", 6, "--points", 64, "--batch-size", 4),
    *("--threads", 1, "--device", "cpu", "--plugin", TOY_PLUGIN),
]
PATIENCE = 240


def wait_for(event):
    """The first true value of `event()`. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + PATIENCE
    while not (value := event()):
        assert time.monotonic() < deadline, "The event never came."
        time.sleep(0.02)
    return value


def held(control):
    """The processes that have stopped in the middle of a run."""
    return [int(path.name.removeprefix("held-")) for path in control.glob("held-*")]


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def steps_taken(control, method="Logged"):
    lines = map(str.split, (control / "steps").read_text().splitlines())
    return [int(step) for name, step in lines if name == method]


def outcomes(sweep):
    """Each run's whole record, bar its times, and its weights."""
    return {
        run.record.id: (
            structs.replace(run.record, created="", timing=None),
            {k: v.tolist() for k, v in read_tensors(run.run_dir / MODEL_FILE)[0].items()},
        )
        for run in sweep.runs
    }


def cut_model_short(run):
    model = run.run_dir / MODEL_FILE
    model.write_bytes(model.read_bytes()[:-40])


def scan_folders(root, labelled_target=True):
    """A source and a target of rods and discs, as a user would bring them."""
    random = np.random.default_rng(0)
    for domain in ("lab", "field"):
        for label, sides in {"rod": (0.2, 0.2, 1), "disc": (1, 1, 0.3)}.items():
            folder = root / domain / (label if labelled_target or domain == "lab" else "")
            folder.mkdir(parents=True, exist_ok=True)
            for letter in "abcdef":
                np.save(folder / f"{label}{letter}.npy", random.uniform(-1, 1, (70, 3)) * sides)
    return root / "lab", root / "field"
