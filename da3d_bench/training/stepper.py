"""Taking a method's steps: the learning rate's decay, the losses' sums, and CUDA graphs."""

import math
from typing import Any

import torch
from torch import Tensor

from da3d_bench.errors import Da3dError, DivergedError
from da3d_bench.plugin.batch import Batch
from da3d_bench.plugin.method import Method

# A graph can be captured only once the optimisers' state exists and the kernels are compiled.
STEPS_BEFORE_CAPTURE = 2


class Stepper:
    """Nothing here waits for the device, bar `check` and `take_losses`."""

    def __init__(self, method: Method) -> None:
        self.method = method
        self.optimizers = method.make_optimizers()
        self._groups = [group for optimizer in self.optimizers for group in optimizer.param_groups]
        self._first_rates = [float(group["lr"]) for group in self._groups]
        self._names: list[str] = []
        self._sums: Tensor | None = None
        self._summed = 0

    def step(self, batch: Batch, step: int) -> None:
        decay = (1 + math.cos(math.pi * step / self.method.setting.steps)) / 2
        for group, rate in zip(self._groups, self._first_rates, strict=True):
            if isinstance(group["lr"], Tensor):
                group["lr"].fill_(rate * decay)
            else:
                group["lr"] = rate * decay
        self._update(batch)
        self._summed += 1

    def _update(self, batch: Batch) -> None:
        terms = self.method.step(batch, self.optimizers)
        with torch.no_grad():
            self.method.after_step(batch)
        if self._sums is None:
            self._names = list(terms)
            self._sums = torch.zeros(len(terms), device=batch.progress.device)
        if list(terms) != self._names:
            raise Da3dError(
                f"{type(self.method).__name__} gave the losses {list(terms)} after {self._names}. "
                "Return the same terms at every step, with zero for one that rests."
            )
        if terms:
            self._sums += torch.stack(list(terms.values())).detach()

    def check(self, step: int) -> dict[str, float]:
        """Each term's mean since `take_losses`. Raises if one is no longer finite."""
        sums = [] if self._sums is None else self._sums.tolist()
        means = {name: sum_ / self._summed for name, sum_ in zip(self._names, sums, strict=True)}
        if broken := [name for name, mean in means.items() if not math.isfinite(mean)]:
            raise DivergedError(
                f"The {' and '.join(broken)} loss turned NaN or infinite by step {step}. "
                "Lower the learning rate (--set lr=1e-4) or that term's weight."
            )
        return means

    def take_losses(self, step: int) -> dict[str, float]:
        means = self.check(step)
        if self._sums is not None:
            self._sums.zero_()
        self._summed = 0
        return means


class GraphedStepper(Stepper):
    """Replays the step as one CUDA graph, since launching its kernels costs more than they do."""

    def __init__(self, method: Method) -> None:
        super().__init__(method)
        self._graph: tuple[torch.cuda.CUDAGraph, Batch] | None = None
        self._stream = torch.cuda.Stream()
        self._eager_steps = 0
        self._possible = all("capturable" in group for group in self._groups)
        if self._possible:
            for group in self._groups:
                group["capturable"] = True
                group["lr"] = torch.tensor(group["lr"], device=group["params"][0].device)

    def _update(self, batch: Batch) -> None:
        if not self._possible or self._eager_steps < STEPS_BEFORE_CAPTURE:
            self._eager_steps += 1
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                super()._update(batch)
            torch.cuda.current_stream().wait_stream(self._stream)
            return
        if self._graph is None:
            clones: dict[str, Any] = {name: own.clone() for name, own in batch.tensors().items()}
            inputs = Batch(**clones)
            self._graph = (torch.cuda.CUDAGraph(), inputs)
            with torch.cuda.graph(self._graph[0], stream=self._stream):
                super()._update(inputs)
        graph, inputs = self._graph
        for held, given in zip(inputs.tensors().values(), batch.tensors().values(), strict=True):
            held.copy_(given)
        graph.replay()


def make_stepper(method: Method, device: torch.device) -> Stepper:
    # A subclass may add what a graph cannot hold, so the promise is not inherited.
    promised = (vars(type(part)).get("capturable") for part in (method, method.network.encoder))
    graphed = device.type == "cuda" and all(promised) and not method.setting.encoded
    return GraphedStepper(method) if graphed else Stepper(method)
