"""Writing a model as ONNX, but only once ONNX Runtime has been seen to agree with it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from da3d_bench.data.clouds import evaluation_draw, evenly
from da3d_bench.data.folders import Scans
from da3d_bench.deploy.fitting import held_out_scores, unlabelled_scans
from da3d_bench.deploy.new_scans import NewScans
from da3d_bench.deploy.onnx_graphs import quantise, random_clouds, trace, with_card
from da3d_bench.deploy.timing import latency
from da3d_bench.errors import Da3dError
from da3d_bench.files import refuse_existing, write_atomically
from da3d_bench.model.kept_scans import read_kept_scans
from da3d_bench.model.runtimes import (
    Logits,
    Runtime,
    is_onnx,
    onnx_module,
    onnx_passes,
    onnx_session,
)
from da3d_bench.model.saved import SavedModel
from da3d_bench.plugin.dataset import Notify, Progress, log_warning, no_progress

TOLERANCE = 1e-4
CHECKED_CLOUDS = 12
# Enough to part two distances that rounding alone tells apart.
TIE_NUDGE = 1e-4
NUDGES = 8
CALIBRATION_SCANS = 64
LEAST_AGREEMENT = 0.95
TIMING_SECONDS = 0.2


@dataclass(frozen=True)
class Agreement:
    clouds: int
    ties: int
    """The clouds that agreed only once a tie between neighbours was broken."""
    largest_difference: float


@dataclass(frozen=True)
class Quantised:
    scans: int
    agreement: float
    """The share of the scans, or of a segmenter's points, that both give the same label."""
    bytes: dict[str, int]
    """This and the next two are of the `float` and the `int8` model."""
    latency_ms: dict[str, float]
    balanced_accuracy: dict[str, float]
    """On the run's `target_test`. Empty if no labelled scans were held out."""
    miou: dict[str, float]
    """A segmenter has this in its place, on one draw of each scan."""


@dataclass(frozen=True)
class Export:
    file: str
    task: str
    bytes: int
    check: Agreement
    objective: str
    int8: Quantised | None = None


def export(
    model: str | Path,
    onnx: str | Path,
    *,
    int8: bool = False,
    scans: Scans | None = None,
    force: bool = False,
    progress: Progress = no_progress,
    notify: Notify = log_warning,
    **data: Any,
) -> Export:
    """Write the file `onnx`. INT8 calibrates on `scans`, or else on the run's unlabelled ones."""
    path = Path(onnx).expanduser()
    if not is_onnx(path):
        raise Da3dError(f"predict knows an ONNX file by its name. Write {path}.onnx instead.")
    if not force:
        refuse_existing(path)
    onnx_module("onnxruntime")
    saved = SavedModel.open(model)
    card = saved.card
    checked = random_clouds(CHECKED_CLOUDS, card.points, seed=1)
    if int8 or scans is not None or read_kept_scans(saved.path):
        kept = unlabelled_scans(saved, scans, NewScans.of(card, data, notify, progress))
        clouds = _draws([*kept.unlabelled, *kept.held_out], card.points)
        checked[: len(clouds)] = _some(clouds, CHECKED_CLOUDS)

    progress("Exporting", 0, 2 + int8)
    graph = trace(saved.network, card.points, with_features=bool(card.banks))
    progress("Exporting", 1, 2 + int8)
    content = with_card(graph, card)
    exported = Runtime(path, card, onnx_passes(onnx_session(content), smallest_batch=3))
    check = self_check(saved.runtime.logits, exported.logits, checked)
    report = Export(str(path), card.task, len(content), check, card.objective)
    progress("Exporting", 2, 2 + int8)
    if int8:
        calibration = _some(clouds[: len(kept.unlabelled)], CALIBRATION_SCANS)
        graph = quantise(graph, calibration)
        rounded = onnx_passes(onnx_session(graph.SerializeToString()))
        features = [passes(calibration)[-1] for passes in (exported.passes, rounded)]
        banks = {name: bank.allowing_for(*features) for name, bank in card.banks.items()}
        card = saved.after("int8").with_card(**banks).card
        content = with_card(graph, card)
        pair = {"float": exported, "int8": Runtime(path, card, rounded)}
        shape = clouds.shape[: 1 + card.segments]
        labels = {name: runtime.labels(clouds).reshape(shape) for name, runtime in pair.items()}
        agreement = float((labels["float"] == labels["int8"]).mean())
        if agreement < LEAST_AGREEMENT:
            raise Da3dError(
                f"The INT8 model agrees with the float one on only {agreement:.1%} of "
                f"{'the points of ' * card.segments}{len(clouds)} scans, under the "
                f"{LEAST_AGREEMENT:.0%} required, so nothing was written. Export without --int8"
                f"{', or `distill` for a small model' * (not card.segments)}."
            )
        held_out = {name: given[len(kept.unlabelled) :] for name, given in labels.items()}
        scores = held_out_scores(held_out, kept.labels, card)
        quantised = Quantised(
            len(clouds),
            agreement,
            {"float": report.bytes, "int8": len(content)},
            {name: latency(f.logits, clouds, TIMING_SECONDS).median_ms for name, f in pair.items()},
            balanced_accuracy={} if card.segments else scores,
            miou=scores if card.segments else {},
        )
        report = replace(report, bytes=len(content), int8=quantised)
        progress("Exporting", 3, 3)
    write_atomically(path, content, force)
    return report


def self_check(original: Logits, exported: Logits, clouds: np.ndarray) -> Agreement:
    """Compares logits, in a batch and alone. A cloud that differs is nudged and tried again:
    that breaks a tie between neighbours, and cannot mend a wrong graph. A segmenter's points
    pass one by one, since any nudge of so many may leave some of them in a new tie."""

    def differences(some: np.ndarray) -> np.ndarray:
        try:
            answers = np.concatenate([exported(some[:1]), exported(some[1:])])
        except Exception as error:  # ONNX Runtime's errors have no narrower base.
            raise Da3dError(f"The ONNX model fails to run, and was not written: {error}") from error
        return np.nan_to_num(np.abs(original(some) - answers), nan=np.inf).max(axis=-1)

    gaps = differences(clouds)
    suspects = int((gaps.reshape(len(clouds), -1) > TOLERANCE).any(axis=1).sum())
    random = np.random.default_rng(0)
    for _ in range(NUDGES):
        if (differing := gaps > TOLERANCE).any():
            nudges = random.normal(0, TIE_NUDGE, clouds.shape).astype(np.float32)
            gaps[differing] = differences(clouds + nudges)[differing]
    if gaps.max() > TOLERANCE:
        raise Da3dError(
            f"The ONNX model's logits differ from the model's by {gaps.max():.1e}, more than "
            f"{TOLERANCE:.0e}, so it was not written. Check that the backbone draws no random "
            "numbers in evaluation, and treats each cloud of a batch on its own."
        )
    return Agreement(len(clouds), suspects, float(gaps.max()))


def _draws(clouds: list[np.ndarray], points: int) -> np.ndarray:
    return np.stack([evaluation_draw(cloud, points) for cloud in clouds], dtype=np.float32)


def _some(clouds: np.ndarray, most: int) -> np.ndarray:
    return clouds[evenly(len(clouds), most)]
