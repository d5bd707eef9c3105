"""Traits against shapes whose sizes are known in closed form, and against generated plants."""

import math
from dataclasses import astuple

import numpy as np
import pytest

from da3d_bench.phenotype.plant import plant_traits
from da3d_plugins.datasets.generated.ground import Ground
from da3d_plugins.datasets.generated.organs import Outline
from da3d_plugins.datasets.generated.surface import Surface
from da3d_plugins.datasets.generated.trials import SPECIES

LENGTH, WIDTH, STEM = 100, 20, 60


def stem(count, random):
    turn = random.uniform(0, 2 * np.pi, count)
    return np.c_[2 * np.cos(turn), 2 * np.sin(turn), random.uniform(0, STEM, count)]


def blade(count, random, droop=2.0, fold=0.0, curl=0.0, width=WIDTH, lift=0.0):
    """An ellipse that leaves the stem's top at 60°, along an arc that turns by `droop`."""
    spot = np.sqrt(random.random(count)) * np.exp(2j * np.pi * random.random(count))
    along, across = (spot.real + 1) / 2 * LENGTH, spot.imag * width / 2
    section = across * np.cos(fold) + 1j * np.abs(across) * np.sin(fold)
    if curl:
        section = (np.exp(1j * curl * across / width) - 1) * width / curl / 1j
    start = np.exp(1j * np.pi / 3)
    heading = start * np.exp(-1j * droop * along / LENGTH)
    side = (heading - start) * 1j * LENGTH / droop + 1j * heading * (section.imag + lift)
    return np.c_[2 + side.real, section.real, STEM + side.imag]


def labelled(stalk, *blades):
    leaves = np.repeat(np.arange(1 + len(blades)), [len(stalk), *map(len, blades)])
    return np.vstack([stalk, *blades]), np.minimum(leaves, 1) + 1, leaves


def figures(traits):
    return [*astuple(traits)[:5], *np.ravel([astuple(leaf) for leaf in traits.leaves])]


@pytest.mark.parametrize("count", [500, 50_000])
@pytest.mark.parametrize(
    "shape",
    [{}, {"droop": 3.5}, {"droop": 0.01, "fold": 0.7}, {"droop": 0.01, "curl": 2.5}],
    ids=str,
)
def test_a_blade_is_measured_along_its_surface(count, shape):
    random = np.random.default_rng(0)
    traits = plant_traits(*labelled(stem(count, random), blade(count, random, **shape)))
    (leaf,), droop = traits.leaves, shape.get("droop", 2)
    assert leaf.area == traits.leaf_area == pytest.approx(np.pi / 4 * LENGTH * WIDTH, rel=0.06)
    assert leaf.length == pytest.approx(LENGTH, rel=0.03)
    assert leaf.width == pytest.approx(WIDTH, rel=0.08)
    assert leaf.inclination == pytest.approx(60 - math.degrees(droop / 4), abs=3)
    assert leaf.attachment_height == pytest.approx(STEM, abs=2.5)
    assert traits.stem_length == pytest.approx(STEM, rel=0.02)


def test_height_and_width_reach_the_blades_arch_and_tip():
    random = np.random.default_rng(0)
    traits = plant_traits(*labelled(stem(2000, random), blade(2000, random)))
    radius = LENGTH / 2
    assert traits.height == pytest.approx(STEM + radius * (1 - math.cos(np.pi / 3)), rel=0.005)
    reach = radius * (math.sin(np.pi / 3) + math.sin(2 - np.pi / 3))
    assert traits.width == pytest.approx(4 + reach, rel=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_a_round_leaf_is_as_long_as_its_diameter(seed):
    random = np.random.default_rng(seed)
    disc = blade(5000, random, droop=0.5, width=LENGTH)
    (leaf,) = plant_traits(*labelled(stem(500, random), disc)).leaves
    assert (leaf.length, leaf.width) == pytest.approx((LENGTH, LENGTH), rel=0.06)
    assert leaf.area == pytest.approx(np.pi / 4 * LENGTH**2, rel=0.05)


@pytest.mark.parametrize("kind", ["two-sided", "noisy", "dense base", "dense edge", "far speck"])
def test_how_a_blade_was_scanned_does_not_change_its_size(kind):
    random = np.random.default_rng(0)
    points, more = blade(2000, random), blade(60_000, random)
    points = {
        "two-sided": np.vstack([points, blade(2000, random, lift=2)]),
        "noisy": more + random.normal(0, 0.8, more.shape),
        "dense base": np.vstack([points, more[more[:, 0] < 40]]),
        "dense edge": np.vstack([points, more[:8000][more[:8000, 1] > 0]]),
        "far speck": np.vstack([points, random.normal(200, 1, (20, 3))]),
    }[kind]
    traits = plant_traits(*labelled(stem(500, random), points))
    assert traits.leaf_area == pytest.approx(np.pi / 4 * LENGTH * WIDTH, rel=0.08)
    assert traits.leaves[0].length == pytest.approx(LENGTH, rel=0.04)
    assert traits.height == pytest.approx(STEM + 25, rel=0.035)


def test_the_gap_between_two_leaves_that_share_a_number_is_not_area():
    random = np.random.default_rng(0)
    one, turn = blade(4000, random, droop=0.01), np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]])
    traits = plant_traits(*labelled(stem(500, random), np.vstack([one, one @ turn])))
    assert traits.leaf_area == pytest.approx(2 * np.pi / 4 * LENGTH * WIDTH, rel=0.35)


def test_order_offset_turn_and_unit_change_nothing():
    random = np.random.default_rng(0)
    points, leaves = Surface(SPECIES["maize"](10, random)).sample(30_000, random)
    organs, order = np.minimum(leaves, 1) + 1, random.permutation(len(points))
    cos, sin = math.cos(1), math.sin(1)
    moved = points @ [[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]] / 1000 + (500, 4000, 100)
    assert figures(plant_traits(moved[order], organs[order], leaves[order], 1000)) == pytest.approx(
        figures(plant_traits(points, organs, leaves)), rel=1e-4
    )


@pytest.mark.parametrize("count", [2000, 200_000])
@pytest.mark.parametrize("species", SPECIES)
def test_generated_plants(species, count):
    random = np.random.default_rng(1)
    organs = SPECIES[species](9, random)
    surface, blades = Surface(organs), [o for o in organs if o.outline != Outline.STALK]
    points, leaves = surface.sample(count, random)
    traits = plant_traits(points, np.minimum(leaves, 1) + 1, leaves)
    assert traits.height == pytest.approx(surface.sample(50_000, random)[0][:, 2].max(), rel=0.02)
    assert traits.leaf_area == pytest.approx(Surface(blades).area, rel=0.1)
    sizes = [(Surface([each]).area, each.length) for each in blades]
    errors = [
        np.divide((leaf.area, leaf.length), sizes[leaf.number - 1]) - 1
        for leaf in traits.leaves
        if sizes[leaf.number - 1][0] > 0.01 * surface.area
    ]
    assert (np.abs(errors).mean(axis=0) < (0.1, 0.05)).all()


def test_height_starts_at_the_soil_and_not_at_the_pots_foot_or_the_table():
    random = np.random.default_rng(0)
    points, organs, leaves = labelled(stem(900, random), blade(900, random))
    table = random.uniform(-250, 250, (9000, 3)) * (1, 1, 0) - (0, 0, 45)
    ground = np.vstack([Ground(40, 0j, 50).sample(900, random), table[np.hypot(*table.T[:2]) > 35]])
    seen, none = points[:, 2] > 10, np.zeros(len(ground), int)
    traits = plant_traits(
        np.vstack([points[seen], ground]), np.r_[organs[seen], none], np.r_[leaves[seen], none]
    )
    assert (traits.height, traits.stem_length) == pytest.approx((STEM + 25, STEM), abs=1.5)


def test_a_patch_of_a_leaf_that_was_taken_for_ground_is_not_the_base():
    random = np.random.default_rng(0)
    points, organs, leaves = labelled(stem(900, random), blade(900, random))
    organs[-30:] = leaves[-30:] = 0
    assert plant_traits(points, organs, leaves).height == pytest.approx(STEM + 25, rel=0.01)


def test_what_cannot_be_measured_is_empty_and_explained():
    random = np.random.default_rng(0)
    stalk, leaf = stem(500, random), blade(500, random)
    bare = plant_traits(*labelled(stalk))
    assert (bare.leaf_count, bare.leaf_area, bare.note) == (None, None, "No leaf was found.")
    assert bare.height == pytest.approx(STEM, rel=0.02)
    loose = plant_traits(*labelled(stalk[:0], leaf))
    assert (loose.height, loose.stem_length, loose.leaves[0].attachment_height) == (None,) * 3
    assert loose.note == "No stem was found." and loose.leaf_count == 1
    few = plant_traits(*labelled(stalk, leaf, leaf[:3]))
    assert astuple(few.leaves[1]) == (2, *[None] * 5) and "1 of the leaves" in few.note
    for organ in (-1, 0):
        nothing = plant_traits(stalk, np.full(500, organ), np.zeros(500, int))
        assert figures(nothing) == [None] * 5 and nothing.note == "No plant was found."


@pytest.mark.filterwarnings("error")
def test_no_shape_gives_an_error_or_a_figure_that_is_not_finite():
    random = np.random.default_rng(0)
    for _ in range(120):
        parts = [
            np.round(random.random((count, 3)) * random.choice([0, 1, 9], 3), random.choice([0, 9]))
            for count in random.choice([1, 8, 9, 15, 40], 3)
        ]
        found = [value for value in figures(plant_traits(*labelled(*parts))) if value is not None]
        assert np.isfinite(found).all()
