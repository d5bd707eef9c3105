"""The conformance suite: `da3d-bench plugin check`."""

from collections.abc import Mapping
from pathlib import Path
from types import ModuleType

from da3d_bench.errors import unknown_name
from da3d_bench.kit.checks.backbone import BackboneSuite
from da3d_bench.kit.checks.dataset import DatasetSuite
from da3d_bench.kit.checks.method import MethodSuite
from da3d_bench.kit.checks.others import LoggerSuite, SelectorSuite, TaskSuite
from da3d_bench.kit.checks.suite import CheckRequest, CheckResult, Suite
from da3d_bench.plugin.registry import KINDS, registry

__all__ = ["CheckResult", "assert_conforms", "check_plugin"]

_SUITES: dict[str, type[Suite]] = {
    suite.kind: suite
    for suite in (BackboneSuite, MethodSuite, DatasetSuite, TaskSuite, SelectorSuite, LoggerSuite)
}


def check_plugin(
    name: str,
    kind: str | None = None,
    *,
    options: Mapping[str, object] | None = None,
    backbone: str | None = None,
    data_dir: str | Path | None = None,
) -> list[CheckResult]:
    """Check the plugin of this name and kind; without a kind, every plugin of this name.

    `options` are the plugin's own. A method is tried on `backbone`, or on the default one.
    """
    if kind not in (None, *KINDS):
        raise unknown_name("kind", str(kind), KINDS)
    known = [(each, entry) for each in KINDS for entry in registry().names(each)]
    kinds = [kind] if kind else ["method"] if "+" in name else [k for k, n in known if n == name]
    if not kinds:
        raise unknown_name("plugin", name, {entry for _, entry in known})
    own = {key.removeprefix(f"{name}."): value for key, value in (options or {}).items()}
    request = CheckRequest(name, own, backbone, data_dir)
    return [result for each in kinds for result in _SUITES[each](request).run()]


def assert_conforms(name: str, kind: str, package: ModuleType | None = None) -> None:
    """For a plugin's own tests. If it is not installed, the hooks of `package` register it."""
    if package and name not in registry().names(kind):
        registry().add(package, package.__name__)
    failures = [result for result in check_plugin(name, kind) if result.status == "failed"]
    if failures:
        raise AssertionError("\n".join(f"{each.check}: {each.message}" for each in failures))
