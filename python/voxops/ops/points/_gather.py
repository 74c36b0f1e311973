"""The gather along the point axis and its transpose, a scatter-add. Each is the other's backward.

They are registered under the name of `group_points`, which is the gather alone.
"""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from ... import _core
from ..._checks import FLOAT_TYPES, INDEX_TYPES, Check
from ..._runtime import as_output, to_dlpack
from ..._torch.dispatch import Kernel
from ..._torch.library import define
from ...reference._common import gather as reference

_check = Check("group_points")


def is_one_cloud(check: Check, features: Tensor) -> bool:
    """Whether a caller's features lack a batch axis."""
    rank = features.ndim
    if not 2 <= rank <= 3:
        check.bad_shape("features", features, "(B, C, N) or (C, N)")
    return rank == 2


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
    _core.group_points(
        to_dlpack(features), to_dlpack(_flat(indices, 1)), as_output(_flat(output, 2))
    )
    return output


def _save(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
    ctx.save_for_backward(inputs[1])
    ctx.count = inputs[0].shape[2]


gather: Kernel = define(
    "group_points(Tensor features, Tensor indices) -> Tensor",
    allocate=_allocate,
    native=_native,
    portable=reference.gather,
    onnx=reference.gather,
    save=_save,
    backward=lambda ctx, grad: (scatter_add(grad, *ctx.saved_tensors, ctx.count), None),
)


def _allocate_gradient(grad_output: Tensor, indices: Tensor, count: int) -> Tensor:
    return grad_output.new_empty(*grad_output.shape[:2], count)


def _native_gradient(grad_output: Tensor, indices: Tensor, count: int) -> Tensor:
    grad = _allocate_gradient(grad_output, indices, count)
    inputs = _flat(grad_output, 2), _flat(indices, 1)
    _core.group_points_backward(*map(to_dlpack, inputs), as_output(grad))
    return grad


scatter_add: Kernel = define(
    "group_points_backward(Tensor grad_output, Tensor indices, SymInt num_points) -> Tensor",
    allocate=_allocate_gradient,
    native=_native_gradient,
    portable=reference.scatter_add,
    save=lambda ctx, inputs, output: ctx.save_for_backward(inputs[1]),
    backward=lambda ctx, outer: (gather(outer, *ctx.saved_tensors), None, None),
)
