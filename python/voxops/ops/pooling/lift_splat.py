import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ... import _core
from ..._checks import FLOAT_TYPES, Check
from ..._inputs import promoted
from ..._runtime import as_output, to_dlpack
from ..._splat_plan import SplatPlan
from ..._torch.autograd import save_needed, save_tensors, saved_needed
from ..._torch.bilinear import differentiate_gradients
from ..._torch.library import define
from ..._widening import widened
from ...reference.pooling.lift_splat import _sddmm, _spmm
from ._onnx import sum_in_cells

_check = Check("lift_splat")


def lift_splat(depth: Tensor, context: Tensor, plan: SplatPlan) -> Tensor:
    """Lifts each pixel's features along its ray, and sums them in the cells of a grid.

    This is `voxel_pool` of `depth[b, n, d, h, w] * context[b, n, :, h, w]`, without that product
    ever being stored. Gradients reach `depth` and `context`.

    Args:
        depth: (B, cams, D, H, W).
        context: (B, cams, C, H, W). If its type is not depth's, both are promoted.
        plan: From `splat_plan`.

    Returns:
        (B, C, Y, X), or (B, C, Z, Y, X) if the plan keeps z, stored channels-last.
    """
    if not isinstance(plan, SplatPlan):
        _check.fail(TypeError, "plan", "come from splat_plan", type(plan).__name__)
    _check.tensors(depth=depth, context=context, **dict(zip(_PARTS, plan, strict=True)))
    if depth.ndim != 5:
        _check.bad_shape("depth", depth, "(B, cams, D, H, W)")
    batches, cameras, _, height, width = depth.shape
    if (*context.shape[:2], *context.shape[3:]) != (batches, cameras, height, width):
        known = {"B": batches, "cams": cameras, "H": height, "W": width}
        _check.bad_shape("context", context, "(B, cams, C, H, W)", **known)
    if depth.dtype != context.dtype:  # as after an autocast softmax
        _check.floats(depth=depth, context=context)
        depth, context = promoted(depth, context)
    output: Tensor = splat_csr(depth, context, *plan, True)
    return output


_PARTS = [f"plan.{field}" for field in SplatPlan._fields]


def _allocate(depth: Tensor, context: Tensor, *rest: Any) -> Tensor:
    *plan, channels_last = rest
    cell_ends, cell_entries, pixel_ends, pixel_entries = plan
    _check.dtype("depth", depth, FLOAT_TYPES)
    _check.dtype("context", context, (depth.dtype,))
    for name, part in zip(_PARTS, plan, strict=True):
        _check.dtype(name, part, (torch.int32,))
    if cell_entries.shape[:-1] != depth.shape:
        expected = f"have the shape that the plan was made for, {tuple(cell_entries.shape[:-1])}"
        _check.fail(ValueError, "depth", expected, tuple(depth.shape))
    _check.shape("plan.cell_entries", cell_entries, (*depth.shape, 2))
    _check.shape("plan.pixel_entries", pixel_entries, (*depth.shape, 2))
    _check.shape("plan.pixel_ends", pixel_ends, (*context.shape[:2], *context.shape[3:]))
    if cell_ends.ndim not in (3, 4) or cell_ends.shape[0] != depth.shape[0]:
        _check.bad_shape("plan.cell_ends", cell_ends, "(B, [Z,] Y, X)", B=depth.shape[0])
    layout = torch.channels_last if cell_ends.ndim == 3 else torch.channels_last_3d
    return torch.empty(
        (depth.shape[0], context.shape[2], *cell_ends.shape[1:]),
        dtype=depth.dtype,
        device=depth.device,
        memory_format=layout if channels_last else torch.contiguous_format,
    )


def _native(depth: Tensor, context: Tensor, ends: Tensor, entries: Tensor, *rest: Any) -> Tensor:
    output = _allocate(depth, context, ends, entries, *rest)
    inputs = depth, context, ends.contiguous(), entries.contiguous()
    _core.lift_splat(*map(to_dlpack, inputs), as_output(output))
    return output


def _portable(depth: Tensor, context: Tensor, ends: Tensor, entries: Tensor, *_: Any) -> Tensor:
    return _spmm(depth, context.movedim(2, -1), ends, entries).movedim(-1, 1)


def _for_onnx(depth: Tensor, context: Tensor, *rest: Any) -> Tensor:
    """For a frustum's plan, whose `pixel_entries` are each pixel's D points in order.

    The plan's other matrix is not read, so the exporter drops the sort that makes it.
    """
    cell_ends, _, _, pixel_entries, _ = rest
    shape, cell = cell_ends.shape, pixel_entries[..., 1].flatten(1).long()
    first = torch.arange(shape[0], device=cell.device)[:, None] * math.prod(shape[1:])
    cell = torch.where(cell >= 0, first + cell, math.prod(shape)).flatten()
    rays, pixels = widened(depth).permute(0, 1, 3, 4, 2), widened(context).permute(2, 0, 1, 3, 4)
    products = pixels.unsqueeze(5) * rays  # (C, B, cams, H, W, D)
    return sum_in_cells(cell, products.flatten(1), shape).to(depth.dtype)


def _save(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
    for_depth, for_context = ctx.needs_input_grad[:2]
    save_needed(ctx, inputs[:-1], (for_context, for_depth, *[True] * len(_PARTS)))


def _differentiate(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
    saved = saved_needed(ctx, grad_output)
    return *_backward(grad_output, *saved, *ctx.needs_input_grad[:2]), *[None] * 5


_PLAN = ", ".join(f"Tensor {field}" for field in SplatPlan._fields)

# Unlike `lift_splat`, this does not require depth and context to have the same H and W.
splat_csr = define(
    f"lift_splat(Tensor depth, Tensor context, {_PLAN}, bool channels_last) -> Tensor",
    allocate=_allocate,
    native=_native,
    portable=_portable,
    onnx=_for_onnx,
    save=_save,
    backward=_differentiate,
)


def _allocate_gradients(
    grad_output: Tensor, depth: Tensor, context: Tensor, *rest: Any
) -> tuple[Tensor | None, Tensor | None]:
    for_depth, for_context = rest[-2:]
    return (
        depth.new_empty(depth.shape) if for_depth else None,
        torch.empty_like(context) if for_context else None,
    )


def _native_gradients(*args: Any) -> tuple[Tensor | None, Tensor | None]:
    grads = _allocate_gradients(*args)
    inputs = *args[:3], *(part.contiguous() for part in args[5:7])
    _core.lift_splat_backward(*map(to_dlpack, inputs), *map(as_output, grads))
    return grads


def _portable_gradients(
    grad_output: Tensor, depth: Tensor, context: Tensor, *rest: Any
) -> tuple[Tensor | None, Tensor | None]:
    *_, ends, entries, for_depth, for_context = rest
    cells = grad_output.movedim(1, -1)
    return (
        _sddmm(context.movedim(2, -1), cells, ends, entries) if for_depth else None,
        _spmm(depth, cells, ends, entries).movedim(-1, 2) if for_context else None,
    )


def _differentiate_gradients(ctx: Any, *outer: Tensor | None) -> tuple[Tensor | None, ...]:
    saved = ctx.saved_tensors
    grads = differentiate_gradients(
        lambda *factors: splat_csr(*factors, *saved[3:], True),
        lambda grad, a, b, *wanted: _backward(grad, a, b, *saved[3:], *wanted),
        saved[:3],
        outer,
        ctx.needs_input_grad[:3],
    )
    return *grads, *[None] * 6


_backward = define(
    f"lift_splat_backward(Tensor grad_output, Tensor depth, Tensor context, {_PLAN},"
    " bool for_depth, bool for_context) -> (Tensor?, Tensor?)",
    allocate=_allocate_gradients,
    native=_native_gradients,
    portable=_portable_gradients,
    save=save_tensors,
    backward=_differentiate_gradients,
)
