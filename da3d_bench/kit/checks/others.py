"""What tasks, selectors and loggers must do."""

import math
from numbers import Real
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from da3d_bench.kit.checks.suite import Fault, Suite, check
from da3d_bench.plugin.registry import registry
from da3d_bench.plugin.selector import Predictions


class TaskSuite(Suite):
    kind = "task"

    @check("Give each `Domain` a registered dataset or a path that exists.")
    def domains(self) -> None:
        """Both domains name a dataset, with options that it has."""
        for domain in (self.plugin.source, self.plugin.target):
            for place in [domain.dataset] if isinstance(domain.dataset, str) else domain.dataset:
                if not Path(place).exists():
                    registry().load("dataset", place).resolve_options(domain.options)


class SelectorSuite(Suite):
    kind = "selector"

    @check("Return a finite number, or None where it cannot say.", essential=True)
    def finite(self) -> None:
        """The score is finite or None, also on extreme logits and without source scans."""
        for situation, predictions in {
            "ordinary logits": _predictions(),
            "logits of ±1,000": _predictions(scale=1000),
            "equal logits": _predictions(scale=0),
            "no held-out source scans": _predictions(sources=0),
        }.items():
            with np.errstate(all="ignore"):
                score = self.plugin().score(predictions)
            if score is not None and not (isinstance(score, Real) and math.isfinite(score)):
                raise Fault(f"With {situation}, the score is {score!r}.")

    @check("Seed any random numbers inside `score`.")
    def repeatable(self) -> None:
        """The same predictions give the same score."""
        first, second = (self.plugin().score(_predictions()) for _ in range(2))
        if first != second:
            raise Fault(f"The same predictions scored {first} and then {second}.")


class LoggerSuite(Suite):
    kind = "logger"

    @check("Override `log(step, values)`, and let `close` work even if nothing was logged.")
    def logging(self) -> None:
        """It takes a checkpoint's values, and closes with or without any."""
        with TemporaryDirectory() as folder:
            self.plugin(Path(folder, "failed")).close()
            logger = self.plugin(Path(folder, "check"))
            logger.log(1, {"loss/source": 0.5})
            logger.close()


def _predictions(sources: int = 12, scale: float = 1.0) -> Predictions:
    random = np.random.default_rng(0)
    source_features, source_logits, target_features, target_logits = (
        random.standard_normal((count, width), np.float32)
        for count in (sources, 12)
        for width in (8, 3)
    )
    labels = np.arange(sources) % 3
    return Predictions(
        source_features, scale * source_logits, labels, target_features, scale * target_logits
    )
