from pathlib import Path

import pytest

from da3d_bench import Da3dError
from da3d_bench.sweeps.expansion import check_suite, expand
from da3d_bench.sweeps.suite import SHIPPED, overridden, read_suite
from tests.sweeps.helpers import TOY_PLUGIN

PAIR = 'backbones = "pointnet"\nmethods = ["source_only", "dann"]\n'


@pytest.fixture
def suite(tmp_path):
    def write(text, encoding="utf-8"):
        path = tmp_path / "suite.toml"
        path.write_bytes(text.encode(encoding))
        blocks = read_suite(path)
        check_suite(blocks, path)
        return blocks

    return write


def settings(blocks, forced=None):
    requests = [group.request for group in expand(blocks, forced or {}, print)]
    return [(request.method, request.variant, request.options) for request in requests]


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_suites_pass_the_full_check(name):
    check_suite(read_suite(name), name)


def test_the_paper_suite_is_every_combination_with_six_seeds():
    groups = expand(read_suite("paper"), {}, print)
    assert len({(group.request.backbone, group.request.method) for group in groups}) == 3 * 7
    assert {(*group.tasks, *group.seeds) for group in groups} == {
        ("crops3d_pheno4d", 0, 1, 2, 3, 4, 5)
    }


def test_a_grid_goes_to_the_methods_that_have_its_options(suite):
    blocks = suite(f"{PAIR}[grid]\nlr = [0.1, 0.2]\ndann.weight = [3, 4]")
    assert settings(blocks) == [
        ("source_only", "", {"lr": 0.1}),
        ("source_only", "", {"lr": 0.2}),
        *(("dann", "", {"lr": lr, "dann.weight": w}) for lr in (0.1, 0.2) for w in (3, 4)),
    ]


def test_a_variant_labels_only_the_runs_that_have_all_of_it(suite):
    blocks = suite(f'{PAIR}[options]\nlr = 0.5\n[variants."very strong"]\nweight = 9\nlr = 0.1')
    assert settings(blocks) == [
        ("source_only", "", {"lr": 0.1}),
        ("dann", "very strong", {"lr": 0.1, "dann.weight": 9}),
    ]
    assert settings(blocks, {"dann.weight": "2"})[1] == (
        "dann",
        "",
        {"lr": 0.1, "dann.weight": "2"},
    )


def test_blocks_inherit_and_a_command_narrows_or_extends_them(suite):
    blocks = suite(
        f'{PAIR}seeds = [4]\n[[blocks]]\ntasks = "simulated"\n'
        '[[blocks]]\ntasks = "plant3d_dev"\nmethods = "entropy"\nseeds = 2'
    )

    def under(**given):
        return [(*b.tasks, *b.methods, b.seeds) for b in overridden(blocks, given)]

    assert under() == [("simulated", "source_only", "dann", [4]), ("plant3d_dev", "entropy", 2)]
    assert under(methods=["dann"], seeds=1) == [("simulated", "dann", 1)]
    assert under(methods=["mmd"]) == [("simulated", "mmd", [4]), ("plant3d_dev", "mmd", 2)]
    with pytest.raises(Da3dError, match="No block"):
        under(methods=["dann"], tasks=["plant3d_dev"])


def test_a_suite_saved_on_windows_reads_the_same(suite):
    windows = f"{PAIR}Batch-Size = '4'\n".replace("\n", "\r\n")
    assert suite(windows, "utf-8-sig") == suite(f"{PAIR}batch_size = 4")
    with pytest.raises(Da3dError, match="Save it as UTF-8"):
        suite(PAIR, "utf-16")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('method = ["dann"]', "Did you mean 'methods'"),
        ('backbones = "pointnet"\nmethods = ["dan"]', "Did you mean 'dann'"),
        ('backbones = ["piontnet"]', "Did you mean 'pointnet'"),
        (f'{PAIR}tasks = ["simulatd"]', "Did you mean 'simulated'"),
        (f'{PAIR}budget = "quik"', "Did you mean 'quick'"),
        (f'{PAIR}selector = "infomax"', "Did you mean 'info_max'"),
        (f"{PAIR}[grid]\ndann.wieght = [1]", "Did you mean 'dann.weight'"),
        (f"{PAIR}[[blocks]]\n[[blocks]]\nseed = 2", "Did you mean 'seeds'"),
        (f"{PAIR}[variants.a]\nlr = -1", "lr cannot be -1"),
        (f"{PAIR}[grid]\nlr = 0.1", "list of values for lr"),
        (f"{PAIR}[options]\nseeds = 2", r"Move it above \[options\]"),
        (f"{PAIR}variants = [1]", "must be a table"),
        (f"{PAIR}[blocks]\nseeds = 2", r"with \[\[blocks\]\]"),
        (f'{PAIR}steps = "many"', "`steps`"),
        (f"{PAIR}seeds = [-1]", "seed must be"),
        (f"{PAIR}seeds = 0", "counts the seeds"),
        (f"{PAIR}seeds = 1000\ntrials = 1000", "at most 200,000 jobs"),
        (f"{PAIR}format = 2", "Upgrade"),
        ("methods = []", "is empty"),
        ("", "names no runs"),
        ("methods = [dann]", "not valid TOML.*line 1"),
    ],
)
def test_a_mistake_is_named_with_its_file(suite, text, message):
    with pytest.raises(Da3dError, match=rf"suite\.toml.*{message}"):
        suite(text)


def test_a_mistyped_suite_gets_a_suggestion():
    with pytest.raises(Da3dError, match="Did you mean 'paper'"):
        read_suite("papr")
    with pytest.raises(Da3dError, match="no suite file"):
        read_suite("nowhere/paper.toml")


def test_trials_give_each_method_as_many_seeded_draws(suite):
    text = 'backbones = "pointnet"\nmethods = ["source_only", "dann", "dann_entropy"]\ntrials = '
    five, three = settings(suite(f"{text}5")), settings(suite(f"{text}3"))
    assert [method for method, *_ in five] == ["source_only"] + ["dann"] * 5 + ["dann_entropy"] * 5
    assert three == five[:4] + five[6:9]
    assert len({options["dann.weight"] for *_, options in five[1:6]}) == 5
    assert all(0.03 <= options["dann.weight"] <= 3 for *_, options in five[1:])
    fixed = settings(suite(f"{text}5"), {"entropy.weight": 0.5})
    assert [options["entropy.weight"] for *_, options in fixed[6:]] == [0.5] * 5


def test_trials_in_a_small_space_are_distinct_and_of_the_right_type(suite, plugins):
    plugins.add_file(TOY_PLUGIN)
    drawn = settings(suite('backbones = "tiny"\nmethods = "searched"\ntrials = 10'))
    assert sorted(tuple(options.values()) for *_, options in drawn) == [
        (rounds, kind) for rounds in (1, 2, 3) for kind in "ab"
    ]


def test_the_manuals_example(suite):
    manual = (Path(__file__).parents[2] / "docs" / "sweeps.md").read_text(encoding="utf-8")
    found = settings(suite(manual.split("```toml")[1].split("```")[0]))
    assert len(found) == 1 + 3 + 3 + 2
    assert found[-1] == ("dann_entropy", "strong entropy", {"lr": 5e-4, "entropy.weight": 1})
