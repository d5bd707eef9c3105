"""Carrying out a plan in an output folder. The record is written last, and marks the end."""

import errno
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from da3d_bench.data.clouds import TaskData
from da3d_bench.errors import Da3dError
from da3d_bench.files import write_atomically
from da3d_bench.model.weights import load_network
from da3d_bench.ops.device import choose_device
from da3d_bench.plugin.dataset import Progress
from da3d_bench.plugin.registry import registry
from da3d_bench.results.load import Run
from da3d_bench.results.record import Record, read_record, write_record
from da3d_bench.training.device import repeatable
from da3d_bench.training.experiment import Experiment
from da3d_bench.training.plan import Plan
from da3d_bench.training.records import failed_record
from da3d_bench.training.resume import RESUME_FILE

TRACEBACK_FILE = "traceback.txt"
_OUT_OF_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class BusyError(Exception):
    """Another process is carrying out the same plan in the same folder."""


def stored_record(plan: Plan, out: Path) -> Record | None:
    """The plan's record, done or failed, if it is there and whole."""
    try:
        record = read_record(plan.run_dir(out))
    except Da3dError:
        return None
    return record if record.id == plan.id else None


def finished_record(plan: Plan, out: Path, with_model: bool = False) -> Record | None:
    """The record of a run that succeeded. One without a whole model cannot be started from."""
    record = stored_record(plan, out)
    try:
        if record and with_model:
            load_network(plan.run_dir(out))
    except Da3dError:
        return None
    return record if record and record.status == "done" else None


def record_failure(plan: Plan, data: TaskData, out: Path, cause: str, traceback: str = "") -> None:
    """Keep the cause, so that tables show the failure. A finished record is never replaced."""
    with suppress(BusyError), claim(plan, out, wait=False):
        _write_failure(plan, data, out, cause)
        if traceback:
            write_atomically(plan.run_dir(out) / TRACEBACK_FILE, traceback)


def execute(
    plan: Plan,
    data: TaskData,
    out: Path,
    *,
    device: str | None = None,
    reuse: bool = False,
    with_model: bool = False,
    wait: bool = True,
    loggers: Sequence[str] = (),
    progress: Progress | None = None,
) -> Run:
    """Train, or go on from an interrupted attempt. With `reuse`, a finished run is returned."""
    run_dir, chosen = plan.run_dir(out), choose_device(device)
    with ExitStack() as stack:
        stack.enter_context(claim(plan, out, wait))
        if reuse and (record := finished_record(plan, out, with_model)):
            return Run(record, run_dir)
        if parent := plan.parent:
            execute(
                parent, data, out, device=device, reuse=True, with_model=True, progress=progress
            )
        stack.enter_context(repeatable(plan.seed, chosen))
        experiment = Experiment(plan, data, out, chosen, progress)
        opened = [registry().load("logger", name)(run_dir) for name in loggers]
        for logger in opened:
            stack.callback(logger.close)
        try:
            experiment.train(progress, opened)
            record = experiment.finish()
        except Exception as error:
            if not is_out_of_space(error):
                _write_failure(plan, data, out, describe_failure(error))
            raise
        mark_finished(record, run_dir)
    return Run(record, run_dir)


def mark_finished(record: Record, run_dir: Path) -> None:
    """Write the record, and clear away what earlier attempts left. The caller holds the claim."""
    write_record(record, run_dir)
    for left in (run_dir / RESUME_FILE, run_dir / TRACEBACK_FILE, *run_dir.glob(".*.partial*")):
        left.unlink(missing_ok=True)


def describe_failure(error: BaseException) -> str:
    return str(error) if isinstance(error, Da3dError) else f"{type(error).__name__}: {error}"


def is_out_of_space(error: BaseException) -> bool:
    """A full disk is no fault of the run's, and would fail every later one too."""
    cause = error.__cause__ if isinstance(error, Da3dError) else error
    return isinstance(cause, OSError) and cause.errno in _OUT_OF_SPACE


def lock_folder(out: Path) -> Path:
    """Creating it also shows, before any work, whether the output folder can be written."""
    with _writing(out):
        (out / ".locks").mkdir(parents=True, exist_ok=True)
        (out / ".locks" / "writable").touch()
    return out / ".locks"


@contextmanager
def claim(plan: Plan, out: Path, wait: bool = True) -> Iterator[None]:
    """The sole right to write a run's folder. The system frees it if its holder is killed."""
    lock = FileLock(lock_folder(out) / f"{plan.id}.lock", blocking=wait)
    with _writing(out):
        try:
            lock.acquire()
        except Timeout:
            raise BusyError from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _writing(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Da3dError(
            f"Cannot write to {out}: {error.strerror}. Give --out a writable folder."
        ) from error


def _write_failure(plan: Plan, data: TaskData, out: Path, cause: str) -> None:
    if not finished_record(plan, out):
        write_record(failed_record(plan, data, cause), plan.run_dir(out))
