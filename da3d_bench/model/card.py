"""A model's card: all that is needed, beside its weights, to use it on new scans."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from da3d_bench.data.clouds import PREPARED_POINTS
from da3d_bench.data.preparation import PREPARATION_VERSION, UP_AXES
from da3d_bench.errors import Da3dError
from da3d_bench.plugin.task import Preparation

MODEL_FORMAT = 1
MODEL_FILE = "model.safetensors"
CARD_KEY = "da3d_bench"


class SpentLabels(Struct, frozen=True):
    """Target labels that served one purpose, and so cannot serve the other."""

    plants: tuple[str, ...] = ()
    signatures: tuple[tuple[float, ...], ...] = ()
    """Of the labelled scans, which recognise them under another name or format."""


class ModelCard(Struct, frozen=True, kw_only=True):
    format: int = MODEL_FORMAT
    classes: Annotated[tuple[str, ...], Meta(min_length=2, max_length=100_000)]
    outputs: int
    setting: str
    points: Annotated[int, Meta(ge=1, le=PREPARED_POINTS)]
    preparation_version: int = PREPARATION_VERSION
    preparation: Preparation
    """The target's, since those are the scans that the model is for."""
    source_preparation: Preparation
    backbone: str
    backbone_options: dict[str, Any]
    method: str
    method_options: dict[str, Any]
    altered: bool
    """Whether the method changed the network's layers, and is needed to build them again."""
    task: str
    run: str
    history: tuple[str, ...] = ()
    """What was done to the run's model since, such as `adapt tent`."""
    trained_on: SpentLabels = SpentLabels()
    estimated_on: SpentLabels = SpentLabels()


class _Versioned(Struct):
    format: int


def card_metadata(card: ModelCard) -> dict[str, str]:
    return {CARD_KEY: msgspec.json.encode(card).decode()}


def read_card(metadata: dict[str, str] | None, path: Path) -> ModelCard:
    """The card in a model file's metadata."""
    if not metadata or CARD_KEY not in metadata:
        raise Da3dError(f"{path} is not a da3d-bench model. Give a run's folder or its model file.")
    try:
        if msgspec.json.decode(metadata[CARD_KEY], type=_Versioned).format > MODEL_FORMAT:
            raise Da3dError(f"{path} is from a newer version. Upgrade da3d-bench to read it.")
        card = msgspec.json.decode(metadata[CARD_KEY], type=ModelCard)
    except msgspec.DecodeError as error:
        raise Da3dError(f"{path} is damaged: {error}. Copy or train it again.") from error
    if card.preparation_version != PREPARATION_VERSION:
        raise Da3dError(
            f"{path} was trained on scans that another version of da3d-bench prepared differently. "
            "Use that version, or train it again."
        )
    if fault := _fault(card):
        raise Da3dError(f"{path} is damaged: its card has {fault}. Copy or train it again.")
    return card


def _fault(card: ModelCard) -> str | None:
    if card.setting not in ("closed", "partial", "open"):
        return f"the setting {card.setting!r}"
    if len(set(card.classes)) < len(card.classes):
        return "a class twice"
    if not 0 <= card.outputs - len(card.classes) <= (card.setting == "open"):
        return f"{card.outputs} outputs for {len(card.classes)} classes"
    if card.preparation.up not in (None, *UP_AXES) or card.preparation.points < 2:
        return f"an impossible {card.preparation}"
    return None
