from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from torch import Tensor

from ... import reference
from ..._checks import FLOAT_TYPES, Check
from ..._inputs import in_one_type
from ..._torch.autograd import save_needed, saved_needed
from ..._torch.library import define
from ..._torch.second_order import differentiate_through, save_for_second_order
from ...reference.sampling.deform_conv2d import (
    _as_mask,
    _as_offset,
    _deform_conv2d_backward,
    _filters,
    _taps,
)
from ._columns import Convolution

_TENSORS = {"input": 0, "offset": 1, "weight": 2, "bias": 3, "mask": 7}  # by position

_check = Check("deform_conv2d")
_check_backward = Check("deform_conv2d_backward")


def deform_conv2d(
    input: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
    mask: Tensor | None = None,
) -> Tensor:
    """A convolution whose taps move by `offset`, with the arguments of torchvision's.

    Tap (i, j) of output pixel (r, c) reads row `r * stride - padding + i * dilation + dy` of the
    input, and the column likewise, bilinearly, times its mask. Pixels off the image are zero. A tap
    whose offset is not finite adds nothing. Gradients reach every tensor, and each may have any
    float type.

    Args:
        input: (B, C, H, W).
        offset: (B, G * kh * kw * 2, Ho, Wo), holding (dy, dx) in pixels for each tap of each of G
            groups of channels. Ho and Wo are an ordinary convolution's.
        weight: (O, C / groups, kh, kw).
        bias: (O,).
        stride: This and the next two are an integer, or one for the rows and one for the columns.
        mask: (B, G * kh * kw, Ho, Wo), used as it is.

    Returns:
        (B, O, Ho, Wo), contiguous, in the input's type.
    """
    given = {"input": input, "offset": offset, "weight": weight}
    given |= {name: t for name, t in (("bias", bias), ("mask", mask)) if t is not None}
    _check.tensors(**given)
    _check.floats(**given)
    steps = {"stride": stride, "padding": padding, "dilation": dilation}
    window = [_check.per_axis(name, value, 2) for name, value in steps.items()]
    *tensors, mask = in_one_type(input, offset, weight, bias, mask)
    output: Tensor = _forward(*tensors, *window, mask)
    return output.to(input.dtype)


def _check_inputs(check: Check, args: Sequence[Any]) -> tuple[int, ...]:
    """Returns the output's shape."""
    input, offset, weight, bias, *window, mask = args
    check.dtype("input", input, FLOAT_TYPES)
    for name, position in _TENSORS.items():
        if args[position] is not None:
            check.dtype(name, args[position], (input.dtype,))
    if input.ndim != 4:
        check.bad_shape("input", input, "(B, C, H, W)")
    batches, channels = input.shape[:2]
    _check_weight(check, weight, channels)
    if bias is not None:
        check.shape("bias", bias, (weight.shape[0],))

    height, width = _output_size(check, input, weight, *window)
    taps, shape = weight.shape[2] * weight.shape[3], offset.shape
    fits = len(shape) == 4 and (shape[0], shape[2], shape[3]) == (batches, height, width)
    if not fits or shape[1] == 0 or shape[1] % (2 * taps) != 0:
        check.bad_shape(
            "offset", offset, f"(B, G * {2 * taps}, Ho, Wo)", B=batches, Ho=height, Wo=width
        )
    if channels % (groups := shape[1] // (2 * taps)) != 0:
        check.fail(ValueError, "offset", f"have groups that divide the {channels} channels", groups)
    if mask is not None:
        check.shape("mask", mask, (batches, shape[1] // 2, height, width))
    return batches, weight.shape[0], height, width


def _check_weight(check: Check, weight: Tensor, channels: int) -> None:
    if weight.ndim == 4 and weight.shape[2] > 0 and weight.shape[3] > 0:
        outputs, per_group = weight.shape[:2]
        if per_group == channels:
            return
        if (
            0 < per_group < channels
            and channels % per_group == 0
            and outputs % (channels // per_group) == 0
        ):
            return
    pattern = "(O, C / groups, kh, kw), with some taps and groups that divide O,"
    check.bad_shape("weight", weight, pattern, C=channels)


def _output_size(
    check: Check,
    input: Tensor,
    weight: Tensor,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
) -> list[int]:
    for name, pair, least in (
        ("stride", stride, 1),
        ("padding", padding, 0),
        ("dilation", dilation, 1),
    ):
        if len(pair) != 2 or pair[0] < least or pair[1] < least:
            check.fail(ValueError, name, f"be two integers of {least} or more", tuple(pair))
    sizes = []
    for axis in range(2):
        span = dilation[axis] * (weight.shape[2 + axis] - 1) + 1
        sizes.append((input.shape[2 + axis] + 2 * padding[axis] - span) // stride[axis] + 1)
        if sizes[-1] < 0:
            check.fail(
                ValueError, "input", f"hold a kernel that spans {span} pixels", tuple(input.shape)
            )
    return sizes


def _allocate(*args: Any) -> Tensor:
    output: Tensor = args[0].new_empty(_check_inputs(_check, args))
    return output


def _convolution(args: Sequence[Any]) -> Convolution:
    input, offset, weight, _, *window, mask = args
    return Convolution(input, *_taps(offset, mask, weight, *window), _filters(weight, input))


def _native(*args: Any) -> Tensor:
    output = _allocate(*args)
    _convolution(args).forward(args[_TENSORS["bias"]], output.flatten(2))
    return output


def _save(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
    """The output is linear in the input, the weight and the mask, and the bias only adds."""
    input, offset, weight, _, mask = _wanted(ctx)
    needed = (
        offset or weight or mask,
        input or offset or weight or mask,
        input or offset or mask,
        False,
        input or offset or weight,
    )
    save_needed(ctx, [inputs[position] for position in _TENSORS.values()], needed)
    ctx.window = inputs[4:7]


def _wanted(ctx: Any) -> list[bool]:
    return [ctx.needs_input_grad[position] for position in _TENSORS.values()]


def _differentiate(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
    *tensors, mask = saved_needed(ctx, grad_output)
    *grads, grad_mask = _backward(grad_output, *tensors, *ctx.window, mask, *_wanted(ctx))
    return *grads, None, None, None, grad_mask


def _allocate_gradients(grad_output: Tensor, *args: Any) -> tuple[Tensor | None, ...]:
    _check_backward.shape("grad_output", grad_output, _check_inputs(_check_backward, args[:8]))
    _check_backward.dtype("grad_output", grad_output, (args[0].dtype,))
    pairs = zip((args[position] for position in _TENSORS.values()), args[8:], strict=True)
    return tuple(
        like.new_empty(like.shape) if on and like is not None else None for like, on in pairs
    )


# From the layouts of `Convolution` to the order of the arguments' elements.
_TO_ARGUMENTS: tuple[Callable[[Tensor], Tensor], ...] = (
    lambda image: image.permute(0, 3, 4, 1, 2),
    _as_offset,
    lambda filters: filters.mT,
    lambda bias: bias,
    _as_mask,
)


def _native_gradients(grad_output: Tensor, *args: Any) -> tuple[Tensor | None, ...]:
    gradients = _allocate_gradients(grad_output, *args)
    wanted = [gradient is not None for gradient in gradients]
    results = _convolution(args[:8]).backward(grad_output.flatten(2), wanted)
    for gradient, result, arrange in zip(gradients, results, _TO_ARGUMENTS, strict=True):
        if gradient is not None and result is not None:
            arranged = arrange(result)
            gradient.view(arranged.shape).copy_(arranged)
    return gradients


_INPUTS = (
    "Tensor input, Tensor offset, Tensor weight, Tensor? bias, int[2] stride, int[2] padding,"
    " int[2] dilation, Tensor? mask"
)

_forward = define(
    f"deform_conv2d({_INPUTS}) -> Tensor",
    allocate=_allocate,
    native=_native,
    portable=reference.deform_conv2d,
    onnx=reference.deform_conv2d,
    save=_save,
    backward=_differentiate,
    shared=("weight", "bias"),
)

_backward = define(
    f"deform_conv2d_backward(Tensor grad_output, {_INPUTS}, bool for_input, bool for_offset,"
    " bool for_weight, bool for_bias, bool for_mask)"
    " -> (Tensor?, Tensor?, Tensor?, Tensor?, Tensor?)",
    allocate=_allocate_gradients,
    native=_native_gradients,
    portable=_deform_conv2d_backward,
    save=save_for_second_order,
    backward=partial(differentiate_through, _deform_conv2d_backward),
    shared=("weight", "bias"),
    sums_over_batch=lambda *args: args[-3] or args[-2],
)
