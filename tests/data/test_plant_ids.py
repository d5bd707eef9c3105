import itertools
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from da3d_bench.data.plant_ids import ids_by_pattern
from da3d_bench.data.plant_names import is_visit, readings


def partition(ids):
    numbers = {}
    return [numbers.setdefault(id, len(numbers)) for id in ids]


def checked_readings(paths):
    found = readings(paths)
    for reading in found:
        by_pattern = [id.lower() for id in ids_by_pattern(paths, reading.pattern)]
        assert partition(by_pattern) == partition(reading.plants), reading.pattern
    assert 1 <= len({tuple(partition(r.plants)) for r in found}) == len(found) <= 3
    return found


def paths_and_truth(plants):
    """`|` parts the plants, and a comma parts the scans of one."""
    scans = [
        (name.strip(), number)
        for number, names in enumerate(plants.split("|"))
        for name in names.split(",")
    ]
    paths = [name if name.endswith((".xyz", ".gz")) else f"{name}.ply" for name, _ in scans]
    return paths, [number for _, number in scans]


PLAIN = [
    "7_plant1_D02, 8_Plant01_D04 | 9_plant2_D02",
    "pot_01_side, pot_01_top | pot_02_side",
    "A1_0504, A1_0511 | B2_0504",
    "M01_0313_a, M01_0314 | M02_0313",
    "M01_0313, M01_0314 | M02_0313 | T01_0305_a, T01_0307_a | T02_0305_a",
    "Maize01/M01_0313_a, Maize01/M01_0314 | Maize02/M02_0313_a | Tomato01/T01_0305_a, "
    "Tomato01/T01_0306",
    "M01_0313, M01_0314",
    "M1_0313, M01_0314 | M2_0313",
    "A_2024-05-01, A_20240502 | B_2024-05-01",
    "north_day1, north_day12, north_2024-05-01 | south_day1 | far_north_day1",
    "x/1, x/2 | y/1",
    "day1/x, day2/x | day1/y",
    "x_view1, x_view2 | y_view1",
    "north_view1, north_scan2 | south_view1",
    "north_side, north_top | south_side",
    "1_maize_plant1_D01, 2_maize_plant1_D02 | 3_tomato_plant1_D01",
    "1_tomato1_control1_plant1_D06, 2_tomato1_control1_plant1_D07 | 3_tomato1_control2_plant1_D06"
    " | 4_tomato1_heat_plant1_D06 | 5_tomato2_heat_plant1_D06 | 6_maize_heat_plant1_D06",
    "clean_maize01_day25, clean_maize01_day7 | clean_maize02_day8 | clean_tomato01_day10",
    "row1_plant7 | row2_plant7 | row1_plant8",
    "plot1/plant1 | plot2/plant1 | plot1/plant2",
    "plant_A1 | plant_A2 | plant_B1",
    "plant1 | plant2 | plant12",
    "plant1, plant1.xyz, plant1.ply.gz, plant1 - Copy (2), Plant 1 (2) | plant2",
    "plant1/a, plant1/b, plant1/IMG_2041 | plant2/a",
    "0504/M01, 0511/M01 | 0504/M02",
    "04-05-2024/M01, 11-05-2024/M01 | 04-05-2024/M02",
    "240504/M01, 240511/M01 | 240504/M02",
    "session1/M01, session2/M01 | session1/M02",
    "D04/M01, D08/M01 | D04/M02",
    "May4_001, May11_001 | May4_002",
    "B73_rep1_14dap, B73_rep1_21dap | B73_rep2_14dap | Mo17_rep1_14dap",
    "tray1_A1_week1, tray1_A1_week2 | tray1_D1_week1 | tray2_A1_week1",
    "Gerste_Pflanze 1_Tag 3, Gerste_Pflanze 1_Tag 5 | Rübe_Pflanze 1_Tag 3",
    "玉米1_20240501, 玉米1_20240508 | 玉米2_20240501",
    "M01_2024-05-01T10-07-00, M01_2024-05-02T10-09-00 | M02_2024-05-01T10-12-00",
    "1105_day3, 1105_day5 | 1207_day3",
    "p1d3, p1d5 | p2d3",
    "+N_plant1_day1, +N_plant1_day2 | -N_plant1_day1",
    "İncir_day1, İncir_day2 | Arpa_day1",
    "A_20240501, A_20240502 | B_20240501 | maize_1 | maize_2 | bean_1",
    "WT_1_24h, WT_1_48h | WT_2_24h | ko_1_24h",
    "M01_Monday, M01_Friday | M02_Monday",
    "day1/B73_1, day2/B73_1 | day1/B73_2, day2/B73_2 | day1/Mo17_1, day2/Mo17_1",
    "M01/2024-05-01/cloud, M01/2024-05-02/cloud | M02/2024-05-01/cloud",
]
WITHOUT_IDS = [
    "001 | 002 | 003",
    "a | b",
    "C1 | D1 | D2",
    "scan_17 | scan_18",
    "IMG_1011 | IMG_1012",
    "rig1_001 | rig1_002 | rig1_003",
    "maize_scan1 | maize_scan2 | maize_scan3",
    "maize_1 | maize_2 | tomato_1 | tomato_2",
    "maize (1) | maize (2)",
    "3fa85f64 | 9b1deb4d | 00d1e2f3 | 12345678 | 3fa85f64-5717-4562-b3fc-2c963f66afa6",
    "Scan_2024-05-01_10-07-00 | Scan_2024-05-01_10-09-00 | Scan_2024-05-02_10-07-00",
    "20240501100700 | 20240501100900",
    "lab_20240501_100700 | lab_20240501_100900",
    "Scaniverse 2024-05-01 100700 | Scaniverse 2024-05-02 100700 | Scaniverse 2024-05-02 110700",
    "day1 | day2",
    "_ | -",
]
DOUBTFUL = [
    "B73_1 | B73_2 | Mo17_1 | Mo17_2",
    "M01_1, M01_2 | M02_1, M02_2",
    "V2/M01, V3/M01 | V2/M02, V3/M02",
    "T1_001, T2_001 | T1_002, T2_002",
    "D4_001, D8_001 | D4_002, D8_002",
    "T1_plant1 | T2_plant1 | T1_plant2",
    "1-17, 2-17 | 1-18, 2-18 | 6-2_10-3",
    "plant1_control | plant1_drought | plant2_control",
    "plant1_maize | plant1_B73 | plant2_maize | plant2_B73",
    "tray1_plant17_day1, tray2_plant17_day8 | tray1_plant18_day1",
    "M01_1_day1, M01_2_day1, M01_1_day2 | M02_1_day1",
    "scan_20240501_001 | scan_20240501_002 | scan_20240502_001",
    "S1_plant1_0504, S2_plant1_0511 | S1_plant2_0504",
    "plant1_day3_control | plant1_day3_heat_2",
    "1_plant1 | 2_plant1 | 1_plant2",
    "vorher/M01, nachher/M01 | vorher/M02",
    "raw_plant1, clean_plant1 | raw_plant2",
    "S1_M01_0504, S2_M01_0511 | S1_M02_0504, S2_M02_0511",
    "001_M01_0313, 002_M01_0314 | 003_M02_0313",
    "day1/scan_001 | day1/scan_002 | day2/scan_001",
    "maize_20240501_100700 | maize_20240501_100900 | bean_20240501_101100",
    "|".join(f"{kind}/{number}" for kind in ("control", "drought") for number in range(9)),
]


@pytest.mark.parametrize("plants", PLAIN + WITHOUT_IDS)
def test_plain_names_have_one_reading(plants):
    paths, truth = paths_and_truth(plants)
    found = [(partition(r.plants), r.identified) for r in checked_readings(paths)]
    assert found == [(truth, plants in PLAIN)]


@pytest.mark.parametrize("plants", DOUBTFUL)
def test_doubtful_names_have_several_readings(plants):
    paths, truth = paths_and_truth(plants)
    found = [partition(reading.plants) for reading in checked_readings(paths)]
    assert len(found) > 1
    assert truth in found


@pytest.mark.parametrize(
    ("path", "id"),
    [
        ("Plant01_day4.ply", "plant1"),
        ("22_maize_control_plant3_D03.txt", "maize_control_plant3"),
        ("M01_0313_a.txt", "m01"),
        ("clean_maize01_day25.npy", "clean_maize01"),
        ("row1/plant_7.ply", "row1_plant7"),
        ("a.npy", "a"),
    ],
)
def test_a_lone_scan_has_a_short_id(path, id):
    assert [reading.plants for reading in readings([path])] == [[id]]


def test_visits_are_told_from_classes():
    visits = ["2024-05-01", "04.05.2024", "0504", "240504", "Day 4", "D04", "session1", "May4"]
    classes = ["maize", "B73", "V2", "1", "1234", "maize_day4", "mayweed", "scans", ""]
    assert [name for name in visits + classes if is_visit(name)] == visits


GROUPS = [
    [""],
    ["maize", "tomato", "sugar_beet"],
    ["B73", "Mo17", "W22"],
    ["row1", "row2", "row3"],
    ["Tray A", "Tray B", "Tray C"],
]
PLANTS = ["plant{}", "Pot {:02}", "M{:02}", "{:03}", "rep{}"]
VISITS = ["day{}", "D{:02}", "05{:02}", "2024-05-{:02}", "2405{:02}", "{}dap", "T{}", "May{}"]


@st.composite
def designs(draw):
    """Plants in groups, scanned at some visits, of which all but the first two may be missed."""
    groups = draw(st.sampled_from(GROUPS))[: draw(st.integers(2, 3))]
    plant, visit = draw(st.sampled_from(PLANTS)), draw(st.sampled_from(VISITS))
    days = draw(st.sampled_from([[4], [4, 11], [3, 4, 5, 18]]))
    views = draw(st.sampled_from([[""], [""], ["side", "top"], ["view1", "view2"]]))
    layout = draw(st.sampled_from(["{g}_{p}_{v}", "{v}/{g}_{p}", "{g}/{p}/{v}", "{v}_{g}_{p}"]))
    chance = random.Random(draw(st.integers(0, 99)))
    plants = range(1, draw(st.integers(2, 6)) + 1)
    truth = {}
    for group, number, day, view in itertools.product(groups, plants, days, views):
        if day in days[:2] or chance.random() < 0.7:
            stem = layout.format(g=group, p=plant.format(number), v=visit.format(day))
            stem = f"{stem}_{view}".replace("__", "_").replace("/_", "/").strip("_/")
            truth[stem + chance.choice([".ply", ".xyz"])] = group, number
    return truth


@settings(max_examples=300, derandomize=True, deadline=None)
@given(designs(), st.integers(0, 99).map(random.Random))
def test_the_truth_is_a_reading_in_any_order_and_letter_case(truth, chance):
    paths = list(truth)
    found = checked_readings(paths)
    assert partition(truth.values()) in [partition(reading.plants) for reading in found]
    order = chance.sample(range(len(paths)), len(paths))
    retyped = [chance.choice([str.upper, str.lower])(paths[index]) for index in order]
    assert [reading.plants for reading in checked_readings(retyped)] == [
        [reading.plants[index] for index in order] for reading in found
    ]
