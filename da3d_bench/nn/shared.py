"""The layer that point networks share over their points, and its exact rewrites."""

import torch
from torch import Tensor, nn

from da3d_bench.nn.norm import batch_affine, running_affine, uses_batch_statistics
from da3d_bench.ops.dense import affine, affine_max_mean, linear, linear_max
from da3d_bench.ops.edges import edge_features, edge_moments, gather_max
from da3d_bench.ops.geometry import interpolate
from da3d_bench.ops.packing import Packing, row_count
from da3d_bench.ops.statistics import with_covariance, with_variance

_NARROW = 64


class SharedLayer(nn.Module):
    """Linear, batch norm and a leaky ReLU on the last dimension. A slope of 0 is ReLU.

    `norm` holds the state and decides the mode as usual, but is never called.
    """

    def __init__(self, inputs: int, outputs: int, *, bias: bool = True, slope: float = 0.0) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, outputs, bias)
        self.norm = nn.BatchNorm1d(outputs)
        self.slope = slope

    def forward(
        self, features: Tensor, *, residual: Tensor | None = None, packing: Packing | None = None
    ) -> Tensor:
        """The layer's output, with any `residual` added before the activation."""
        outputs, inputs = self.linear.weight.shape
        narrow = inputs <= min(_NARROW, outputs // 2)
        if narrow or residual is not None or not uses_batch_statistics(self.norm):
            return linear(*self._folded(features, packing), slope=self.slope, residual=residual)
        return affine(*self._unfolded(features, packing), self.slope)

    def max_and_mean(self, sets: Tensor) -> tuple[Tensor, Tensor]:
        """Both poolings of the output over each set (G, K, C)."""
        return affine_max_mean(*self._unfolded(sets, None), self.slope)

    def max_pooled(self, sets: Tensor, packing: Packing | None = None) -> Tensor:
        """The max of the output over each set (..., K, C), without ever holding that output.

        Packed rows give one row a set.
        """
        inputs, weight, bias = self._folded(sets if packing else sets.flatten(0, -3), packing)
        pooled = affine(linear_max(inputs, weight, packing), bias.new_ones(1), bias, self.slope)
        return pooled if packing else pooled.view(*sets.shape[:-2], len(weight))

    def on_edges(
        self, sources: Tensor, centres: Tensor, neighbours: Tensor, packing: Packing | None = None
    ) -> Tensor:
        """The output on edges whose product with the weight is sources[neighbours] + centres."""
        scale, shift = self._edge_affine(sources, centres, neighbours, 1.0)
        return edge_features(
            sources * scale, centres * scale + shift, neighbours, self.slope, packing
        )

    def _unfolded(self, features: Tensor, packing: Packing | None) -> tuple[Tensor, Tensor, Tensor]:
        """The product, and the scale and shift that batch norm applies to it."""
        return self._with_affine(linear(features, self.linear.weight), packing)

    def _with_affine(
        self, product: Tensor, packing: Packing | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        if not uses_batch_statistics(self.norm):
            return product, *running_affine(self.norm, self.linear.bias)
        rows, mean, variance = with_variance(product.flatten(0, -2), packing)
        return rows.view(product.shape), *self._batch_affine(
            mean, variance, row_count(rows, packing)
        )

    def _folded(self, features: Tensor, packing: Packing | None) -> tuple[Tensor, Tensor, Tensor]:
        """The features, and a weight and bias with batch norm inside.

        The output's mean and variance follow from the input's mean and covariance.
        """
        weight = self.linear.weight
        if uses_batch_statistics(self.norm):
            rows, mean, covariance = with_covariance(features.flatten(0, -2), packing)
            variance = (linear(weight, covariance) * weight).sum(1)
            scale, shift = self._batch_affine(weight @ mean, variance, row_count(rows, packing))
            features = rows.view(features.shape)
        else:
            scale, shift = running_affine(self.norm, self.linear.bias)
        return features, weight * scale[:, None], shift

    def _edge_affine(
        self, sources: Tensor, centres: Tensor, neighbours: Tensor, sign: Tensor | float
    ) -> tuple[Tensor, Tensor]:
        if not uses_batch_statistics(self.norm):
            return running_affine(self.norm, self.linear.bias)
        means, variances = edge_moments(sources, centres, neighbours)
        between, mean = torch.var_mean(means, 0, correction=0)
        return self._batch_affine(mean * sign, variances.mean(0) + between, neighbours.numel())

    def _batch_affine(self, mean: Tensor, variance: Tensor, count: int) -> tuple[Tensor, Tensor]:
        return batch_affine(self.norm, self.linear.bias, mean, variance, count)


class EdgeConv(SharedLayer):
    """The max over each point's neighbours j of the layer on [h_j − h_i, h_i].

    Wang et al., Dynamic Graph CNN for Learning on Point Clouds, 2019.
    """

    def __init__(self, inputs: int, outputs: int, *, slope: float = 0.2) -> None:
        super().__init__(2 * inputs, outputs, bias=False, slope=slope)

    def forward(self, features: Tensor, neighbours: Tensor) -> Tensor:  # type: ignore[override]
        # With the sign of γ in the weight, batch norm is increasing, and so commutes with the max.
        sign = torch.where(self.norm.weight < 0, -1, 1).to(features.dtype)
        sources, centres = self._terms(features, self.linear.weight * sign[:, None])
        scale, shift = self._edge_affine(sources, centres, neighbours, sign)
        return affine(gather_max(sources, neighbours) + centres, scale * sign, shift, self.slope)

    def unpooled(self, features: Tensor, neighbours: Tensor) -> Tensor:
        """The output on every edge, (B, N, K, C)."""
        return self.on_edges(*self._terms(features, self.linear.weight), neighbours)

    @staticmethod
    def _terms(features: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        on_difference, on_centre = weight.chunk(2, 1)
        return linear(features, on_difference), linear(features, on_centre - on_difference)


class Propagation(SharedLayer):
    """The layer on [a point's own features, those of a coarser level interpolated to it].

    The product commutes with interpolation, so the coarse part is taken at the coarse level.
    Qi et al., PointNet++, 2017.
    """

    def __init__(self, own: int, coarse: int, outputs: int, *, slope: float = 0.0) -> None:
        super().__init__(own + coarse, outputs, bias=False, slope=slope)
        self.widths = [own, coarse]

    def forward(  # type: ignore[override]
        self, points: Tensor, features: Tensor, centres: Tensor, coarse: Tensor
    ) -> Tensor:
        """The output at the `points`, whose `features` join the `coarse` ones of the `centres`."""
        on_own, on_coarse = self.linear.weight.split(self.widths, 1)
        spread = interpolate(points, centres, linear(coarse, on_coarse))
        return self._finished(linear(features, on_own, residual=spread))

    def from_cloud(self, features: Tensor, pooled: Tensor) -> Tensor:
        """The output where the coarser level is the whole cloud, with one `pooled` row (B, C)."""
        on_own, on_coarse = self.linear.weight.split(self.widths, 1)
        return self._finished(linear(features, on_own, residual=linear(pooled, on_coarse)[:, None]))

    def _finished(self, product: Tensor) -> Tensor:
        return affine(*self._with_affine(product, None), self.slope)
