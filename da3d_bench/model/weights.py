"""Saving and loading networks. The files are safetensors, so loading one executes no code."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from da3d_bench.errors import Da3dError
from da3d_bench.files import write_atomically
from da3d_bench.model.card import CARD_KEY, MODEL_FILE, ModelCard, card_metadata, read_card
from da3d_bench.model.lineage import Lineage
from da3d_bench.plugin.backbone import Backbone, Network, create_backbone
from da3d_bench.plugin.batch import Setting
from da3d_bench.plugin.combined import load_method
from da3d_bench.plugin.objective import OBJECTIVES
from da3d_bench.plugin.recipe import Recipe


def model_path(given: str | Path) -> Path:
    """A model's file, given that or its run's folder."""
    path = Path(given) / MODEL_FILE if Path(given).is_dir() else Path(given)
    if not path.is_file():
        raise Da3dError(f"There is no model at {path}. Give a run's folder or its {MODEL_FILE}.")
    return path


def write_tensors(
    path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str], replace: bool = True
) -> None:
    # Copied, since safetensors refuses tensors that share memory.
    copies = {
        name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()
    }
    write_atomically(path, save(copies, metadata), replace)


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    with _opened(path) as file:
        names = file.keys()
        return {name: file.get_tensor(name).clone() for name in names}, file.metadata() or {}


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with safe_open(path, "pt") as file:
            yield file
    except (SafetensorError, OSError) as error:
        raise Da3dError(
            f"{path} is damaged, or is not a safetensors file ({error}). Pickled checkpoints "
            "are never loaded: convert one with safetensors.torch.save_file."
        ) from error


def save_network(network: Network, card: ModelCard, path: Path, replace: bool = True) -> None:
    write_tensors(path, network.state_dict(), card_metadata(card), replace)


def load_network(given: str | Path) -> tuple[Network, ModelCard]:
    """A saved network, on the CPU and in evaluation mode, with its card."""
    path = model_path(given)
    tensors, metadata = read_tensors(path)
    card = read_card(metadata, path)
    if not all(tensor.double().isfinite().all() for tensor in tensors.values()):
        raise Da3dError(f"{path} is damaged: a weight is not finite. Copy or train it again.")
    try:
        network = _build(card)
    except Da3dError as error:
        raise Da3dError(
            f"Cannot build the network of {path}: {error} If it needs a plugin, install that or "
            "give --plugin."
        ) from error
    _load_weights(network, tensors, path, card.backbone)
    return network.eval(), card


def stored_lineage(given: str | Path) -> Lineage:
    """Reads no weights. Those that da3d-bench did not write have seen nothing that it knows of."""
    with _opened(path := model_path(given)) as file:
        metadata = file.metadata() or {}
    return read_card(metadata, path).lineage if CARD_KEY in metadata else Lineage()


def rewrite_card(path: Path, card: ModelCard) -> None:
    tensors, metadata = read_tensors(path)
    write_tensors(path.resolve(), tensors, metadata | card_metadata(card))


def setting_of(
    card: ModelCard, recipe: Recipe, steps: int = 1, batch_size: int = 2, target_size: int = 1
) -> Setting:
    """For a method that works on this model. The defaults serve one that only builds its layers."""
    sizes = card.points, steps, batch_size, target_size
    return Setting(len(card.classes), card.setting, *sizes, recipe, OBJECTIVES[card.objective])


def _build(card: ModelCard) -> Network:
    with torch.random.fork_rng([]):
        backbone = create_backbone(card.backbone, **card.backbone_options)
        network = OBJECTIVES[card.objective].network(backbone, card.outputs)
        for altering in card.lineage.altered_by:
            load_method(altering.method)(network, setting_of(card, Recipe()), **altering.options)
    return network


def load_backbone_weights(backbone: Backbone, given: str | Path, name: str) -> None:
    """From one of our models, or from any safetensors file with this backbone's own keys."""
    path = model_path(given)
    tensors, _ = read_tensors(path)
    ours = {k.removeprefix("backbone."): v for k, v in tensors.items() if k.startswith("backbone.")}
    _load_weights(backbone, ours or tensors, path, name)


def _load_weights(module: nn.Module, tensors: dict[str, Tensor], path: Path, name: str) -> None:
    wanted = {key: value.shape for key, value in module.state_dict().items()}
    found = {key: value.shape for key, value in tensors.items()}
    if unlike := sorted({key for key, _ in wanted.items() ^ found.items()}):
        raise Da3dError(
            f"The weights in {path} do not fit {name}: {len(unlike)} tensors differ, such as "
            f"{unlike[0]}. Use the backbone and options that they were trained with."
        )
    module.load_state_dict(tensors)
