from torch import Tensor

from ..._checks import Check
from ..._torch.autocast import type_under_autocast
from ...ops.sampling.deform_conv2d import deform_conv2d as _convolve
from .._common.convolution import Pair, check_groups


def deform_conv2d(
    x: Tensor,
    offset: Tensor,
    weight: Tensor,
    stride: Pair = 1,
    padding: Pair = 0,
    dilation: Pair = 1,
    groups: int = 1,
    deformable_groups: int = 1,
    bias: Tensor | bool | None = False,
    im2col_step: int = 32,
) -> Tensor:
    """`voxops.deform_conv2d`, with no mask. `bias` is added if it is a tensor, and not a flag."""
    check_groups(Check("deform_conv2d"), x, offset, weight, groups, deformable_groups)
    added = bias if isinstance(bias, Tensor) else None
    return _convolve(x, offset, weight, added, stride, padding, dilation)


def modulated_deform_conv2d(
    x: Tensor,
    offset: Tensor,
    mask: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Pair = 1,
    padding: Pair = 0,
    dilation: Pair = 1,
    groups: int = 1,
    deformable_groups: int = 1,
) -> Tensor:
    """`voxops.deform_conv2d`, with a mask, in float32 under autocast."""
    check_groups(Check("modulated_deform_conv2d"), x, offset, weight, groups, deformable_groups)
    x = x.to(type_under_autocast(x))
    return _convolve(x, offset, weight, bias, stride, padding, dilation, mask)


class DeformConv2dFunction:
    """Has only the `apply` of DrivingSDK's `autograd.Function`."""

    apply = staticmethod(deform_conv2d)


class ModulatedDeformConv2dFunction:
    """Has only the `apply` of DrivingSDK's `autograd.Function`."""

    apply = staticmethod(modulated_deform_conv2d)
