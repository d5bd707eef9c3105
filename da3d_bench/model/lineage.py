"""What a model has seen and what was done to it. Every model inherits its parents'."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
from msgspec import Struct, structs

from da3d_bench.data.clouds import CloudSet, evenly
from da3d_bench.data.duplicates import duplicate_pairs
from da3d_bench.wording import folded

MOST_PLANTS = 2000
"""Of one run's labelled plants, so many are remembered."""


class SpentLabels(Struct, frozen=True):
    """Labels that served one purpose, and so cannot serve the other."""

    plants: tuple[str, ...] = ()
    signatures: tuple[tuple[float, ...], ...] = ()
    """Of labelled scans, which recognise them under another name or format."""

    @classmethod
    def of(cls, plants: Iterable[str], signatures: np.ndarray) -> "SpentLabels":
        return cls(tuple(sorted(set(plants))), tuple(map(tuple, signatures.round(2).tolist())))

    def __add__(self, other: "SpentLabels") -> "SpentLabels":
        signatures = tuple(dict.fromkeys([*self.signatures, *other.signatures]))
        return SpentLabels(tuple(sorted({*self.plants, *other.plants})), signatures)

    def named(self, plants: Iterable[str]) -> set[str]:
        """`maize/plant1` may be `plant1` of a flat folder, but is not `tomato/plant1`."""
        whole = {_words(plant) for plant in self.plants}
        endings = {words[start:] for words in whole for start in range(len(words))}
        return {
            plant
            for plant in plants
            if (words := _words(plant)) in endings
            or any(words[start:] in whole for start in range(len(words)))
        }

    def recognised(self, plants: Sequence[str], signatures: Collection[np.ndarray]) -> set[str]:
        """The plants, of scans with these signatures, that have a spent scan."""
        if not (len(signatures) and self.signatures):
            return set()
        width = len(next(iter(signatures)))
        known = [row for row in self.signatures if len(row) == width]
        pairs = duplicate_pairs(np.array([*signatures, *known]))
        return {plants[first] for first, second in pairs if first < len(plants) <= second}


class Alteration(Struct, frozen=True):
    """A method that changed the network's layers, and is needed to build them again."""

    method: str
    options: dict[str, Any]


class Lineage(Struct, frozen=True):
    steps: tuple[str, ...] = ()
    """What was done to the run's model since, such as `adapt tent`."""
    altered_by: tuple[Alteration, ...] = ()
    source: SpentLabels = SpentLabels()
    """The source's labels: each plant as `dataset:plant`, and one scan of each."""
    trained_on: SpentLabels = SpentLabels()
    """Target labels that it was trained on."""
    estimated_on: SpentLabels = SpentLabels()

    def with_labels(self, clouds: CloudSet, scans: np.ndarray, of_target: bool) -> "Lineage":
        """After a run on the labels of these scans."""
        firsts = scans[np.unique([clouds.plants[scan] for scan in scans], return_index=True)[1]]
        firsts = firsts[evenly(len(firsts), MOST_PLANTS)]
        plants = [clouds.plants[scan] for scan in firsts]
        signatures = clouds.signatures[firsts] if len(clouds.signatures) else clouds.signatures
        if of_target:
            spent = self.trained_on + SpentLabels.of(plants, signatures)
            return structs.replace(self, trained_on=spent)
        named = (f"{clouds.dataset}:{plant}" for plant in plants)
        return structs.replace(self, source=self.source + SpentLabels.of(named, signatures))

    def labelled_among(self, clouds: CloudSet) -> set[str]:
        """The plants of these clouds whose labels the model was trained on."""
        plants, as_source = set(clouds.plants), set(self.source.plants)
        return (
            self.trained_on.named(plants)
            | {plant for plant in plants if f"{clouds.dataset}:{plant}" in as_source}
            | (self.source + self.trained_on).recognised(clouds.plants, clouds.signatures)
        )


def _words(plant: str) -> tuple[str, ...]:
    return tuple(folded(plant).replace("_", "/").split("/"))
