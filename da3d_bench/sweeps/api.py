"""`da3d_bench.sweep`."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from msgspec import structs

from da3d_bench.data.options import DataOptions
from da3d_bench.errors import Da3dError
from da3d_bench.model.weights import model_path
from da3d_bench.plugin.dataset import Notify, Progress, log_warning
from da3d_bench.plugin.registry import registry
from da3d_bench.results.skips import write_skip
from da3d_bench.sweeps.costs import estimate
from da3d_bench.sweeps.dispatch import Dispatcher, Status
from da3d_bench.sweeps.executors import open_executor
from da3d_bench.sweeps.expansion import Combination, check_suite, expand
from da3d_bench.sweeps.jobs import (
    find_earlier_work,
    jobs_without_data,
    load_tasks,
    parse_shard,
    plan_jobs,
    take_shard,
)
from da3d_bench.sweeps.resources import ResourceChooser, note_other_conditions
from da3d_bench.sweeps.result import Sweep
from da3d_bench.sweeps.suite import Block, overridden, read_suite, with_thinned_tasks
from da3d_bench.training.execute import lock_folder
from da3d_bench.training.option_router import OptionRouter

Names = str | Sequence[str]


def sweep(
    suite: str | Path | None = None,
    *,
    tasks: Names = (),
    methods: Names = (),
    backbones: Names = (),
    seeds: int | Sequence[int] | None = None,
    trials: int | None = None,
    budget: str | None = None,
    steps: int | None = None,
    points: int | None = None,
    batch_size: int | None = None,
    options: Mapping[str, object] | None = None,
    selector: str | None = None,
    init: str | Path | None = None,
    out: str | Path = "runs",
    device: str | None = None,
    jobs: int | None = None,
    threads: int | None = None,
    shard: str | None = None,
    scheduler: str | None = None,
    retry: bool = True,
    dry_run: bool = False,
    plugins: Sequence[str | Path] = (),
    loggers: Sequence[str] = (),
    progress: Progress | None = None,
    watch: Callable[[Status], None] = lambda _: None,
    notify: Notify = log_warning,
    **data: Any,
) -> Sweep:
    """Run every combination, or a suite, reusing the runs that are finished in `out`.

    The arguments are those of `da3d-bench sweep`, with `options` for `--set`. `data` takes the
    data options, such as `source`, `target` and `data_dir`. A run that fails raises nothing: see
    the result's `failed`. `progress(label, done, total)` follows the loading of data,
    `watch(status)` follows the jobs, and `notify` receives notices.
    """
    registry().add_files(plugins, notify)
    for name in loggers:
        registry().load("logger", name)
    out, part = Path(out), parse_shard(shard)
    data_options = DataOptions(task=None, **data)
    chooser = ResourceChooser(device, jobs, threads, scheduler)

    blocks = [Block()] if suite is None else read_suite(suite)
    if suite is not None:
        check_suite(blocks, suite)
    lists = {"tasks": tasks, "methods": methods, "backbones": backbones, "seeds": seeds}
    given = {key: _listed(value) for key, value in lists.items()} | {
        "trials": trials,
        "budget": budget,
        "steps": steps,
        "points": points,
        "batch_size": batch_size,
        "selector": selector,
    }
    if (data_options.source or data_options.target) and not tasks:
        blocks = [structs.replace(block, tasks=[]) for block in blocks]
    blocks = overridden(blocks, {k: v for k, v in given.items() if v not in (None, [])})
    if not data_options.target_shares:
        blocks = list(map(with_thinned_tasks, blocks))
    groups = expand(blocks, options or {}, notify)
    _refuse_shared_names(options or {}, groups)

    if not dry_run:
        lock_folder(out)
    weights = str(model_path(init).absolute()) if init else None
    loaded = load_tasks(groups, data_options, dry_run, progress, notify)
    missing = jobs_without_data(groups, loaded)
    every_job, skipped = plan_jobs(groups, loaded, chooser.device != "cpu", weights)
    if not dry_run:
        for skip in skipped.values():
            write_skip(skip, out)
    if not (every_job or missing):
        raise Da3dError("\n".join([*skipped, "That leaves nothing to run. Name other pairs."]))
    own = take_shard(every_job, *part)
    find_earlier_work(own, out, retry)

    resources = chooser.choose(every_job, out, notify)
    reused = sum(job.state == "done" for job in own)
    result = Sweep(own, list(skipped), reused, resources, out, blocks[0].selector)
    if pending := [job for job in own if job.is_pending]:
        note_other_conditions(own, resources, notify)
    if dry_run:
        seconds = None if missing else estimate(own, resources)
        return replace(result, estimate=seconds, without_data=missing[part[0] :: part[1]])
    if pending:
        chooser.remember(every_job, out, resources)
        with closing(open_executor(pending, resources, out, loggers, notify)) as executor:
            Dispatcher(own, executor, resources, out).run(watch)
    return result


def _refuse_shared_names(options: Mapping[str, object], groups: Sequence[Combination]) -> None:
    """A bare name that is meant for one method would detune the others in silence."""
    pairs = {(group.request.method, group.request.backbone) for group in groups}
    routers = [OptionRouter(*pair) for pair in pairs]
    for name in (name for name in options if "." not in name):
        keys = [router.find(name) for router in routers if router.accepts(name)]
        if len(meanings := sorted({key.canonical for key in keys if key.owner == "method"})) > 1:
            raise Da3dError(
                f"The option {name!r} fits several methods of this sweep. Write "
                f"{' or '.join(meanings)}, with one --set for each that you mean to change."
            )


def _listed(value: Names | int | Sequence[int] | None) -> object:
    return value if isinstance(value, str | int | None) else list(value)
