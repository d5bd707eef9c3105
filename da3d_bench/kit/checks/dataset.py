"""What every dataset must do. Only a few of its scans are read."""

from collections import Counter, defaultdict
from functools import cached_property
from pathlib import PurePosixPath, PureWindowsPath

import numpy as np

from da3d_bench import files
from da3d_bench.data.clouds import evenly
from da3d_bench.data.preparation import UP_AXES
from da3d_bench.kit.checks.probes import some
from da3d_bench.kit.checks.suite import ConfigurableSuite, Fault, NotApplicable, check
from da3d_bench.plugin.dataset import Dataset, Scan

SCANS_READ = 3


class DatasetSuite(ConfigurableSuite):
    kind = "dataset"

    @check(
        "Yield a `Scan` for each, with a name of its own that is no absolute path, and raise "
        "`MissingDataError` when the files are absent.",
        essential=True,
    )
    def listing(self) -> None:
        """It lists scans with unique names, and states a valid up axis."""
        if not self._scans or not all(isinstance(scan, Scan) for scan in self._scans):
            raise Fault("`scans` gave nothing, or something other than scans.")
        names = Counter(scan.name for scan in self._scans)
        if repeated := [name for name, count in names.items() if count > 1]:
            raise Fault(f"More than one scan is called {some(repeated)}.")
        for flavour in (PurePosixPath, PureWindowsPath):
            if absolute := [name for name in names if flavour(name).is_absolute()]:
                raise Fault(f"Records would hold this machine's paths: {some(absolute)}.")
        axes = {str(scan.up or self.plugin.up).lower() for scan in self._scans}
        if unknown := {axis.removeprefix("+") for axis in axes} - UP_AXES.keys():
            raise Fault(f"{some(unknown)} is no axis.", f"Set `up` to one of {', '.join(UP_AXES)}.")

    @check("Give `label` and `plant` as text, and make plant ids unique across the classes.")
    def labels(self) -> None:
        """All scans have a class name or none has, and each plant has one class."""
        classes = defaultdict(set)
        for scan in self._scans:
            if not isinstance(scan.label, str | None) or not isinstance(scan.plant, str | None):
                raise Fault(f"`{scan.name}` has label {scan.label!r} and plant {scan.plant!r}.")
            classes[scan.plant].add(scan.label)
        if mixed := [plant for plant, labels in classes.items() if plant and len(labels) > 1]:
            raise Fault(f"The plant {some(mixed)} has scans of several classes.")
        unlabelled = [scan.name for scan in self._scans if scan.label is None]
        if 0 < len(unlabelled) < len(self._scans):
            advice = "Label every scan, or leave those out."
            raise Fault(f"Some scans have a label, but not {some(unlabelled)}.", advice)

    @check("Return an N × 3 array from `read`; `da3d_bench.read_cloud` does.", essential=True)
    def shapes(self) -> None:
        """The first, a middle and the last scan read as N × 3 points."""
        for name, points in self._points.items():
            if points.ndim != 2 or points.shape[1] != 3:
                raise Fault(f"`{name}` has the shape {points.shape}.")
            finite = points[np.isfinite(points).all(axis=1)]
            if not (finite != finite[:1]).any():
                raise Fault(f"`{name}` has under two distinct finite points.", "Leave it out.")

    @check("Bind the loop's variable, as `functools.partial(read, path)` does and a lambda not.")
    def distinct(self) -> None:
        """Different scans give different points."""
        read = list(self._points.values())
        if len(read) > 1 and _same(read[0], read[-1]):
            raise Fault(f"The first and the last scan, of {len(self._scans)}, are the same points.")

    @check("Sort the files, and seed any random numbers for each scan inside its `read`.")
    def repeatable(self) -> None:
        """Listing and reading again gives the same scans."""
        first, again = self._scans, self._list()
        if [(s.name, s.label, s.plant) for s in first] != [
            (s.name, s.label, s.plant) for s in again
        ]:
            raise Fault("A second listing differs from the first.")
        # Backwards, since scans are read in any order.
        for scan in reversed(_sample(again)):
            if not _same(self._points[scan.name], np.asarray(scan.read(), np.float64)):
                raise Fault(f"`{scan.name}` gave other points when it was read again.")

    @check(
        "Name the labels in `organs`. Return `LabelledPoints` from `read_labelled`, with the "
        "points of `read` and, for each, a position in `organs` or −1."
    )
    def point_labels(self) -> None:
        """Labelled scans give the points of `read`, each with one of the dataset's organs or −1."""
        labelled = [scan for scan in self._scans if scan.read_labelled]
        if not labelled:
            raise NotApplicable("No scan has `read_labelled`, so it cannot teach segmentation.")
        names = self.plugin(**self.request.options).organs
        if isinstance(names, str) or not names or len(set(names)) < len(names):
            raise Fault(f"Its `organs` are {names!r}, and not a list of different names.")
        for scan in _sample(labelled):
            assert scan.read_labelled
            given = scan.read_labelled()
            if not _same(np.asarray(given.points), np.asarray(scan.read())):
                raise Fault(f"`{scan.name}` has other points in `read_labelled` than in `read`.")
            for field, values in (("organs", given.organs), ("leaves", given.leaves)):
                if values is not None and np.shape(values) != (len(given.points),):
                    raise Fault(
                        f"`{scan.name}` has {len(given.points):,} points, but its `{field}` have "
                        f"the shape {np.shape(values)}."
                    )
            if unknown := np.setdiff1d(given.organs, range(-1, len(names))).tolist():
                raise Fault(
                    f"`{scan.name}` has the label {some(unknown)}, with {len(names)} organs."
                )

    @check('Set `citation`, and `licence`, if only to "private".')
    def credit(self) -> None:
        """It states its licence or whom to cite."""
        if self.plugin.licence in ("", Dataset.licence) and not self.plugin.citation:
            raise Fault("It states neither a licence nor a citation, which reports show.")

    def _list(self) -> list[Scan]:
        dataset = self.plugin(**self.request.options)
        return list(dataset.scans(files.data_dir(self.request.data_dir)))

    @cached_property
    def _scans(self) -> list[Scan]:
        return self._list()

    @cached_property
    def _points(self) -> dict[str, np.ndarray]:
        return {scan.name: np.asarray(scan.read(), np.float64) for scan in _sample(self._scans)}


def _sample(scans: list[Scan]) -> list[Scan]:
    return [scans[index] for index in evenly(len(scans), SCANS_READ)]


def _same(first: np.ndarray, second: np.ndarray) -> bool:
    return np.array_equal(first, second, equal_nan=True)
