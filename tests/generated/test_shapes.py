import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.random import default_rng
from scipy.integrate import quad
from scipy.spatial import KDTree

from da3d_plugins.datasets.generated.ground import Ground
from da3d_plugins.datasets.generated.maize import maize
from da3d_plugins.datasets.generated.organs import Organ, Outline
from da3d_plugins.datasets.generated.surface import Surface
from da3d_plugins.datasets.generated.tobacco import tobacco
from da3d_plugins.datasets.generated.tomato import tomato

ORIGIN = np.zeros(3)
species = st.sampled_from([maize, tobacco, tomato])
seeds = st.integers(0, 2**32)
days = st.integers(1, 40)


def points_of(*organs):
    return Surface(organs).sample(20_000, default_rng(0))[0]


def outlined(organs, outline):
    return [organ for organ in organs if organ.outline == outline]


def test_a_straight_stalk_is_a_truncated_cone():
    stalk = Organ(Outline.STALK, ORIGIN, 100, 10, azimuth=1, elevation=np.pi / 2)
    x, y, z = points_of(stalk).T
    assert np.hypot(x, y) == pytest.approx(5 - 0.015 * z)
    assert Surface([stalk]).area == pytest.approx(np.pi * (5 + 3.5) * 100)
    assert np.mean(z < 50) == pytest.approx((5 + 4.25) / (2 * (5 + 3.5)), abs=0.01)


def test_a_drooping_midline_ends_where_its_integral_does():
    blade = Organ(Outline.STRAP, ORIGIN, 100, 10, azimuth=0, elevation=1.2, droop=2)
    x, z = (quad(lambda t, f=f: 100 * f(1.2 - 2 * t**1.5), 0, 1)[0] for f in (np.cos, np.sin))
    assert blade.point(1) == pytest.approx([x, 0, z], abs=0.1)


def test_a_blade_folds_up_about_its_midrib():
    _, y, z = points_of(Organ(Outline.STRAP, ORIGIN, 100, 10, 0, 0, fold=np.pi / 4)).T
    assert z == pytest.approx(np.abs(y))
    assert np.hypot(y, z).max() == pytest.approx(5, abs=0.05)


def test_a_blade_twists_evenly_along_its_length():
    x, y, z = points_of(Organ(Outline.LANCE, ORIGIN, 100, 10, 0, 0, twist=1)).T
    assert np.arctan(z / y) == pytest.approx(x / 100)


def test_organs_get_points_by_their_area():
    small = Organ(Outline.LOBED, ORIGIN, 10, 5, 0, 0)
    large = Organ(Outline.LOBED, ORIGIN, 20, 10, np.pi, 0)
    assert np.mean(points_of(small, large)[:, 0] > 0) == pytest.approx(1 / 5, abs=0.01)


@given(species, days, seeds)
def test_every_organ_grows_out_of_an_earlier_one(grow, day, seed):
    organs = grow(day, default_rng(seed))
    assert organs[0].base == pytest.approx(ORIGIN)
    midlines = np.array([[organ.point(t) for t in np.linspace(0, 1, 21)] for organ in organs])
    step = max(organ.length for organ in outlined(organs, Outline.STALK)) / 20
    for index, organ in enumerate(organs[1:], 1):
        assert KDTree(midlines[:index].reshape(-1, 3)).query(organ.base)[0] <= step / 2 + 1e-9


@given(species, days, st.integers(1, 10), seeds)
def test_an_individual_keeps_its_organs_and_grows(grow, day, wait, seed):
    young, old = grow(day, default_rng(seed)), grow(day + wait, default_rng(seed))
    assert Surface(old).area > Surface(young).area
    for before, after in zip(young, old[: len(young)], strict=True):
        assert after.outline == before.outline
        assert after.length >= before.length > 0


def test_maize_blades_stand_in_two_ranks():
    plants = [outlined(maize(30, default_rng(seed)), Outline.STRAP) for seed in range(10)]
    turns = np.diff([[blade.azimuth for blade in blades[:8]] for blades in plants])
    assert np.cos(turns).mean() < -0.8


def test_tomato_has_two_cotyledons_and_later_leaflets():
    seedling, adult = (tomato(day, default_rng(0)) for day in (1, 30))
    assert len(outlined(seedling, Outline.LANCE)) == len(outlined(adult, Outline.LANCE)) == 2
    assert not outlined(seedling, Outline.LOBED)
    assert len(outlined(adult, Outline.LOBED)) > 25


def test_soil_is_an_even_disc_and_a_pot_hangs_below_it():
    x, y, z = Ground(60, centre=5 + 0j).sample(20_000, default_rng(0)).T
    assert np.mean(np.hypot(x - 5, y) < 30) == pytest.approx(1 / 4, abs=0.01)
    assert np.abs(z).max() < 8
    x, y, z = Ground(60, pot_height=100).sample(20_000, default_rng(0)).T
    assert z.min() == pytest.approx(-90, abs=0.1)
    assert np.hypot(x, y)[z < -10].min() == pytest.approx(48, abs=0.1)
