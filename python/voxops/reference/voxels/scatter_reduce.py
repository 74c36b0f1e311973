import math

from torch import Tensor

from ..._inputs import plain
from ..._widening import widened
from .._common.segments import (
    count_rows,
    find_winners,
    give_to_winners,
    sum_rows,
    take_rows,
    take_winners,
)


def scatter_reduce(
    features: Tensor,
    index: Tensor,
    size: int | None = None,
    *,
    reduce: str = "sum",
    return_indices: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """See `voxops.scatter_reduce`."""
    cells, reduce = plain((_cells_named(index) if size is None else size, reduce))
    rows = features.reshape(features.shape[0], math.prod(features.shape[1:]))
    output, winners = _scatter_reduce(rows, index, cells, reduce)
    output = output.view(cells, *features.shape[1:])
    return (output, winners.view_as(output)) if return_indices and winners is not None else output


def _cells_named(index: Tensor) -> int:
    """The largest index plus one."""
    return int(index.max().clamp(min=-1)) + 1 if index.numel() > 0 else 0


def _scatter_reduce(
    rows: Tensor, index: Tensor, size: int, reduce: str
) -> tuple[Tensor, Tensor | None]:
    if reduce in ("max", "min"):
        winners = find_winners(rows, index, size, reduce)
        return take_winners(rows, winners), winners
    sums = sum_rows(rows, index, size)
    return (sums / count_rows(index, size) if reduce == "mean" else sums).to(rows.dtype), None


def _scatter_reduce_backward(
    grad_output: Tensor, index: Tensor, winners: Tensor | None, reduce: str
) -> Tensor:
    """Unrounded."""
    if winners is not None:
        return give_to_winners(grad_output, winners, index.shape[0])
    if reduce == "mean":
        grad_output = widened(grad_output) / count_rows(index, grad_output.shape[0])
    return take_rows(grad_output, index)
