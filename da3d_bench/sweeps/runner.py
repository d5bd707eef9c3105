"""A worker's side of a sweep: checking its code, and carrying out orders."""

import gc
import pickle
import shutil
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import torch
from msgspec import structs
from xxhash import xxh3_128_hexdigest

from da3d_bench.data.clouds import TaskData
from da3d_bench.errors import Da3dError
from da3d_bench.files import cache_dir, write_atomically
from da3d_bench.ops.device import choose_device
from da3d_bench.plugin.combined import load_method
from da3d_bench.plugin.registry import registry
from da3d_bench.sweeps.messages import Files, JobOrder, JobResult, ReportProgress, WorkerSetup
from da3d_bench.training.execute import (
    BusyError,
    claim,
    describe_failure,
    execute,
    is_out_of_space,
)
from da3d_bench.training.identity import CORE_VERSION, source_digest
from da3d_bench.training.plan import Plan


def code_version() -> str:
    return f"{version('da3d-bench')} (core {CORE_VERSION})"


def plugin_digest(kind: str, name: str) -> str:
    plugin: type = load_method(name) if kind == "method" else registry().load(kind, name)
    return source_digest(plugin)


class Runner:
    """Raises if this process's code differs from that which the jobs' ids stand for."""

    def __init__(self, setup: WorkerSetup, slot: int) -> None:
        self._setup = setup
        if code_version() != setup.version:
            raise Da3dError(f"it has da3d-bench {code_version()}, not {setup.version}")
        for path in setup.plugin_files:
            registry().add_file(self._own_copy(str(path)))
        if problems := list(_plugin_problems(setup)):
            raise Da3dError("; ".join(problems))
        self._init = setup.init and self._own_copy(setup.init)
        self._device = str(choose_device(setup.device))
        if self._device == "cuda":
            self._device = f"cuda:{slot % torch.cuda.device_count()}"
        torch.set_num_threads(setup.threads)

    def run(self, order: JobOrder, data: TaskData, report: ReportProgress) -> JobResult:
        plan = structs.replace(pickle.loads(order.plan), init=self._init)
        try:
            with self._out(plan, order) as out:
                run = execute(
                    plan,
                    data,
                    out,
                    device=self._device,
                    reuse=True,
                    with_model=order.with_model,
                    wait=order.wait,
                    loggers=self._setup.loggers,
                    progress=lambda _, done, total: report(done / total),
                )
                return JobResult("done", files={} if self._setup.out else read_files(run.run_dir))
        except BusyError:
            return JobResult("busy")
        except (Exception, SystemExit) as error:
            if is_out_of_space(error):
                return JobResult("stop", describe_failure(error))
            if isinstance(error, Da3dError):
                return JobResult("failed", str(error))
            # After an error on a GPU, every later call in this process may fail too.
            spoilt = self._device != "cpu"
            cause = describe_failure(error)
            return JobResult("failed", cause, traceback.format_exc(), spoils_worker=spoilt)
        finally:
            if self._device != "cpu":
                # Other workers may share this GPU.
                gc.collect()
                torch.cuda.empty_cache()

    @contextmanager
    def _out(self, plan: Plan, order: JobOrder) -> Iterator[Path]:
        """Away from the sweep's folder, a job has one in the cache, which outlasts only a kill."""
        if self._setup.out:
            yield self._setup.out
            return
        out = cache_dir() / "dask" / plan.id
        with claim(plan, out.parent):
            try:
                if plan.parent:
                    write_files(order.parent_files, plan.parent.run_dir(out))
                yield out
            finally:
                shutil.rmtree(out, ignore_errors=True)

    def _own_copy(self, path: str) -> str:
        """A plugin file comes with the neighbours that it imports."""
        if (files := self._setup.contents.get(path)) is None:
            return path
        folder = cache_dir() / "dask" / xxh3_128_hexdigest(pickle.dumps(files))
        write_files(files, folder)
        return str(folder / Path(path).name)


def read_files(folder: Path) -> Files:
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def write_files(files: Files, folder: Path) -> None:
    for name, content in files.items():
        write_atomically(folder / name, content)


def _plugin_problems(setup: WorkerSetup) -> Iterator[str]:
    for (kind, name), expected in setup.digests.items():
        try:
            if plugin_digest(kind, name) != expected:
                yield f"it has another version of the {kind} {name}"
        except Da3dError as error:
            known = set(name.split("+")) <= set(registry().names(kind))
            yield str(error).rstrip(".") if known else f"it lacks the {kind} {name}"
