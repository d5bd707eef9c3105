import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from da3d_bench.plugin.batch import Batch, Setting
from da3d_bench.plugin.recipe import Recipe
from da3d_bench.training.batches import Pool, batches
from da3d_bench.training.loop import evenly_spaced

CPU = torch.device("cpu")


def stream(sizes, labels=None, points=64, steps=8, batch_size=4, **recipe):
    """Every point's x is its row, so a batch shows where it came from."""
    rows = np.arange(sum(sizes), dtype=np.float32)
    starts = np.cumsum([0, *sizes[:-1]])
    pool = Pool(np.stack([rows] * 3, axis=1), starts, np.array(sizes), labels)
    setting = Setting(2, "closed", points, steps, batch_size, len(sizes), Recipe(**recipe))
    return pool, list(pool.draw(setting, (0, 0), CPU))


@given(st.lists(st.integers(1, 4096), min_size=1, max_size=4), st.integers(64, 300))
def test_a_draw_stays_in_its_cloud_and_repeats_points_only_when_it_must(sizes, points):
    pool, drawn = stream(sizes, points=points)
    _, plain, _, indices = drawn[3]
    for cloud, index in zip(plain, indices, strict=True):
        rows = cloud[:, 0].long().numpy() - pool.starts[index]
        assert rows.min() >= 0 and rows.max() < sizes[index]
        assert len(set(rows)) == min(points, sizes[index])


def test_every_point_is_drawn_about_equally_often():
    _, drawn = stream([256], steps=200)
    counts = torch.cat([drawn[step][1][..., 0].flatten() for step in range(200)]).long().bincount()
    assert len(counts) == 256
    assert 140 < counts.min() <= counts.max() < 260


def test_source_batches_are_balanced_and_cover_every_scan():
    labels = np.array([0] * 10 + [1] * 2)
    _, drawn = stream([70] * 12, labels, steps=5)
    drawn = drawn[:5]
    assert all(batch[2].tolist().count(0) == 2 for batch in drawn)
    assert all((labels[batch[3]] == batch[2].numpy()).all() for batch in drawn)
    assert set(torch.cat([batch[3] for batch in drawn]).tolist()) == set(range(12))


def run_batches(steps, batch_size, start=0):
    pool, _ = stream([90, 80, 70, 60], np.array([0, 0, 0, 1]))
    setting = Setting(2, "closed", 4, steps, batch_size, 4, Recipe())
    return batches(pool, pool, setting, 7, CPU, start)


@pytest.mark.parametrize("start", [16, 31, 32, 37, 69])
def test_a_batch_does_not_depend_on_those_drawn_before(start, monkeypatch):
    monkeypatch.setattr("da3d_bench.training.batches.CLOUDS_PER_BLOCK", 32 * 4)
    whole = list(run_batches(70, 4))
    assert [batch.progress for batch in whole] == list(torch.arange(70) / 70)
    assert not torch.equal(whole[37].target_plain, whole[5].target_plain)
    for batch, resumed in zip(whole[start:], run_batches(70, 4, start), strict=True):
        assert all(map(torch.equal, batch.tensors().values(), resumed.tensors().values()))


@pytest.mark.parametrize(
    ("steps", "batch_size", "rows"),
    [
        (300, 16, [133, 94, 135, 96]),
        (2000, 32, [262, 249, 296, 283]),
        (65100, 32, [38, 27, 16, 5]),
    ],
)
def test_the_last_batch_is_that_of_the_first_release(steps, batch_size, rows):
    (last,) = run_batches(steps, batch_size, steps - 1)
    assert last.target_plain[-1, :, 0].tolist() == rows


def test_memory_does_not_grow_with_the_steps(monkeypatch):
    def peak(steps):
        tracemalloc.start()
        next(run_batches(steps, 1024))
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    monkeypatch.setattr("da3d_bench.training.batches.CLOUDS_PER_BLOCK", 2**16)
    assert peak(1_000_000) < 1.1 * peak(1000)


def test_augmentation_turns_about_z_scales_uniformly_and_adds_noise():
    torch.manual_seed(0)
    corners = torch.eye(3).expand(4000, 3, 3)
    moved = Recipe(noise=0).augment(corners)
    scale = moved[:, 2, 2]
    assert torch.allclose(moved @ moved.mT, scale[:, None, None] ** 2 * torch.eye(3), atol=1e-5)
    assert (moved[:, 2, :2] == 0).all() and (torch.linalg.det(moved) > 0).all()
    assert (scale.min(), scale.max()) == pytest.approx((0.8, 1.2), abs=0.01)
    assert torch.atan2(moved[:, 0, 1], moved[:, 0, 0]).histc(4).min() > 900
    noise = Recipe(rotate=False, scale=0).augment(corners) - corners
    assert noise.std() == pytest.approx(0.01, rel=0.03)


@pytest.mark.parametrize(("progress", "ramp"), [(0, 0), (0.1, 0.462117), (1, 0.999909)])
def test_the_ramp_is_danns(progress, ramp):
    batch = Batch(*[torch.empty(0)] * 5, torch.tensor(progress))
    assert batch.ramp.item() == pytest.approx(ramp, abs=1e-6)


def test_checkpoints_are_spread_and_end_at_the_last_step():
    assert evenly_spaced(10, 300) == list(range(30, 301, 30))
    assert evenly_spaced(10, 3) == [1, 2, 3]
