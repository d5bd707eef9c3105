"""Names as users type them, and pieces of messages."""

import unicodedata
from collections.abc import Iterable


def folded(name: str) -> str:
    """A class or plant, however it was typed."""
    return unicodedata.normalize("NFKC", name).strip().lower()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some_of(names: Iterable[str], most: int = 5) -> str:
    listed = list(names)
    rest = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest
