"""`da3d_bench.run`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from da3d_bench.data.options import DataOptions
from da3d_bench.ops.device import choose_device
from da3d_bench.plugin.dataset import Notify, Progress, log_warning
from da3d_bench.plugin.registry import registry
from da3d_bench.results.leaderboard.groups import BASELINE
from da3d_bench.training.execute import Run, execute
from da3d_bench.training.plan import Request, check_request, plan_run, with_method


def run(
    method: str,
    backbone: str,
    task: str | None = None,
    *,
    seed: int = 0,
    budget: str | None = None,
    steps: int | None = None,
    points: int | None = None,
    batch_size: int | None = None,
    options: Mapping[str, object] | None = None,
    selector: str | None = None,
    holdout: bool = True,
    init: str | Path | None = None,
    with_unadapted: bool = False,
    out: str | Path = "runs",
    device: str | None = None,
    plugins: Sequence[str | Path] = (),
    loggers: Sequence[str] = (),
    progress: Progress | None = None,
    notify: Notify = log_warning,
    **data: Any,
) -> Run:
    """Train one method on one backbone, and return the run's `record` and `run_dir`.

    The arguments are those of `da3d-bench run`, with `options` for `--set`. `data` takes
    the `DataOptions`, such as `source` and `target`.
    `progress(label, done, total)` follows the work, and `notify` receives notices.
    For an unlabelled target, `with_unadapted` also trains or reuses the `source_only` run.
    """
    registry().add_files(plugins, notify)
    request = Request(
        method=method,
        backbone=backbone,
        seed=seed,
        budget=budget,
        steps=steps,
        points=points,
        batch_size=batch_size,
        options=dict(options or {}),
        selector=selector,
        holdout=holdout,
        init=str(init) if init else None,
        device=device,
    )
    check_request(request)
    choose_device(device)
    for name in loggers:
        registry().load("logger", name)
    clouds = DataOptions(task=task, **data).load(progress, notify)
    carry_out = partial(execute, data=clouds, out=Path(out), device=device, progress=progress)
    done = carry_out(plan_run(request, clouds), loggers=loggers)
    if with_unadapted and done.record.metrics["target_train"] is None and method != BASELINE:
        baseline = plan_run(with_method(request, BASELINE), clouds)
        return replace(done, unadapted=carry_out(baseline, reuse=True))
    return done
