"""Second derivatives, by autograd through a backward pass that is written in stock PyTorch."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .autograd import save_arguments, saved_arguments
from .dispatch import Kernel
from .signature import map_tensors


def save_for_second_order(ctx: Any, inputs: Sequence[Any], output: object) -> None:
    save_arguments(ctx, inputs, output)
    ctx.set_materialize_grads(False)


def differentiate_through(
    portable: Kernel, ctx: Any, *outer: Tensor | None
) -> tuple[Tensor | None, ...]:
    """For an operator whose last arguments say, of each result, whether it is wanted."""
    keep_graph, needed = torch.is_grad_enabled(), ctx.needs_input_grad
    with torch.enable_grad():
        arguments = map_tensors(_as_alias, saved_arguments(ctx)[: -len(outer)])
        first = portable(*arguments, *(grad is not None for grad in outer))
    # A gradient may be a constant, as that of a location is where the nearest pixel is read.
    pairs = [
        (t, grad) for t, grad in zip(first, outer, strict=True) if t is not None and t.requires_grad
    ]
    if not pairs:
        return (None,) * len(needed)
    second = iter(
        torch.autograd.grad(
            [t for t, _ in pairs],
            [t for t, need in zip(arguments, needed, strict=False) if need],
            [grad for _, grad in pairs],
            create_graph=keep_graph,
            materialize_grads=True,
        )
    )
    return tuple(next(second) if need else None for need in needed)


def _as_alias(tensor: Tensor) -> Tensor:
    """So that each derivative is partial, even if one argument was made from another."""
    if tensor.requires_grad:
        return tensor.view_as(tensor)
    return tensor.detach().requires_grad_(tensor.is_floating_point())
