"""The class shares that a target is thinned to, as in `even`, `95:5` or `maize=95,tomato=5`."""

from collections.abc import Mapping
from math import lcm

from da3d_bench.errors import Da3dError, unknown_name
from da3d_bench.wording import folded

EVEN = "even"


def spelt_shares(text: str) -> str:
    """The shares in their one spelling, which names the thinned task."""
    if text.strip().lower() == EVEN:
        return EVEN
    parts = _percentages(text)
    if "=" in text:
        return ",".join(f"{name}={share:g}" for name, share in sorted(parts))
    return ":".join(f"{share:g}" for _, share in parts)


def largest_share(shares: str) -> float:
    """By which shares sort from even to a single class."""
    return 0 if shares == EVEN else max(share for _, share in _percentages(shares))


def class_shares(
    shares: str, classes: Mapping[int, str], seed: int, folds: int
) -> dict[int, float]:
    """The positive shares by label, given the names of the classes that the target has."""
    if shares == EVEN:
        return dict.fromkeys(classes, 100 / len(classes))
    parts = _percentages(shares)
    if "=" in shares:
        labels = {folded(name): label for label, name in classes.items()}
        if absent := [name for name, share in parts if share and name not in labels]:
            raise unknown_name("target class", absent[0], classes.values())
        return {labels[name]: share for name, share in parts if share}
    (_, first), (_, rest) = parts
    if rest and len(classes) < 2:
        raise Da3dError(f"The target has one class, so it cannot be thinned to {shares}.")
    # The fold turns with the seed too, so a class is skipped whenever their pairings would repeat.
    chosen = sorted(classes)[(seed + seed // lcm(folds, len(classes))) % len(classes)]
    found = {label: first if label == chosen else rest / (len(classes) - 1) for label in classes}
    return {label: share for label, share in found.items() if share}


def scans_kept(available: Mapping[int, int], shares: Mapping[int, float]) -> dict[int, int]:
    """As many scans of each class as the shares allow, and at least one."""
    per_share = min(available[label] / share for label, share in shares.items())
    return {label: max(1, round(per_share * share)) for label, share in shares.items()}


def _percentages(text: str) -> list[tuple[str, float]]:
    named = "=" in text
    pairs = [part.rpartition("=") for part in text.split("," if named else ":")]
    try:
        parts = [(folded(name.strip()), float(share)) for name, _, share in pairs]
    except ValueError:
        parts = []
    names, shares = {name for name, _ in parts}, [share for _, share in parts]
    well_formed = len(names - {""}) == len(parts) if named else len(parts) == 2
    # Three equal shares may be written as 33 each.
    if not (well_formed and abs(sum(shares) - 100) <= 1 and min(shares) >= 0):
        raise Da3dError(
            f"{text!r} gives no class shares. Write {EVEN}, or percentages that add up to 100: "
            "95:5 for one class and the rest, or maize=95,tomato=5 to name each class once."
        )
    return parts
