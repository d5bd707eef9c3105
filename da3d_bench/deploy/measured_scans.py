"""From each scan's labelled points to its traits and files, with or without a model."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from da3d_bench.data.preparation import Prepared, turn_up, up_axis
from da3d_bench.data.reading import Unreadable, read_each
from da3d_bench.deploy.new_scans import Notices
from da3d_bench.errors import Da3dError
from da3d_bench.phenotype.traits import Traits
from da3d_bench.plugin.dataset import Scan


@dataclass(frozen=True, kw_only=True)
class SegmentedScan(Traits):
    file: str
    unit: str | None = None
    plant: str | None = None
    day: float | None = None
    shares: dict[str, float]
    """The share of the prepared points that each of a model's organs was given."""
    out: str | None = None
    """The PLY file that was written."""
    labels: np.ndarray | None = field(default=None, compare=False, repr=False)
    """For every point of the scan, in its order, a position in `Model.organs`, or −1 for none."""
    leaf_numbers: np.ndarray | None = field(default=None, compare=False, repr=False)
    """For every point, the `number` of its leaf, or 0 off the leaves."""


@dataclass(frozen=True)
class Output:
    every_point: bool
    out: str | os.PathLike[str] | None
    force: bool
    unit: str | None
    scale: float

    def __post_init__(self) -> None:
        if not 0 < self.scale < math.inf:
            raise Da3dError(f"--scale multiplies lengths, so it is above 0, and not {self.scale}.")


@dataclass(frozen=True)
class Segmentation:
    points: np.ndarray
    organs: np.ndarray
    leaves: np.ndarray
    prepared: Prepared
    shares: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Labeller:
    label: Callable[[Scan], Segmentation]
    organs: Sequence[str]
    identity: bytes
    """Whatever, beside a scan's points, decides its labels."""


def measured(
    scans: Sequence[Scan],
    below: Sequence[str],
    labeller: Labeller,
    notices: Notices,
    output: Output,
) -> Iterator[SegmentedScan | Unreadable]:
    """Each scan states its `up`. `below` are the scans' paths below their folders."""
    from da3d_bench.deploy.labelled_files import LabelledFiles
    from da3d_bench.deploy.trait_files import TraitFiles
    from da3d_bench.phenotype.plant import plant_traits

    clouds = summaries = None
    if output.out is not None:
        out = Path(output.out).expanduser()
        clouds = LabelledFiles(out, scans, below, labeller.identity, output.force)
        summaries = TraitFiles(out, scans, below, labeller.organs, output.force)

    def measure(scan: Scan) -> tuple[SegmentedScan, Prepared]:
        own, up = labeller.label(scan), up_axis(scan.up or "z")
        upright = own.points if up == "z" else turn_up(own.points, up)
        traits = plant_traits(upright, own.organs, own.leaves, output.scale)
        if summaries:
            summaries.draw(scan, upright, own.organs, own.leaves)
        day, path = scan.meta.get("day"), None
        if clouds:
            path = clouds.write(scan, own.points, own.organs, own.leaves, labeller.organs)
        return SegmentedScan(
            **vars(traits),
            file=scan.name,
            unit=output.unit,
            plant=scan.plant,
            day=day if isinstance(day, int | float) else None,
            shares=own.shares,
            out=path,
            labels=own.organs if output.every_point else None,
            leaf_numbers=own.leaves if output.every_point else None,
        ), own.prepared

    def results() -> Iterator[SegmentedScan | Unreadable]:
        for scan, answer in read_each(scans, measure):
            if isinstance(answer, Unreadable):
                yield answer
                continue
            result, prepared = answer
            notices.add(scan, prepared)
            if summaries:
                summaries.add(result)
            yield result
        notices.give()
        if summaries:
            summaries.write()

    return results()
