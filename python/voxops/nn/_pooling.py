"""Max pooling over active sites."""

from typing import ClassVar

from .._checks import Check
from ..ops.sparse.sparse_max_pool import sparse_max_pool
from ._containers import SparseModule
from ._tensor import SparseTensor, at_sites, sites_of
from ._window import Sizes, checked_window, window_of


class _MaxPool(SparseModule):
    _AXES: ClassVar[int]

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
    ) -> None:
        super().__init__()
        check, stride = Check(type(self).__name__), kernel_size if stride is None else stride
        window = checked_window(check, self._AXES, kernel_size, stride, padding, dilation)
        self.kernel_size, self.stride, self.padding, self.dilation = map(tuple, window)

    def forward(self, input: SparseTensor) -> SparseTensor:
        sites = sites_of(Check(type(self).__name__), input, self._AXES)
        plan, sites = sites.step_down(window_of(self))
        return at_sites(input, sparse_max_pool(input.features, plan), sites)

    def extra_repr(self) -> str:
        window = window_of(self)._asdict()
        return ", ".join(f"{name}={tuple(sizes)}" for name, sizes in window.items())


class SparseMaxPool2d(_MaxPool):
    """The maximum of the active sites in each window. The stride defaults to the kernel's size."""

    _AXES = 2


class SparseMaxPool3d(_MaxPool):
    """The maximum of the active sites in each window. The stride defaults to the kernel's size."""

    _AXES = 3
