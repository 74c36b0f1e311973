import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ... import _core, reference
from ..._checks import FLOAT_TYPES, INDEX_TYPES, Check
from ..._runtime import as_output, to_dlpack
from ..._torch.library import define
from ..._widening import widened
from ...reference._common.cells import flat_cells
from ...reference.pooling.voxel_pool import _voxel_pool_backward
from ._onnx import sum_in_cells

_CORE_MAX_RANK = 8

_check = Check("voxel_pool")


def voxel_pool(
    coords: Tensor, features: Tensor, grid_size: Sequence[int] | Tensor, *, keep_z: bool = False
) -> Tensor:
    """Sums the features of the points in each cell of a grid.

    `output[b, :, y, x]` is the sum of `features[b, i]` over the points i whose `coords[b, i]` is
    (x, y, z) for some z in the grid. Points outside the grid are dropped.

    Args:
        coords: (B, ..., 3), int32 or int64, holding (x, y, z).
        features: (B, ..., C), with as many points as `coords`.
        grid_size: (X, Y, Z).
        keep_z: Whether each z keeps a cell of its own.

    Returns:
        (B, C, Y, X), or (B, C, Z, Y, X) with `keep_z`, stored channels-last.
    """
    _check.tensors(coords=coords, features=features)
    sizes = _check.sizes("grid_size", grid_size)
    if coords.ndim > _CORE_MAX_RANK:
        coords = coords.flatten(1, -2)
    if features.ndim > _CORE_MAX_RANK:
        features = features.flatten(1, -2)
    output: Tensor = _forward(coords, features, sizes, _check.flag("keep_z", keep_z))
    return output


def _allocate(coords: Tensor, features: Tensor, grid_size: Sequence[int], keep_z: bool) -> Tensor:
    _check.dtype("coords", coords, INDEX_TYPES)
    _check.dtype("features", features, FLOAT_TYPES)
    if coords.ndim < 2 or coords.shape[-1] != 3:
        _check.bad_shape("coords", coords, "(B, ..., 3)")
    batches, points, shape = coords.shape[0], math.prod(coords.shape[1:-1]), features.shape
    if len(shape) < 2 or shape[0] != batches or math.prod(shape[1:-1]) != points:
        _check.bad_shape("features", features, "(B, ..., C)", B=batches, points=points)
    x, y, z = grid_size
    return torch.empty(
        (batches, shape[-1], z, y, x) if keep_z else (batches, shape[-1], y, x),
        dtype=features.dtype,
        device=features.device,
        memory_format=torch.channels_last_3d if keep_z else torch.channels_last,
    )


def _native(coords: Tensor, features: Tensor, grid_size: Sequence[int], keep_z: bool) -> Tensor:
    output = _allocate(coords, features, grid_size, keep_z)
    _core.voxel_pool(to_dlpack(coords), to_dlpack(features), *grid_size, keep_z, as_output(output))
    return output


def _portable(coords: Tensor, features: Tensor, grid_size: Sequence[int], keep_z: bool) -> Tensor:
    return reference.voxel_pool(coords, features, grid_size, keep_z=keep_z)


def _for_onnx(coords: Tensor, features: Tensor, grid_size: Sequence[int], keep_z: bool) -> Tensor:
    cell, shape = flat_cells(coords, grid_size, keep_z)
    return sum_in_cells(cell, widened(features).flatten(0, -2).t(), shape).to(features.dtype)


def _save(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
    ctx.save_for_backward(inputs[0])
    ctx.point_axes = list(inputs[1].shape[1:-1])
    ctx.grid = inputs[2:]


def _differentiate(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
    grad_features = _backward(grad_output, *ctx.saved_tensors, *ctx.grid, ctx.point_axes)
    return None, grad_features, None, None


_forward = define(
    "voxel_pool(Tensor coords, Tensor features, SymInt[3] grid_size, bool keep_z) -> Tensor",
    allocate=_allocate,
    native=_native,
    portable=_portable,
    onnx=_for_onnx,
    save=_save,
    backward=_differentiate,
)


def _allocate_gradient(grad_output: Tensor, coords: Tensor, *options: Any) -> Tensor:
    batches, channels = grad_output.shape[:2]
    return grad_output.new_empty((batches, *options[-1], channels))


def _native_gradient(
    grad_output: Tensor, coords: Tensor, grid_size: Sequence[int], keep_z: bool, axes: Sequence[int]
) -> Tensor:
    grad = _allocate_gradient(grad_output, coords, axes)
    _core.voxel_pool_backward(
        to_dlpack(grad_output), to_dlpack(coords), *grid_size, keep_z, as_output(grad)
    )
    return grad


def _portable_gradient(
    grad_output: Tensor, coords: Tensor, grid_size: Sequence[int], keep_z: bool, axes: Sequence[int]
) -> Tensor:
    rows = _voxel_pool_backward(grad_output, coords, grid_size, keep_z)
    return rows.view(grad_output.shape[0], *axes, grad_output.shape[1])


def _save_gradient(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
    ctx.save_for_backward(inputs[1])
    ctx.grid = inputs[2:4]


def _differentiate_gradient(ctx: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
    return _forward(*ctx.saved_tensors, outer, *ctx.grid), None, None, None, None


_backward = define(
    "voxel_pool_backward(Tensor grad_output, Tensor coords, SymInt[3] grid_size, bool keep_z,"
    " SymInt[] point_axes) -> Tensor",
    allocate=_allocate_gradient,
    native=_native_gradient,
    portable=_portable_gradient,
    save=_save_gradient,
    backward=_differentiate_gradient,
)
