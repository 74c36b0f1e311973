from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ... import _core, reference
from ..._checks import FLOAT_TYPES, Check
from ..._inputs import with_geometry
from ..._runtime import as_output, to_dlpack
from ..._torch.autocast import type_under_autocast
from ..._torch.autograd import save_needed, saved_needed
from ..._torch.library import define
from ..._torch.second_order import differentiate_through, save_for_second_order
from ..._widening import widened
from ...reference.sampling.grid_sample3d import _grid_sample3d_backward, _has_position

# Indexed by the integer codes that the core, ATen and DrivingSDK all use.
MODE_NAMES = ("bilinear", "nearest", "bicubic")
PADDING_NAMES = ("zeros", "border", "reflection")

_MODES = {name: code for code, name in enumerate(MODE_NAMES)} | {"trilinear": 0, "tricubic": 2}
_PADDINGS = {name: code for code, name in enumerate(PADDING_NAMES)}

_FAR = 2.0**16

_check = Check("grid_sample3d")
_check_backward = Check("grid_sample3d_backward")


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
        grid: (N, Do, Ho, Wo, 3), holding (x, y, z), which span the volume from -1 to 1. It may
            have any float type.
        mode: "bilinear" (also "trilinear"), "nearest" or "bicubic" (also "tricubic").
        padding_mode: "zeros", "border" or "reflection".
        align_corners: Whether -1 and 1 are the outermost voxels' centres, not their outer faces.

    Returns:
        (N, C, Do, Ho, Wo), contiguous, in the input's type.
    """
    _check.tensors(input=input, grid=grid)
    mode = _check.choice("mode", mode, _MODES)
    padding_mode = _check.choice("padding_mode", padding_mode, _PADDINGS)
    aligned = _check.flag("align_corners", align_corners)
    volume = input
    if grid.dtype != input.dtype:
        _check.floats(input=input, grid=grid)
        volume, grid = with_geometry(input, grid)
    output: Tensor = _forward(volume, grid, mode, padding_mode, aligned)
    return output if volume.dtype == input.dtype else output.to(type_under_autocast(input))


def _check_inputs(check: Check, input: Tensor, grid: Tensor) -> tuple[int, ...]:
    """Returns the output's shape."""
    check.dtype("input", input, FLOAT_TYPES)
    check.geometry("grid", grid, input)
    shape, points = input.shape, grid.shape
    if len(shape) != 5:
        check.bad_shape("input", input, "(N, C, D, H, W)")
    if len(points) != 5 or points[4] != 3 or points[0] != shape[0]:
        check.bad_shape("grid", grid, "(N, Do, Ho, Wo, 3)", N=shape[0])
    return shape[0], shape[1], points[1], points[2], points[3]


def _allocate(input: Tensor, grid: Tensor, *_: object) -> Tensor:
    return input.new_empty(*_check_inputs(_check, input, grid))


def _native(input: Tensor, grid: Tensor, mode: str, padding: str, aligned: bool) -> Tensor:
    output = _allocate(input, grid)
    _core.grid_sample3d(
        to_dlpack(input),
        to_dlpack(grid),
        _MODES[mode],
        _PADDINGS[padding],
        aligned,
        as_output(output),
    )
    return output


def _for_onnx(input: Tensor, grid: Tensor, mode: str, padding: str, aligned: bool) -> Tensor:
    if _MODES[mode] == _MODES["bicubic"]:  # runtimes have no cubic GridSample for volumes
        return reference.grid_sample3d(input, grid, mode, padding, aligned)
    defined = _has_position(grid, padding).all(-1)
    grid = torch.where(defined[..., None], widened(grid), 0).clamp(-(2.0**30), 2.0**30)
    # Runtimes make integers of far positions, which overflow. Reflection repeats every 4.
    nearer = (grid + 1) % 4 - 1 if padding == "reflection" else grid.sign() * _FAR
    grid = torch.where(grid.abs() > _FAR, nearer, grid)
    mode = "nearest" if mode == "nearest" else "bilinear"
    output = F.grid_sample(widened(input), grid, mode, padding, aligned)
    return torch.where(defined[:, None], output, 0).to(input.dtype)


def _save(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
    save_needed(ctx, inputs[:2], (ctx.needs_input_grad[1], True))
    ctx.sampling = inputs[2:]


def _differentiate(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
    saved = saved_needed(ctx, grad_output)
    grads = _backward(grad_output, *saved, *ctx.sampling, *ctx.needs_input_grad[:2])
    return *grads, None, None, None


_forward = define(
    "grid_sample3d(Tensor input, Tensor grid, str mode, str padding_mode, bool align_corners)"
    " -> Tensor",
    allocate=_allocate,
    native=_native,
    portable=reference.grid_sample3d,
    onnx=_for_onnx,
    save=_save,
    backward=_differentiate,
    autocast_to_float32=("input", "grid"),
)


def _allocate_gradients(
    grad_output: Tensor, input: Tensor, grid: Tensor, *options: object
) -> tuple[Tensor | None, Tensor | None]:
    *_, for_input, for_grid = options
    shape = _check_inputs(_check_backward, input, grid)
    _check_backward.dtype("grad_output", grad_output, (input.dtype,))
    _check_backward.shape("grad_output", grad_output, shape)
    return (
        torch.empty_like(input) if for_input else None,
        grid.new_empty(grid.shape) if for_grid else None,
    )


def _native_gradients(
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
        *map(as_output, grads),
    )
    return grads


_backward = define(
    "grid_sample3d_backward(Tensor grad_output, Tensor input, Tensor grid, str mode,"
    " str padding_mode, bool align_corners, bool for_input, bool for_grid) -> (Tensor?, Tensor?)",
    allocate=_allocate_gradients,
    native=_native_gradients,
    portable=_grid_sample3d_backward,
    save=save_for_second_order,
    backward=partial(differentiate_through, _grid_sample3d_backward),
)
