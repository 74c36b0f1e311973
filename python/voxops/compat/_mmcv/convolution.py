"""Deformable convolution, in the offsets' type: that is how mmcv follows autocast."""

from torch import Tensor

from ..._checks import Check
from ..._inputs import plain
from ...ops.sampling.deform_conv2d import deform_conv2d as _convolve
from .._common.convolution import Pair, check_groups


def deform_conv2d(
    input: Tensor,
    offset: Tensor,
    weight: Tensor,
    stride: Pair = 1,
    padding: Pair = 0,
    dilation: Pair = 1,
    groups: int = 1,
    deform_groups: int = 1,
    bias: bool = False,
    im2col_step: int = 32,
) -> Tensor:
    """`voxops.deform_conv2d`, with no bias or mask."""
    check = Check("deform_conv2d")
    check_groups(check, input, offset, weight, groups, deform_groups)
    check.floats(offset=offset)
    if bias is not False:
        check.fail(ValueError, "bias", "be False, as in mmcv", repr(bias))
    input, weight = input.to(offset.dtype), weight.to(offset.dtype)
    return _convolve(input, offset, weight, None, stride, padding, dilation)


def modulated_deform_conv2d(
    input: Tensor,
    offset: Tensor,
    mask: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Pair = 1,
    padding: Pair = 0,
    dilation: Pair = 1,
    groups: int = 1,
    deform_groups: int = 1,
) -> Tensor:
    """`voxops.deform_conv2d`, with a mask."""
    check = Check("modulated_deform_conv2d")
    check_groups(check, input, offset, weight, groups, deform_groups)
    check.tensors(offset=offset, mask=mask, **({} if bias is None else {"bias": bias}))
    check.floats(offset=offset)
    input, mask, weight = (tensor.to(offset.dtype) for tensor in (input, mask, weight))
    bias = None if bias is None else bias.to(offset.dtype)
    if input.ndim == offset.ndim == mask.ndim == weight.ndim == 4:
        size = _output_size(check, input, weight, stride, padding, dilation)
        offset, mask = _as_mmcv_reads(offset, *size), _as_mmcv_reads(mask, *size)
    return _convolve(input, offset, weight, bias, stride, padding, dilation, mask)


def _output_size(check: Check, input: Tensor, weight: Tensor, *window: Pair) -> list[int]:
    stride, padding, dilation = (
        check.sizes(name, pair if isinstance(plain(pair), list) else (pair, pair), 2)
        for name, pair in zip(("stride", "padding", "dilation"), window, strict=True)
    )
    spans = [dilation[axis] * (weight.shape[2 + axis] - 1) + 1 for axis in range(2)]
    return [  # the operator refuses a stride of 0
        (input.shape[2 + axis] + 2 * padding[axis] - spans[axis]) // max(stride[axis], 1) + 1
        for axis in range(2)
    ]


def _as_mmcv_reads(maps: Tensor, height: int, width: int) -> Tensor:
    """Of maps larger than the output, it takes each sample's first values, as if of that size.

    MMDetection's DyHead passes those of the next finer level, and its checkpoints depend on this.
    """
    batches, channels, rows, columns = maps.shape
    if min(height, width) <= 0 or rows * columns <= height * width:
        return maps
    return maps.flatten(1)[:, : channels * height * width].view(batches, channels, height, width)
