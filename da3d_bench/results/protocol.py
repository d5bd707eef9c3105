"""Whether a run follows its task's published protocol, and so may carry its name."""

from collections.abc import Mapping

from msgspec import structs

from da3d_bench.errors import Da3dError
from da3d_bench.plugin.registry import registry
from da3d_bench.plugin.task import PublishedProtocol
from da3d_bench.results.record import Config, Record

PUBLISHED, CUSTOM = "published", "custom"
"""The budget's name in a run that follows a published protocol, and in one that changes it."""


def protocol_steps(protocol: PublishedProtocol, source: int, target: int, batch_size: int) -> int:
    """Given each domain's number of training scans."""
    scans = min(source, target) if protocol.epoch == "smaller" else source
    return protocol.epochs * max(1, scans // batch_size)


def protocol_options(protocol: PublishedProtocol) -> dict[str, object]:
    return {"balance_classes": False, **protocol.options}


def departure(
    protocol: PublishedProtocol,
    config: Config,
    overrides: Mapping[str, object],
    steps: range,
    thinned: bool = False,
) -> str:
    """A note that says what the run changed, or nothing. `steps` holds the protocol's number."""
    fixed = ("points", "batch_size", "selector")
    changed = ["steps"] * (config.steps not in steps)
    changed += [name for name in fixed if getattr(config, name) != getattr(protocol, name)]
    stated = protocol_options(protocol)
    # A plugin's options have a dot in their names. They are its own affair, not the protocol's.
    changed += sorted(
        name
        for name in {*overrides, *stated}
        if "." not in name and (name in overrides or config.training.get(name) != stated[name])
    )
    changed += ["starting weights"] * bool(config.init) + ["splits"] * (
        thinned or not config.holdout
    )
    if not changed:
        return ""
    return f"A run here departs from the {protocol.name} protocol in its {', '.join(changed)}."


def rejudged(record: Record) -> Record:
    """A record of schema 1 names its task's protocol even where the run departed from it."""
    info, config = record.task_info, record.config
    if record.schema > 1 or not info.protocol:
        return record
    try:
        protocol = registry().load("task", record.task).protocol
    except Da3dError:
        protocol = None
    note = (
        f"Load the plugin of {record.task} to check its runs against the {info.protocol} protocol."
    )
    if protocol:
        # A record lists plants, so where a plant has several scans it only bounds their number.
        source, target = (len(record.splits.get(f"{d}_train", ())) for d in ("source", "target"))
        repeats = [domain.scans - domain.plants for domain in (info.source, info.target)]
        fewest = protocol_steps(protocol, source, target, config.batch_size)
        most = protocol_steps(protocol, source + repeats[0], target + repeats[1], config.batch_size)
        note = departure(
            protocol, config, record.overrides, range(fewest, most + 1, protocol.epochs)
        )
    return _unnamed(record, note) if note else record


def reselected(record: Record, selector: str | None) -> Record:
    """The record as it stands on a leaderboard whose checkpoints this selector chooses."""
    name = record.task_info.protocol
    if not name or selector in (None, record.config.selector):
        return record
    return _unnamed(record, f"Choosing checkpoints by {selector} departs from the {name} protocol.")


def _unnamed(record: Record, note: str) -> Record:
    return structs.replace(
        record,
        config=structs.replace(record.config, budget=CUSTOM),
        task_info=structs.replace(record.task_info, protocol=None),
        notes=[*record.notes, note],
    )
