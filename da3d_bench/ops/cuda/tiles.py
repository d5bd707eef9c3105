"""Cuts work into tiles, and moves them to and from memory."""

# mypy: allow-untyped-defs
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton import cdiv, next_power_of_2

PROGRAMS = 512
"""About as many as keep a large GPU busy."""


def launch(kernel: Any, grid: tuple[int, ...], *arguments: Any, **options: Any) -> None:
    """Outputs must be contiguous."""
    arguments = tuple(each.contiguous() if isinstance(each, Tensor) else each for each in arguments)
    with torch.cuda.device(next(each for each in arguments if isinstance(each, Tensor)).device):
        kernel[grid](*arguments, **options)


def block(size: int, most: int) -> int:
    return max(16, min(most, next_power_of_2(size)))


def split(count: int, step: int, programs: int) -> tuple[int, int]:
    """How many parts to cut `count` into, and their span, which is a multiple of `step`."""
    span = cdiv(cdiv(count, max(1, programs)), step) * step
    return cdiv(count, span), span


def tiled(kernel: Any, height: int, width: int, *arguments: Any, elements: int = 1024) -> None:
    lanes = block(width, 128)
    rows = elements // lanes
    launch(kernel, (cdiv(height, rows), cdiv(width, lanes)), *arguments, width, rows, lanes)


@triton.jit
def load_tile(matrix, rows, columns, height, WIDTH: tl.constexpr):
    """Rows and columns of a contiguous matrix, and zero outside it."""
    inside = (rows[:, None] < height) & (columns[None, :] < WIDTH)
    return tl.load(matrix + rows[:, None].to(tl.int64) * WIDTH + columns[None, :], inside, 0)


@triton.jit
def store_tile(matrix, rows, columns, height, WIDTH: tl.constexpr, values):
    inside = (rows[:, None] < height) & (columns[None, :] < WIDTH)
    tl.store(matrix + rows[:, None].to(tl.int64) * WIDTH + columns[None, :], values, inside)


@triton.jit
def activate(values, slope):
    return tl.where(values < 0, values * slope, values)


@triton.jit
def store_sums(sums, part, lanes, WIDTH: tl.constexpr, first, second):
    tl.store(sums + 2 * part * WIDTH + lanes, tl.sum(first, 0), lanes < WIDTH)
    tl.store(sums + (2 * part + 1) * WIDTH + lanes, tl.sum(second, 0), lanes < WIDTH)
