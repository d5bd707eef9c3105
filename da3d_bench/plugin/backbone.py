"""The backbone interface, and the network made from one."""

from typing import ClassVar

from torch import Tensor, nn

from da3d_bench.plugin.options import Configurable
from da3d_bench.plugin.registry import registry


class Backbone(nn.Module, Configurable):
    """Maps clouds (B, N, 3) to pooled features (B, `out_features`)."""

    out_features: int
    point_features: int = 0
    """The width of the per-point features from `forward_points`, or 0 if there are none."""
    order_invariant: ClassVar[bool] = True
    """Whether the features are the same for any order of a cloud's points."""
    capturable: ClassVar[bool] = False
    """Whether a pass has fixed shapes and never waits for the GPU, so a CUDA graph can hold it."""
    reference: ClassVar[str] = ""

    def __init__(self, **options: object) -> None:
        super().__init__()
        self.configure(options)
        self.build()

    def build(self) -> None:
        """Create the layers. The options are already set."""

    def forward(self, points: Tensor) -> Tensor:
        raise NotImplementedError

    def forward_points(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Pooled features, and per-point features (B, N, `point_features`), from one pass."""
        raise NotImplementedError

    def build_decoder(self) -> int:
        """Create the layers that `decode` needs, and return its width, or 0 if it cannot segment.

        It is called once, after `build`, and only for segmentation. Delete here the layers that
        only pooling uses, since nothing but `decode` is called afterwards.
        """
        return self.point_features

    def decode(self, points: Tensor) -> Tensor:
        """The features (B, N, width) from which each point is labelled."""
        return self.forward_points(points)[1]

    def make_head(self, classes: int) -> nn.Sequential:
        """A new classifier from features to logits, ending in a linear layer."""
        return nn.Sequential(
            nn.Linear(self.out_features, 256), nn.ReLU(), nn.Dropout(0.3), nn.Linear(256, classes)
        )


class PointRows(Backbone):
    """A backbone with its decoder. It maps clouds (B, N, 3) to a row of features for each point."""

    def __init__(self, encoder: Backbone) -> None:
        super().__init__()
        self.encoder = encoder
        self.out_features = self.point_features = encoder.build_decoder()

    def forward(self, points: Tensor) -> Tensor:
        return self.encoder.decode(points).flatten(0, 1)

    def make_head(self, classes: int) -> nn.Sequential:
        return nn.Sequential(nn.Linear(self.out_features, classes))


class Network(nn.Module):
    """A backbone and its head: what a run evaluates and saves.

    `head(backbone(clouds))` gives rows of logits: one for each cloud, or for each point.
    """

    def __init__(self, backbone: Backbone, outputs: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.head = backbone.make_head(outputs)

    @property
    def encoder(self) -> Backbone:
        """The backbone plugin itself, also in a segmenter."""
        return self.backbone.encoder if isinstance(self.backbone, PointRows) else self.backbone

    def forward(self, points: Tensor) -> Tensor:
        """Logits (B, outputs), or a segmenter's (B, N, outputs)."""
        logits = self.head(self.backbone(points))
        per_point = isinstance(self.backbone, PointRows)
        return logits.unflatten(0, (-1, points.shape[1])) if per_point else logits


def create_backbone(name: str, **options: object) -> Backbone:
    """A newly initialised backbone, by its registered name."""
    return registry().load("backbone", name)(**options)
