"""A saved model, or the average of several, that predicts on files and arrays."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np

from da3d_bench.data.clouds import evaluation_draw
from da3d_bench.data.preparation import prepare
from da3d_bench.deploy.scans import (
    Notify,
    Scans,
    Unreadable,
    find_scans,
    read_each,
    refuse_unreadable,
    turned,
    with_plants,
)
from da3d_bench.errors import Da3dError
from da3d_bench.model.card import ModelCard
from da3d_bench.model.decisions import decide, probabilities
from da3d_bench.model.runtimes import Runtime, open_runtime
from da3d_bench.plugin.dataset import Scan
from da3d_bench.results.scores import UNKNOWN
from da3d_bench.wording import counted, some_of

DOUBT_BELOW = 0.8
"""Chosen on the development tasks, by benchmarks/deploy_quality.py."""
SCANS_PER_PASS = 16

warn = logging.getLogger("da3d_bench").warning

_Answer = tuple[Scan, np.ndarray | Unreadable]


@dataclass(frozen=True)
class Prediction:
    file: str
    label: str
    probabilities: dict[str, float]
    confidence: float
    """The largest probability."""
    doubtful: bool
    plant: str | None = None
    """The plant whose scans were pooled for this answer."""


def load_model(
    path: str | os.PathLike[str], *more: str | os.PathLike[str], device: str | None = None
) -> "Model":
    """Load a run's folder, a `.safetensors` or an `.onnx` file. Several are averaged."""
    return Model([open_runtime(Path(each).expanduser(), device) for each in (path, *more)])


def output_names(card: ModelCard) -> tuple[str, ...]:
    return (*card.classes, UNKNOWN)[: card.outputs]


def labels_from(shares: np.ndarray, card: ModelCard) -> np.ndarray:
    """Positions among the card's classes, or one past the last for "unknown"."""
    return decide(shares, len(card.classes), card.setting == "open")[0]


class Model:
    """Made by `load_model`. Its `card` is the first member's."""

    def __init__(self, members: Sequence[Runtime]) -> None:
        self.members, self.card = members, members[0].card
        self.classes, self.outputs = self.card.classes, output_names(self.card)
        for member in members[1:]:
            if _answers_of(member.card) != _answers_of(self.card):
                raise Da3dError(
                    f"{members[0].path} tells {some_of(_answers_of(self.card), 12)}, but "
                    f"{member.path} tells {some_of(_answers_of(member.card), 12)}. "
                    "Average only models with the same outputs."
                )
        self._columns = [
            [output_names(member.card).index(name) for name in self.outputs] for member in members
        ]

    def predict(self, scans: Scans, **options: Any) -> list[Prediction]:
        """One prediction for each scan of a file, folder, zip or array, or of a list of these.

        The options are `stream`'s. Raises `Da3dError` if a scan cannot be read.
        """
        results = list(self.stream(scans, **options))
        refuse_unreadable([result for result in results if isinstance(result, Unreadable)])
        return [result for result in results if isinstance(result, Prediction)]

    def stream(
        self,
        scans: Scans,
        *,
        up: str | None = None,
        by_plant: bool = False,
        plant_pattern: str | None = None,
        doubt_below: float = DOUBT_BELOW,
        notify: Notify = warn,
    ) -> Iterator[Prediction | Unreadable]:
        """Yields each result when it is ready, unreadable scans too, holding only a few clouds."""
        if not 0 <= doubt_below <= 1:
            raise Da3dError(f"The doubt threshold is a probability from 0 to 1, not {doubt_below}.")
        ups = {turned(member.card.preparation, up).up or "z" for member in self.members}
        if len(ups) > 1:
            raise Da3dError(
                f"The models expect different up axes ({some_of(sorted(ups))}). "
                "Give that of these scans with --up."
            )
        found = find_scans(scans, notify)
        if pooling := by_plant or bool(plant_pattern):
            found = with_plants(found, self.classes, plant_pattern)
            found.sort(key=lambda scan: str(scan.plant))
            plants = counted(len({scan.plant for scan in found}), "plant")
            notify(
                f"Pooling {counted(len(found), 'scan')} as {plants}. "
                "If that is wrong, give --plant-pattern or a manifest.csv."
            )
        answers = self._answers(found, ups.pop())
        return (
            answer
            if isinstance(answer, Unreadable)
            else self._prediction(scan.name, answer, doubt_below, scan.plant if pooling else None)
            for scan, answer in (_pooled(answers) if pooling else answers)
        )

    def shares(self, clouds: Sequence[np.ndarray]) -> np.ndarray:
        """The probabilities of clouds that are already prepared."""
        return self._mean_shares([[cloud] * len(self.members) for cloud in clouds])

    def _answers(self, scans: Sequence[Scan], up: str) -> Iterator[_Answer]:
        def clouds_of(scan: Scan) -> list[np.ndarray]:
            points = scan.read()
            wanted = [turned(member.card.preparation, scan.up or up) for member in self.members]
            prepared = {each: prepare(points, each) for each in set(wanted)}
            return [prepared[each] for each in wanted]

        results = read_each(scans, clouds_of)
        while batch := list(islice(results, SCANS_PER_PASS)):
            readable = [clouds for _, clouds in batch if not isinstance(clouds, Unreadable)]
            rows = iter(self._mean_shares(readable) if readable else ())
            for scan, clouds in batch:
                yield scan, clouds if isinstance(clouds, Unreadable) else next(rows)

    def _mean_shares(self, scans: Sequence[Sequence[np.ndarray]]) -> np.ndarray:
        shares = []
        for at, member in enumerate(self.members):
            drawn = np.stack([evaluation_draw(clouds[at], member.card.points) for clouds in scans])
            logits = member.logits(drawn.astype(np.float32, copy=False))
            if not np.isfinite(logits).all():
                raise Da3dError(f"{member.path} is damaged: its outputs are not finite.")
            shares.append(probabilities(logits)[:, self._columns[at]])
        return np.mean(shares, axis=0)

    def _prediction(
        self, file: str, shares: np.ndarray, doubt_below: float, plant: str | None
    ) -> Prediction:
        label = (*self.classes, UNKNOWN)[int(labels_from(shares, self.card))]
        named = dict(zip(self.outputs, shares.tolist(), strict=True))
        confidence = float(shares.max())
        return Prediction(file, label, named, confidence, confidence < doubt_below, plant)


def _answers_of(card: ModelCard) -> list[str]:
    by_entropy = card.setting == "open" and card.outputs == len(card.classes)
    return sorted(output_names(card)) + [f"{UNKNOWN} by entropy"] * by_entropy


def _pooled(answers: Iterable[_Answer]) -> Iterator[_Answer]:
    for _, group in groupby(answers, lambda answer: answer[0].plant):
        members = list(group)
        rows = [answer for _, answer in members if not isinstance(answer, Unreadable)]
        mean = np.sum(rows, axis=0) / max(len(rows), 1)
        for scan, answer in members:
            yield scan, answer if isinstance(answer, Unreadable) else mean
