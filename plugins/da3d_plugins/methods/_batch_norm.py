"""What the methods share that adapt through batch norm alone."""

from functools import cache
from typing import cast

import torch

from da3d_bench.errors import UnsupportedError
from da3d_bench.plugin import Backbone, Method, Network
from da3d_bench.plugin.method import batch_norms

REASON = "it adapts batch norm, and this backbone has none"


class NeedsBatchNorm(Method):
    @classmethod
    def skip_reason(cls, backbone: type[Backbone], kind: str) -> str | None:
        return REASON if _lacks_batch_norm(cast(type, backbone)) else None

    def build(self) -> None:
        # A saved model is adapted without a plan, so nothing has asked `skip_reason`.
        if not batch_norms(self.network):
            raise UnsupportedError(f"{type(self).__name__} cannot run: {REASON}. Try shot.")


@cache
def _lacks_batch_norm(backbone: type[Backbone]) -> bool:
    try:
        with torch.random.fork_rng([]):
            return not batch_norms(Network(backbone(), 2))
    except Exception:
        # A backbone that cannot be built fails its own runs, with the cause, and stops no sweep.
        return False
