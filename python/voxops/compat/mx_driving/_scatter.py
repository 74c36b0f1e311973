"""torch_scatter's reductions, with `out` before `dim`."""

from torch import Tensor

from ..._checks import Check
from .._common.scatter import Scatter


def scatter_add(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim: int = 0, dim_size: int | None = None
) -> Tensor:
    """The sum of the elements of `src` that `index` sends to each place along `dim`."""
    return Scatter.of(Check("scatter_add"), src, index, dim, out, dim_size).sum()


def scatter_mean(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim: int = 0, dim_size: int | None = None
) -> Tensor:
    """Their mean, or 0 if there are none. `out` is summed but not counted."""
    return Scatter.of(Check("scatter_mean"), src, index, dim, out, dim_size).mean()
