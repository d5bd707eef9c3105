"""What is measured of a plant and of each leaf. `None` is a trait that could not be measured."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Leaf:
    number: int
    area: float | None = None
    """Of one side of the blade."""
    length: float | None = None
    """Along the midrib."""
    width: float | None = None
    """Across the blade's surface, where it is widest."""
    inclination: float | None = None
    """In degrees above the horizontal, from the blade's base to its middle."""
    attachment_height: float | None = None
    """Of the blade's base, from the same level as the plant's height."""


@dataclass(frozen=True, kw_only=True)
class Traits:
    height: float | None = None
    """Above the ground, or where there is none above the stem's base."""
    width: float | None = None
    """The longest distance across the plant, seen from above."""
    stem_length: float | None = None
    """Along the stem, from the same level as the height to the stem's highest point."""
    leaf_count: int | None = None
    leaf_area: float | None = None
    leaves: tuple[Leaf, ...] = ()
    note: str = ""
    """Why any trait is missing."""
