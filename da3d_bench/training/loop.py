"""The one training loop."""

from collections.abc import Collection, Iterator
from functools import partial
from time import perf_counter

import torch

from da3d_bench.ops.memory import keep_freed_memory
from da3d_bench.plugin.dataset import Progress
from da3d_bench.plugin.encoder import Encoder
from da3d_bench.plugin.method import Method, explaining_rows
from da3d_bench.training.batches import Pool, WholePool, batches
from da3d_bench.training.embeddings import Embeddings
from da3d_bench.training.stepper import make_stepper

SECONDS_BETWEEN_REPORTS = 0.25


def evenly_spaced(count: int, steps: int) -> list[int]:
    """Up to `count` steps, the last of which is `steps`."""
    return sorted({-(-steps * mark // count) for mark in range(1, count + 1)})


class Trainer:
    """Trains a method on two pools. It is never given a target label."""

    def __init__(
        self,
        method: Method,
        source: Pool | None,
        target: Pool | None,
        seed: int,
        device: torch.device,
        progress: Progress | None = None,
    ) -> None:
        keep_freed_memory()
        self.method = method.train().to(device)
        self.device = device
        self.stepper = make_stepper(method, device)
        self.steps_done = 0
        self.seconds = 0.0
        """The time spent in steps, without drawing their batches."""
        setting = method.setting
        source = source if method.uses_source else None
        target = target if method.uses_target else None
        if isinstance(encoder := method.network.backbone, Encoder):
            embeddings, edits = Embeddings(encoder, device, progress), method.copies()
            source, target = (p and p.embedded(embeddings, edits, device) for p in (source, target))
        self._batches = partial(batches, source, target, setting, seed, device)
        self._stages = method.refresh_steps()
        self._source = source and WholePool(source, setting.points, device, with_plants=False)
        self._target = None
        if target is not None and self._stages:
            self._target = WholePool(target, setting.points, device, method.uses_plant_ids)

    def train(
        self, pauses: Collection[int] = (), progress: Progress | None = None
    ) -> Iterator[dict[str, float]]:
        """Take the remaining steps, yielding the mean losses at each pause and at the end."""
        steps = self.method.setting.steps
        reported = perf_counter()
        for step, batch in enumerate(self._batches(self.steps_done), self.steps_done):
            started = perf_counter()
            if self._source and not step:
                self.method.study(self._source)
            if self._target is not None and step in self._stages:
                with explaining_rows(self.method):
                    self.method.refresh(self._target, step / steps)
            self.stepper.step(batch, step)
            done = self.steps_done = step + 1
            pausing = done in pauses or done == steps
            if pausing or step == 0 or started - reported > SECONDS_BETWEEN_REPORTS:
                self.stepper.check(done)
                reported = perf_counter()
                if progress:
                    progress("Training", done, steps)
            self.seconds += perf_counter() - started
            if pausing:
                yield self.stepper.take_losses(done)
