"""spconv's convolutions. The weight is (out_channels, *kernel_size, in_channels)."""

from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import nn

from ...._checks import Check
from ....nn._convolution import initialize
from ....nn._window import Sizes, checked_window
from ....ops.sparse.sparse_conv import sparse_conv
from ..._common import sparse_weights as weights
from ..._common.aliases import missing_attribute
from ..._common.sparse import check_input
from .. import constants
from ..core import ConvAlgo
from . import _keys
from ._voxel_counts import VoxelCounter
from .core import SparseConvTensor
from .modules import SparseModule

__all__ = [
    "SparseConv1d",
    "SparseConv2d",
    "SparseConv3d",
    "SparseConv4d",
    "SparseConvTranspose1d",
    "SparseConvTranspose2d",
    "SparseConvTranspose3d",
    "SparseConvTranspose4d",
    "SparseConvolution",
    "SparseInverseConv1d",
    "SparseInverseConv2d",
    "SparseInverseConv3d",
    "SparseInverseConv4d",
    "SubMConv1d",
    "SubMConv2d",
    "SubMConv3d",
    "SubMConv4d",
]

__getattr__ = missing_attribute("spconv.pytorch.conv")


class SparseConvolution(VoxelCounter, SparseModule):
    """The base of them all. `algo`, `fp32_accum` and `large_kernel_fast_algo` change nothing."""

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
        algo: ConvAlgo | None = None,
        fp32_accum: bool | None = None,
        record_voxel_count: bool = False,
        *,
        large_kernel_fast_algo: bool = False,
        name: str | None = None,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(name)
        check = Check(type(self).__name__)
        if groups != 1:
            check.fail(ValueError, "groups", "be 1", groups)
        self.ndim, self.groups, self.indice_key = ndim, groups, indice_key
        self.in_channels: int = check.size("in_channels", in_channels)
        self.out_channels: int = check.size("out_channels", out_channels)
        window = checked_window(check, ndim, kernel_size, stride, padding, dilation)
        self.kernel_size, self.stride, self.padding, self.dilation = window
        self.output_padding = check.per_axis("output_padding", output_padding, ndim)
        self.subm, self.transposed, self.inverse = subm, transposed, inverse
        self.algo, self.fp32_accum = algo or ConvAlgo.Native, fp32_accum
        self.conv1x1 = weights.is_plain_product(self)
        if self.conv1x1 and not subm and any(self.padding):
            check.fail(ValueError, "padding", "be 0 for a 1x1 kernel with stride 1", padding)

        if record_voxel_count and not subm and not inverse:
            self._start_counting(device)
        shape = weights.shape_in("KRSC", self)
        self.weight = nn.Parameter(torch.empty(shape, device=device, dtype=dtype))
        self.bias: nn.Parameter | None
        self.register_parameter(
            "bias", nn.Parameter(self.weight.new_empty(self.out_channels)) if bias else None
        )
        self.reset_parameters()

    def reset_parameters(self) -> None:
        initialize(self)

    def forward(self, input: SparseConvTensor) -> SparseConvTensor:
        check = Check(type(self).__name__)
        check_input(check, self, input, SparseConvTensor)
        if self.conv1x1:
            matrix = self.weight.reshape(self.in_channels, self.out_channels)
            return input.replace_feature(F.linear(input.features, matrix.T, self.bias))
        if self.inverse:
            rulebook = _keys.inverse_rulebook(check, self, input)
        elif self.subm:
            rulebook = _keys.submanifold_rulebook(check, self, input)
        else:
            rulebook = _keys.new_rulebook(check, self, input)
        weight = weights.as_torch_weight(self.weight, "KRSC")
        features = sparse_conv(input.features, weight, rulebook.plan, self.bias)
        self._count(len(features))
        return _keys.output_of(input, features, rulebook, self.indice_key)

    def extra_repr(self) -> str:
        names = "kernel_size", "stride", "padding", "dilation", "indice_key"
        options = ", ".join(f"{name}={getattr(self, name)!r}" for name in names)
        return f"{self.in_channels}, {self.out_channels}, {options}, bias={self.bias is not None}"

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        """Takes spconv 1's and mmcv's weights too.

        MMDetection3D sets the base class's version to 2, and gives it a loader that permutes any
        other version's weights. That scrambles 1x1 layers, so it is told that the work is done.
        """
        metadata, *others = rest
        likely = ["KRSC", "RSCK"]
        if stated := constants.SAVED_WEIGHT_LAYOUT:
            likely = [Check("spconv").choice("SAVED_WEIGHT_LAYOUT", stated, weights.LAYOUTS)]
        elif self._version == 2 and metadata.get("version") != 2:
            likely.reverse()
        weights.convert_saved_weight(self, state_dict, prefix, "KRSC", likely)
        super()._load_from_state_dict(state_dict, prefix, {**metadata, "version": 2}, *others)


class _Regular(SparseConvolution):
    _AXES: ClassVar[int]
    _TRANSPOSED: ClassVar[bool] = False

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
        algo: ConvAlgo | None = None,
        fp32_accum: bool | None = None,
        record_voxel_count: bool = False,
        large_kernel_fast_algo: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(
            self._AXES,
            in_channels,
            out_channels,
            kernel_size,
            stride,
            padding,
            dilation,
            groups,
            bias,
            transposed=self._TRANSPOSED,
            indice_key=indice_key,
            algo=algo,
            fp32_accum=fp32_accum,
            record_voxel_count=record_voxel_count,
            name=name,
        )


class _Transposed(_Regular):
    _TRANSPOSED = True


class _Submanifold(SparseConvolution):
    _AXES: ClassVar[int]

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
        algo: ConvAlgo | None = None,
        fp32_accum: bool | None = None,
        large_kernel_fast_algo: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(
            self._AXES,
            in_channels,
            out_channels,
            kernel_size,
            stride,
            padding,
            dilation,
            groups,
            bias,
            subm=True,
            indice_key=indice_key,
            algo=algo,
            fp32_accum=fp32_accum,
            name=name,
        )


class _Inverse(SparseConvolution):
    _AXES: ClassVar[int]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        indice_key: str,
        bias: bool = True,
        algo: ConvAlgo | None = None,
        fp32_accum: bool | None = None,
        large_kernel_fast_algo: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(
            self._AXES,
            in_channels,
            out_channels,
            kernel_size,
            bias=bias,
            inverse=True,
            indice_key=indice_key,
            algo=algo,
            fp32_accum=fp32_accum,
            name=name,
        )


class SparseConv1d(_Regular):
    _AXES = 1


class SparseConv2d(_Regular):
    _AXES = 2


class SparseConv3d(_Regular):
    _AXES = 3


class SparseConv4d(_Regular):
    _AXES = 4


class SparseConvTranspose1d(_Transposed):
    _AXES = 1


class SparseConvTranspose2d(_Transposed):
    _AXES = 2


class SparseConvTranspose3d(_Transposed):
    _AXES = 3


class SparseConvTranspose4d(_Transposed):
    _AXES = 4


class SubMConv1d(_Submanifold):
    _AXES = 1


class SubMConv2d(_Submanifold):
    _AXES = 2


class SubMConv3d(_Submanifold):
    _AXES = 3


class SubMConv4d(_Submanifold):
    _AXES = 4


class SparseInverseConv1d(_Inverse):
    _AXES = 1


class SparseInverseConv2d(_Inverse):
    _AXES = 2


class SparseInverseConv3d(_Inverse):
    _AXES = 3


class SparseInverseConv4d(_Inverse):
    _AXES = 4
