from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .. import _core, reference
from .._checks import FLOAT_TYPES, Check
from .._runtime import fresh, to_dlpack
from ._library import define

_MODES = {"bilinear": 0, "trilinear": 0, "nearest": 1, "bicubic": 2, "tricubic": 2}
_PADDINGS = {"zeros": 0, "border": 1, "reflection": 2}

_check = Check("grid_sample3d")


def grid_sample3d(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
) -> Tensor:
    """Samples a volume at arbitrary positions, as 5D `F.grid_sample` does.

    `output[n, c, p]` is the sum, over the taps (x, y, z) around `grid[n, p]`, of
    `w(x) * w(y) * w(z) * input[n, c, z, y, x]`. A coordinate with no position (NaN; an infinity
    under zeros or reflection) samples 0 and has zero gradients.

    Args:
        input: (N, C, D, H, W).
        grid: (N, Do, Ho, Wo, 3), holding (x, y, z), which span the volume from -1 to 1. It has
            the input's type, or float32 beside a half type.
        mode: "bilinear" (also "trilinear"), "nearest" or "bicubic" (also "tricubic").
        padding_mode: "zeros", "border" or "reflection".
        align_corners: Whether -1 and 1 are the outermost voxels' centres, not their outer faces.

    Returns:
        (N, C, Do, Ho, Wo), contiguous, in the input's type.
    """
    _check.tensors(input=input, grid=grid)
    _check.choice("mode", mode, _MODES)
    _check.choice("padding_mode", padding_mode, _PADDINGS)
    aligned = _check.flag("align_corners", align_corners)
    output: Tensor = _forward(input, grid, mode, padding_mode, aligned)
    return output


def _allocate(input: Tensor, grid: Tensor, *_: object) -> Tensor:
    _check.dtype("input", input, FLOAT_TYPES)
    _check.geometry("grid", grid, input)
    shape, points = input.shape, grid.shape
    if len(shape) != 5:
        _check.bad_shape("input", input, "(N, C, D, H, W)")
    if len(points) != 5 or points[4] != 3 or points[0] != shape[0]:
        _check.bad_shape("grid", grid, "(N, Do, Ho, Wo, 3)", N=shape[0])
    return input.new_empty((shape[0], shape[1], points[1], points[2], points[3]))


def _cpu(input: Tensor, grid: Tensor, mode: str, padding: str, aligned: bool) -> Tensor:
    output = _allocate(input, grid)
    _core.grid_sample3d(
        to_dlpack(input), to_dlpack(grid), _MODES[mode], _PADDINGS[padding], aligned, fresh(output)
    )
    return output


def _save(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])
    ctx.sampling = inputs[2:]


def _differentiate(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
    grads = _backward(grad_output, *ctx.saved_tensors, *ctx.sampling, *ctx.needs_input_grad[:2])
    return *grads, None, None, None


_forward = define(
    "grid_sample3d(Tensor input, Tensor grid, str mode, str padding_mode, bool align_corners)"
    " -> Tensor",
    allocate=_allocate,
    cpu=_cpu,
    save=_save,
    backward=_differentiate,
    autocast_to_float32=(0, 1),
)


def _allocate_gradients(
    grad_output: Tensor, input: Tensor, grid: Tensor, *options: object
) -> tuple[Tensor | None, Tensor | None]:
    *_, for_input, for_grid = options
    return (
        torch.empty_like(input) if for_input else None,
        grid.new_empty(grid.shape) if for_grid else None,
    )


def _gradients_on_cpu(
    grad_output: Tensor,
    input: Tensor,
    grid: Tensor,
    mode: str,
    padding: str,
    aligned: bool,
    *wanted: bool,
) -> tuple[Tensor | None, Tensor | None]:
    grads = _allocate_gradients(grad_output, input, grid, *wanted)
    _core.grid_sample3d_backward(
        *map(to_dlpack, (grad_output, input, grid)),
        _MODES[mode],
        _PADDINGS[padding],
        aligned,
        *map(fresh, grads),
    )
    return grads


def _save_gradients(ctx: Any, inputs: Sequence[Any], output: object) -> None:
    ctx.save_for_backward(*inputs[:3])
    ctx.sampling = inputs[3:6]
    ctx.set_materialize_grads(False)


def _differentiate_gradients(ctx: Any, *outer: Tensor | None) -> tuple[Tensor | None, ...]:
    """Second derivatives, by autograd through the reference."""
    keep_graph = torch.is_grad_enabled()
    needed = ctx.needs_input_grad
    if all(grad is None for grad in outer):
        return (None,) * len(needed)
    with torch.enable_grad():
        # Aliases, so that each derivative is partial even if one argument was made from another.
        arguments = [
            t.view_as(t) if t.requires_grad else t.detach().requires_grad_()
            for t in ctx.saved_tensors
        ]
        grad_output, *sampled = arguments
        first = torch.autograd.grad(
            reference.grid_sample3d(sampled[0], sampled[1], *ctx.sampling),
            [t for t, grad in zip(sampled, outer, strict=True) if grad is not None],
            grad_output,
            create_graph=True,
        )
    second = iter(
        torch.autograd.grad(
            first,
            [t for t, need in zip(arguments, needed[:3], strict=True) if need],
            [grad for grad in outer if grad is not None],
            create_graph=keep_graph,
            materialize_grads=True,
        )
    )
    return tuple(next(second) if need else None for need in needed)


_backward = define(
    "grid_sample3d_backward(Tensor grad_output, Tensor input, Tensor grid, str mode,"
    " str padding_mode, bool align_corners, bool for_input, bool for_grid) -> (Tensor?, Tensor?)",
    allocate=_allocate_gradients,
    cpu=_gradients_on_cpu,
    save=_save_gradients,
    backward=_differentiate_gradients,
)
