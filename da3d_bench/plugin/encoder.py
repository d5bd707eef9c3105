"""The encoder interface: a frozen, pretrained model under a small neck that is trained."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import msgspec
import torch
from torch import Tensor, nn
from xxhash import xxh3_128_hexdigest

from da3d_bench.code_digest import code_digest
from da3d_bench.errors import Da3dError
from da3d_bench.files import cache_dir, write_atomically
from da3d_bench.plugin.backbone import Backbone
from da3d_bench.plugin.options import option
from da3d_bench.plugin.weights_folder import pinned, weights_folder

NECK_WIDTH = 64
FEATURE_LENGTH = 8.0
NECK_SHARE = 0.1
"""It slows the neck, which would otherwise fit the source at the frozen features' expense."""
MODELS_HELD = 3

_loaded: dict[tuple[Path, torch.device], "Frozen"] = {}


class Size(msgspec.Struct):
    views: int
    width: int
    parameters: int


class Encoder(Backbone):
    """A backbone whose frozen model gives each cloud an embedding (views, width).

    A subclass gives `load` and `embed`, and `draw` if its model does not take points. Embeddings
    are cached. The neck takes the mean of a cloud's views, and is all that is trained and saved.
    """

    points: ClassVar[int] = 4096
    """How many points of each cloud it sees. A smaller cloud's points are repeated."""
    extra: ClassVar[str] = ""
    """What `pip install` needs to be given, if `load` imports a package that may be missing."""
    weights: str = option("", "The model's name on the Hugging Face hub, or a folder with it.")
    revision: str = option("", "The version of the weights, such as a commit on the hub.")

    centre: Tensor
    gain: Tensor

    def load(self) -> nn.Module:
        """The pretrained model. Import its library here, since a cached run never calls this."""
        raise NotImplementedError

    def draw(self, clouds: Tensor) -> Tensor:
        """What the model is shown of the clouds (B, N, 3), such as images (B, views, H, W)."""
        return clouds

    def embed(self, model: Any, drawn: Tensor) -> Tensor:
        """The embeddings (B, views, width). None may depend on the rest of its batch."""
        raise NotImplementedError

    def folder(self) -> Path:
        """Where config.json and model.safetensors lie, for `weights` at `revision`."""
        return weights_folder(self.weights, self.revision)

    @classmethod
    def resolve_options(cls, given: Mapping[str, object]) -> dict[str, Any]:
        options = super().resolve_options(given)
        usual = options["weights"] == cls.declared_options()["weights"].default
        revision = options["revision"] if usual or "revision" in given else ""
        try:
            weights, revision = pinned(options["weights"], revision)
        except ImportError as error:
            raise cls._not_installed(error) from error
        return options | {"weights": weights, "revision": revision}

    def build(self) -> None:
        self.out_features = width = self.size.width
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("gain", torch.ones(()))
        last = nn.Linear(NECK_WIDTH, width, bias=False)
        # The neck is added to the frozen features, and starts by adding nothing.
        nn.init.zeros_(last.weight)
        self.neck = nn.Sequential(nn.Linear(width, NECK_WIDTH), nn.ReLU(), last)

    def forward(self, points: Tensor) -> Tensor:
        """Takes clouds, or their embeddings."""
        features = self.frozen_features(points)
        return features + NECK_SHARE * self.neck(features)

    def frozen_features(self, points: Tensor) -> Tensor:
        """The features (B, `out_features`) before the neck, of clouds or of their embeddings."""
        if points.shape[-1] == 3:
            with torch.no_grad():
                frozen = self.frozen(points.device)
                points = torch.cat([frozen(cloud) for cloud in points.split(1)])
        return (points.mean(1) - self.centre) * self.gain

    def standardise(self, embeddings: Tensor) -> None:
        """Centre and scale the features by the labelled scans' embeddings, for both domains."""
        features = embeddings.mean(1)
        self.centre.copy_(features.mean(0))
        length = (features - self.centre).square().sum(1).mean().sqrt()
        self.gain.fill_(FEATURE_LENGTH / float(length) if length > 1e-6 else 1)

    def make_head(self, classes: int) -> nn.Sequential:
        return nn.Sequential(nn.Linear(self.out_features, classes))

    @cached_property
    def cache_folder(self) -> Path:
        """Of the embeddings that this code gives with these options and weights."""
        identity = msgspec.json.encode([code_digest(type(self)), self.options], order="sorted")  # type: ignore[arg-type]
        return cache_dir() / "embeddings-v1" / xxh3_128_hexdigest(identity)

    @cached_property
    def size(self) -> Size:
        """Cached too, so that a neck can be built without the model."""
        path = self.cache_folder / "size.json"
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode(path.read_bytes(), type=Size)
        frozen = self.frozen(torch.device("cpu"))
        shape = frozen(torch.linspace(-0.5, 0.5, 3 * self.points).view(1, -1, 3)).shape
        if len(shape) != 3 or shape[2] == 3:
            raise Da3dError(
                f"{type(self).__name__}.embed gave the shape {tuple(shape)} for one cloud. "
                "Return (B, views, width), with any width but 3, which marks points."
            )
        size = Size(*shape[1:], sum(map(torch.numel, frozen.parameters())))  # type: ignore[call-arg]
        with suppress(Da3dError):
            write_atomically(path, msgspec.json.encode(size))
        return size

    def frozen(self, device: torch.device) -> "Frozen":
        """The model is no submodule, so it is never saved, copied or trained."""
        if (key := (self.cache_folder, device)) not in _loaded:
            for oldest in list(_loaded)[: 1 - MODELS_HELD]:
                del _loaded[oldest]
            try:
                with torch.random.fork_rng([]):
                    _loaded[key] = Frozen(self).to(device)
            except ImportError as error:
                raise self._not_installed(error) from error
        return _loaded[key]

    @classmethod
    def _not_installed(cls, error: ImportError) -> Da3dError:
        package = error.name or error
        return Da3dError(f"This needs {package}. Run: pip install '{cls.extra or package}'")


class Frozen(nn.Module):
    """Maps clouds (B, N, 3) to an encoder's embeddings."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.model = encoder.load().eval().requires_grad_(False)
        self._draw, self._embed = encoder.draw, encoder.embed

    def forward(self, clouds: Tensor) -> Tensor:
        return self._embed(self.model, self._draw(clouds))
