"""DrivingSDK's sparse convolutions. The weight is (*kernel_size, in_channels, out_channels)."""

import math
from functools import partial
from typing import Any, ClassVar

import torch
from torch import nn

from ...._checks import Check
from ....nn._convolution import initialize
from ....nn._window import Sizes, checked_window, window_of
from ....ops.sparse.sparse_conv import sparse_conv
from ..._common import sparse
from ..._common import sparse_weights as weights
from ..._common.aliases import missing_attribute
from ..ops.sparse_functional import SubMConvFunction
from .sparse_modules import SparseModule
from .sparse_structure import SparseConvTensor

__all__ = ["SparseConv3d", "SparseConvolution", "SparseInverseConv3d", "SubMConv3d"]

__getattr__ = missing_attribute("mx_driving.modules.sparse_conv")


class SparseConvolution(SparseModule):
    """The base of the three. `mode` says whose initial weights to draw: "mmcv" or spconv's."""

    def __init__(
        self,
        ndim: int,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes = 3,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        subm: bool = False,
        output_padding: Sizes = 0,
        transposed: bool = False,
        inverse: bool = False,
        indice_key: str | None = None,
        fused_bn: bool = False,
        mode: str = "mmcv",
    ) -> None:
        super().__init__()
        check = Check(type(self).__name__)
        if groups != 1:
            check.fail(ValueError, "groups", "be 1", groups)
        if transposed:
            check.fail(ValueError, "transposed", "be False, as DrivingSDK has no such layer", True)
        self.ndim, self.groups, self.indice_key, self.mode = ndim, groups, indice_key, mode
        self.in_channels: int = check.size("in_channels", in_channels)
        self.out_channels: int = check.size("out_channels", out_channels)
        window = checked_window(check, ndim, kernel_size, stride, padding, dilation)
        self.kernel_size, self.stride, self.padding, self.dilation = window
        self.subm, self.inverse = subm, inverse
        self.weight = nn.Parameter(torch.empty(weights.shape_in("RSCK", self)))
        self.bias: nn.Parameter | None
        self.register_parameter("bias", nn.Parameter(torch.empty(out_channels)) if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        initialize(self)
        if self.mode == "mmcv":  # torch misreads this layout, so these are much smaller
            nn.init.kaiming_uniform_(self.weight, a=math.sqrt(5))

    def forward(self, input_: SparseConvTensor) -> SparseConvTensor:
        check = Check(type(self).__name__)
        sparse.check_input(check, self, input_, SparseConvTensor)
        rulebook = self._rulebook(check, input_)
        sparse.check_reused_rows(check, self, input_, rulebook)
        weight = weights.as_torch_weight(self.weight, "RSCK")
        weight = sparse.first_taps(check, self, weight, rulebook)
        convolve = partial(sparse_conv, weight=weight, plan=rulebook.plan, bias=self.bias)
        if self.subm:
            features = SubMConvFunction.apply(input_.features, convolve)
            indices, grid = input_.indices, sparse.grid_of(input_)
        else:
            features = convolve(input_.features)
            indices, grid = rulebook.out_indices, list(rulebook.plan.shape)
        output = SparseConvTensor(features, indices, grid, input_.batch_size)
        output.indice_dict = dict(input_.indice_dict)
        output._sites = input_._sites if self.subm else None
        return output

    def _rulebook(self, check: Check, input: SparseConvTensor) -> sparse.Rulebook:
        """A regular layer overwrites its key. A submanifold one reuses it, whatever the kernel."""
        if self.inverse:
            return sparse.inverse_rulebook(check, self, input)
        if not self.subm:
            rulebook = sparse.regular_rulebook(input, window_of(self))
        elif (known := input.find_indice_pair(self.indice_key)) is None:
            input._sites = sparse.current_sites(input._sites, input)
            rulebook = sparse.submanifold_rulebook(input, input._sites, window_of(self))
        elif not (rulebook := known).is_subm:
            check.fail(ValueError, "indice_key", "be a submanifold layer's", repr(self.indice_key))
        if self.indice_key is not None:
            input.indice_dict[self.indice_key] = rulebook
        return rulebook

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        weights.convert_saved_weight(self, state_dict, prefix, "RSCK", ["RSCK", "KRSC"])
        super()._load_from_state_dict(state_dict, prefix, *rest)


class _Convolution3d(SparseConvolution):
    _KIND: ClassVar[dict[str, Any]] = {}

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        indice_key: str | None = None,
        mode: str = "mmcv",
    ) -> None:
        sizes = in_channels, out_channels, kernel_size, stride, padding, dilation
        options = {"indice_key": indice_key, "mode": mode, **self._KIND}
        super().__init__(3, *sizes, groups, bias, **options)


class SparseConv3d(_Convolution3d):
    """At each site whose window holds an active one. The sites come sorted."""


class SubMConv3d(_Convolution3d):
    """At the input's sites. The stride and padding are ignored."""

    _KIND: ClassVar[dict[str, Any]] = {"subm": True}


class SparseInverseConv3d(_Convolution3d):
    """Back to the input sites of the layer with its key, whose stride and padding it takes."""

    _KIND: ClassVar[dict[str, Any]] = {"inverse": True}
