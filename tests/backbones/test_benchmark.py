"""The benchmark compares like with like."""

from itertools import count

import pytest
import torch
from torch.testing import assert_close

from benchmarks.speed.__main__ import compare
from benchmarks.speed.contenders import Cell, leafy_clouds, network, step_of
from benchmarks.speed.measure import finishes, interleaved
from benchmarks.speed.textbook import balls

CPU = torch.device("cpu")


@pytest.mark.parametrize("contender", ["textbook-bf16", "pyg-bf16", "plain"])
@pytest.mark.parametrize("name", ["pointnet2", "dgcnn"])
def test_a_step_trains_in_its_contenders_precision(name, contender):
    cell, seen = Cell(name, 2, 24, work="segment"), []
    model = network(contender, cell, CPU)
    model.register_forward_hook(lambda _, __, logits: seen.append((logits.shape, logits.dtype)))
    before = next(model.parameters()).clone()
    step_of(contender, model, cell, CPU)()
    assert seen == [((48, 3), torch.float32 if contender == "plain" else torch.bfloat16)]
    assert (next(model.parameters()) - before).abs().max() > 0


def test_autocast_leaves_the_balls_alone():
    clouds = leafy_clouds(2, 200)
    with torch.autocast("cpu", torch.bfloat16):
        found = balls(clouds, clouds, 0.1, 8)
    assert_close(found, balls(clouds, clouds, 0.1, 8))


def test_a_step_is_stopped_at_the_limit():
    total = torch.zeros(1)

    def step():
        for _ in range(5):
            total.add_(1)

    assert not finishes(step, 3, count().__next__) and total == 3
    assert finishes(step, 5, count().__next__) and total == 8


def test_a_slow_contender_sits_out():
    spent = []
    steps = {"quick": lambda: spent.append(1), "slow": lambda: spent.append(6)}
    times = interleaved(steps, 4, CPU, lambda: sum(spent), limit=10)
    assert times == {"quick": [1, 1, 1, 1], "slow": [6, 6]}


@pytest.mark.parametrize(
    ("finished", "cells"),
    [
        (True, ["3.00", "5.0×", "3.0×", "1.5×"]),
        (False, ["over 1,000", "5.0×", "3.0×", "over 500×"]),
    ],
)
def test_a_row_gives_the_ratios_of_its_times(monkeypatch, finished, cells):
    times = {"ours": [0.001, 0.002, 0.003], "plain": [0.004], "textbook": [0.01], "pyg": [0.006]}
    times["pyg-bf16"] = [0.003]
    main = "benchmarks.speed.__main__"
    monkeypatch.setattr(f"{main}.interleaved", lambda steps, *_: {key: times[key] for key in steps})
    monkeypatch.setattr(f"{main}.finishes", lambda *_: finished)
    monkeypatch.setattr(f"{main}._rates", lambda *_: {"matmul": 1e12})
    cell = Cell("pointnet", 2, 64, torch.get_num_threads())
    row = compare(cell, ("plain", "textbook", "pyg", "pyg-bf16"), 1, 1, CPU, float)
    assert row[3:11] == ["2.00 ±50%", "4.00", "10.0", "6.00", *cells]
