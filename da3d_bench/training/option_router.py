"""Routing a user's `KEY=VALUE` options to the method, the backbone or the training recipe."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from da3d_bench.errors import Da3dError, unknown_name
from da3d_bench.plugin.combined import load_method
from da3d_bench.plugin.options import Configurable
from da3d_bench.plugin.recipe import Recipe
from da3d_bench.plugin.registry import registry


@dataclass(frozen=True)
class Key:
    owner: str
    """`training`, `method` or `backbone`."""
    option: str
    canonical: str
    spellings: frozenset[str]


class OptionRouter:
    """An option goes by its bare name where that is unambiguous, or as `owner.name`."""

    def __init__(self, method: str, backbone: str) -> None:
        self.owners: dict[str, type[Configurable]] = {
            "training": Recipe,
            "method": load_method(method),
            "backbone": registry().load("backbone", backbone),
        }
        names = {"training": "training", "method": method, "backbone": backbone}
        self.keys = [
            _key(owner, names[owner], option)
            for owner, plugin in self.owners.items()
            for option in plugin.declared_options()
        ]

    def accepts(self, spelling: str) -> bool:
        return any(_normal(spelling) in key.spellings for key in self.keys)

    def find(self, spelling: str) -> Key:
        found = [key for key in self.keys if _normal(spelling) in key.spellings]
        if not found:
            raise unknown_name("option", spelling, [key.canonical for key in self.keys])
        exact = [key for key in found if key.canonical == _normal(spelling)]
        if len(found) > 1 and not exact:
            meanings = " or ".join(key.canonical for key in found)
            raise Da3dError(f"The option {spelling!r} is ambiguous. Write {meanings}.")
        return (exact or found)[0]

    def resolve(self, given: Mapping[str, object]) -> dict[str, dict[str, Any]]:
        """Every option's value, by owner."""
        routed: dict[str, dict[str, object]] = {owner: {} for owner in self.owners}
        for spelling, value in given.items():
            key = self.find(spelling)
            routed[key.owner][key.option] = value
        return {owner: self.owners[owner].resolve_options(routed[owner]) for owner in routed}

    def differences(
        self, resolved: dict[str, dict[str, Any]], defaults: dict[str, dict[str, Any]]
    ) -> dict[str, Any]:
        return {
            key.canonical: resolved[key.owner][key.option]
            for key in self.keys
            if resolved[key.owner][key.option] != defaults[key.owner][key.option]
        }


def _key(owner: str, name: str, option: str) -> Key:
    canonical = option if owner == "training" or "." in option else f"{name}.{option}"
    spellings = {option, option.rpartition(".")[2], f"{owner}.{option}", f"{name}.{option}"}
    return Key(owner, option, canonical, frozenset(spellings))


def _normal(spelling: str) -> str:
    return spelling.strip().lower().replace("-", "_")
