"""Differentiable products and activations over the last dimension."""

from typing import Any

from torch import Tensor
from torch.autograd.function import Function, once_differentiable

from da3d_bench.ops.dispatch import primitives_for
from da3d_bench.ops.packing import Packing


def linear(
    features: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    slope: float = 1.0,
    residual: Tensor | None = None,
) -> Tensor:
    """`leaky_relu(features @ weight.T + bias + residual, slope)`, for a slope from 0 to 1."""
    shape = (*features.shape[:-1], weight.shape[0])
    _check(features, weight)
    if bias is not None:
        bias = bias.expand(weight.shape[0])
    if residual is not None:
        residual = residual.expand(shape).flatten(0, -2)
    return _Linear.apply(features.flatten(0, -2), weight, bias, float(slope), residual).view(shape)


def linear_max(sets: Tensor, weight: Tensor, packing: Packing | None = None) -> Tensor:
    """The max of sets (G, K, C) @ weight.T over K. Only the winning rows are differentiated."""
    _check(sets, weight)
    return _LinearMax.apply(sets, weight, packing)


def affine(features: Tensor, scale: Tensor, shift: Tensor, slope: float) -> Tensor:
    """`leaky_relu(features * scale + shift, slope)`, with a scale and a shift for each channel."""
    scale, shift = scale.expand(features.shape[-1]), shift.expand(features.shape[-1])
    return _Affine.apply(features.flatten(0, -2), scale, shift, float(slope)).view(features.shape)


def affine_max_mean(
    sets: Tensor, scale: Tensor, shift: Tensor, slope: float
) -> tuple[Tensor, Tensor]:
    """The max and the mean of `affine` over each set (G, K, C), without holding it."""
    scale, shift = scale.expand(sets.shape[2]), shift.expand(sets.shape[2])
    maxima, totals = _AffinePool.apply(sets, scale, shift, float(slope))
    return maxima, totals / sets.shape[1]


def _check(features: Tensor, weight: Tensor) -> None:
    if features.shape[-1] != weight.shape[1] or features.dtype != weight.dtype:
        raise ValueError(
            f"The layer takes {weight.shape[1]} channels of {weight.dtype}, "
            f"not {features.shape[-1]} of {features.dtype}."
        )


class _Linear(Function):
    @staticmethod
    def forward(
        ctx: Any,
        rows: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        slope: float,
        residual: Tensor | None,
    ) -> Tensor:
        ctx.form, ctx.slope = primitives_for(rows), slope
        out = ctx.form.product(rows, weight, bias, slope, residual)
        ctx.save_for_backward(rows, weight, None if slope == 1 else out)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        (rows, weight, out), needed = ctx.saved_tensors, ctx.needs_input_grad
        if out is None:
            upstream = upstream.contiguous()
            d_bias = upstream.sum(0) if needed[2] else None
        else:
            one, zero = out.new_ones(len(weight)), out.new_zeros(len(weight))
            upstream, _, d_bias = ctx.form.affine_gradients(upstream, out, one, zero, ctx.slope)
        return (
            ctx.form.product(upstream, weight.T) if needed[0] else None,
            ctx.form.transposed_product(upstream, rows) if needed[1] else None,
            d_bias if needed[2] else None,
            None,
            upstream if needed[4] else None,
        )


class _LinearMax(Function):
    @staticmethod
    def forward(ctx: Any, sets: Tensor, weight: Tensor, packing: Packing | None) -> Tensor:
        ctx.form, ctx.packing = primitives_for(sets), packing
        out, winners = ctx.form.product_max(sets, weight, packing)
        ctx.save_for_backward(sets, weight, winners)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        return *ctx.form.product_max_gradients(upstream, *ctx.saved_tensors, ctx.packing), None


class _Affine(Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, scale: Tensor, shift: Tensor, slope: float) -> Tensor:
        ctx.form, ctx.slope = primitives_for(rows), slope
        ctx.save_for_backward(rows, scale, shift)
        return ctx.form.affine(rows, scale, shift, slope)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        return *ctx.form.affine_gradients(upstream, *ctx.saved_tensors, ctx.slope), None


class _AffinePool(Function):
    @staticmethod
    def forward(
        ctx: Any, sets: Tensor, scale: Tensor, shift: Tensor, slope: float
    ) -> tuple[Tensor, Tensor]:
        ctx.form, ctx.slope = primitives_for(sets), slope
        maxima, totals, winners = ctx.form.affine_pool(sets, scale, shift, slope)
        ctx.save_for_backward(winners, sets, scale, shift)
        return maxima, totals

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        return *ctx.form.affine_pool_gradients(*upstream, *ctx.saved_tensors, ctx.slope), None
