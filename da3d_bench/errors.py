"""Errors that a user can cause. Each message gives the cause and the next step."""

from collections.abc import Iterable
from difflib import get_close_matches


class Da3dError(Exception):
    """The base of every error that a user can cause."""


class MissingDataError(Da3dError):
    """A dataset's files are not where they were looked for."""


class UnsupportedError(Da3dError):
    """A method cannot work with this backbone or task. A sweep skips the pair, with the reason."""

    def __init__(self, what: str, reason: str = "") -> None:
        super().__init__(f"{what}: {reason}." if reason else what)
        self.reason = reason or what


class DivergedError(Da3dError):
    """A loss or a prediction is no longer finite."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> Da3dError:
    """An error for a name that does not exist, with the nearest one and the choices."""
    choices = sorted(known)
    nearest = get_close_matches(name.lower().replace("-", "_"), choices, n=1, cutoff=0.5)
    suggestion = f" Did you mean {nearest[0]!r}?" if nearest else ""
    listing = f"Choose from: {', '.join(choices)}." if choices else "There are none to choose from."
    return Da3dError(f"Unknown {kind} {name!r}.{suggestion} {listing}")
