"""The real model, on a few tiny scans."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from matplotlib.image import imread

from da3d_bench import load_model
from da3d_bench.errors import Da3dError
from da3d_bench.plugin import encoder as interface
from da3d_bench.training.embeddings import CPU
from da3d_plugins.backbones.dinov2 import Dinov2, patch_counts, pooled
from da3d_plugins.backbones.dinov2.drawing import depth_images, nearest_points
from tests.training.toy import SHAPES

DATA = ("--source", "greenhouse", "--target", "field")
RUN = ("run", "--method", "dann", "--backbone", "dinov2", *DATA, "--steps", 40, "--json")


@pytest.fixture(scope="module")
def model():
    return Dinov2().frozen(CPU).model


@pytest.fixture(scope="module")
def folder(tmp_path_factory, model):
    """Rods and discs, and in `shallow` the real model's first layer, which is quick to export."""
    folder, random = tmp_path_factory.mktemp("dinov2"), np.random.default_rng(0)
    for domain in ("greenhouse", "field"):
        for label, name in enumerate(("rod", "disc")):
            (folder / domain / name).mkdir(parents=True)
            for scan in range(3):
                cloud = random.uniform(-1, 1, (1500, 3)) * SHAPES[label]
                np.save(folder / domain / name / f"{name}{scan}.npy", cloud)
    sizes = {"hidden_size": 384, "num_attention_heads": 6, "image_size": 518}
    shallow = type(model)(type(model.config)(num_hidden_layers=1, **sizes))
    shallow.load_state_dict(model.state_dict(), strict=False)
    shallow.save_pretrained(folder / "private" / "shallow")
    return folder


@pytest.fixture
def here(folder, monkeypatch):
    monkeypatch.chdir(folder)
    return folder


def without_transformers(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    monkeypatch.setattr(interface, "_loaded", {})


def test_points_land_where_they_should_and_the_nearest_shows():
    cloud = torch.tensor([[[0, -0.5, 0], [0, 0.5, 0], [0, 0.5, 1], [0.25, 0, 0.5]]])
    from_above = nearest_points(cloud)[0, 3]
    # 144 pixels span y, to the right. x runs down, about the middle row.
    assert from_above.nonzero().tolist() == [[59, 5], [59, 149], [95, 77]]
    assert from_above[from_above > 0].tolist() == pytest.approx([0.3, 1, 0.65])


def test_a_sparse_sheet_is_drawn_whole_and_a_dense_ones_slit_stays_open():
    def black_inside(points_across, slit):
        steps = torch.linspace(-1, 1, points_across)
        sheet = torch.cartesian_prod(steps, steps, torch.zeros(1))
        from_above = depth_images(sheet[None, sheet[:, 0].abs() > slit])[0, 3]
        return int((from_above[5:149, 5:149] == 0).all(1).sum())

    assert black_inside(14, slit=0) == 0
    assert black_inside(145, slit=0.04) == 1


def test_the_images_ignore_order_repeats_and_size():
    cloud = torch.rand(1, 200, 3, generator=torch.Generator().manual_seed(0))
    assert torch.equal(depth_images(cloud), depth_images(4 * cloud.flip(1).repeat(1, 3, 1)))


@pytest.mark.parametrize("black", [0, 1, 3, 4, 5, 77, 121])
def test_the_patches_that_are_kept_stand_for_all(black):
    patches = (torch.arange(121) >= black).float().view(1, 1, 11, 11)
    counts = patch_counts(patches.repeat_interleave(14, 2).repeat_interleave(14, 3), 14)[0, 0]
    assert counts.sum() == 121
    assert counts[:black].count_nonzero() == min(black, 4)
    assert (counts[black:] == 1).all()


def test_a_patch_counts_as_if_transformers_were_given_it_so_often(model):
    random = torch.Generator().manual_seed(0)
    tokens = model.embeddings(torch.rand(4, 3, 42, 42, generator=random)).unflatten(0, (2, 2))
    counts = torch.tensor([[[1] * 9, [0, 0, 0, 5, 0, 0, 2, 1, 1]], [[9] + [0] * 8, [0, 0, 3] * 3]])
    ours = pooled(model, tokens, counts.float()).flatten(0, 1)
    for own, times, row in zip(tokens.flatten(0, 1), counts.flatten(0, 1), ours, strict=True):
        repeated = torch.cat([own[:1], own[1:].repeat_interleave(times, 0)])
        outputs = model.layernorm(model.encoder(repeated[None])[0])[0]
        assert torch.allclose(row, torch.cat([outputs[0], outputs[1:].mean(0)]), atol=1e-3)


def test_a_run_saves_only_its_neck_and_needs_no_model_once_cached(here, cli, monkeypatch):
    first = json.loads(cli(*RUN, "--out", "hub").stdout)
    assert first["metrics"]["target_test"]["balanced_accuracy"] == 1
    assert first["config"]["points"] == 4096
    named = {"model": "facebook/dinov2-small", "revision": Dinov2.revision}
    assert first["pretrained"] == named | {"parameters": 22_056_576}
    (saved,) = Path("hub").rglob("model.safetensors")
    assert saved.stat().st_size < 2e6

    without_transformers(monkeypatch)
    assert json.loads(cli(*RUN, "--out", "again").stdout)["metrics"] == first["metrics"]
    assert "pip install 'da3d-bench[pretrained]'" in cli("predict", saved, "field").stderr


def test_a_sweep_skips_it_and_says_what_is_missing(here, cli, monkeypatch, tmp_path):
    monkeypatch.setenv("DA3D_CACHE", str(tmp_path))
    without_transformers(monkeypatch)
    result = cli("sweep", "--method", "source_only", *DATA, "--dry-run", "--out", tmp_path)
    assert result.exit_code == 0
    assert "pip install 'da3d-bench[pretrained]'" in result.output


def test_weights_that_cannot_be_had_are_explained(tmp_path):
    with pytest.raises(Da3dError, match=r"DA3D_OFFLINE is set.*--set weights=FOLDER"):
        Dinov2(revision="0" * 40)
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "pytorch_model.bin").touch()
    with pytest.raises(Da3dError, match="Pickled checkpoints are never loaded"):
        Dinov2(weights=str(tmp_path))
    (tmp_path / "model.safetensors").write_text("not tensors")
    with pytest.raises(Da3dError, match="as a DINOv2"):
        Dinov2(weights=str(tmp_path))


def test_a_folders_weights_serve_every_command_and_leave_no_path(here, cli, monkeypatch):
    weights = here / "private" / "shallow"
    result = cli(*RUN, "--set", f"weights={weights}", "--out", "own")
    assert result.exit_code == 0, result.output
    (run,) = (file.parent for file in Path("own").rglob("record.json"))
    assert json.loads(result.stdout)["pretrained"]["model"] == "shallow"
    assert not any(b"private" in file.read_bytes() for file in run.iterdir())
    for command in (
        ("adapt", run, "field", "--method", "shot", "--steps", 2, "--out", "adapted"),
        ("distill", run, "--steps", 2, "--out", "student"),
        ("export", run, "--onnx", "own.onnx"),
    ):
        result = cli(*command)
        assert result.exit_code == 0, result.output
    assert load_model("student").card.points == 512
    in_torch = load_model(run).predict("field")

    weights.rename(here / "elsewhere")
    monkeypatch.setattr(interface, "_loaded", {})
    assert "has moved or changed" in cli("predict", run, "field").stderr
    for ours, exported in zip(in_torch, load_model("own.onnx").predict("field"), strict=True):
        assert exported.probabilities == pytest.approx(ours.probabilities, abs=1e-3)
    (here / "elsewhere").rename(here / "shallow")
    assert load_model(run).predict("field") == in_torch


def test_data_show_draws_the_views(here, cli):
    sheet = cli("data", "show", "greenhouse", "--backbone", "dinov2", "--scans", 1).stdout.split()[
        0
    ]
    black = imread(sheet)[150, :, :3].max(axis=1) < 1
    assert np.count_nonzero(np.diff(black.astype(int)) == 1) == 4
    assert "Omit --backbone" in cli("data", "show", "greenhouse", "--backbone", "pointnet").stderr
