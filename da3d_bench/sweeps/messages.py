"""What a sweep and its own workers say to each other. Nothing here imports torch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Files = dict[str, bytes]
"""Contents, by path within a folder."""
ReportProgress = Callable[[float], None]
"""Receives the share of a job that is done."""


@dataclass(frozen=True)
class WorkerSetup:
    """What a worker is told once."""

    version: str
    digests: dict[tuple[str, str], str]
    """Of the source of each plugin that the jobs use, by kind and name."""
    plugin_files: Sequence[Path]
    device: str
    threads: int
    loggers: Sequence[str]
    out: Path | None
    """`None` if the worker cannot see the sweep's files, and so is sent them and sends its own."""
    init: str | None
    contents: dict[str, Files]
    """Of the plugin files and `init`, by their paths on the sweep's machine."""
    advice: str
    """What the user should do about a worker that cannot start."""


@dataclass(frozen=True)
class JobOrder:
    task: str
    plan: bytes
    """Pickled, so that those who pass it on need not import torch."""
    with_model: bool
    wait: bool
    """Whether to wait for another sweep that is running the same job."""
    parent_files: Files


@dataclass(frozen=True)
class JobResult:
    status: Literal["done", "failed", "busy", "stop"]
    """`stop` is a fault that would fail every other job too."""
    cause: str = ""
    traceback: str = ""
    files: Files = field(default_factory=dict)
    spoils_worker: bool = False
