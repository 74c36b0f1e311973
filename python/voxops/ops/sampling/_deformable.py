"""What deformable attention and aggregation share: tables of maps, and three gradients.

Their registered operators take (rows, shapes, starts, locations, weights, *options).
"""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor

from ..._checks import FLOAT_TYPES, INDEX_TYPES, Check
from ..._runtime import as_output, to_dlpack
from ..._torch.autograd import save_needed, saved_needed
from ..._torch.dispatch import Kernel
from ..._widening import widened
from .._integers import as_integer_tensor, check_is_near

_DIFFERENTIABLE = 0, 3, 4


def table_beside(check: Check, name: str, values: Any, rows: Tensor) -> Tensor:
    table = as_integer_tensor(check, name, values)
    check.dtype(name, table, INDEX_TYPES)
    if table.device == rows.device:
        return table
    check_is_near(check, name, table, rows.device)
    return table.to(rows.device, non_blocking=True)


def check_types(check: Check, name: str, inputs: Sequence[Tensor]) -> None:
    rows, shapes, starts, locations, weights = inputs
    check.dtype(name, rows, FLOAT_TYPES)
    check.dtype("shapes", shapes, INDEX_TYPES)
    check.dtype("starts", starts, INDEX_TYPES)
    check.geometry("locations", locations, rows)
    check.geometry("weights", weights, rows)


def as_core_inputs(inputs: Sequence[Tensor]) -> list[object]:
    """The core reads locations and weights contiguously, in the type that it computes in."""
    samples = (widened(tensor).contiguous() for tensor in inputs[3:])
    return [to_dlpack(tensor) for tensor in (*inputs[:3], *samples)]


def allocate_gradients(
    inputs: Sequence[Tensor], wanted: Sequence[bool]
) -> tuple[Tensor | None, ...]:
    likes = (inputs[position] for position in _DIFFERENTIABLE)
    return tuple(t.new_empty(t.shape) if on else None for t, on in zip(likes, wanted, strict=True))


def fill_gradients(
    gradients: Sequence[Tensor | None], fill: Callable[..., None]
) -> tuple[Tensor | None, ...]:
    """`fill` takes their capsules. Those of locations and weights are rounded afterwards."""
    rows, *others = gradients
    unrounded = [None if gradient is None else widened(gradient) for gradient in others]
    fill(*map(as_output, (rows, *unrounded)))
    for gradient, wide in zip(others, unrounded, strict=True):
        if gradient is not None and wide is not None and wide is not gradient:
            gradient.copy_(wide)
    return tuple(gradients)


def save_inputs(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
    """The sums are linear in the rows and in the weights."""
    for_rows, for_locations, for_weights = (ctx.needs_input_grad[i] for i in _DIFFERENTIABLE)
    needed = for_locations or for_weights, True, True, True, for_rows or for_locations
    save_needed(ctx, inputs[:5], needed)
    ctx.options = inputs[5:]


def differentiate_by(backward: Kernel, ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
    wanted = (ctx.needs_input_grad[i] for i in _DIFFERENTIABLE)
    rows, *others = backward(grad_output, *saved_needed(ctx, grad_output), *ctx.options, *wanted)
    return rows, None, None, *others, *(None for _ in ctx.options)
