"""A saved model, or the average of several, that predicts on files and arrays."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np

from da3d_bench.data.folders import Scans
from da3d_bench.data.preparation import Prepared, prepare_scan
from da3d_bench.data.reading import Unreadable, read_each, refuse_unreadable
from da3d_bench.deploy.measured_scans import Output, SegmentedScan
from da3d_bench.deploy.new_scans import NewScans, Notices
from da3d_bench.deploy.point_labels import numbered_organs
from da3d_bench.errors import Da3dError
from da3d_bench.model.card import ModelCard
from da3d_bench.model.decisions import UNKNOWN, is_unfamiliar
from da3d_bench.model.runtimes import Runtime, Verdicts, open_runtime
from da3d_bench.plugin.dataset import Notify, Scan, log_warning
from da3d_bench.plugin.task import Preparation
from da3d_bench.wording import some_of

DOUBT_BELOW = 0.8
"""Chosen on the development tasks, by benchmarks/deploy_quality.py."""
SCANS_PER_PASS = 16

_Answer = tuple[Scan, Verdicts | Unreadable]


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
    unfamiliar: bool | None = None
    """Whether this scan is unlike all that the model learnt from. `None` if it cannot tell."""


def load_model(
    path: str | os.PathLike[str], *more: str | os.PathLike[str], device: str | None = None
) -> "Model":
    """Load a run's folder, a `.safetensors` or an `.onnx` file. Several are averaged."""
    return Model([open_runtime(Path(each).expanduser(), device) for each in (path, *more)])


class Model:
    """Made by `load_model`. Its `card` is the first member's."""

    def __init__(self, members: Sequence[Runtime]) -> None:
        self.members, self.card = members, members[0].card
        self.classes, self.outputs = self.card.classes, self.card.output_names
        self.organs = numbered_organs(self.classes) if self.card.segments else ()
        for member in members[1:]:
            if member.card.segments != self.card.segments:
                raise Da3dError(
                    f"{members[0].path} is for {self.card.objective}, but {member.path} is for "
                    f"{member.card.objective}. Average only models with the same outputs."
                )
            if _answers_of(member.card) != _answers_of(self.card):
                raise Da3dError(
                    f"{members[0].path} tells {some_of(_answers_of(self.card), 12)}, but "
                    f"{member.path} tells {some_of(_answers_of(member.card), 12)}. "
                    "Average only models with the same outputs."
                )
        self._columns = [
            [member.card.output_names.index(name) for name in self.outputs] for member in members
        ]

    def predict(self, scans: Scans, **options: Any) -> list[Any]:
        """A `Prediction` for each scan, or from a segmenter a `SegmentedScan`.

        The scans are a file, folder, zip or array, or a list of these. The options are `stream`'s.
        Raises `Da3dError` if a scan cannot be read.
        """
        results = list(self.stream(scans, **options))
        refuse_unreadable([each for each in results if isinstance(each, Unreadable)], len(results))
        return [result for result in results if not isinstance(result, Unreadable)]

    def stream(
        self,
        scans: Scans,
        *,
        by_plant: bool = False,
        doubt_below: float = DOUBT_BELOW,
        every_point: bool = True,
        out: str | os.PathLike[str] | None = None,
        force: bool = False,
        unit: str | None = None,
        scale: float = 1.0,
        notify: Notify = log_warning,
        **data: Any,
    ) -> Iterator[Prediction | SegmentedScan | Unreadable]:
        """Yields each result when it is ready, unreadable scans too, holding only a few clouds.

        `data` takes the `DataOptions`, such as `up` and `plant_pattern`. A segmenter labels
        `every_point` unless told not to, and writes the labelled scans into the folder `out`. Its
        lengths are multiplied by `scale`, and `unit` names the unit that they are then in.
        """
        output = Output(every_point, out, force, unit, scale)
        if self.card.segments and (by_plant or doubt_below != DOUBT_BELOW):
            raise Da3dError(
                "This model labels each point with an organ, so a scan has no one answer to pool "
                "or to doubt. Omit --by-plant and --doubt-below."
            )
        if not self.card.segments and (out is not None or unit or scale != 1):
            raise Da3dError(
                "--out, --unit and --scale are for a model that labels each point, and this one "
                "gives a whole scan one label. To save its answers, use --csv > FILE."
            )
        if not 0 <= doubt_below <= 1:
            raise Da3dError(f"The doubt threshold is a probability from 0 to 1, not {doubt_below}.")
        new = NewScans.of(self.card, data, notify)
        wanted = [replace(new, card=member.card).preparation for member in self.members]
        if len(ups := {preparation.up or "z" for preparation in wanted}) > 1:
            raise Da3dError(
                f"The models expect different up axes ({some_of(sorted(ups))}). "
                "Give that of these scans with --up."
            )
        if self.card.segments:
            from da3d_bench.deploy.segmenting import segment

            files = [member.path for member in self.members]
            return segment(scans, new, wanted, self._point_classes, files, output)
        if blind := [str(member.path) for member in self.members if not member.card.familiar]:
            notify(
                f"{some_of(blind)} cannot tell which scans are unfamiliar, so none is marked. That "
                "needs a model that this version trained or adapted on more than one plant."
            )
        pooling = by_plant or bool(new.options.plant_pattern)
        found = new.find(scans)
        if pooling:
            found = sorted(new.with_plants(found), key=lambda scan: str(scan.plant))
        answers = self._answers(found, wanted, new)
        return (
            rows
            if isinstance(rows, Unreadable)
            else self._prediction(scan.name, rows, doubt_below, scan.plant if pooling else None)
            for scan, rows in (_pooled(answers) if pooling else answers)
        )

    def _answers(
        self, scans: Sequence[Scan], wanted: list[Preparation], new: NewScans
    ) -> Iterator[_Answer]:
        def prepared(scan: Scan) -> list[Prepared]:
            points, up = scan.read(), scan.up or wanted[0].up
            each = {p: prepare_scan(points, replace(p, up=up)) for p in set(wanted)}
            return [each[preparation] for preparation in wanted]

        notices = Notices(scans, wanted[0], new.options, new.notify)
        results = read_each(scans, prepared)
        while batch := list(islice(results, SCANS_PER_PASS)):
            readable = [(scan, own) for scan, own in batch if not isinstance(own, Unreadable)]
            for scan, (first, *_) in readable:
                notices.add(scan, first)
            means = self._mean_verdicts([own for _, own in readable]) if readable else ()
            rows = map(Verdicts._make, zip(*means, strict=True))
            for scan, own in batch:
                yield scan, own if isinstance(own, Unreadable) else next(rows)
        notices.give()

    def _mean_verdicts(self, scans: Sequence[Sequence[Prepared]]) -> Verdicts:
        """A row for each scan, or from a segmenter for each prepared point."""
        verdicts = []
        for at, member in enumerate(self.members):
            given = member.verdicts([own[at].cloud for own in scans])
            verdicts.append(given._replace(shares=given.shares[:, self._columns[at]]))
        return _mean(verdicts)

    def _point_classes(self, prepared: Prepared) -> np.ndarray:
        return self.card.decide(self._mean_verdicts([[prepared] * len(self.members)]).shares)

    def _prediction(
        self, file: str, verdicts: Verdicts, doubt_below: float, plant: str | None
    ) -> Prediction:
        shares, from_known, from_familiar = verdicts
        label = self.card.answers[int(self.card.decide(shares, from_known))]
        named = dict(zip(self.outputs, shares.tolist(), strict=True))
        confidence = float(shares.max())
        doubtful, unfamiliar = confidence < doubt_below, is_unfamiliar(float(from_familiar))
        return Prediction(file, label, named, confidence, doubtful, plant, unfamiliar)


def _answers_of(card: ModelCard) -> list[str]:
    rule = f"{UNKNOWN} by {'distance' if card.known else 'entropy'}"
    return sorted(card.output_names) + [rule] * (card.answers != card.output_names)


def _mean(verdicts: Sequence[Verdicts]) -> Verdicts:
    return Verdicts._make(np.mean(column, axis=0) for column in zip(*verdicts, strict=True))


def _pooled(answers: Iterable[_Answer]) -> Iterator[_Answer]:
    """A scan keeps its own familiarity, so that a stray one among a plant's is still marked."""
    for _, group in groupby(answers, lambda answer: answer[0].plant):
        members = list(group)
        rows = [answer for _, answer in members if not isinstance(answer, Unreadable)]
        mean = _mean(rows) if rows else None
        for scan, answer in members:
            if mean and isinstance(answer, Verdicts):
                yield scan, mean._replace(from_familiar=answer.from_familiar)
            else:
                yield scan, answer
