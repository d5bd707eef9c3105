"""Methods at the smallest size that a run allows."""

import numpy as np
import torch

from da3d_bench import create_backbone
from da3d_bench.plugin import Batch, Setting
from da3d_bench.plugin.combined import load_method
from da3d_bench.plugin.objective import OBJECTIVES
from da3d_bench.plugin.recipe import Recipe
from da3d_bench.training.batches import Pool
from da3d_bench.training.loop import Trainer
from da3d_plugins.methods import METHODS

BUILT_IN = list(METHODS)
CLASSES, POINTS, SCANS = 3, 64, 6


def clouds(count, seed=0):
    return 2 * torch.rand(count, POINTS, 3, generator=torch.Generator().manual_seed(seed)) - 1


def pool(points, labels=None, point_labels=None):
    sizes = np.full(len(points), POINTS)
    plants = np.arange(len(points)) // 2
    return Pool(
        points.flatten(0, 1).numpy(), sizes.cumsum() - sizes, sizes, labels, plants, point_labels
    )


def organs(points):
    """A class for each point by its height, and none for the lowest."""
    return (2 * points[..., 2].flatten() + 1).floor().long()


def target_clouds():
    return clouds(SCANS, seed=1) * torch.tensor([1, 1, 0.3])


def make(name, backbone=None, *, steps=4, kind=None, recipe=None, options=None, objective=None):
    torch.manual_seed(0)
    method = load_method(name)
    backbone = backbone or create_backbone("pointnet", width=0.125)
    objective = OBJECTIVES[objective or method.objectives[0]]
    network = objective.network(backbone, CLASSES + method.predicts_unknown)
    kind = kind or ("open" if method.predicts_unknown else "closed")
    recipe = recipe or Recipe(**objective.recipe)
    setting = Setting(CLASSES, kind, POINTS, steps, 2, SCANS, recipe, objective, SCANS)
    return method(network, setting, **options or {})


def trainer(method):
    of_points = organs(clouds(SCANS)).numpy() if method.setting.objective.per_point else None
    source = pool(clouds(SCANS), np.arange(SCANS) % CLASSES, of_points)
    return Trainer(method, source, pool(target_clouds()), 0, torch.device("cpu"))


def train(method):
    """The mean of each term over the run."""
    return next(trainer(method).train())


def weights_after(name, **options):
    method = make(name, options=options)
    train(method)
    return torch.cat([value.flatten() for value in method.network.state_dict().values()])


def batch(progress=0.5, per_point=False):
    rows, target = torch.arange(2), target_clouds()[:2]
    labels = organs(clouds(2)) if per_point else rows
    return Batch(
        clouds(2), labels, target, target, rows, torch.tensor(progress), source_indices=rows
    )
