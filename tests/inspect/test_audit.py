import json
from dataclasses import replace

import numpy as np
import pytest

from da3d_bench.data.preparation import UP_AXES, turn_up
from da3d_bench.data.separability import cross_validated
from da3d_bench.data.subject import load_subject
from da3d_bench.data.upright import check_up, likely_up
from tests.data.test_own_labels import labelled
from tests.readers.scans import EXPECTED

PLANT = ("--plant-pattern", r"plant\d+")


def audited(cli, *arguments):
    return json.loads(cli("data", "audit", *arguments, "--json").stdout)


def test_counts_priors_and_probes(cli, write_plants, tmp_path):
    write_plants("a/tall", 6, height=6, seed=1)
    write_plants("a/short", 3, seed=2)
    write_plants("b/tall", 3, height=6, seed=3)
    write_plants("b/short", 6, seed=4)
    report = audited(cli, "--source", tmp_path / "a", "--target", tmp_path / "b", *PLANT)
    short, tall = report["domains"][0]["classes"]
    assert (short["label"], short["scans"], short["prior"]) == ("short", 6, pytest.approx(1 / 3))
    assert (list(tall["plants"].values()), tall["median_points"]) == ([2] * 6, 600)
    assert tall["up"] == {"checked": 12, "upright": 12, "likely_up": None}
    scores = {probe["what"]: probe["proportions"] for probe in report["separability"]}
    assert scores.pop("source from target") < 0.8
    assert list(scores.values()) == [1, 1, 1]
    assert any(
        "33% of the source and 67% of the target" in line or "67% of the source and 33%" in line
        for line in report["warnings"]
    )
    assert not any(pair["exact"] for pair in report["duplicates"])


def test_copies_within_and_across_domains(cli, write_plants, tmp_path):
    points = np.load(write_plants("a/tall", 3, height=3, seed=1) / "plant0_day0.npy")
    np.savetxt(write_plants("a/short", 3, seed=2) / "plant7.txt", points[::-1] * 1000)
    np.savetxt(write_plants("b", 3, height=2, seed=3) / "plant8.xyz", points + 5e6)
    np.save(tmp_path / "b/plant9.npy", np.vstack([points, points[::2] + 0.001]))
    pair = ("--source", tmp_path / "a", "--target", tmp_path / "b", *PLANT)
    found = {
        (copy["first"]["name"], copy["second"]["name"]): copy["exact"]
        for copy in audited(cli, *pair)["duplicates"]
    }
    assert found["short/plant7.txt", "tall/plant0_day0.npy"] is True
    assert found["tall/plant0_day0.npy", "plant8.xyz"] is True
    assert found["tall/plant0_day0.npy", "plant9.npy"] is False
    assert sum(found.values()) == 3
    text = cli("data", "audit", *pair).stdout
    assert "source tall/plant0_day0.npy equals target plant8.xyz" in text
    assert "2 pairs of equal scans across" in text
    assert "1 pair of equal scans under two classes" in text


@pytest.mark.parametrize("given", UP_AXES)
def test_the_files_own_axis_is_named_whatever_was_applied(cli, write_plants, given):
    (group,) = audited(cli, write_plants("a", 3, axes=(0, 2, 1)), "--up", given)["domains"][0][
        "classes"
    ]
    assert group["up"]["likely_up"] == (None if given == "y" else "y")


def test_a_seedling_in_soil_is_not_taken_for_one_upside_down():
    random = np.random.default_rng(0)
    radius, angle = np.sqrt(random.random(900)), random.uniform(0, 2 * np.pi, 900)
    soil = np.column_stack(
        [radius * np.cos(angle), radius * np.sin(angle), random.normal(0, 0.02, 900)]
    )
    stem = np.linspace([0, 0, 0], [0, 0, 0.5], 100)
    assert likely_up(np.vstack([soil, stem])) == "z"
    assert likely_up(np.vstack([soil, stem]) * [1, 1, -1]) == "-z"


@pytest.mark.parametrize("name", ["plant3d", "pheno4d_mini", "syau_maize"])
def test_real_scans_turned_on_purpose(name, real_data):
    domain = load_subject(name, data_dir=real_data).domains["dataset"]
    for up in UP_AXES:
        turned = replace(domain, points=turn_up(domain.points, up))
        found = {check_up(turned, up, members).likely_up for members in domain.by_class().values()}
        assert found == {None if up == "z" else "z"}


def test_the_probe_is_scored_on_other_plants():
    # Each plant has a feature of its own, which tells its class only once the plant has been seen.
    plants = np.repeat(np.arange(10), 8)
    features = np.stack([np.eye(10)[plants]] * 2, axis=1)
    assert cross_validated("", features, plants % 2, plants).proportions <= 0.5
    assert cross_validated("", features, plants % 2, np.arange(80)).proportions == 1
    assert cross_validated("", features, plants % 2, plants % 2) is None


def test_box_features_by_hand(write_plants):
    clouds = load_subject(write_plants("a", 1)).domains["dataset"]
    box = np.array([[0, 0, 0], [1, 4, 0], [0, 0, 0], [0, 0, 2]], np.float32)
    both = replace(clouds, points=np.vstack([box, box[:, [1, 0, 2]]]), offsets=np.array([0, 4, 8]))
    np.testing.assert_allclose(both.box_features, [[np.log(1 / 2), np.log(1 / 4), 1 / 4]] * 2)


def test_names_stay_text(cli, write_plants):
    folder = write_plants("a/[bold]x\x1b[31m", 1).parent
    write_plants("a/other", 1, seed=1)
    text = cli("data", "audit", folder).stdout
    assert "[bold]x" in text
    assert "\x1b" not in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "Give one task"),
        (("--source", "lab"), "both --source and --target"),
        (("simulatd",), "Did you mean 'simulated'"),
        (("simulated", "--up", "y"), "fixes its own preparation"),
    ],
)
def test_mistakes(cli, arguments, message):
    result = cli("data", "audit", *arguments)
    assert result.exit_code == 1
    assert message in result.stderr


def test_a_sparse_plant_on_a_small_patch_of_soil_is_upright():
    assert likely_up(EXPECTED) == "z"


def test_organ_shares_and_organs_that_one_domain_lacks(cli, tmp_path):
    source, target = labelled(tmp_path / "a", values=(1, 1, 2)), labelled(tmp_path / "b")
    arguments = "data", "audit", "--segment", "--source", source, "--target", target
    report = json.loads(cli(*arguments, "--json").stdout)
    assert [domain["organs"] for domain in report["domains"]] == [
        pytest.approx({"stem": 2 / 3, "leaf": 1 / 3, "ground": 0}),
        pytest.approx({"stem": 1 / 3, "leaf": 1 / 3, "ground": 1 / 3}),
    ]
    assert sum("The source a has no ground" in warning for warning in report["warnings"]) == 1
    printed = cli(*arguments).stdout
    assert "66.7%" in printed
    assert "prior" not in printed and "classes" not in printed
