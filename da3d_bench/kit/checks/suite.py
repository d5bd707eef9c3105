"""What a check is, and how a plugin's checks are run."""

import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

import torch

from da3d_bench.errors import Da3dError, MissingDataError, UnsupportedError
from da3d_bench.kit.describe import find_entry
from da3d_bench.plugin.objective import CLASSIFICATION, Objective
from da3d_bench.plugin.options import Choice, Configurable
from da3d_bench.training.device import repeatable

CPU = torch.device("cpu")
_LIBRARIES = {"da3d_bench", "torch", "torch_geometric", "numpy", "contextlib", "functools"}

Step = Callable[[Any], None]
Status = Literal["passed", "failed", "skipped"]


class Fault(Exception):
    """What a check found. With `advice`, that replaces the check's own."""

    def __init__(self, found: str, advice: str | None = None) -> None:
        super().__init__(found)
        self.advice = advice


class NotApplicable(Exception):
    """Why a check has nothing to test."""


@dataclass(frozen=True)
class CheckRequest:
    name: str
    options: Mapping[str, object]
    backbone: str | None
    data_dir: str | Path | None


@dataclass(frozen=True)
class CheckResult:
    kind: str
    name: str
    check: str
    status: Status
    message: str
    """What holds; or what is wrong and what to change; or why nothing was tested."""


@dataclass(frozen=True)
class ConformanceCheck:
    function: Step
    advice: str
    essential: bool


def check(advice: str, essential: bool = False) -> Callable[[Step], ConformanceCheck]:
    """Marks a suite's method as a check. Its docstring says what holds if it passes.

    If an essential check fails, the later ones could only repeat its message, and are skipped.
    """
    return lambda function: ConformanceCheck(function, advice, essential)


class Suite:
    kind: ClassVar[str]

    def __init__(self, request: CheckRequest) -> None:
        self.request = request
        self.plugin = find_entry(self.kind, request.name).load()
        self.failed: list[str] = []

    def run(self) -> list[CheckResult]:
        results, blocker = [], None
        for owner in reversed(type(self).__mro__):
            for name, each in vars(owner).items():
                if isinstance(each, ConformanceCheck):
                    status, text = self._attempt(each, blocker)
                    results.append(CheckResult(self.kind, self.request.name, name, status, text))
                    if status == "failed":
                        self.failed.append(name)
                        blocker = name if each.essential else None
        return results

    def _attempt(self, each: ConformanceCheck, blocker: str | None) -> tuple[Status, str]:
        if blocker:
            return "skipped", f"It needs `{blocker}` to pass."
        try:
            with repeatable(0, CPU), torch.enable_grad():
                each.function(self)
        except NotApplicable as reason:
            return "skipped", str(reason)
        except (MissingDataError, UnsupportedError):
            raise
        except Fault as fault:
            return "failed", f"{fault} {fault.advice or each.advice}"
        except Da3dError as error:
            return "failed", str(error)
        except Exception as error:
            return "failed", f"{_raised(error)} {each.advice}"
        return "passed", each.function.__doc__ or ""


class ConfigurableSuite(Suite):
    plugin: Any

    def __init__(self, request: CheckRequest, objective: Objective = CLASSIFICATION) -> None:
        super().__init__(request)
        self.objective = objective
        # A mistyped option is the user's error, not the plugin's.
        if request.options:
            self.plugin.resolve_options(request.options)

    @check("Declare each as `name: type = option(default, help)`.", essential=True)
    def options(self) -> None:
        """Defaults and search spaces lie within the options' bounds."""
        plugin: type[Configurable] = self.plugin
        for name, option in plugin.declared_options().items():
            tried = [option.default]
            if isinstance(option.search, Choice):
                tried += option.search.values
            elif option.search:
                tried += [float(option.search.low), float(option.search.high)]
            try:
                for value in tried:
                    option.convert(name, value)
            except Da3dError as error:
                advice = "Keep its default and `search` within its type and bounds."
                raise Fault(str(error), advice) from error


def _raised(error: Exception) -> str:
    """The error, at the innermost line that is the plugin's."""
    places = [
        f" at {Path(frame.f_code.co_filename).name}:{line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] not in _LIBRARIES
    ]
    cause = str(error).strip().partition("\n")[0].removesuffix(".")
    return f"It raised {type(error).__name__}{''.join(places[-1:])}{': ' * bool(cause)}{cause}."
