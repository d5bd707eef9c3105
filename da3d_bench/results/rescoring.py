"""Scoring finished runs with a selector that is new, or was edited. Nothing here imports torch."""

import math
from collections.abc import Iterable

import numpy as np
from msgspec import structs

from da3d_bench.errors import Da3dError
from da3d_bench.plugin.registry import registry
from da3d_bench.plugin.selector import Predictions
from da3d_bench.results.load import Run
from da3d_bench.results.outputs import OUTPUTS_FILE, read_outputs


def rescored(runs: Iterable[Run], selector: str | None) -> list[Run]:
    """The runs with this selector's present scores, where their outputs lie beside them."""
    if selector not in registry().names("selector"):
        return list(runs)
    return [_rescored(run, str(selector)) for run in runs]


def _rescored(run: Run, name: str) -> Run:
    if not (run.record.checkpoints and (run.run_dir / OUTPUTS_FILE).exists()):
        return run
    outputs, selector = read_outputs(run.run_dir), registry().load("selector", name)()
    source, target = outputs["source_val"], outputs["target_train"]
    labels = source.labels[source.subset]
    known = labels >= 0
    checkpoints = []
    for position, checkpoint in enumerate(run.record.checkpoints):
        predictions = Predictions(
            source.checkpoint_features[position, known].astype(np.float32),
            source.checkpoint_logits[position, known],
            labels[known],
            target.checkpoint_features[position].astype(np.float32),
            target.checkpoint_logits[position],
        )
        try:
            value = selector.score(predictions)
        except Exception as error:
            raise Da3dError(
                f"The selector {name} failed with {type(error).__name__}: {error}. Repair it."
            ) from error
        score = float(f"{value:.6g}") if value is not None and math.isfinite(value) else None
        scores = checkpoint.selectors | {name: score}
        checkpoints.append(structs.replace(checkpoint, selectors=scores))
    return Run(structs.replace(run.record, checkpoints=checkpoints), run.run_dir)
