"""A task small enough to train in a fraction of a second: upright rods against flat discs."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from da3d_bench.data.clouds import CloudSet, TaskData
from da3d_bench.data.splits import split
from da3d_bench.plugin import hookimpl
from da3d_bench.plugin.combined import load_method
from da3d_bench.plugin.task import Preparation
from da3d_bench.training.device import repeatable
from da3d_bench.training.experiment import build_trainer
from da3d_bench.training.plan import Request, plan_run

SHAPES = {0: (0.15, 0.15, 0.5), 1: (0.45, 0.45, 0.1), 2: (0.5, 0.05, 0.5)}
DEVICES = ["cpu", *(["cuda"] if torch.cuda.is_available() else [])]
needs_gpu = pytest.mark.skipif("cuda" not in DEVICES, reason="needs a GPU")


def toy_clouds(name, plants_per_class, stretch=1.0, scans=2, sizes=(100, 70)):
    random = np.random.default_rng(len(name))
    clouds, labels, plants = [], [], []
    for label, count in enumerate(plants_per_class):
        for plant in range(count):
            for scan in range(scans):
                shape = np.array(SHAPES[label]) * (1, 1, stretch)
                clouds.append(random.uniform(-1, 1, (sizes[scan % len(sizes)], 3)) * shape)
                labels.append(label)
                plants.append(f"{name}-{label}-{plant}")
    return CloudSet(
        points=np.concatenate(clouds).astype(np.float32),
        offsets=np.cumsum([0, *map(len, clouds)]),
        names=[f"{plant}/{number}.ply" for number, plant in enumerate(plants)],
        labels=np.array(labels),
        plants=plants,
        meta=[{"day": number % scans} for number in range(len(plants))],
        fingerprint=f"{name}{plants_per_class}{stretch}",
        preparation=Preparation(up="z"),
        dataset=name,
        licence="CC0",
        citation="",
    )


def toy_task(**changes):
    source, target = toy_clouds("lab", (10, 5)), toy_clouds("field", (3, 6), stretch=1.3)
    return replace(TaskData("toy", "Rods and discs", ("rod", "disc"), source, target), **changes)


def toy_organs(name, plants, height=1.0):
    """Upright stems, each under a level blade, with a few points that do not count."""
    random = np.random.default_rng(len(name))
    clouds, labels = [], []
    for scan in range(2 * plants):
        stem = random.uniform(-1, 1, (40, 3)) * (0.02, 0.02, 0.5 * height)
        blade = random.uniform(-1, 1, (90 + scan, 3)) * (0.6, 0.3, 0.01) + (0, 0, 0.55 * height)
        order = random.permutation(len(stem) + len(blade))
        clouds.append(np.vstack([stem, blade])[order])
        labels.append(np.repeat([0, -1, 1], [40, 5, len(blade) - 5])[order])
    return replace(
        toy_clouds(name, (plants,)),
        points=np.concatenate(clouds).astype(np.float32),
        offsets=np.cumsum([0, *map(len, clouds)]),
        point_labels=np.concatenate(labels).astype(np.int16),
    )


def toy_organ_task(**changes):
    source, target = toy_organs("lab", 10), toy_organs("field", 6, height=0.7)
    task = TaskData("toy_organs", "Stems and blades", ("stem", "leaf"), source, target)
    return replace(task, objective="segmentation", **changes)


def toy_task_for(method):
    """One that the method can run on."""
    plugin = load_method(method)
    if "classification" not in plugin.objectives:
        return toy_organ_task()
    return toy_task(setting="open" if plugin.predicts_unknown else "closed")


def toy_plan(method="source_only", data=None, **changes):
    options = {"width": 0.125} if changes.get("backbone", "pointnet") == "pointnet" else {}
    arguments = {
        "backbone": "pointnet",
        "budget": "quick",
        "steps": 6,
        "points": 64,
        "batch_size": 4,
        **changes,
        "options": options | changes.get("options", {}),
    }
    return plan_run(Request(method=method, **arguments), data or toy_task())


def trained(plan, data=None, splits=None, device="cpu"):
    """The network's weights and the mean losses, after all the plan's steps."""
    data, device = data or toy_task(), torch.device(device)
    with repeatable(plan.seed, device):
        trainer = build_trainer(plan, data, splits or split(data, plan.seed), device, None)
        (losses,) = trainer.train()
    return trainer.method.network.state_dict(), losses


def same_weights(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[k], second[k]) for k in first)


def register(plugins, **methods):
    class Hooks:
        @hookimpl
        def register_methods(self, register):
            for name, method in methods.items():
                register(name, "For a test", method)

    plugins.add(Hooks(), "a test")
