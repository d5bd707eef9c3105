import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs
from scipy.stats import t

from da3d_bench.results.leaderboard.averages import Tasks
from da3d_bench.results.leaderboard.board import build_board
from da3d_bench.results.leaderboard.paper import Layout, paper_tables
from tests.results.factory import INFO, as_runs, seeds_of

# Each fold's three plants of a class gain 0, 20 and 40 points, so all runs score alike.
UNEVEN = [0.5 + 0.2 * (plant // 6) for plant in range(18)]


def study(task, right, baseline=0.5, seeds=6, **changes):
    changes |= {"task": task, "seeds": seeds}
    return seeds_of("source_only", baseline, **changes) + seeds_of("dann", right, **changes)


def on_other_plants(records):
    return [
        structs.replace(r, splits={"target_test": [f"new {p}" for p in r.splits["target_test"]]})
        for r in records
    ]


def rankings_of(records):
    return build_board(as_runs(records)).rankings


def average_gain(records):
    rankings = rankings_of(records)
    ours, theirs = (
        [row for ranking in rankings for row in ranking.rows if row.group.method == method]
        for method in ("dann", "source_only")
    )
    (found,) = Tasks(rankings, [ours, theirs]).differences([(ours[0].group, theirs[0].group)])
    return found


def tables_of(records, **layout):
    return paper_tables(build_board(as_runs(records)), Layout(**layout))


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 10), min_size=18, max_size=18), st.integers(2, 9))
def test_repeating_a_task_on_the_same_plants_adds_no_certainty(tenths, copies):
    right = np.array(tenths) / 10
    (ranking,) = rankings_of(study("garden", right))
    alone = next(row for row in ranking.rows if row.group.method == "dann").gains["source_only"]
    found = average_gain([record for n in range(copies) for record in study(f"copy{n}", right)])
    assert (found.mean, found.margin) == pytest.approx((alone.mean, alone.margin))


def test_tasks_on_other_plants_give_the_error_of_a_stratified_mean():
    found = average_gain(study("garden", UNEVEN) + on_other_plants(study("field", UNEVEN)))
    # Four strata of nine plants. Six runs allow seven degrees of freedom.
    error = np.std([0, 0.2, 0.4] * 3, ddof=1) / np.sqrt(9 * 4)
    assert (found.mean, found.margin) == pytest.approx((0.2, t.ppf(0.975, 7) * error))
    assert found.unanimous == 2.0 ** (1 - 36)


def test_only_the_rounds_that_all_tasks_have_count():
    later = [record for record in study("garden", 1.0) if record.seed >= 3]
    short = study("garden", UNEVEN, seeds=3) + study("field", 0.6, seeds=3)
    found, expected = average_gain(short + later), average_gain(short)
    assert found.by_run == pytest.approx([0.15] * 3)
    assert found.margin == pytest.approx(expected.margin)


def test_the_table_gives_gain_verdict_gap_and_the_distance_from_the_best():
    records = study("garden", 0.9) + study("field", 0.7)
    for task in ("garden", "field"):
        records += seeds_of("mmd", 0.6, 6, task=task, uses_plant_ids=True)
        records += seeds_of("target_supervised", 1.0, 6, task=task)
    _, gains = tables_of(records + seeds_of("one_task", 1.0))
    # Plants that all agree leave the floor: t(16) × 0.5 / 18 is 5.9 points.
    assert gains.rows == [
        ["dann", "80.0", "+30.0 ±6", "helps", "60%", ""],
        ["mmd (uses plant ids)", "60.0", "+10.0 ±6", "helps", "20%", "-20.0 ±6"],
        ["source_only", "50.0", "", "baseline", "", "-30.0 ±6"],
        ["target_supervised", "100.0", "+50.0 ±6", "reference", "", ""],
    ]
    assert gains.sections == {0: "pointnet"}


def test_tasks_of_the_same_datasets_and_setting_get_an_average_of_their_own():
    noisy = structs.replace(INFO, label_noise=0.3)
    records = study("garden", 0.9) + study("field", 0.7) + study("noisy", 0.2, task_info=noisy)
    family, family_gains, everything, gains = tables_of(records)
    assert family.header[3:] == ["field", "garden", "average"]
    assert "field, garden" in family_gains.title
    assert len(everything.header) == len(family.header) + 1
    assert (family_gains.rows[0][2], gains.rows[0][2]) == ("+30.0 ±6", "+10.0 ±6")


@pytest.mark.parametrize("layout", [{"metric": "macro_f1"}, {"split": "target_train"}])
def test_no_gains_stand_beside_scores_that_they_are_not_of(layout):
    assert len(tables_of(study("garden", 0.9) + study("field", 0.7), **layout)) == 1
