"""spconv's containers."""

from typing import Any

from torch import Tensor, nn

from ..._common.aliases import missing_attribute
from ..._common.sparse_containers import ModuleSequence
from .core import SparseConvTensor

__all__ = ["Identity", "SparseModule", "SparseSequential", "ToDense", "is_spconv_module"]

__getattr__ = missing_attribute("spconv.pytorch.modules")


class SparseModule(nn.Module):
    """The base of modules that take a whole `SparseConvTensor`."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self.name = name


def is_spconv_module(module: nn.Module) -> bool:
    return isinstance(module, SparseModule)


class SparseSequential(ModuleSequence, SparseModule):
    """Other modules than a `SparseModule` get the features, and are skipped if there are none."""

    def forward(self, input: Any) -> Any:
        for module in self:
            if is_spconv_module(module) or not isinstance(input, SparseConvTensor):
                input = module(input)
            elif len(input.indices) > 0:
                input = input.replace_feature(module(input.features))
        return input


class Identity(nn.Module):
    def forward(self, input: Any) -> Any:
        return input


class ToDense(SparseModule):
    def forward(self, x: SparseConvTensor) -> Tensor:
        return x.dense()
