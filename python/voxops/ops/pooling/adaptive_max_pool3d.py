import math
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal, cast, overload

import torch
from torch import Tensor

from ... import _core, reference
from ..._checks import FLOAT_TYPES, INDEX_TYPES, Check
from ..._runtime import as_output, to_dlpack
from ..._torch.library import define
from ..._widening import widened

_Size = int | Sequence[int | None]

_SEQUENCES = (list, tuple, range)

_check = Check("adaptive_max_pool3d")
_check_backward = Check("adaptive_max_pool3d_backward")


@overload
def adaptive_max_pool3d(
    input: Tensor, output_size: _Size, return_indices: Literal[False] = False
) -> Tensor: ...
@overload
def adaptive_max_pool3d(
    input: Tensor, output_size: _Size, return_indices: Literal[True]
) -> tuple[Tensor, Tensor]: ...
@overload
def adaptive_max_pool3d(
    input: Tensor, output_size: _Size, return_indices: bool
) -> Tensor | tuple[Tensor, Tensor]: ...
def adaptive_max_pool3d(
    input: Tensor, output_size: _Size, return_indices: bool = False
) -> Tensor | tuple[Tensor, Tensor]:
    """The maximum over each cell of a grid laid across a volume, as `F.adaptive_max_pool3d`.

    On an axis of size I pooled to O, output o covers [floor(o I / O), ceil((o + 1) I / O)). Of
    equal maxima the first wins. NaN beats every number, and the last NaN wins.

    Args:
        input: (N, C, D, H, W) or (C, D, H, W).
        output_size: (Do, Ho, Wo), where None keeps an axis, or one size for all three.
        return_indices: Whether to return also where each maximum is: (z * H + y) * W + x, int64.

    Returns:
        (N, C, Do, Ho, Wo) or (C, Do, Ho, Wo), contiguous; with `return_indices`, two of them.
    """
    _check.tensors(input=input)
    _check_volume(_check, input)
    if not isinstance(output_size, _SEQUENCES) and getattr(output_size, "ndim", 0) == 0:
        sizes = [_check.size("output_size", output_size)] * 3
    else:
        sizes = [
            input.shape[axis] if size is None else _check.size("output_size", size)
            for axis, size in enumerate(_check.items("output_size", output_size, 3), -3)
        ]
    pooled: tuple[Tensor, Tensor] = _forward(input, sizes)
    return pooled if return_indices else pooled[0]


def adaptive_max_pool3d_backward(
    grad_output: Tensor, input: Tensor, indices: Tensor, *, out: Tensor | None = None
) -> Tensor:
    """The gradient of `adaptive_max_pool3d`: each voxel sums the gradients whose index names it.

    Args:
        grad_output: (N, C, Do, Ho, Wo) or (C, Do, Ho, Wo), in any float type.
        input: What was pooled. Only its shape and type are used.
        indices: int32 or int64, shaped like `grad_output`. One out of range raises IndexError.
        out: Overwritten with the result, and resized if need be. It is untouched on an error.

    Returns:
        `out`, or else a contiguous tensor shaped like `input`.
    """
    check = _check_backward
    check.tensors(grad_output=grad_output, input=input, indices=indices)
    if out is None:
        return _gradient(grad_output, input, indices)
    check.tensors(input=input, out=out)
    check.dtype("out", out, (input.dtype,))
    if torch.is_grad_enabled() and (grad_output.requires_grad or out.requires_grad):
        check.fail(ValueError, "out", "not be given when a gradient is required", "one")
    if out.shape == input.shape:
        check.writable("out", out)
        if grad_output.dtype == input.dtype:
            _backward_into(grad_output, input, indices, out)
            return out
    grad_input = _gradient(grad_output, input.detach(), indices)
    return (out if out.shape == input.shape else out.resize_(input.shape)).copy_(grad_input)


def _gradient(grad_output: Tensor, input: Tensor, indices: Tensor) -> Tensor:
    if grad_output.dtype != input.dtype:  # as when autocast has widened the forward pass
        _check_backward.floats(grad_output=grad_output, input=input)
        wide = grad_output.to(torch.promote_types(grad_output.dtype, input.dtype))
        return _gradient(wide, wide.new_empty(()).expand(input.shape), indices).to(input.dtype)
    grad_input: Tensor = _backward(grad_output, input, indices)
    return grad_input


def _check_volume(check: Check, input: Tensor) -> None:
    check.dtype("input", input, FLOAT_TYPES)
    if input.ndim not in (4, 5):
        check.bad_shape("input", input, "(N, C, D, H, W) or (C, D, H, W)")


def _batched(tensor: Tensor) -> Tensor:
    return tensor if tensor.ndim == 5 else tensor.unsqueeze(0)


def _allocate(input: Tensor, output_size: Sequence[int]) -> tuple[Tensor, Tensor]:
    output = input.new_empty(*input.shape[:-3], *output_size)
    if input.numel() == 0 and output.numel() > 0:
        _check.fail(ValueError, "input", "have D, H and W of at least 1", tuple(input.shape))
    return output, torch.empty_like(output, dtype=torch.int64)


def _native(input: Tensor, output_size: Sequence[int]) -> tuple[Tensor, Tensor]:
    output, indices = _allocate(input, output_size)
    _core.adaptive_max_pool3d(
        to_dlpack(_batched(input)), as_output(_batched(output)), as_output(_batched(indices))
    )
    return output, indices


def _for_onnx(input: Tensor, output_size: Sequence[int]) -> tuple[Tensor, Tensor]:
    """One axis at a time, x first, which keeps the order of ties.

    ONNX's MaxPool has no uneven windows, and promises nothing of ties or NaN.
    """
    if 0 in output_size:
        return _allocate(input, output_size)
    values, indices, stride = widened(input), None, 1
    for axis, count in zip((-1, -2, -3), reversed(output_size), strict=True):
        best = _argmax_in_windows(values.transpose(axis, -1), count).transpose(axis, -1)
        indices = best if indices is None else indices.gather(axis, best) + best * stride
        values, stride = values.gather(axis, best), stride * input.shape[axis]
    return values.to(input.dtype), cast(Tensor, indices)


def _argmax_in_windows(rows: Tensor, count: int) -> Tensor:
    """For each of `count` windows on the last axis, its last NaN or else its first maximum."""
    size, windows = rows.shape[-1], torch.arange(count, device=rows.device)
    starts, lasts = windows * size // count, ((windows + 1) * size - 1) // count
    is_uneven = (size % count + count - 1) // count  # 0 or 1, with no branch on a free size
    steps = torch.arange(size // count + 2 * is_uneven, device=rows.device)
    positions = torch.minimum(starts[:, None] + steps, lasts[:, None])  # short ones repeat the last
    taken = rows.index_select(-1, positions.flatten()).view(*rows.shape[:-1], *positions.shape)
    last_nan = torch.where(taken.isnan(), positions, -1).amax(-1)
    return torch.where(last_nan >= 0, last_nan, starts + taken.argmax(-1))


def _save(ctx: Any, inputs: Sequence[Any], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(output[1])
    ctx.input_shape = inputs[0].shape


def _differentiate(ctx: Any, grad_output: Tensor, _: object) -> tuple[Tensor, None]:
    like_input = grad_output.new_empty(()).expand(ctx.input_shape)  # the input need not be kept
    return _backward(grad_output, like_input, *ctx.saved_tensors), None


_forward = define(
    "adaptive_max_pool3d(Tensor input, SymInt[3] output_size) -> (Tensor, Tensor)",
    allocate=_allocate,
    native=_native,
    portable=partial(reference.adaptive_max_pool3d, return_indices=True),
    onnx=_for_onnx,
    save=_save,
    backward=_differentiate,
    autocast_to_float32=("input",),
    autocast_keys=("AutocastCPU",),  # as PyTorch's
)


def _check_gradient(grad_output: Tensor, input: Tensor, indices: Tensor, *_: Tensor) -> None:
    check = _check_backward
    _check_volume(check, input)
    check.dtype("grad_output", grad_output, (input.dtype,))
    check.dtype("indices", indices, INDEX_TYPES)
    if grad_output.ndim != input.ndim or grad_output.shape[:-3] != input.shape[:-3]:
        leading = ", ".join(str(size) for size in input.shape[:-3])
        check.bad_shape("grad_output", grad_output, f"({leading}, Do, Ho, Wo)")
    check.shape("indices", indices, grad_output.shape)


def _allocate_gradient(grad_output: Tensor, input: Tensor, indices: Tensor) -> Tensor:
    _check_gradient(grad_output, input, indices)
    return input.new_empty(input.shape)


def _native_gradient(grad_output: Tensor, input: Tensor, indices: Tensor) -> Tensor:
    grad_input = _allocate_gradient(grad_output, input, indices)
    _core.adaptive_max_pool3d_backward(
        to_dlpack(_batched(grad_output)),
        to_dlpack(_batched(indices)),
        as_output(_batched(grad_input)),
    )
    return grad_input


def _portable_gradient(grad_output: Tensor, input: Tensor, indices: Tensor) -> Tensor:
    _check_backward.indices("indices", indices, math.prod(input.shape[-3:]))
    return reference.adaptive_max_pool3d_backward(grad_output, input, indices)


def _portable_gradient_into(
    grad_output: Tensor, input: Tensor, indices: Tensor, out: Tensor
) -> None:
    out.copy_(_backward(grad_output, input, indices))


def _native_gradient_into(grad_output: Tensor, input: Tensor, indices: Tensor, out: Tensor) -> None:
    _check_gradient(grad_output, input, indices)
    _core.adaptive_max_pool3d_backward(
        *(to_dlpack(_batched(t)) for t in (grad_output, indices, out))
    )
    torch.autograd.graph.increment_version(out)


def _save_gradient(ctx: Any, inputs: Sequence[Tensor], output: Tensor) -> None:
    ctx.save_for_backward(inputs[2])


def _differentiate_gradient(ctx: Any, outer: Tensor) -> tuple[Tensor, None, None]:
    (indices,) = ctx.saved_tensors
    return outer.flatten(-3).gather(-1, indices.flatten(-3).long()).view(indices.shape), None, None


_backward = define(
    "adaptive_max_pool3d_backward(Tensor grad_output, Tensor input, Tensor indices) -> Tensor",
    allocate=_allocate_gradient,
    native=_native_gradient,
    portable=_portable_gradient,
    save=_save_gradient,
    backward=_differentiate_gradient,
)

_backward_into = define(
    "adaptive_max_pool3d_backward_into(Tensor grad_output, Tensor input, Tensor indices,"
    " Tensor(a!) out) -> ()",
    allocate=_check_gradient,
    native=_native_gradient_into,
    portable=_portable_gradient_into,
)
