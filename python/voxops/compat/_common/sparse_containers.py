"""What the `SparseConvTensor` and `SparseSequential` of spconv and of DrivingSDK have alike."""

import math
from collections import OrderedDict
from collections.abc import Iterator
from typing import Any

from torch import Tensor, nn

from ..._checks import Check
from ...nn._dense import to_dense
from .casts import as_indices, as_int
from .sparse import Rulebook, grid_of


def dense(input: Any, channels_first: bool = True) -> Tensor:
    """Contiguous either way, as callers `view` it."""
    sizes = as_int(input.batch_size), *grid_of(input)
    return to_dense(input.features, as_indices(input.indices), sizes, channels_first)


class TensorMethods:
    indice_dict: dict[Any, Rulebook]

    dense = dense

    @property
    def spatial_size(self) -> int:
        return math.prod(grid_of(self))

    def find_indice_pair(self, key: str | None) -> Rulebook | None:
        return None if key is None else self.indice_dict.get(key)


class ModuleSequence(nn.Module):
    """Takes modules by position and then by name, or in one `OrderedDict`."""

    def __init__(self, *modules: Any, **named: nn.Module) -> None:
        super().__init__()
        in_dict = len(modules) == 1 and isinstance(modules[0], OrderedDict)
        for name, module in modules[0].items() if in_dict else enumerate(modules):
            self.add_module(str(name), module)
        for name, module in named.items():
            if name in self._modules:
                Check("SparseSequential").fail(ValueError, "each name", "be new", repr(name))
            self.add_module(name, module)

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._modules.values())

    def __getitem__(self, index: int) -> Any:
        return list(self)[index]

    def add(self, module: nn.Module, name: str | None = None) -> None:
        if name is None:
            name = str(len(self))
            if name in self._modules:
                Check("SparseSequential").fail(KeyError, "the next name", "be new", repr(name))
        self.add_module(name, module)
