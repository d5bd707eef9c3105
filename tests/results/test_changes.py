import numpy as np
import pytest

from da3d_bench.results.changes import Labelling, Unadapted

SPECIES, ORGANS = ("maize", "tomato"), ("ground", "stem", "leaf")


def labelling(counts, sureness):
    labels, classes = np.arange(len(counts)).repeat(counts), len(counts)
    doubt = (1 - sureness) / (classes - 1)
    return Labelling(labels, np.where(np.eye(classes, dtype=bool), sureness, doubt)[labels])


def change(before, after, plants=None, names=SPECIES, sureness=0.85, features=None):
    """The rows lie along an arc, so a method that cuts it anywhere keeps neighbours together."""
    rows = np.arange(sum(before))
    angles = rows / len(rows) * 3
    features = np.column_stack([np.cos(angles), np.sin(angles)]) if features is None else features
    plants = rows if plants is None else plants
    old = Unadapted(labelling(before, sureness), features, rows, plants, names, names is ORGANS)
    return old.change_to(labelling(after, 0.98))


def test_the_evidence_by_hand():
    # The last of six scans changes, so all five others are its neighbours. They are all maize.
    found = change((6, 0), (5, 1), plants=np.arange(6) // 2)
    # Tomato leads by ±0.7 in both models, once the new one is no surer than the old.
    own, other = (-0.7 + 2 * 0.7) / 3, -0.7
    lead = 0.6 * (own + 2 * other) / 3 + 0.4 * (own + 5 * other) / 6
    assert found.evidence == pytest.approx(lead / 6)
    assert (found.changed, found.after, found.disputed) == (1, {"maize": 5, "tomato": 1}, ["5"])


@pytest.mark.parametrize("sureness", [0.7, 0.85, 0.99])
@pytest.mark.parametrize("plants", [None, np.arange(40) % 8])
def test_splitting_the_large_class_is_worse_and_keeping_it_is_no_collapse(sureness, plants):
    assert change((38, 2), (23, 17), plants, sureness=sureness).outlook == "worse"
    assert change((40, 0), (20, 20), plants, sureness=sureness).outlook == "worse"
    for counts in ((38, 2), (40, 0)):
        assert change(counts, counts, plants, sureness=sureness).outlook == "same"


def test_finding_a_second_class_in_whole_plants_is_better():
    assert change((40, 0), (20, 20), np.arange(40) // 5).outlook == "better"


def test_a_lost_class_is_a_collapse_only_if_its_scans_were_a_group_of_their_own():
    found = change((20, 20), (40, 0))
    assert (found.outlook, found.lost) == ("collapsed", ["tomato"])
    scattered = np.random.default_rng(0).normal(size=(40, 8))
    assert change((30, 10), (40, 0), features=scattered).outlook == "better"


@pytest.mark.parametrize(
    ("before", "after", "lost"),
    [
        ((0, 10, 90), (0, 4, 96), []),
        ((2, 10, 88), (0, 12, 88), []),
        ((30, 10, 60), (30, 0, 70), ["stem"]),
        ((0, 0, 100), (0, 0, 100), ["stem"]),
    ],
)
def test_a_segmenter_may_lose_stray_ground_but_no_organ(before, after, lost):
    assert change(before, after, names=ORGANS).lost == lost


def test_unknown_is_a_label_even_without_an_output_for_it():
    rows, shares = np.arange(4), np.full((4, 2), 0.5)
    old = Unadapted(
        Labelling(rows * 0, shares), np.eye(4), rows, rows, (*SPECIES, "unknown"), False
    )
    found = old.change_to(Labelling(np.array([0, 0, 0, 2]), shares))
    assert (found.after["unknown"], found.outlook) == (1, "worse")
