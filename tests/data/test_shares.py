from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from da3d_bench.data.clouds import UNLABELLED
from da3d_bench.data.options import DataOptions
from da3d_bench.data.shares import scans_kept, spelt_shares
from da3d_bench.data.splits import split, with_shares
from da3d_bench.errors import Da3dError
from tests.data.scans import class_folders
from tests.data.test_splits import task


def counts(data, scans):
    return np.bincount(data.target.labels[scans], minlength=len(data.classes)).tolist()


@pytest.mark.parametrize(
    ("typed", "spelt"),
    [
        (" Even", "even"),
        ("95.0 : 5", "95:5"),
        ("Tomato=2.5, maize=97.5", "maize=97.5,tomato=2.5"),
        ("c=33,b=33,a=33", "a=33,b=33,c=33"),
    ],
)
def test_shares_have_one_spelling(typed, spelt):
    assert spelt_shares(typed) == spelt


@pytest.mark.parametrize(
    "typed",
    ["", "100", "80:30", "110:-10", "nan:5", "50:25:25", "a=50,A=50", "a=50,50", "=100", "a=x"],
)
def test_bad_shares_are_refused(typed):
    with pytest.raises(Da3dError, match="add up to 100"):
        spelt_shares(typed)


@pytest.mark.parametrize(
    ("available", "shares", "kept"),
    [
        ((38, 40), (95, 5), [38, 2]),
        ((100, 2), (80, 20), [8, 2]),
        ((12, 12, 12), (95, 2.5, 2.5), [12, 1, 1]),
        ((7, 30), (50, 50), [7, 7]),
    ],
)
def test_as_many_scans_are_kept_as_the_shares_allow(available, shares, kept):
    assert [*scans_kept(dict(enumerate(available)), dict(enumerate(shares))).values()] == kept


@given(
    st.lists(st.integers(3, 12), min_size=2, max_size=4),
    st.sampled_from(["even", "80:20", "95:5", "100:0"]),
    st.integers(0, 100),
)
def test_thinning_only_takes_whole_plants_and_a_part_of_one_from_each_split(sizes, shares, seed):
    data = task(sizes, sizes)
    whole, thin = split(data, seed), split(with_shares(data, shares), seed)
    assert thin.fold == whole.fold
    assert thin.source_train.tolist() == whole.source_train.tolist()
    for name in ("target_train", "target_test"):
        kept, every = getattr(thin, name), getattr(whole, name)
        assert set(kept) <= set(every)
        assert np.count_nonzero(counts(data, kept)) == (1 if shares == "100:0" else len(sizes))
        assert any(np.equal(counts(data, kept), counts(data, every)))
        scans = Counter(data.target.plants[at] for at in kept)
        in_part = Counter(plant[0] for plant, count in scans.items() if count < 3)
        assert max(in_part.values(), default=0) <= 1


@pytest.mark.parametrize("classes", [2, 3, 4])
def test_every_fold_meets_every_large_class(classes):
    data = with_shares(task([6] * classes, [6] * classes), "80:20")
    met = []
    for made in (split(data, seed) for seed in range(3 * classes)):
        large = np.argmax(counts(data, made.target_train))
        assert np.argmax(counts(data, made.target_test)) == large
        met.append((made.fold, large))
    assert len(set(met)) == 3 * classes
    assert len({large for _, large in met[:classes]}) == classes


def test_named_shares_hold_for_every_seed_and_without_a_holdout():
    data = with_shares(task([3] * 3, [12] * 3), "a=25,c=75")
    assert [counts(data, split(data, seed).target_test) for seed in range(4)] == [[4, 0, 12]] * 4
    assert counts(data, split(data, 0, holdout=False).target_train) == [12, 0, 36]


def test_only_the_targets_own_classes_take_turns():
    data = with_shares(task([3] * 3, [3, 0, 3]), "100:0")
    assert [counts(data, split(data, s).target_test) for s in (0, 1)] == [[3, 0, 0], [0, 0, 3]]


@pytest.mark.parametrize(
    ("target", "shares", "message"),
    [
        ([6, 2], "80:20", "too few plants of b"),
        ([6, 0], "80:20", "has one class"),
        ([6, 0], "a=50,b=50", "target class 'b'"),
    ],
)
def test_shares_that_the_target_cannot_hold_are_refused(target, shares, message):
    with pytest.raises(Da3dError, match=message):
        with_shares(task([3, 3], target), shares)


def test_unlabelled_targets_and_segmentation_are_refused():
    data = task([3, 3], [3, 3])
    blind = replace(data.target, labels=np.full(18, UNLABELLED))
    with pytest.raises(Da3dError, match="has no labels"):
        with_shares(replace(data, target=blind), "even")
    with pytest.raises(Da3dError, match="Only a classification task"):
        DataOptions(task="organs_simulated@even").load()
    with pytest.raises(Da3dError, match="names its class shares already"):
        DataOptions(task="simulated@even", target_shares="95:5").load()


def test_own_scans_are_thinned_and_keep_their_clouds_and_setting(tmp_path):
    places = {side: tmp_path / side for side in ("source", "target")}
    for folder in places.values():
        class_folders(folder)
    whole = DataOptions(**places).load()
    thin = DataOptions(**places, target_shares="100.0:0").load()
    assert (thin.name, thin.thinned_from) == ("source-to-target@100:0", whole.name)
    assert (thin.setting, thin.target.fingerprint) == ("closed", whole.target.fingerprint)
    assert thin.arguments == (*whole.arguments, "--target-shares", "100.0:0")
