"""Target labels do not reach training, by any way that starts from a user's files."""

import numpy as np
import pytest

import da3d_bench
from da3d_bench import Da3dError
from da3d_bench.deploy.adapting import adapt
from da3d_bench.deploy.labels.estimating import estimate
from da3d_bench.deploy.labels.tuning import finetune
from da3d_bench.model.weights import load_network
from da3d_bench.plugin import Method
from da3d_bench.plugin.combined import load_method
from da3d_bench.plugin.registry import registry
from tests.deploy.shapes import shape, write_scans
from tests.training.toy import register, same_weights, toy_organ_task

SMALL = {"steps": 3, "points": 64, "batch_size": 4, "options": {"width": 0.125}, "device": "cpu"}
FILINGS = {
    "flat": lambda label, number: "",
    "right": lambda label, number: label,
    "swapped": lambda label, number: {"disc": "rod", "rod": "disc"}[label],
    "scattered": lambda label, number: ("disc", "rod", "slab")[number % 3],
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """A source of three classes, and one target that lacks a class, filed in each way."""
    root = tmp_path_factory.mktemp("filings")
    write_scans(root / "lab", 0)
    (root / "lab/slab").mkdir()
    for number in range(4):
        np.save(
            root / f"lab/slab/plant{20 + number}_day0", shape("disc", 50 + number) * (1, 0.1, 4)
        )
    for filing, folder_of in FILINGS.items():
        for number, (plant, day) in enumerate(np.ndindex(8, 2)):
            label = "disc" if plant % 3 else "rod"
            (folder := root / filing / folder_of(label, number)).mkdir(exist_ok=True, parents=True)
            np.save(folder / f"plant{plant}_day{day}", shape(label, 100 + number))
    return root


def train(root, method, target, source="lab", **more):
    folders = {"source": root / source, "target": root / target, "out": root / "runs"}
    return da3d_bench.run(method, "pointnet", **folders | SMALL | more)


def methods_for(objective):
    methods = {name: load_method(name) for name in registry().names("method")}
    return [
        n for n, m in methods.items() if objective in m.objectives and not m.reads_target_labels
    ]


def weights(model):
    return load_network(model)[0].state_dict()


@pytest.mark.parametrize("method", methods_for("classification"))
def test_the_weights_do_not_depend_on_how_the_target_is_filed(root, method):
    setting = "open" if load_method(method).predicts_unknown else None
    flat, *filed = (train(root, method, f, holdout=False, setting=setting) for f in FILINGS)
    assert all(same_weights(weights(flat.run_dir), weights(run.run_dir)) for run in filed)
    assert not any(run.record.reads_target_labels for run in filed)


@pytest.fixture(scope="module")
def organ_root(tmp_path_factory):
    """A labelled source, and one target with its organs, with wrong ones, and with none."""
    root, data = tmp_path_factory.mktemp("organs"), toy_organ_task()
    for folder, clouds in {
        "lab": data.source,
        **dict.fromkeys(("right", "wrong", "bare"), data.target),
    }.items():
        (root / folder).mkdir()
        for number in range(6):
            organs = (clouds.labels_of_points(number) != 0) ^ (folder == "wrong")
            columns, header = np.column_stack([clouds[number], 1 + organs]), "x y z organ"
            if folder == "bare":
                columns, header = columns[:, :3], "x y z"
            np.savetxt(root / folder / f"plant{number}.txt", columns, header=header, comments="")
    return root


@pytest.mark.parametrize("method", methods_for("segmentation"))
def test_a_segmenters_weights_do_not_depend_on_the_targets_organs(organ_root, method):
    bare, *labelled = (
        train(organ_root, method, target, holdout=False, segment=True)
        for target in ("bare", "right", "wrong")
    )
    assert all(same_weights(weights(bare.run_dir), weights(run.run_dir)) for run in labelled)


def test_only_a_declared_setting_reaches_a_method(root):
    found, declared = (train(root, "shot", "right", setting=s) for s in (None, "partial"))
    assert found.record.task_info.setting == declared.record.task_info.setting == "partial"
    assert not same_weights(weights(found.run_dir), weights(declared.run_dir))
    assert load_network(found.run_dir)[1].setting == "closed"


def test_adapt_does_not_depend_on_the_filing_either(root, tmp_path):
    run = train(root, "source_only", "flat", steps=60).run_dir
    flat, *filed = (adapt(run, root / f, "shot", tmp_path / f, steps=3).model for f in FILINGS)
    assert all(same_weights(weights(flat), weights(model)) for model in filed)


def labels_of(root, plants, path):
    files = [file for plant in plants for file in (root / "right").glob(f"*/plant{plant}_*")]
    path.write_text("file,label\n" + "".join(f"{f.name},{f.parent.name}\n" for f in files))
    return path


def test_a_model_inherits_the_labels_that_its_parents_saw(root, plugins, tmp_path):
    class Heir(Method):
        starts_from = "target_supervised"

    register(plugins, heir=Heir)
    parent = train(root, "target_supervised", "right", holdout=False)
    child = train(root, "dann", "right", seed=1, init=parent.run_dir)
    grandchild = train(root, "tent", "flat", seed=2, init=child.run_dir)
    table = labels_of(root, range(8), tmp_path / "labels.csv")
    for run in (child, grandchild, train(root, "heir", "right", holdout=False)):
        assert run.record.reads_target_labels
        assert any("never ranked" in note for note in run.record.notes)
        with pytest.raises(Da3dError, match="already used to train"):
            estimate(run.run_dir, root / "flat", table)


def test_a_parent_whose_source_was_this_target_has_seen_its_labels(root):
    backwards = train(root, "source_only", "lab", source="scattered").run_dir
    assert train(root, "dann", "flat", init=backwards).record.reads_target_labels
    forwards = train(root, "source_only", "right").run_dir
    assert not train(root, "dann", "flat", init=forwards).record.reads_target_labels


def test_repeating_a_run_does_not_free_the_plants_that_judged_it(root, tmp_path):
    table = labels_of(root, [0, 1], tmp_path / "labels.csv")
    estimate(train(root, "entropy", "flat").run_dir, root / "flat", table)
    with pytest.raises(Da3dError, match="already used to estimate"):
        finetune(train(root, "entropy", "flat").run_dir, root / "flat", table, tmp_path / "new")


def test_a_method_may_start_from_one_that_alters_the_network(root, plugins):
    class After(Method):
        starts_from = "pointdan"

    class Later(Method):
        starts_from = "after"

    register(plugins, after=After, later=Later)
    model = da3d_bench.load_model(train(root, "later", "flat").run_dir)
    assert [each.method for each in model.card.lineage.altered_by] == ["pointdan"]
    assert len(model.predict(root / "flat")) == 16
