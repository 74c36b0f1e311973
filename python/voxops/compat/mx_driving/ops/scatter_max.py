import math
from typing import Any

from torch import Tensor

from ...._checks import Check
from ..._common.aliases import missing_attribute
from ..._common.scatter import Scatter
from ._function import Function

__all__ = ["ScatterMaxFunction", "scatter_max"]

__getattr__ = missing_attribute("mx_driving.ops.scatter_max")


def scatter_max(
    updates: Tensor, indices: Tensor, out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The maximum of the rows that name each cell, and the last row that holds it, as int32.

    An empty cell is 0, or keeps `out`'s value, and its row is the number of rows.
    """
    results: tuple[Tensor, Tensor] = ScatterMaxFunction.apply(updates, indices, out)
    return results


class ScatterMaxFunction(Function):
    @staticmethod
    def forward(
        ctx: Any, updates: Tensor, indices: Tensor, out: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        check = Check("scatter_max")
        check.tensors(updates=updates, indices=indices)
        if updates.ndim == 0 or indices.numel() != len(updates):
            check.fail(ValueError, "indices", "have one for each row", tuple(indices.shape))
        # The first of equals wins, so the rows go in backward.
        call = Scatter.of(check, updates.flip(0), indices.flatten().flip(0), 0, out, None)
        values, rows = call.extremum("max", beats_equal_out=True)
        if out is not None and out.is_floating_point():
            out.masked_fill_(out == -math.inf, 0)
        # Mirrors each row, and takes the count to itself.
        return values, ((len(updates) - 1 - rows) % (len(updates) + 1)).int()
