"""Regular, submanifold and inverse convolutions."""

import math
from typing import Any, ClassVar

import torch
from torch import nn

from .._checks import Check
from ..ops.sparse.sparse_conv import sparse_conv
from ._containers import SparseModule
from ._sites import Sites
from ._tensor import SparseTensor, at_sites, sites_of
from ._window import Sizes, checked_window, positive_sizes, window_of

Device = torch.device | str | None


def initialize(layer: Any) -> None:
    """As torch's convolutions do: uniform within 1 / sqrt(in_channels * taps)."""
    bound = 1 / math.sqrt(max(layer.in_channels * math.prod(layer.kernel_size), 1))
    for parameter in (layer.weight, layer.bias):
        if parameter is not None:
            nn.init.uniform_(parameter, -bound, bound)


class _Convolution(SparseModule):
    _AXES: ClassVar[int]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        *,
        bias: bool = True,
        device: Device = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        check = Check(type(self).__name__)
        self.in_channels: int = check.size("in_channels", in_channels)
        self.out_channels: int = check.size("out_channels", out_channels)
        self.kernel_size = tuple(positive_sizes(check, "kernel_size", kernel_size, self._AXES))
        shape = self.out_channels, self.in_channels, *self.kernel_size
        self.weight = nn.Parameter(torch.empty(shape, device=device, dtype=dtype))
        self.bias: nn.Parameter | None
        has_bias = check.flag("bias", bias)
        self.register_parameter(
            "bias", nn.Parameter(self.weight.new_empty(self.out_channels)) if has_bias else None
        )
        self.reset_parameters()

    def reset_parameters(self) -> None:
        initialize(self)

    def extra_repr(self) -> str:
        names = "kernel_size", "stride", "padding", "dilation"
        window = ", ".join(f"{name}={vars(self)[name]}" for name in names if name in vars(self))
        return f"{self.in_channels}, {self.out_channels}, {window}, bias={self.bias is not None}"

    def _sites_of(self, input: SparseTensor) -> Sites:
        check = Check(type(self).__name__)
        sites = sites_of(check, input, self._AXES)
        if (channels := input.features.shape[1]) != self.in_channels:
            check.fail(ValueError, "input", f"have {self.in_channels} channels", channels)
        return sites


class _Regular(_Convolution):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        *,
        bias: bool = True,
        device: Device = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(
            in_channels, out_channels, kernel_size, bias=bias, device=device, dtype=dtype
        )
        check = Check(type(self).__name__)
        window = checked_window(check, self._AXES, kernel_size, stride, padding, dilation)
        _, self.stride, self.padding, self.dilation = map(tuple, window)

    def forward(self, input: SparseTensor) -> SparseTensor:
        plan, sites = self._sites_of(input).step_down(window_of(self))
        return at_sites(input, sparse_conv(input.features, self.weight, plan, self.bias), sites)


class _Submanifold(_Convolution):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        *,
        dilation: Sizes = 1,
        bias: bool = True,
        device: Device = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(
            in_channels, out_channels, kernel_size, bias=bias, device=device, dtype=dtype
        )
        check = Check(type(self).__name__)
        if any(size % 2 == 0 for size in self.kernel_size):
            check.fail(ValueError, "kernel_size", "be odd, to have a centre", kernel_size)
        self.dilation = tuple(positive_sizes(check, "dilation", dilation, self._AXES))

    def forward(self, input: SparseTensor) -> SparseTensor:
        plan = self._sites_of(input).submanifold_plan(self.kernel_size, self.dilation)
        return input.with_features(sparse_conv(input.features, self.weight, plan, self.bias))


class _Inverse(_Convolution):
    def forward(self, input: SparseTensor) -> SparseTensor:
        check, sites = Check(type(self).__name__), self._sites_of(input)
        if (origin := sites.origin) is None:
            expected = "have the sites that a regular convolution or a pooling made"
            advice = "Pass them on with with_features, and leave the coords and shape as they are"
            check.fail(ValueError, "input", expected, "others", advice)
        if (made_by := tuple(origin.window.kernel_size)) != self.kernel_size:
            expected = f"be {made_by}, as in the layer that made the input's sites"
            check.fail(ValueError, "kernel_size", expected, self.kernel_size)
        plan, sites = sites.step_up(origin)
        return at_sites(input, sparse_conv(input.features, self.weight, plan, self.bias), sites)


class SparseConv2d(_Regular):
    """`torch.nn.Conv2d` at each site whose window holds an active one. The sites come sorted."""

    _AXES = 2


class SparseConv3d(_Regular):
    """`torch.nn.Conv3d` at each site whose window holds an active one. The sites come sorted."""

    _AXES = 3


class SubmanifoldConv2d(_Submanifold):
    """`torch.nn.Conv2d` with `padding="same"`, at the input's sites and in their order."""

    _AXES = 2


class SubmanifoldConv3d(_Submanifold):
    """`torch.nn.Conv3d` with `padding="same"`, at the input's sites and in their order."""

    _AXES = 3


class SparseInverseConv2d(_Inverse):
    """As `SparseInverseConv3d`, on two axes."""

    _AXES = 2


class SparseInverseConv3d(_Inverse):
    """Goes back to the sites from which a regular convolution or a pooling made the input's.

    It is `F.conv_transpose3d` there, with that layer's stride, padding and dilation, and with
    `weight.transpose(0, 1)`: the weight is (out_channels, in_channels, *kernel_size) here too.
    """

    _AXES = 3
