"""Made-up records, whose scores are computed from made-up predictions."""

import hashlib
from pathlib import Path

import numpy as np
from msgspec import structs

from da3d_bench.results import record as formats
from da3d_bench.results.load import Run
from da3d_bench.results.outputs import SplitOutputs, write_outputs
from da3d_bench.results.scores import score, score_points

SCANS = 10
DOMAIN = formats.Provenance("made_up", 140, 14, "CC0", "Made up for a test.")
INFO = formats.TaskInfo("Made-up plants", ("maize", "tomato"), DOMAIN, DOMAIN)
ORGANS = structs.replace(
    INFO, classes=("ground", "stem", "leaf"), metric="miou", objective="segmentation"
)
CONFIG = formats.Config("quick", 256, 300, 16, {"lr": 0.001}, {}, {})


def fold_plants(seed, plants):
    """Plants with an even number are maize."""
    return [plant for plant in range(plants) if plant // 2 % 3 == seed % 3]


def scores_of(right, numbers):
    """`right` is the share of right scans: one for all plants, or a list with one for each."""
    shares = np.asarray(right)[numbers] if np.ndim(right) else np.full(len(numbers), right)
    labels = np.repeat(np.array(numbers) % 2, SCANS)
    wrong = (np.arange(SCANS) >= np.round(shares * SCANS)[:, None]).ravel()
    return score(labels, labels ^ wrong, np.repeat(np.arange(len(numbers)), SCANS), 2)


def make_record(
    method="source_only", seed=0, right=0.6, *, plants=18, curve=None, config=None, **changes
):
    """`curve` lists each checkpoint's share of right scans and its selectors' scores."""
    numbers = fold_plants(seed, plants)
    test = scores_of(right, numbers)
    brief = structs.replace(test, counts=[])
    checkpoints = [
        formats.Checkpoint(
            30 * position,
            {"source": 1 / position},
            {"source_val": brief, "target_train": brief, "target_test": scores_of(share, numbers)},
            [0.5, 0.5],
            selectors,
        )
        for position, (share, selectors) in enumerate(curve or [(right, {"bnm": 1.0})], 1)
    ]
    fields = {
        "status": "done",
        "task": "garden",
        "method": method,
        "backbone": "pointnet",
        "seed": seed,
        "created": "2026-01-01T00:00:00+00:00",
        "config": structs.replace(CONFIG, **(config or {})),
        "code": formats.Code(1, "m1", "b1"),
        "data": formats.Fingerprints("5aaa", "7bbb"),
        "task_info": INFO,
        "reads_target_labels": method == "target_supervised",
        "fold": seed % 3,
        "splits": {"target_test": [f"plant{number:03}" for number in numbers]},
        "metrics": {"source_val": test, "target_train": test, "target_test": test},
        "reported_step": checkpoints[-1].step,
        "references": {
            "majority": {"target_test": scores_of([1, 0] * plants, numbers)},
            "box_probe": {"target_test": scores_of(0.7, numbers)},
        },
        "checkpoints": checkpoints,
        "parameters": 406_018,
        "timing": formats.Timing(10.0 + len(method), 8.0, 1.0),
        "environment": formats.Environment("cpu", "A test's CPU", 1, {}),
    } | changes
    identity = [
        fields[key] for key in ("task", "method", "backbone", "seed", "config", "code", "data")
    ]
    return formats.Record(id=hashlib.sha256(repr(identity).encode()).hexdigest()[:12], **fields)


def organ_record(method, seed, found, *, plants=18, curve=None, task="stems"):
    """A plant has 100 stem and 900 leaf points. `found` of its stem's are right, and the rest are
    called leaf: one number for all plants, or an array with one for each."""
    numbers = list(range(seed % 3, plants, 3))

    def scores(right):
        true = [np.repeat([1, 2], [100, 900])] * len(numbers)
        given = [np.repeat([1, 2], [n, 1000 - n]) for n in np.broadcast_to(right, plants)[numbers]]
        return score_points(true, given, np.arange(len(numbers)), 3)

    checkpoints = [
        formats.Checkpoint(step, {}, {"target_test": scores(right)}, [0, 0.1, 0.9], selectors)
        for step, (right, selectors) in enumerate(curve or [(found, {})], 1)
    ]
    return make_record(
        method,
        seed,
        task=task,
        task_info=ORGANS,
        splits={"target_test": [f"plant{number:03}" for number in numbers]},
        metrics={"target_test": scores(found)},
        references={"majority": {"target_test": scores(0)}},
        checkpoints=checkpoints,
    )


def failed_record(method, seed):
    empty = {"metrics": {}, "references": {}, "checkpoints": []}
    return make_record(method, seed, status="failed", error="The loss turned NaN.", **empty)


def seeds_of(method, right, seeds=3, **changes):
    return [make_record(method, seed, right, **changes) for seed in range(seeds)]


def as_runs(records):
    return [Run(record, Path(record.id)) for record in records]


def made_up_outputs(labels, predicted):
    """Outputs of one split, with two plants in each class and one checkpoint."""
    labels, predicted = np.array(labels, int), np.array(predicted, int)
    scans = np.arange(len(labels))
    features = np.random.default_rng(len(labels)).normal(size=(len(labels), 6))
    logits = np.eye(2)[predicted] * (1 + scans[:, None] / 10)
    mistakes = np.flatnonzero(predicted != labels)[:2]
    return SplitOutputs(
        names=np.array([f"scan{scan}.ply" for scan in scans], str),
        plants=np.array([f"plant{label}{scan % 2}" for scan, label in enumerate(labels)], str),
        days=scans % 4.0,
        labels=labels,
        predicted=predicted,
        logits=logits,
        features=features,
        subset=scans,
        checkpoint_logits=logits[None],
        checkpoint_features=features[None],
        initial_features=features,
        mistakes=mistakes,
        mistake_clouds=np.random.default_rng(0).uniform(-0.5, 0.5, (len(mistakes), 64, 3)),
    )


def unlabelled_run(folder, method, predicted, selectors, **changes):
    record = make_record(method, curve=[(1, selectors)], fold=None, references={}, **changes)
    source_only = {
        "source_val": record.metrics["source_val"],
        "target_train": None,
        "target_test": None,
    }
    checkpoints = [structs.replace(record.checkpoints[0], metrics=source_only)]
    record = structs.replace(record, metrics=source_only, checkpoints=checkpoints)
    outputs = {
        "source_val": made_up_outputs([0, 1] * 3, [0, 1] * 3),
        "target_train": made_up_outputs([-1] * len(predicted), predicted),
        "target_test": made_up_outputs([], []),
    }
    formats.write_record(record, folder / method)
    write_outputs(outputs, folder / method)
    return Run(record, folder / method)


def save(records, folder):
    for record in records:
        formats.write_record(record, folder / f"seed{record.seed}-{record.id}")
    return folder
