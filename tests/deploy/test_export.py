import json
import subprocess
import sys

import numpy as np
import pytest
import torch

from da3d_bench import Da3dError, load_model
from da3d_bench.deploy import exporting
from da3d_bench.deploy.exporting import export, self_check
from da3d_bench.deploy.onnx_graphs import random_clouds
from da3d_bench.deploy.profiling import untrained
from da3d_bench.model.weights import save_network

onnx = pytest.importorskip("onnx")

WITHOUT_TORCH = """
import sys
sys.modules["torch"] = None
from da3d_bench.cli.main import main
main()
"""


@pytest.mark.parametrize(
    "backbone", ["pointnet", "pointnet2", "dgcnn", "pointmlp", "point_transformer"]
)
def test_every_backbone_exports(backbone, tmp_path):
    network, card = untrained(backbone, 128)
    # Fresh statistics would let the signal fade, until any graph gave the same logits.
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm1d):
            layer.train().momentum = 1
    with torch.no_grad():
        network(torch.from_numpy(random_clouds(8, 128, seed=2)))
    save_network(network, card, tmp_path / "model.safetensors")
    export(tmp_path, tmp_path / "model.onnx")

    original, exported = (load_model(path) for path in (tmp_path, tmp_path / "model.onnx"))
    clouds = random_clouds(5, 128, seed=3)
    expected = original.members[0].logits(clouds)
    assert np.ptp(expected, axis=0).max() > 1e-3
    for batch in (1, 5):
        found = exported.members[0].logits(clouds[:batch])
        assert found == pytest.approx(expected[:batch], abs=1e-4)
    assert exported.card == original.card
    assert b"site-packages" not in (tmp_path / "model.onnx").read_bytes()


def test_int8_is_small_and_predicts_without_torch(trial, cli, tmp_path):
    path = tmp_path / "small.onnx"
    report = json.loads(cli("export", trial.run, "--onnx", path, "--int8", "--json").stdout)["int8"]
    assert report["bytes"]["int8"] == path.stat().st_size < 0.35 * report["bytes"]["float"]
    assert (report["scans"], report["agreement"]) == (24, 1)
    assert report["balanced_accuracy"] == {"float": 1, "int8": 1}
    metadata = {
        entry.key: json.loads(entry.value)
        for entry in onnx.load(path).metadata_props
        if entry.key in ("classes", "preparation")
    }
    assert metadata["classes"] == ["disc", "rod"]
    assert (metadata["preparation"]["up"], metadata["preparation"]["input_points"]) == ("y", 64)

    command = [sys.executable, "-c", WITHOUT_TORCH, "predict", path, trial.new, "--json"]
    predictions = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert [each["label"] for each in predictions] == list(trial.truth.values())
    assert "can only predict" in cli("adapt", path, trial.new, "--method", "tent").stderr


def test_an_int8_model_that_disagrees_is_not_written(trial, tmp_path, monkeypatch):
    quantise = exporting.quantise
    monkeypatch.setattr(exporting, "quantise", lambda graph, clouds: quantise(graph, clouds * 1e4))
    with pytest.raises(Da3dError, match=r"agrees with the float one on only 50\.0% of 24"):
        export(trial.run, tmp_path / "model.onnx", int8=True)
    assert not any(tmp_path.iterdir())


def test_the_self_check_excuses_ties_and_nothing_else():
    clouds = random_clouds(4, 16, seed=0)
    clouds[2, :2, 0] = 1

    def first_farthest(batch):
        return batch[np.arange(len(batch)), batch[..., 0].argmax(1)]

    check = self_check(first_farthest, lambda batch: first_farthest(batch[:, ::-1]), clouds)
    assert (check.ties, check.largest_difference) == (1, 0)
    for fault in (lambda logits: logits + 2e-4, np.flipud, lambda logits: logits * np.nan):
        with pytest.raises(Da3dError, match="logits differ"):
            self_check(first_farthest, lambda batch, f=fault: f(first_farthest(batch)), clouds)


def test_a_missing_extra_is_named(trial, cli, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "da3d-bench[onnx]" in cli("export", trial.run, "--onnx", tmp_path / "a.onnx").stderr


def test_profile(cli):
    options = ("--backbone", "pointnet", "--points", 64, "--seconds", 0, "--json")
    costs = {cost["runtime"]: cost for cost in json.loads(cli("profile", *options).stdout)}
    shared, head = 3 * 64 + 64 * 128 + 128 * 1024, 1024 * 256 + 256 * 2
    assert list(costs) == ["torch", "onnx", "int8"]
    for cost in costs.values():
        assert cost["flops"] == 2 * (64 * shared + head)
        assert cost["parameters"] == shared + head + 3 * (64 + 128 + 1024) + 256 + 2
        assert 0 < cost["median_ms"] <= cost["p95_ms"] and cost["clouds_per_second"] > 0
    assert costs["int8"]["file_bytes"] < 0.6e6 < costs["onnx"]["file_bytes"]
    assert 1e7 < costs["onnx"]["peak_memory_bytes"] < costs["torch"]["peak_memory_bytes"]
