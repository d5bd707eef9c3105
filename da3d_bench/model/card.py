"""A model's card: all that is needed, beside its weights, to use it on new scans."""

from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta, Struct

from da3d_bench.data.clouds import PREPARED_POINTS
from da3d_bench.data.preparation import PREPARATION_VERSION, UP_AXES
from da3d_bench.errors import Da3dError
from da3d_bench.model.bank import Bank
from da3d_bench.model.decisions import UNKNOWN, decide
from da3d_bench.model.lineage import Lineage
from da3d_bench.plugin.task import Preparation

MODEL_FORMAT = 2
MODEL_FILE = "model.safetensors"
CARD_KEY = "da3d_bench"


class ModelCard(Struct, frozen=True, kw_only=True):
    format: int = MODEL_FORMAT
    classes: Annotated[tuple[str, ...], Meta(min_length=2, max_length=100_000)]
    outputs: int
    setting: str = "closed"
    points: Annotated[int, Meta(ge=1, le=PREPARED_POINTS)]
    preparation_version: int = PREPARATION_VERSION
    preparation: Preparation = Preparation()
    """The target's, since those are the scans that the model is for."""
    source_preparation: Preparation = Preparation()
    backbone: str
    backbone_options: dict[str, Any]
    method: str = ""
    method_options: dict[str, Any] = {}
    task: str = ""
    run: str = ""
    lineage: Lineage = Lineage()
    objective: Literal["classification", "segmentation"] = "classification"
    familiar: Bank | None = None
    """Of the scans that a classifier was trained and adapted on. Older models have none."""
    known: Bank | None = None
    """Of the labelled scans alone, in an open-set model that tells "unknown" by the distance."""

    @property
    def banks(self) -> dict[str, Bank]:
        return {name: bank for name in ("familiar", "known") if (bank := getattr(self, name))}

    @property
    def segments(self) -> bool:
        return self.objective == "segmentation"

    @property
    def output_names(self) -> tuple[str, ...]:
        return (*self.classes, UNKNOWN)[: self.outputs]

    @property
    def answers(self) -> tuple[str, ...]:
        """The labels that it can give. "Unknown" may be one without being an output."""
        return (*self.classes, *[UNKNOWN] * (self.setting == "open"))

    def decide(self, shares: np.ndarray, from_known: np.ndarray | None = None) -> np.ndarray:
        """Positions among `answers`. A model that has `known` needs the distances from that."""
        assert from_known is not None or not self.known
        distances = from_known if self.known else None
        return decide(shares, len(self.classes), self.setting == "open", distances)[0]


def card_metadata(card: ModelCard) -> dict[str, str]:
    return {CARD_KEY: msgspec.json.encode(card).decode()}


def read_card(metadata: dict[str, str] | None, path: Path) -> ModelCard:
    """The card in a model file's metadata."""
    if not metadata or CARD_KEY not in metadata:
        raise Da3dError(f"{path} is not a da3d-bench model. Give a run's folder or its model file.")
    try:
        stored = msgspec.json.decode(metadata[CARD_KEY], type=dict[str, Any])
        if stored["format"] > MODEL_FORMAT:
            raise Da3dError(f"{path} is from a newer version. Upgrade da3d-bench to read it.")
        card = msgspec.convert(
            _from_format_1(stored) if stored["format"] < 2 else stored, ModelCard
        )
    except (msgspec.DecodeError, KeyError, TypeError) as error:
        raise Da3dError(f"{path} is damaged: {error}. Copy or train it again.") from error
    if card.preparation_version != PREPARATION_VERSION:
        raise Da3dError(
            f"{path} was trained on scans that another version of da3d-bench prepared differently. "
            "Use that version, or train it again."
        )
    if fault := _fault(card):
        raise Da3dError(f"{path} is damaged: its card has {fault}. Copy or train it again.")
    return card


def _from_format_1(card: dict[str, Any]) -> dict[str, Any]:
    """Those models were trained with stray points kept, and had no lineage of one piece."""
    method = {"method": card["method"], "options": card["method_options"]}
    lineage: dict[str, Any] = {
        key: card[key] for key in ("trained_on", "estimated_on") if key in card
    }
    lineage |= {"steps": card.get("history", []), "altered_by": [method] * card["altered"]}
    sides = ("preparation", "source_preparation")
    preparations = {side: card[side] | {"drop_strays": False} for side in sides}
    return card | preparations | {"format": MODEL_FORMAT, "lineage": lineage}


def _fault(card: ModelCard) -> str | None:
    if card.setting not in ("closed", "partial", *["open"] * (not card.segments)):
        return f"the setting {card.setting!r}"
    if len(set(card.classes)) < len(card.classes):
        return "a class twice"
    if not 0 <= card.outputs - len(card.classes) <= (card.setting == "open"):
        return f"{card.outputs} outputs for {len(card.classes)} classes"
    if card.preparation.up not in (None, *UP_AXES) or card.preparation.points < 2:
        return f"an impossible {card.preparation}"
    return None
