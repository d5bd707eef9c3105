"""Small inputs, and ways to look inside a module, that the checks share."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from da3d_bench.kit.checks.suite import Fault
from da3d_bench.plugin.method import batch_norms

POINTS = 64


def clouds(count: int, points: int = POINTS, seed: int = 0) -> Tensor:
    """Blobs of different proportions in the unit sphere."""
    random = torch.Generator().manual_seed(seed)
    blobs = torch.randn(count, points, 3, generator=random)
    blobs *= 0.2 + torch.rand(count, 1, 3, generator=random)
    return blobs / blobs.norm(dim=2, keepdim=True).amax(1, keepdim=True)


def expect_shape(what: str, value: object, shape: tuple[int, ...]) -> None:
    found = tuple(value.shape) if isinstance(value, Tensor) else f"a {type(value).__name__}"
    if found != shape:
        raise Fault(f"{what} is {found}, not a tensor of shape {shape}.")


def close(first: Tensor, second: Tensor) -> bool:
    """Equal but for the rounding that another order of operations brings."""
    return bool((first - second).abs().max() <= 1e-3 * first.abs().max())


def differing(first: Mapping[str, Tensor], second: Mapping[str, Tensor]) -> list[str]:
    return [
        name
        for name, value in first.items()
        if name not in second
        or value.shape != second[name].shape
        or not torch.equal(value.nan_to_num(), second[name].nan_to_num())
    ]


def some(names: Collection[str]) -> str:
    first = ", ".join(f"`{name}`" for name in list(names)[:3])
    return f"{first} and {len(names) - 3} more" if len(names) > 3 else first


def loose_values(module: nn.Module) -> dict[str, Any]:
    """Whatever the module and its layers hold in plain attributes, by its path."""
    bookkeeping = vars(nn.Module()).keys() - {"training"}
    return {
        path: value
        for prefix, layer in module.named_modules()
        for name, held in vars(layer).items()
        if name not in bookkeeping
        for path, value in _flattened(f"{prefix}.{name}".lstrip("."), held)
    }


def refuse_unregistered(module: nn.Module) -> None:
    registered = set(module.parameters())
    hidden = [
        path
        for path, value in loose_values(module).items()
        if any(p.requires_grad and p not in registered for p in _parameters(value))
    ]
    if hidden:
        raise Fault(
            f"No optimiser can find {some(hidden)}.",
            "Hold layers in an nn.ModuleList or nn.ModuleDict, and weights in an nn.Parameter.",
        )


@torch.no_grad()
def hold_batch_norms(network: nn.Module) -> None:
    """Fit them to a batch of their own, and leave them in evaluation mode."""
    norms = batch_norms(network)
    for norm in norms:
        norm.momentum = 0.99
    network(clouds(6, seed=3))
    for norm in norms:
        norm.eval()


def changed_attributes(first: nn.Module, second: nn.Module) -> list[str]:
    def same(one: object, other: object) -> bool:
        if isinstance(one, Tensor) and isinstance(other, Tensor):
            return torch.equal(one, other)
        if isinstance(one, int | float | str | None):
            return type(one) is type(other) and one == other
        return type(one) is type(other)

    ours, theirs = loose_values(first), loose_values(second)
    return [path for path, value in theirs.items() if not same(ours.get(path), value)]


def _parameters(value: object) -> Iterator[Tensor]:
    if isinstance(value, nn.Module):
        yield from value.parameters()
    elif isinstance(value, Tensor) and value.is_leaf:
        yield value


def _flattened(path: str, value: object) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flattened(f"{path}[{key!r}]", item)
    else:
        yield path, value
