"""Splits by plant, never by scan."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from da3d_bench.data.clouds import UNLABELLED, CloudSet, Splits, TaskData
from da3d_bench.data.shares import class_shares, scans_kept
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
    if data.target_shares:
        in_adaptation, in_test = (_thinned(data, part, seed) for part in (in_adaptation, in_test))
        counts = Counter(data.target.labels[in_adaptation].tolist())
        listed = ", ".join(f"{counts[at]:,} {name}" for at, name in _target_classes(data).items())
        notes.append(f"With seed {seed}, the thinned target_train has these scans: {listed}.")
    return Splits(
        source_train=np.flatnonzero(in_train),
        source_val=np.flatnonzero(in_validation),
        target_train=np.flatnonzero(in_adaptation),
        target_test=np.flatnonzero(in_test),
        source_train_labels=_with_noise(data.source.labels[in_train], data, seed),
        fold=fold,
        notes=tuple(notes),
    )


def with_shares(data: TaskData, shares: str) -> TaskData:
    """The task whose splits thin its target to the shares, if every split can hold them."""
    if (data.target.labels == UNLABELLED).any():
        raise Da3dError(
            f"The target {data.target.dataset} has no labels, so it cannot be thinned to {shares}. "
            "Give it a subfolder for each class, or leave the shares out."
        )
    classes = _target_classes(data)
    wanted = {
        at for seed in range(len(classes)) for at in class_shares(shares, classes, seed, FOLDS)
    }
    for splits in (split(data, seed) for seed in range(FOLDS)):
        for part in (splits.target_train, splits.target_test):
            if len(part) and (absent := wanted - set(data.target.labels[part].tolist())):
                raise Da3dError(
                    f"{data.name} cannot be thinned to {shares}, since its target has too few "
                    f"{_plants_of(data, data.target, sorted(absent))} for every split to have "
                    "one. Add some, or name the shares of the other classes alone."
                )
    return replace(
        data,
        name=f"{data.name}@{shares}",
        summary=f"{data.summary.rstrip('.')}, with the target thinned to {shares}.",
        thinned_from=data.name,
        target_shares=shares,
    )


def _target_classes(data: TaskData) -> dict[int, str]:
    return {at: (*data.classes, "unknown")[at] for at in np.unique(data.target.labels).tolist()}


def _thinned(data: TaskData, part: np.ndarray, seed: int) -> np.ndarray:
    """Plant after plant is kept whole, or a rare class would show by its plants' few scans."""
    if not part.any():
        return part
    target, salt = data.target, f"thinning {seed}"
    shares = class_shares(data.target_shares, _target_classes(data), seed, FOLDS)
    order = sorted(
        np.flatnonzero(part).tolist(),
        key=lambda at: (_lot(salt, target.plants[at]), _lot(salt, target.names[at])),
    )
    kept = np.zeros_like(part)
    for label, count in scans_kept(Counter(target.labels[part].tolist()), shares).items():
        kept[[at for at in order if target.labels[at] == label][:count]] = True
    return kept


def _lot(salt: str, name: str) -> bytes:
    return hashlib.sha256(f"{salt} {name}".encode()).digest()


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
            f"The target has under {FOLDS} {'labelled ' * bool(unscored)}{data.specimen}s, too few "
            "for a test fold. All of it is adapted to, and only the transductive score "
            "(target_train) is given."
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
    for plant in sorted(labels, key=lambda id: _lot(salt, id)):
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
        names = (*data.classes, "unknown classes")
        return f"{data.specimen}s of " + ", ".join(names[at] for at in labels)
    if len(clouds.species) < 2:
        return f"labelled {data.specimen}s"
    return f"labelled {data.specimen}s of " + ", ".join(
        clouds.species[at] or "no stated kind" for at in labels
    )
