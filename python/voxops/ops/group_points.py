from collections.abc import Sequence
from typing import Any

from torch import Tensor

from .. import _core, reference
from .._checks import FLOAT_TYPES, INDEX_TYPES, Check
from .._runtime import fresh, to_dlpack
from ..reference.group_points import _group_points_backward
from ._dispatch import Kernel
from ._library import define

_check = Check("group_points")


def group_points(features: Tensor, indices: Tensor) -> Tensor:
    """Gathers the features of the points that `indices` names.

    `output[b, :, i, j]` is `features[b, :, indices[b, i, j]]`.

    Args:
        features: (B, C, N).
        indices: (B, ...), int32 or int64. One out of range raises IndexError on CPU, and reads as
            zero elsewhere.

    Returns:
        (B, C, ...), contiguous.
    """
    _check.tensors(features=features, indices=indices)
    output: Tensor = _forward(features, indices)
    return output


def check_gather(check: Check, features: Tensor, indices: Tensor) -> None:
    check.dtype("features", features, FLOAT_TYPES)
    check.dtype("indices", indices, INDEX_TYPES)
    if features.ndim != 3:
        check.bad_shape("features", features, "(B, C, N)")
    if indices.ndim < 1 or indices.shape[0] != features.shape[0]:
        check.bad_shape("indices", indices, "(B, ...)", B=features.shape[0])


def _flat(tensor: Tensor, kept: int) -> Tensor:
    return tensor.reshape(*tensor.shape[:kept], tensor.shape[kept:].numel())


def _allocate(features: Tensor, indices: Tensor) -> Tensor:
    check_gather(_check, features, indices)
    return features.new_empty(*features.shape[:2], *indices.shape[1:])


def _native(features: Tensor, indices: Tensor) -> Tensor:
    output = _allocate(features, indices)
    _core.group_points(to_dlpack(features), to_dlpack(_flat(indices, 1)), fresh(_flat(output, 2)))
    return output


def _save(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
    ctx.save_for_backward(inputs[1])
    ctx.count = inputs[0].shape[2]


_forward = define(
    "group_points(Tensor features, Tensor indices) -> Tensor",
    allocate=_allocate,
    native=_native,
    portable=reference.group_points,
    save=_save,
    backward=lambda ctx, grad: (sum_by_index(grad, *ctx.saved_tensors, ctx.count), None),
)


def _allocate_gradient(grad_output: Tensor, indices: Tensor, count: int) -> Tensor:
    return grad_output.new_empty(*grad_output.shape[:2], count)


def _native_gradient(grad_output: Tensor, indices: Tensor, count: int) -> Tensor:
    grad = _allocate_gradient(grad_output, indices, count)
    inputs = _flat(grad_output, 2), _flat(indices, 1)
    _core.group_points_backward(*map(to_dlpack, inputs), fresh(grad))
    return grad


sum_by_index: Kernel = define(
    "group_points_backward(Tensor grad_output, Tensor indices, SymInt num_points) -> Tensor",
    allocate=_allocate_gradient,
    native=_native_gradient,
    portable=_group_points_backward,
    save=lambda ctx, inputs, output: ctx.save_for_backward(inputs[1]),
    backward=lambda ctx, outer: (_forward(outer, *ctx.saved_tensors), None, None),
)
