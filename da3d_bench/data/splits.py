"""Splits by plant, never by scan."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable

import numpy as np

from da3d_bench.data.clouds import UNLABELLED, CloudSet, Splits, TaskData
from da3d_bench.errors import Da3dError

FOLDS = 3
VALIDATION_SHARE = 0.2
FEWEST_PLANTS_TO_VALIDATE = 3


def split(data: TaskData, seed: int, holdout: bool = True) -> Splits:
    """The splits for a seed. Without `holdout`, every scan is trained on."""
    notes: list[str] = []
    fold = None
    in_train, in_adaptation = np.ones(len(data.source), bool), np.ones(len(data.target), bool)
    in_validation, in_test = ~in_train, ~in_adaptation
    if not holdout:
        notes.append("Nothing is held out: the run trains on every source and target scan.")
    elif data.protocol:
        in_train, in_validation, _ = _official_splits(data.source)
        in_adaptation, _, in_test = _official_splits(data.target)
    else:
        in_validation = _scans_of(data.source, _validation_plants(data, seed, notes))
        if folds := _target_folds(data, notes):
            fold = seed % FOLDS
            in_test = _scans_of(data.target, folds[fold])
        in_train, in_adaptation = ~in_validation, ~in_test
    return Splits(
        source_train=np.flatnonzero(in_train),
        source_val=np.flatnonzero(in_validation),
        target_train=np.flatnonzero(in_adaptation),
        target_test=np.flatnonzero(in_test),
        source_train_labels=_with_noise(data.source.labels[in_train], data, seed),
        fold=fold,
        notes=tuple(notes),
    )


def _validation_plants(data: TaskData, seed: int, notes: list[str]) -> set[str]:
    chosen: set[str] = set()
    too_small = []
    for label, plants in _plants_by_class(data.source, f"validation {seed}").items():
        if len(plants) < FEWEST_PLANTS_TO_VALIDATE:
            too_small.append(label)
        else:
            chosen.update(plants[: round(VALIDATION_SHARE * len(plants))])
    if too_small:
        notes.append(
            f"The source has under {FEWEST_PLANTS_TO_VALIDATE} "
            f"{_plants_of(data, data.source, too_small)}, so all of those are trained on and none "
            "is in source_val."
        )
    return chosen


def _target_folds(data: TaskData, notes: list[str]) -> list[set[str]]:
    segment, unlabelled = data.objective == "segmentation", data.target.labels == UNLABELLED
    if unlabelled.all() if segment else unlabelled.any():
        notes.append("The target has no labels, so all of it is adapted to and none is scored.")
        return []
    by_class = _plants_by_class(data.target, "folds")
    unscored = by_class.pop(UNLABELLED, [])
    # Dealt in turn, class after class, so that the classes and the fold sizes are both even.
    dealt = [plant for plants in by_class.values() for plant in plants]
    if len(dealt) < FOLDS:
        notes.append(
            f"The target has under {FOLDS} {'labelled ' * bool(unscored)}plants, too few for a "
            "test fold. All of it is adapted to, and only the transductive score (target_train) "
            "is given."
        )
        return []
    if too_small := [label for label, plants in by_class.items() if len(plants) < FOLDS]:
        notes.append(
            f"The target has under {FOLDS} {_plants_of(data, data.target, too_small)}, so some "
            "test folds lack them."
            + " Scores are over the classes that a split has."
            * (not segment)
        )
    return [set((dealt + unscored)[fold::FOLDS]) for fold in range(FOLDS)]


def _plants_by_class(clouds: CloudSet, salt: str) -> dict[int, list[str]]:
    """Each class's plants, in an order that depends on the salt and their ids alone."""
    labels: dict[str, int] = {}
    for plant, label in sorted(zip(clouds.plants, clouds.labels.tolist(), strict=True)):
        if labels.get(plant, UNLABELLED) == UNLABELLED:
            labels[plant] = label
    by_class = defaultdict(list)
    for plant in sorted(labels, key=lambda id: hashlib.sha256(f"{salt} {id}".encode()).digest()):
        by_class[labels[plant]].append(plant)
    return dict(sorted(by_class.items()))


def _scans_of(clouds: CloudSet, plants: Collection[str]) -> np.ndarray:
    return np.array([plant in plants for plant in clouds.plants])


def _official_splits(clouds: CloudSet) -> list[np.ndarray]:
    stated = np.array([str(meta.get("split")) for meta in clouds.meta])
    masks = [stated == name for name in ("train", "val", "test")]
    if not (np.any(masks, axis=0).all() and masks[0].any()):
        raise Da3dError(
            f"The task has a published protocol, but {clouds.dataset} lacks its splits. Give each "
            'scan a meta["split"] of train, val or test, with at least one for training.'
        )
    return masks


def _with_noise(labels: np.ndarray, data: TaskData, seed: int) -> np.ndarray:
    random = np.random.default_rng([seed, len(labels)])
    wrong = random.choice(len(labels), round(data.label_noise * len(labels)), replace=False)
    noisy = labels.copy()
    if len(wrong):
        shifts = random.integers(1, len(data.classes), len(wrong))
        noisy[wrong] = (labels[wrong] + shifts) % len(data.classes)
    return noisy


def _plants_of(data: TaskData, clouds: CloudSet, labels: Iterable[int]) -> str:
    if data.objective != "segmentation":
        return "plants of " + ", ".join((*data.classes, "unknown classes")[at] for at in labels)
    if len(clouds.species) < 2:
        return "labelled plants"
    return "labelled plants of " + ", ".join(
        clouds.species[at] or "no stated kind" for at in labels
    )
