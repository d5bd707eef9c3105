import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import da3d_plugins
from da3d_bench.errors import Da3dError
from da3d_plugins.datasets.generated import (
    SimulatedClean,
    SimulatedCluttered,
    SimulatedOlder,
    SimulatedSource,
    SimulatedTarget,
    SimulatedYounger,
    trials,
)

TRIALS = [SimulatedSource, SimulatedTarget, SimulatedClean]


def listed(trial, label=None, **options):
    return [scan for scan in trial(**options).scans(Path("absent")) if label in (None, scan.label)]


def shows_soil(scan):
    points = scan.read()
    at_ground_level = points[np.abs(points[:, 2]) < 5]
    wide = at_ground_level[np.hypot(*at_ground_level[:, :2].T) > 15]
    sectors = np.floor(np.arctan2(wide[:, 1], wide[:, 0]) / (np.pi / 4))
    return len(set(sectors)) == 8


@pytest.mark.parametrize(("trial", "maize"), [*zip(TRIALS, (0.73, 0.37, 0.5), strict=True)])
def test_class_priors(trial, maize):
    assert len(listed(trial, "maize")) / len(listed(trial)) == pytest.approx(maize, abs=0.005)


@pytest.mark.parametrize(
    ("trial", "label", "share"),
    [
        (SimulatedSource, "maize", pytest.approx(0.95, abs=0.045)),
        (SimulatedSource, "tomato", 0),
        (SimulatedTarget, None, 1),
        (SimulatedClean, None, 0),
    ],
)
def test_who_stands_in_soil(trial, label, share):
    assert np.mean([shows_soil(scan) for scan in listed(trial, label)]) == share


@pytest.mark.parametrize("label", ["maize", "tomato"])
def test_source_plants_are_older_and_taller(label):
    source, target = listed(SimulatedSource, label), listed(SimulatedTarget, label)
    for measure in (lambda scan: scan.meta["day"], lambda scan: scan.read()[:, 2].max()):
        assert np.median([*map(measure, source)]) > 1.7 * np.median([*map(measure, target)])
    assert len({scan.plant for scan in target}) >= 7


def test_trials_share_no_name_plant_or_identity():
    scans = [scan for trial in TRIALS for scan in listed(trial)]
    assert len({scan.name for scan in scans}) == len({scan.identity for scan in scans}) == 831
    assert len({scan.plant for scan in scans}) == 2 * (12 + 9 + 80)


def test_the_trials_of_three_species_are_even_and_share_no_plant():
    older, younger = listed(SimulatedOlder), listed(SimulatedYounger)
    for scans in (older, younger):
        assert Counter(scan.label for scan in scans) == {"maize": 36, "tobacco": 36, "tomato": 36}
    assert len({scan.plant for scan in older + younger}) == 72


def test_clutter_takes_30_to_80_percent_of_the_same_plants_scans():
    ground = SimulatedCluttered().organs.index("ground")
    for bare, scan in zip(listed(SimulatedYounger), listed(SimulatedCluttered), strict=True):
        assert (scan.plant, scan.meta) == (bare.plant, bare.meta)
        assert 0.3 < np.mean(scan.read_labelled().organs == ground) < 0.8


def test_listing_grows_nothing(monkeypatch):
    monkeypatch.setitem(trials.SPECIES, "maize", lambda *_: 1 / 0)
    scans = listed(SimulatedSource)
    with pytest.raises(ZeroDivisionError):
        scans[0].read()


@pytest.mark.parametrize("change", [{}, {"plants": 3}, {"seed": 1}, {"points": 100}])
def test_identity_changes_exactly_when_the_points_do(change):
    before, after = listed(SimulatedTarget)[0], listed(SimulatedTarget, **change)[0]
    unchanged = change.keys() <= {"plants"}
    assert np.array_equal(before.read(), after.read()) == unchanged
    assert (before.identity == after.identity) == unchanged


def test_the_digest_in_the_cache_key_follows_the_generators_code(tmp_path):
    copy = shutil.copytree(Path(da3d_plugins.__file__).parent, tmp_path / "da3d_plugins")
    program = (
        "from da3d_bench.code_digest import code_digest\n"
        "from da3d_plugins.datasets.generated import SimulatedClean\n"
        "print(code_digest(SimulatedClean))"
    )
    before = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path)
    organs = copy / "datasets/generated/organs.py"
    organs.write_bytes(organs.read_bytes().replace(b"along**1.5", b"along**1.25"))
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path) != before


@pytest.mark.parametrize("trial", TRIALS)
def test_labels_fit_the_points(trial):
    organs, found = np.array(trial().organs), set()
    for scan in listed(trial, plants=2, scans_per_plant=3):
        labelled = scan.read_labelled()
        names, heights = organs[labelled.organs], labelled.points[:, 2]
        assert np.array_equal(labelled.points, scan.read())
        assert np.array_equal(labelled.leaves > 0, names == "leaf")
        assert ("ground" in names) == shows_soil(scan)
        assert (heights[names == "ground"] < 25).all()
        assert heights[names == "stem"].mean() < heights[names == "leaf"].mean()
        found |= set(names)
    assert found == set(organs)


def test_a_tomato_seedlings_leaves_are_its_cotyledons_without_their_stalks():
    scan = next(scan for scan in listed(SimulatedClean, "tomato") if scan.meta["day"] == 1)
    labelled = scan.read_labelled()
    assert set(labelled.leaves) == {0, 1, 2}
    first, second = (labelled.points[labelled.leaves == leaf] for leaf in (1, 2))
    assert np.linalg.norm(first[:, None] - second, axis=2).min() > 5


@pytest.mark.parametrize("trial", TRIALS)
@pytest.mark.parametrize("points", [64, 20_000])
def test_the_smallest_trial_has_both_species(trial, points):
    scans = listed(trial, plants=1, scans_per_plant=1, points=points)
    assert [scan.label for scan in scans] == ["maize", "tomato"]
    for cloud in (scan.read() for scan in scans):
        assert points / 2 < len(cloud) <= points
        assert np.isfinite(cloud).all()


def test_no_plants_is_refused():
    with pytest.raises(Da3dError, match="plants"):
        SimulatedSource(plants=0)
