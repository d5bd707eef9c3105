"""Batch statistics of rows (M, C), for the layers of `da3d_bench.nn`.

Each `with_` function also hands the rows back. The caller passes those to exactly one function of
`ops.dense`, whose new gradient is then added to in place, which saves a tensor and two passes.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import Function, once_differentiable

from da3d_bench.ops.dispatch import primitives_for
from da3d_bench.ops.packing import Packing, row_count


def with_variance(rows: Tensor, packing: Packing | None) -> tuple[Tensor, Tensor, Tensor]:
    """The rows, their mean, and their biased variance."""
    return _Statistics.apply(rows, packing, False)


def with_covariance(rows: Tensor, packing: Packing | None) -> tuple[Tensor, Tensor, Tensor]:
    """The rows, their mean, and their biased covariance."""
    return _Statistics.apply(rows, packing, True)


def normaliser(
    mean: Tensor, variance: Tensor, norm: nn.BatchNorm1d, bias: Tensor | None, count: int
) -> tuple[Tensor, Tensor, Tensor]:
    """The scale and shift that normalise, and the unbiased variance. `bias` cancels out."""
    correction = count / max(count - 1, 1)
    return _Normaliser.apply(mean, variance, norm.weight, norm.bias, norm.eps, correction, bias)


class _Normaliser(Function):
    @staticmethod
    def forward(ctx: Any, mean: Tensor, *arguments: Any) -> tuple[Tensor, ...]:
        ctx.form = primitives_for(mean)
        scale, shift, inverse, unbiased = ctx.form.normaliser(mean, *arguments[:-1])
        ctx.save_for_backward(mean, scale, inverse)
        ctx.mark_non_differentiable(unbiased)
        ctx.set_materialize_grads(False)
        return scale, shift, unbiased

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_scale: Tensor, d_shift: Tensor, _: None) -> tuple[Any, ...]:
        gradients = ctx.form.normaliser_gradients(d_scale, d_shift, *ctx.saved_tensors)
        d_bias = torch.zeros_like(d_shift) if ctx.needs_input_grad[-1] else None
        return *gradients, d_shift, None, None, d_bias


class _Statistics(Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, packing: Packing | None, full: bool) -> tuple[Tensor, ...]:
        ctx.form, ctx.packing, ctx.full = primitives_for(rows), packing, full
        mean, spread = (ctx.form.covariance if full else ctx.form.moments)(rows, packing)
        ctx.save_for_backward(rows, mean)
        return rows, mean, spread

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_rows: Tensor, d_mean: Tensor, d_spread: Tensor) -> tuple[Any, ...]:
        (rows, mean), d_rows = ctx.saved_tensors, d_rows.contiguous()
        share = 1 / row_count(rows, ctx.packing)
        if ctx.full:
            gain = (d_spread + d_spread.T) * share
            constant = d_mean.addmv(gain, mean, beta=share, alpha=-1)
            ctx.form.add_product(d_rows, rows, gain.T, constant, ctx.packing)
        else:
            gain = d_spread * (2 * share)
            constant = (d_mean * share).addcmul_(gain, mean, value=-1)
            ctx.form.add_affine(d_rows, rows, gain, constant, ctx.packing)
        return d_rows, None, None
