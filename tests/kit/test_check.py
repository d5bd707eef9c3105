import json

import pytest
import torch

from da3d_bench.errors import MissingDataError
from da3d_bench.kit.checks import assert_conforms, check_plugin
from da3d_bench.plugin import Backbone, Dataset, Domain, Logger, Method, Selector, Task
from da3d_bench.plugin.registry import KINDS, registry
from tests.kit import wrong_others
from tests.kit.wrong_methods import WRONG, CountsItsSteps, KeepsALabelForEachScan, Sound

BUILT_IN = [
    (kind, entry.name)
    for kind in KINDS
    for entry in registry().entries(kind)
    if entry.origin.startswith("da3d-bench ")
]
DOWNLOADED = ("crops3d", "pheno4d", "pointda_modelnet", "pointda_shapenet", "pointda_scannet")


def kind_of(plugin):
    bases = (Method, Backbone, Dataset, Selector, Logger)
    return next(base.__name__.lower() for base in bases if issubclass(plugin, base))


def failures(name, kind, **arguments):
    outcomes = check_plugin(name, kind, **arguments)
    return {each.check: each.message for each in outcomes if each.status == "failed"}


@pytest.mark.parametrize(("kind", "name"), [pair for pair in BUILT_IN if pair[0] != "dataset"])
def test_every_built_in_conforms(kind, name):
    assert failures(name, kind) == {}


@pytest.mark.parametrize("name", [n for k, n in BUILT_IN if k == "dataset" and n not in DOWNLOADED])
def test_every_dataset_at_hand_conforms(name, request):
    try:
        assert failures(name, "dataset") == {}
    except MissingDataError:
        assert failures(name, "dataset", data_dir=request.getfixturevalue("real_data")) == {}


@pytest.mark.parametrize(
    "plugin", [Sound, wrong_others.Pooled, wrong_others.Decoded, wrong_others.Blobs]
)
def test_what_the_wrong_plugins_start_from_is_sound(register, plugin):
    register(kind_of(plugin), "sound", plugin)
    assert failures("sound", None) == {}


@pytest.mark.parametrize("plugin", WRONG, ids=lambda plugin: plugin.__name__)
def test_a_wrong_plugin_fails_its_check_and_no_other(register, plugin):
    register(kind_of(plugin), "wrong", plugin)
    check, words = WRONG[plugin]
    found = failures("wrong", kind_of(plugin))
    assert list(found) == [check], found
    assert [word for word in words if word not in found[check]] == [], found[check]


def test_every_check_has_a_wrong_plugin():
    tried = {(kind_of(plugin), check) for plugin, (check, _) in WRONG.items()}
    for kind, name in [
        ("method", "source_only"),
        ("backbone", "pointnet"),
        ("dataset", "simulated_source"),
    ]:
        # The encoders' tests have the wrong plugins for `embedding`.
        checks = {outcome.check for outcome in check_plugin(name, kind)} - {"options", "embedding"}
        assert {(kind, check) for check in checks} <= tried


def test_a_task_with_a_mistyped_dataset_fails(register):
    register("task", "typo", Task(Domain("plant3d"), Domain("plnt3d")))
    assert "Did you mean 'plant3d'" in failures("typo", "task")["domains"]


def test_each_dataset_of_a_pooled_domain_is_checked_and_listed(cli, register):
    register("task", "pooled", Task(Domain(("plant3d", "syau_maize")), Domain("plant3d")))
    register("task", "typo", Task(Domain(("plant3d", "syau_maze")), Domain("plant3d")))
    assert failures("pooled", "task") == {}
    assert "Did you mean 'syau_maize'" in failures("typo", "task")["domains"]
    assert "plant3d + syau_maize" in cli("list", "tasks", "pooled").stdout


def test_what_cannot_segment_is_checked_for_classification_alone(register):
    register("backbone", "pooled", wrong_others.Pooled)
    (decoder,) = (each for each in check_plugin("pooled", "backbone") if each.check == "decoder")
    assert decoder.status == "skipped" and "`decode`" in decoder.message
    declared = type("Declared", (KeepsALabelForEachScan,), {"objectives": ("classification",)})
    register("method", "declared", declared)
    register("method", "undeclared", KeepsALabelForEachScan)
    assert (
        failures("declared", "method") == failures("undeclared", "method", backbone="pooled") == {}
    )


def test_objectives_without_their_comma_are_explained(cli, register):
    register("method", "typo", type("Typo", (Sound,), {"objectives": "classification"}))
    assert "Give it a tuple" in cli("plugin", "check", "typo").stderr


def test_a_backbone_that_claims_no_invariance_is_not_held_to_it(register):
    honest = type("Honest", (wrong_others.TakesTheFirstPoints,), {"order_invariant": False})
    register("backbone", "honest", honest)
    assert failures("honest", "backbone") == {}


def test_options_reach_the_method_and_a_weight_of_zero_does_not_respond():
    assert list(failures("entropy", "method", options={"entropy.weight": 0})) == [
        "responds_to_target"
    ]


def test_checking_leaves_the_callers_random_numbers_alone():
    before = torch.get_rng_state()
    assert failures("dann+deep_coral", None) == {}
    assert torch.equal(before, torch.get_rng_state())


def test_a_failure_fails_the_command_and_the_assertion(cli, register):
    register("method", "counter", CountsItsSteps)
    result = cli("plugin", "check", "counter")
    assert result.exit_code == 1
    assert "failed  resuming" in result.stdout
    assert "8 passed, 1 failed, 0 skipped." in result.stdout
    with pytest.raises(AssertionError, match=r"resuming: .* loses `calls`"):
        assert_conforms("counter", "method")


def test_what_a_plugin_prints_stays_out_of_the_json(cli, register):
    register("method", "chatty", type("Chatty", (Sound,), {"build": lambda _: print("building")}))
    result = cli("plugin", "check", "chatty", "--json")
    assert {outcome["status"] for outcome in json.loads(result.stdout)} == {"passed"}
    assert "building" in result.stderr


def test_a_name_of_two_kinds_is_checked_as_both(cli):
    result = cli("plugin", "check", "entropy", "--json")
    assert result.exit_code == 0
    assert {outcome["kind"] for outcome in json.loads(result.stdout)} == {"method", "selector"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["dcgnn"], "Did you mean 'dgcnn'"),
        (["dann", "--kind", "methd"], "Did you mean 'method'"),
        (["dann", "--set", "wieght=1"], "Did you mean 'weight'"),
        (["pointdan", "--backbone", "dgcnn"], "cannot run with dgcnn"),
        (["crops3d"], "data prepare crops3d"),
    ],
)
def test_bad_input_is_explained(cli, arguments, message):
    result = cli("plugin", "check", *arguments)
    assert result.exit_code == 1
    assert message in result.stderr
