"""What the leaderboard's page and a run's report share: templates, embedding and safe replacing."""

import os
from base64 import b64encode
from contextlib import suppress
from pathlib import Path

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from da3d_bench.errors import Da3dError


def render(template: str, **values: object) -> str:
    """A template from the `assets` folder. Every value is escaped."""
    environment = Environment(
        loader=PackageLoader("da3d_bench.results", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(template).render(values)


def script_json(data: object) -> Markup:
    """JSON that cannot end the script element that holds it."""
    return Markup(msgspec.json.encode(data).decode().replace("<", "\\u003c"))


def data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{b64encode(content).decode()}"


def check_replaceable(path: Path, mark: str, force: bool) -> None:
    """Unless forced, refuse to replace a file that lacks the mark of having been generated."""
    if force or not os.path.lexists(path):
        return
    with suppress(OSError):
        content = path.read_bytes()
        # A PDF keeps its creator at the end. In text, a mention further down is no mark.
        if mark.encode() in (content if path.suffix == ".pdf" else content[:200]):
            return
    raise Da3dError(
        f"{path} was not written by this command, so it is left alone. "
        "Choose another folder with --out, or replace the file with --force."
    )
