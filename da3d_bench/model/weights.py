"""Saving and loading networks. The files are safetensors, so loading one executes no code."""

from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from da3d_bench.errors import Da3dError
from da3d_bench.files import write_atomically
from da3d_bench.model.card import MODEL_FILE, ModelCard, card_metadata, read_card
from da3d_bench.plugin.backbone import Backbone, Network, create_backbone
from da3d_bench.plugin.batch import Setting
from da3d_bench.plugin.combined import load_method
from da3d_bench.plugin.recipe import Recipe


def model_path(given: str | Path) -> Path:
    """A model's file, given that or its run's folder."""
    path = Path(given) / MODEL_FILE if Path(given).is_dir() else Path(given)
    if not path.is_file():
        raise Da3dError(f"There is no model at {path}. Give a run's folder or its {MODEL_FILE}.")
    return path


def write_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str]) -> None:
    # Copied, since safetensors refuses tensors that share memory.
    copies = {
        name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()
    }
    write_atomically(path, save(copies, metadata))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    try:
        with safe_open(path, "pt") as file:
            names = file.keys()
            return {name: file.get_tensor(name).clone() for name in names}, file.metadata() or {}
    except (SafetensorError, OSError) as error:
        raise Da3dError(
            f"{path} is damaged, or is not a safetensors file ({error}). Pickled checkpoints "
            "are never loaded: convert one with safetensors.torch.save_file."
        ) from error


def save_network(network: Network, card: ModelCard, path: Path) -> None:
    write_tensors(path, network.state_dict(), card_metadata(card))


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


def _build(card: ModelCard) -> Network:
    with torch.random.fork_rng([]):
        network = Network(create_backbone(card.backbone, **card.backbone_options), card.outputs)
        if card.altered:
            setting = Setting(len(card.classes), card.setting, card.points, 1, 2, 1, Recipe())
            load_method(card.method)(network, setting, **card.method_options)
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
