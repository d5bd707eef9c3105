"""One seed of benchmarks/designed_shifts.py, for the methods whose gain is wide enough for that."""

import pytest

from benchmarks.designed_shifts import DESIGNED_FOR, score
from da3d_plugins.methods import METHODS

WIDE_GAINS = ["dann", "deep_coral", "mmd", "adabn", "mcc", "self_training", "shot", "osbp"]


def test_every_method_has_a_shift_but_those_that_are_meant_for_plants_or_organs():
    references = {"source_only", "source_bn", "target_supervised"}
    without = set(METHODS) - references - set(DESIGNED_FOR)
    assert without == {"plant_adapt", "mean_teacher", "cosmix"}


@pytest.mark.parametrize("name", WIDE_GAINS)
def test_a_method_beats_the_baselines_on_its_shift(name):
    shift = DESIGNED_FOR[name]
    baseline = max(score(plain, shift, 0) for plain in ("source_only", "source_bn"))
    assert score(name, shift, 0) > baseline + 0.02
