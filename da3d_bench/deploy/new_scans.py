"""The scans that a user brings to a saved model, through the same path as a run's target."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from da3d_bench.data.clouds import Clouds, CloudSet, evenly
from da3d_bench.data.folders import Scans, find_scans
from da3d_bench.data.options import DataOptions
from da3d_bench.data.own_scans import Grouping
from da3d_bench.data.preparation import Prepared, for_segmenter
from da3d_bench.data.reading import PreparationNotes
from da3d_bench.data.upright import VOTERS, up_notice
from da3d_bench.errors import Da3dError
from da3d_bench.model.card import ModelCard
from da3d_bench.plugin.dataset import Notify, Progress, Scan, no_progress
from da3d_bench.plugin.task import Preparation

_NAME = "the given scans"


@dataclass(frozen=True)
class NewScans:
    card: ModelCard
    options: DataOptions
    notify: Notify
    progress: Progress

    @classmethod
    def of(
        cls,
        card: ModelCard,
        data: Mapping[str, Any],
        notify: Notify,
        progress: Progress = no_progress,
    ) -> "NewScans":
        return cls(card, DataOptions(**data), notify, progress)

    @classmethod
    def for_classifier(cls, command: str, card: ModelCard, *arguments: Any) -> "NewScans":
        """As `of`, for a command that needs one label for each scan."""
        if card.segments:
            raise Da3dError(
                f"`{command}` works on models that give a whole scan one label, and this one "
                "labels each point. A segmenter can be used with predict, adapt and export."
            )
        return cls.of(card, *arguments)

    @property
    def preparation(self) -> Preparation:
        given = self.options.preparation("target", self.card.preparation)
        return for_segmenter(given, self.card.classes) if self.card.segments else given

    def find(self, given: Scans, relative: bool = False) -> list[Scan]:
        """The scans, without labels. Only a manifest gives them plants."""
        scans = find_scans(given, self.notify, relative=relative)
        if len(scans) == 1 and relative:
            scans[0].read()  # Raises the cause if the folder could not be listed.
        return [replace(scan, label=None) if scan.label else scan for scan in scans]

    def with_plants(self, scans: list[Scan], ask: bool = True) -> list[Scan]:
        """Unless told not to `ask`, names with several readings are an error."""
        if not scans:
            return scans
        classes = () if self.card.segments else self.card.classes
        grouping = Grouping(scans, classes, self.options.plant_pattern, _NAME)
        if grouping.misfit or (ask and grouping.question):
            raise Da3dError(grouping.misfit or grouping.question)
        for note in grouping.notes if ask else ():
            self.notify(note)
        return grouping.scans

    def clouds(self, scans: Sequence[Scan], by_content: bool = True) -> CloudSet:
        from da3d_bench.data.domains import prepare_clouds

        if not scans:
            raise Da3dError("No scans were given. Name a file, a folder or a zip.")
        distinct = list({scan.name: scan for scan in scans}.values())
        names = self.card.answers
        clouds = prepare_clouds(
            _NAME, distinct, self.preparation, names, self.progress, by_content=by_content
        )
        for note in clouds.notes:
            self.notify(note)
        _doubt_up_axis(clouds, clouds.preparation.up, self.options, self.notify)
        return clouds


class Notices:
    """Gathers what the user should hear about scans that are prepared one by one."""

    def __init__(
        self, scans: Sequence[Scan], preparation: Preparation, options: DataOptions, notify: Notify
    ) -> None:
        self._options, self._notify, self._notes = options, notify, PreparationNotes(preparation)
        self._voting = {scans[at].name for at in evenly(len(scans), VOTERS) if not scans[at].up}
        self._voters: list[np.ndarray] = []

    def add(self, scan: Scan, prepared: Prepared) -> None:
        self._notes.add(scan.name, prepared)
        self._voters += [prepared.cloud] * (scan.name in self._voting)

    def give(self) -> None:
        for note in self._notes:
            self._notify(note)
        _doubt_up_axis(self._voters, self._notes.preparation.up, self._options, self._notify)


def _doubt_up_axis(clouds: Clouds, up: str | None, options: DataOptions, notify: Notify) -> None:
    if not options.given_up() and (notice := up_notice(clouds, up, "--up")):
        notify(notice)
