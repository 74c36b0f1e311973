"""Networks that mix sparse layers with torch's."""

from typing import Any

from torch import nn

from ._tensor import SparseTensor


class SparseModule(nn.Module):
    """The base of modules that take a whole `SparseTensor`, such as a residual block."""


class SparseSequential(nn.Sequential, SparseModule):
    """`torch.nn.Sequential`, in which all but a `SparseModule` act on a sparse tensor's features.

    Once a module has returned something else, such as a dense tensor, that is passed on as it is.
    """

    def forward(self, input: Any) -> Any:
        for module in self:
            if isinstance(input, SparseTensor) and not isinstance(module, SparseModule):
                input = input.with_features(module(input.features))
            else:
                input = module(input)
        return input
