import threading

import numpy as np
import pytest

from da3d_bench.ops.cpu import launch


@pytest.fixture(params=["openmp", "threads"], autouse=True)
def pool(request, monkeypatch):
    if request.param == "threads":
        monkeypatch.setattr(launch, "_openmp_team", lambda: None)


def test_the_parts_run_at_the_same_time_and_once_each():
    meeting, calls = threading.Barrier(3, timeout=30), np.zeros(3)

    def kernel(part, parts, out):
        meeting.wait()
        out[part] += parts

    launch.launch(kernel, 3, calls)
    assert calls.tolist() == [3, 3, 3]


def test_an_interrupt_in_one_part_reaches_the_caller():
    def kernel(part, parts):
        if part == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        launch.launch(kernel, 2)
