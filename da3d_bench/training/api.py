"""`da3d_bench.run`."""

import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from da3d_bench.data.options import DataOptions
from da3d_bench.ops.device import choose_device
from da3d_bench.plugin.dataset import Progress
from da3d_bench.plugin.registry import registry
from da3d_bench.training.execute import Run, execute
from da3d_bench.training.plan import Request, check_request, plan_run

_log = logging.getLogger("da3d_bench")


def run(
    method: str,
    backbone: str,
    task: str | None = None,
    *,
    source: str | Path | None = None,
    target: str | Path | None = None,
    seed: int = 0,
    budget: str | None = None,
    steps: int | None = None,
    points: int | None = None,
    batch_size: int | None = None,
    options: Mapping[str, object] | None = None,
    selector: str | None = None,
    holdout: bool = True,
    init: str | Path | None = None,
    source_up: str | None = None,
    target_up: str | None = None,
    remove_soil: str | None = None,
    remove_outliers: str | None = None,
    plant_pattern: str | None = None,
    data_dir: str | Path | None = None,
    out: str | Path = "runs",
    device: str | None = None,
    plugins: Sequence[str | Path] = (),
    loggers: Sequence[str] = (),
    progress: Progress | None = None,
    notify: Callable[[str], None] = _log.warning,
) -> Run:
    """Train one method on one backbone, and return the run's `record` and `run_dir`.

    The arguments are those of `da3d-bench run`, with `options` for `--set`.
    `progress(label, done, total)` follows the work, and `notify` receives notices.
    """
    for path in plugins:
        registry().add_file(path)
    for problem in registry().problems:
        notify(problem)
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
    data = DataOptions(
        task=task,
        source=source,
        target=target,
        source_up=source_up,
        target_up=target_up,
        remove_soil=remove_soil,
        remove_outliers=remove_outliers,
        plant_pattern=plant_pattern,
        data_dir=data_dir,
    ).load(progress, notify)
    plan = plan_run(request, data)
    return execute(plan, data, Path(out), device=device, loggers=loggers, progress=progress)
