from torch import Tensor, nn

from da3d_bench.plugin import Backbone, option


class DeepSets(Backbone):
    """The mean over points of a two-layer network, normalised."""

    reference = "Zaheer et al., Deep Sets, NIPS 2017"
    width: int = option(64, "Number of channels in each of the two layers.", at_least=1)

    def build(self) -> None:
        self.out_features = width = self.width
        self.each = nn.Sequential(
            nn.Linear(3, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        )
        self.norm = nn.BatchNorm1d(width)

    def forward(self, points: Tensor) -> Tensor:
        return self.norm(self.each(points).mean(1))
