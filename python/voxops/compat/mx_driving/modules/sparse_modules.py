from typing import Any

from torch import Tensor, nn

from ..._common.aliases import missing_attribute
from ..._common.sparse_containers import ModuleSequence
from .sparse_structure import SparseConvTensor

__all__ = [
    "RemoveGrid",
    "SparseConvTensor",
    "SparseModule",
    "SparseSequential",
    "ToDense",
    "is_spconv_module",
]

__getattr__ = missing_attribute("mx_driving.modules.sparse_modules")


class SparseModule(nn.Module):
    """The base of modules that take a whole `SparseConvTensor`."""


def is_spconv_module(module: nn.Module) -> bool:
    return isinstance(module, SparseModule)


class SparseSequential(ModuleSequence, SparseModule):
    """Other modules than a `SparseModule` replace the features in place, unless there are none."""

    def forward(self, input_: Any) -> Any:
        for module in self:
            if is_spconv_module(module) or not isinstance(input_, SparseConvTensor):
                input_ = module(input_)
            elif len(input_.indices) > 0:
                input_.features = module(input_.features)
        return input_


class ToDense(SparseModule):
    def forward(self, x: SparseConvTensor) -> Tensor:
        return x.dense()


class RemoveGrid(SparseModule):
    def forward(self, x: SparseConvTensor) -> SparseConvTensor:
        x.grid = None
        return x
