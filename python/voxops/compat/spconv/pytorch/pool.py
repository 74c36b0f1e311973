"""spconv's max pooling, whose result is never below zero."""

from typing import ClassVar

from ...._checks import Check
from ....nn._window import Sizes, checked_window, window_of
from ..._common.aliases import missing_attribute
from ..._common.sparse import check_input, max_pool_from_zero
from ..core import ConvAlgo
from . import _keys
from ._voxel_counts import VoxelCounter
from .core import SparseConvTensor
from .modules import SparseModule

__all__ = ["SparseMaxPool1d", "SparseMaxPool2d", "SparseMaxPool3d", "SparseMaxPool4d"]

__getattr__ = missing_attribute("spconv.pytorch.pool")


class _MaxPool(VoxelCounter, SparseModule):
    ndim: ClassVar[int]

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        indice_key: str | None = None,
        algo: ConvAlgo | None = None,
        record_voxel_count: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(name)
        check, stride = Check(type(self).__name__), kernel_size if stride is None else stride
        window = checked_window(check, self.ndim, kernel_size, stride, padding, dilation)
        self.kernel_size, self.stride, self.padding, self.dilation = window
        self.indice_key, self.algo = indice_key, algo or ConvAlgo.Native
        if record_voxel_count:
            self._start_counting()

    def forward(self, input: SparseConvTensor) -> SparseConvTensor:
        check = Check(type(self).__name__)
        check_input(check, self, input, SparseConvTensor)
        rulebook = _keys.new_rulebook(check, self, input)
        features = max_pool_from_zero(input.features, rulebook.plan)
        self._count(len(features))
        return _keys.output_of(input, features, rulebook, self.indice_key)

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={sizes}" for name, sizes in window_of(self)._asdict().items())


class SparseMaxPool1d(_MaxPool):
    ndim = 1


class SparseMaxPool2d(_MaxPool):
    ndim = 2


class SparseMaxPool3d(_MaxPool):
    ndim = 3


class SparseMaxPool4d(_MaxPool):
    ndim = 4
