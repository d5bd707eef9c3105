"""From a suite's blocks to checked requests: its grids, variants and trials, spelled out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from random import Random
from typing import Any

from msgspec import structs

from da3d_bench.errors import Da3dError, unknown_name
from da3d_bench.plugin.options import Choice, Uniform
from da3d_bench.plugin.registry import registry
from da3d_bench.sweeps.suite import Block
from da3d_bench.training.option_router import OptionRouter
from da3d_bench.training.plan import LIMITS, Request, check_request

MOST_JOBS = 200_000
DRAWS_PER_TRIAL = 20

Options = dict[str, Any]


@dataclass(frozen=True)
class Combination:
    """One request, for each of some tasks and seeds. The task `None` is the default one."""

    request: Request
    tasks: Sequence[str | None]
    seeds: Sequence[int]


def check_suite(blocks: Sequence[Block], name: object) -> None:
    """The suite as it is written, whatever part of it a command goes on to run."""
    try:
        pairs = {pair for block in blocks for pair in _pairs(block, lambda _: None)}
        routers = [OptionRouter(*pair) for pair in sorted(pairs)]
        _check_names(set().union(*(block.option_names() for block in blocks)), routers)
        expand(blocks, {}, lambda _: None)
    except Da3dError as error:
        raise Da3dError(f"{name}: {error}") from error


def expand(
    blocks: Sequence[Block], options: Mapping[str, object], notify: Callable[[str], None]
) -> list[Combination]:
    """Each option goes to the requests that have it. `options` prevail over the suite's."""
    groups, routers, jobs = [], [], 0
    for block in blocks:
        for task in block.tasks:
            if name := task.partition("@")[0]:
                registry().entry("task", name)
        if block.trials is not None and block.trials < 1:
            raise Da3dError(f"trials must be at least 1, not {block.trials}.")
        seeds = _seeds(block.seeds)
        pairs = _pairs(block, notify)
        sizes = [len(block.tasks), len(block.variants), *map(len, block.grid.values())]
        jobs += len(pairs) * len(seeds) * (block.trials or 1) * prod(filter(None, sizes))
        if jobs > MOST_JOBS:
            raise Da3dError(f"A sweep holds at most {MOST_JOBS:,} jobs. Split it, or ask for less.")
        for method, backbone in pairs:
            routers.append(router := OptionRouter(method, backbone))
            for label, chosen in _option_sets(block, options, router, method):
                request = _request(block, method, backbone, label, chosen, router)
                groups.append(Combination(request, block.tasks or [None], seeds))
    _check_names(set(options), routers)
    return groups


def _seeds(given: int | list[int]) -> Sequence[int]:
    if isinstance(given, int) and not 1 <= given <= MOST_JOBS:
        raise Da3dError(f"seeds counts the seeds: give 1 to {MOST_JOBS:,}, not {given}.")
    low, high = LIMITS["seed"]
    if isinstance(given, list) and not all(low <= seed <= high for seed in given):
        raise Da3dError(f"Each seed must be a whole number from {low} to {high:,}, not {given}.")
    return range(given) if isinstance(given, int) else given


def _pairs(block: Block, notify: Callable[[str], None]) -> list[tuple[str, str]]:
    backbones = block.backbones or _every("backbone", notify)
    methods = block.methods or _every("method", notify)
    return [(method, backbone) for backbone in backbones for method in methods]


def _every(kind: str, notify: Callable[[str], None]) -> list[str]:
    """A broken plugin that nobody asked for by name stops no other."""
    usable = []
    for name in registry().names(kind):
        try:
            registry().load(kind, name)
            usable.append(name)
        except Da3dError as error:
            notify(f"Leaving out {name}. {error}")
    return usable


def _check_names(names: set[str], routers: Sequence[OptionRouter]) -> None:
    for name in sorted(names):
        if not any(router.accepts(name) for router in routers):
            known = {key.canonical for router in routers for key in router.keys}
            raise unknown_name("option", name, known)


def _option_sets(
    block: Block, forced: Mapping[str, object], router: OptionRouter, method: str
) -> Iterator[tuple[str, Options]]:
    def own(options: Mapping[str, Any]) -> Options:
        return {router.find(k).canonical: v for k, v in options.items() if router.accepts(k)}

    fixed, grid = own(forced), own(block.grid)
    axes = {name: values for name, values in grid.items() if name not in fixed}
    for label, variant in (block.variants or {"": {}}).items():
        for values in product(*axes.values()):
            point = dict(zip(axes, values, strict=True))
            chosen = own(block.options) | own(variant) | point | fixed
            for drawn in _trials(block.trials, router, method, chosen):
                # A label names a variant only where all of that variant holds.
                holds = all(map(router.accepts, variant)) and not fixed.keys() & own(variant)
                details = [f"{name}={value}" for name, value in (point | drawn).items()]
                yield ", ".join([label, *details]) if label and holds else "", chosen | drawn


def _trials(count: int | None, router: OptionRouter, method: str, fixed: Options) -> list[Options]:
    """Distinct draws from the method's search space. More trials keep the earlier ones."""
    declared = router.owners["method"].declared_options()
    spaces = {
        key.canonical: space
        for key in router.keys
        if key.owner == "method" and key.canonical not in fixed
        if (space := declared[key.option].search)
    }
    if not (count and spaces):
        return [{}]
    whole = {key.canonical for key in router.keys if _is_int(declared.get(key.option))}
    draws: dict[str, Options] = {}
    for attempt in range(count * DRAWS_PER_TRIAL):
        drawn = {
            name: _draw(space, Random(f"{method} {name} {attempt}"), name in whole)
            for name, space in spaces.items()
        }
        draws[repr(drawn)] = drawn
        if len(draws) == count:
            break
    return list(draws.values())


def _is_int(option: Any) -> bool:
    return option is not None and option.type is int


def _draw(space: Uniform | Choice, random: Random, whole: bool) -> Any:
    value = space.draw(random)
    if isinstance(space, Choice):
        return value
    return round(value) if whole else min(max(float(f"{value:.3g}"), space.low), space.high)


def _request(
    block: Block, method: str, backbone: str, label: str, options: Options, router: OptionRouter
) -> Request:
    request = Request(
        method=method,
        backbone=backbone,
        budget=block.budget,
        steps=block.steps,
        points=block.points,
        batch_size=block.batch_size,
        options=options,
        selector=block.selector,
        variant=label,
    )
    check_request(request)
    # Only early stopping needs its selector while training. Otherwise it chooses afterwards.
    stops_early = block.selector and router.resolve(options)["training"]["patience"]
    return request if stops_early else structs.replace(request, selector=None)
