"""The core's part: the cache, the neck and the methods, with an encoder that costs nothing."""

import re
import runpy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn

from da3d_bench.data.splits import split
from da3d_bench.errors import Da3dError, UnsupportedError
from da3d_bench.kit.checks import check_plugin
from da3d_bench.kit.scaffold import new_plugin
from da3d_bench.plugin import Encoder, Method, hookimpl, option
from da3d_bench.plugin.combined import load_method
from da3d_bench.plugin.registry import registry
from da3d_bench.training.embeddings import CPU, Embeddings
from da3d_bench.training.execute import execute
from da3d_bench.training.experiment import build_trainer
from tests.training.toy import toy_organ_task, toy_plan, toy_task, toy_task_for, trained

EMBEDDED = []


class Corners(Encoder):
    """How far a cloud reaches along each axis, and against it. Each figure is there twice."""

    points = 128
    revision = "1"
    factor: float = option(1.0, "Multiplies the corners.")

    def load(self):
        return nn.Identity()

    def embed(self, model, drawn):
        EMBEDDED.append(len(drawn))
        return self.factor * torch.stack([drawn.amax(1), -drawn.amin(1)], 1).repeat(1, 1, 2)


class Copying(Method):
    refreshes = 1

    def copies(self):
        return {"double": lambda cloud: 2 * cloud, "same": lambda cloud: cloud}

    def study(self, source):
        self.studied = [*getattr(self, "studied", []), source]

    def refresh(self, target, progress):
        self.target = target

    def transform(self, batch):
        self.batch = batch
        return batch


@pytest.fixture(autouse=True)
def corners(plugins, tmp_path, monkeypatch):
    monkeypatch.setenv("DA3D_CACHE", str(tmp_path / "cache"))
    add(plugins, "backbone", corners=Corners)
    add(plugins, "method", copying=Copying)
    encoder = Corners()
    EMBEDDED.clear()
    return encoder


def add(plugins, kind, **named):
    def hook(self, register):
        for name, plugin in named.items():
            register(name, "", plugin)

    plugins.add(type("Hooks", (), {f"register_{kind}s": hookimpl(hook)})(), "the tests")


def finished_method(data, **plan):
    trainer = build_trainer(toy_plan("copying", data, **plan), data, split(data, 0), CPU, None)
    list(trainer.train())
    return trainer.method


def test_a_cloud_is_embedded_once_and_a_damaged_file_again(corners):
    clouds = [np.array([[0, 2, -1], [1, 0, 3]], np.float32) * size for size in (1, 2, 1)]
    first = Embeddings(corners).of(clouds)
    assert first[0].tolist() == [[1, 2, 3, 1, 2, 3], [0, 0, 1, 0, 0, 1]]
    assert torch.equal(Embeddings(Corners()).of(clouds[::-1]), first.flip(0))
    assert EMBEDDED == [1, 1]
    file = next(corners.cache_folder.glob("?" * 32))
    file.write_bytes(file.read_bytes()[:-1] + b"\7")
    assert torch.equal(Embeddings(corners).of(clouds), first)
    assert EMBEDDED == [1, 1, 1]


def test_other_options_weights_or_code_share_no_embeddings(corners):
    class Turned(Corners):
        def draw(self, clouds):
            return -clouds

    others = Corners(factor=2), Corners(revision="2"), Turned()
    assert len({encoder.cache_folder for encoder in (corners, *others)}) == 4


def test_an_interrupted_embedding_goes_on(corners):
    def interrupt(label, done, total):
        if done == 7:
            raise KeyboardInterrupt

    clouds, reports = toy_task().source, []
    with pytest.raises(KeyboardInterrupt):
        Embeddings(corners, progress=interrupt).of(clouds)
    Embeddings(corners, progress=lambda *report: reports.append(report[1:])).of(clouds)
    assert reports == [(done, 23) for done in range(24)]
    assert len(EMBEDDED) == len(clouds) == 30


def test_workers_share_the_embedding(corners):
    clouds = toy_task().source
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(lambda _: Embeddings(corners).of(clouds), range(3))
    assert all(torch.equal(first, other) for other in others)
    assert len(EMBEDDED) == len(clouds)


def test_a_method_gets_the_copies_of_its_own_scans():
    data = toy_task()
    method, splits = finished_method(data, backbone="corners"), split(data, 0)
    batch, (source,) = method.batch, method.studied
    assert method.setting.encoded
    assert torch.equal(batch.source_copies["double"], 2 * batch.source)
    assert torch.equal(batch.target_copies["same"], batch.target_plain)
    assert torch.equal(method.target.copy("double")[batch.target_indices], 2 * batch.target)
    assert torch.equal(source.clouds()[batch.source_indices], batch.source)
    assert torch.equal(source.labels()[batch.source_indices], batch.source_labels)
    assert len(EMBEDDED) == 2 * (len(splits.source_train) + len(splits.target_train))
    with pytest.raises(Da3dError, match="never given"):
        method.target.labels()


def test_a_studied_source_has_the_labels_of_its_points():
    (source,) = finished_method(toy_organ_task()).studied
    heights, labels = source.clouds(100)[..., 2], source.labels(100)
    assert torch.equal(labels == 0, heights <= 0.5)


def test_a_copys_randomness_follows_its_cloud_and_name(corners):
    def copies(clouds, name):
        return Embeddings(corners).of_copies(clouds, name, lambda c: c + torch.rand(3))

    clouds = list(toy_task().source)[:3]
    assert torch.equal(copies(clouds, "a")[2], copies(clouds[2:], "a")[0])
    assert not torch.equal(copies(clouds, "a"), copies(clouds, "b"))
    with pytest.raises(Da3dError, match="'flat' came out"):
        Embeddings(corners).of_copies(clouds, "flat", lambda cloud: cloud[0])


def test_points_that_a_copy_adds_are_seen(corners):
    def raised(cloud):
        return torch.cat([cloud.repeat(1, 2, 1), torch.full((1, 1, 3), 9.0)], 1)

    assert Embeddings(corners).of_copies([toy_task().source[0]], "raised", raised).max() == 9


@pytest.mark.parametrize("name", [n for n in registry().names("method") if n != "source_only"])
def test_every_method_trains_or_says_why_not(name):
    data = toy_task_for(name)
    try:
        plan = toy_plan(name, data, backbone="corners")
    except UnsupportedError as error:
        assert re.search("edits points|batch norm|segment|made for pointnet", error.reason)
    else:
        assert all(weight.isfinite().all() for weight in trained(plan, data)[0].values())


def test_only_a_method_with_copies_for_its_own_edits_needs_no_points():
    class Later(Copying):
        def views(self, batch):
            return {}

    assert Later.needs_points() and load_method("dann+defrec_pcm").needs_points()
    assert not (Copying.needs_points() or load_method("dann+copying").needs_points())


def test_a_run_learns_and_records_what_it_saw(tmp_path):
    data = toy_task()
    plan = toy_plan("source_only", data, backbone="corners", steps=100, options={"lr": 0.01})
    record = execute(plan, data, tmp_path).record
    assert record.metrics["target_test"].balanced_accuracy == 1
    assert (record.config.points, record.pretrained.revision) == (128, "1")
    assert len(EMBEDDED) == len(data.source) + len(data.target)


def test_the_neck_starts_from_the_frozen_features_about_the_sources_mean(corners):
    embeddings = Embeddings(corners).of(toy_task().source)
    corners.standardise(embeddings)
    features = corners(embeddings)
    assert torch.equal(features, corners.frozen_features(embeddings))
    assert features.mean(0).abs().max() < 1e-4
    clouds = toy_task().source.evaluation_clouds(np.arange(4), 128)
    assert torch.equal(corners(torch.from_numpy(clouds)), features[:4])


def test_the_check_passes_the_template_and_names_what_is_wrong(plugins, tmp_path):
    class Mixing(Corners):
        def draw(self, clouds):
            return clouds - clouds.mean(0)

    class Unpinned(Corners):
        revision = ""

    def failed(name):
        return [each.check for each in check_plugin(name) if each.status == "failed"]

    new = runpy.run_path(str(new_plugin("encoder", "mine", tmp_path) / "da3d_mine/backbone.py"))
    add(plugins, "backbone", mixing=Mixing, unpinned=Unpinned, mine=new["Mine"])
    assert failed("mine") == []
    assert failed("mixing") == failed("unpinned") == ["embedding"]


def test_segmentation_is_skipped():
    with pytest.raises(UnsupportedError, match="cannot segment"):
        toy_plan(data=toy_organ_task(), backbone="corners")
