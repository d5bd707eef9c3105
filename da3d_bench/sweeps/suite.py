"""Suites: TOML files that name the runs of a study."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, structs

from da3d_bench.data.shares import spelt_shares
from da3d_bench.errors import Da3dError, unknown_name

SUITE_FORMAT = 1
SHIPPED = ("ablation", "paper", "pointda", "real", "smoke")
AXES = ("tasks", "backbones", "methods")


class Block(Struct, frozen=True, kw_only=True):
    """Every combination of its lists. An empty list means the default task, or every plugin."""

    tasks: list[str] = []
    shares: list[str] = []
    """Each task runs once for each of these class shares of its target."""
    backbones: list[str] = []
    methods: list[str] = []
    seeds: int | list[int] = 3
    budget: str | None = None
    steps: int | None = None
    points: int | None = None
    batch_size: int | None = None
    selector: str | None = None
    trials: int | None = None
    options: dict[str, Any] = {}
    grid: dict[str, list[Any]] = {}
    variants: dict[str, dict[str, Any]] = {}

    def option_names(self) -> set[str]:
        return set().union(self.options, self.grid, *self.variants.values())


def read_suite(given: str | Path) -> list[Block]:
    """A suite's blocks, by its path or a shipped suite's name."""
    path = _find(given)
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise Da3dError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise Da3dError(f"{path} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise Da3dError(f"{path} is not valid TOML: {error}. Correct that line.") from error
    try:
        return _blocks(document)
    except Da3dError as error:
        raise Da3dError(f"{path}: {error}") from error


def make_block(table: Mapping[str, Any]) -> Block:
    fields = {
        key: [value] if key in (*AXES, "shares") and isinstance(value, str) else value
        for key, value in table.items()
    }
    for key in (*AXES, "shares", "seeds"):
        if fields.get(key) == []:
            raise Da3dError(f"`{key}` is empty. Name at least one, or leave it out.")
    try:
        block = msgspec.convert(fields, Block, strict=False)
    except msgspec.ValidationError as error:
        raise Da3dError(f"{str(error).replace('`$.', '`')}. Correct that value.") from error
    return structs.replace(block, shares=list(map(spelt_shares, block.shares)))


def with_thinned_tasks(block: Block) -> Block:
    """The block with a task for each of its shares. A task that names its own keeps them."""
    tasks = [
        task if "@" in task else f"{task}@{shares}"
        for task in block.tasks or [""]
        for shares in block.shares
    ]
    return structs.replace(block, tasks=list(dict.fromkeys(tasks)) or block.tasks)


def overridden(blocks: Sequence[Block], given: Mapping[str, Any]) -> list[Block]:
    """The blocks under a command's own arguments, bar its options.

    A name that the suite has narrows it to the blocks with that name. A new name joins every block.
    """
    wanted = make_block(given)
    changed = []
    for block in blocks:
        changes = {key: getattr(wanted, key) for key in given}
        for axis in given.keys() & AXES:
            listed = {name for other in blocks for name in getattr(other, axis)}
            if own := getattr(block, axis):
                changes[axis] = [n for n in changes[axis] if n in own or n not in listed]
        if [] not in changes.values():
            changed.append(structs.replace(block, **changes))
    if not changed:
        raise Da3dError("No block of the suite has that combination. Name less, or drop the suite.")
    return changed


def _find(given: str | Path) -> Path:
    path = Path(given).expanduser()
    name = str(given).lower().removesuffix(".toml")
    if path.is_file():
        return path
    if name in SHIPPED:
        # A wheel holds the suites in this package, and a checkout in benchmarks/.
        packaged = Path(__file__).with_name("suites") / f"{name}.toml"
        return packaged if packaged.exists() else packaged.parents[3] / "benchmarks" / packaged.name
    if re.fullmatch(r"[\w-]+", str(given)):
        raise Da3dError(f"{unknown_name('suite', str(given), SHIPPED)} Or give a TOML file's path.")
    raise Da3dError(f"There is no suite file at {path}. Check the path.")


def _blocks(document: dict[str, Any]) -> list[Block]:
    document = {_normal(key): value for key, value in document.items()}
    if document.pop("format", SUITE_FORMAT) != SUITE_FORMAT:
        raise Da3dError(f"This version reads suites of format {SUITE_FORMAT}. Upgrade da3d-bench.")
    document.pop("description", None)
    if not document:
        raise Da3dError('It names no runs. Add a line such as methods = ["source_only", "dann"].')
    tables = document.pop("blocks", [{}])
    if not (tables and isinstance(tables, list) and all(isinstance(t, dict) for t in tables)):
        raise Da3dError("Start each block with [[blocks]].")
    shared = _fields(document, also=("blocks", "description", "format"))
    blocks = []
    for own in map(_fields, tables):
        options = shared.get("options", {}) | own.get("options", {})
        blocks.append(make_block(shared | own | {"options": options}))
    return blocks


def _fields(table: dict[str, Any], also: Sequence[str] = ()) -> dict[str, Any]:
    fields = {_normal(key): value for key, value in table.items()}
    for key in fields:
        if key not in Block.__struct_fields__:
            raise unknown_name("key", key, [*Block.__struct_fields__, *also])
    for key in fields.keys() & {"options", "grid"}:
        fields[key] = _dotted(fields[key], key)
    for name, values in fields.get("grid", {}).items():
        if not (values and isinstance(values, list)):
            raise Da3dError(f"The grid needs a list of values for {name}, as in [0.1, 1.0].")
    if "variants" in fields:
        labelled = _table(fields["variants"], "variants").items()
        fields["variants"] = {k: _dotted(v, f'variants."{k}"') for k, v in labelled}
    return fields


def _dotted(table: object, title: str) -> dict[str, Any]:
    """TOML reads `dann.weight = 1` as a table within a table."""
    flat: dict[str, Any] = {}
    for key, value in _table(table, title).items():
        if key in Block.__struct_fields__:
            raise Da3dError(f"`{key}` is no option. Move it above [{title}], or into [[blocks]].")
        inner = _dotted(value, title) if isinstance(value, dict) else {"": value}
        flat |= {f"{key}.{name}".rstrip("."): leaf for name, leaf in inner.items()}
    return flat


def _table(value: object, title: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise Da3dError(f"`{title}` must be a table. Write its options under [{title}].")
    return value


def _normal(key: str) -> str:
    return key.strip().lower().replace("-", "_")
