"""BEVFusion's compiled pooling, which MMDetection3D and OpenPCDet each have a copy of.

`cells` is (N, 4), holding (h, w, d, b). Callers sort the rows by cell and pass the runs' `lengths`
and `starts`, which say nothing that `cells` does not, and are not read.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ..._checks import INDEX_TYPES, Check
from ...ops.voxels.scatter_reduce import scatter_reduce
from .casts import as_int


@torch.no_grad()
def bev_pool_forward(
    x: Tensor, cells: Tensor, lengths: Tensor, starts: Tensor, B: int, D: int, H: int, W: int, /
) -> Tensor:
    """Sums the rows of `x`, (N, C), into (B, D, H, W, C)."""
    check = Check("bev_pool_forward")
    check.tensors(x=x, cells=cells)
    grid = _grid(check, B, D, H, W)
    index = _flat_index(check, cells, grid)
    if x.ndim != 2 or len(x) != len(index):
        check.bad_shape("x", x, "(N, C)", N=len(index))
    return scatter_reduce(x, index, math.prod(grid)).view(*grid, x.shape[1])


@torch.no_grad()
def bev_pool_backward(
    grad: Tensor, cells: Tensor, lengths: Tensor, starts: Tensor, B: int, D: int, H: int, W: int, /
) -> Tensor:
    """Each row's gradient, which is its cell's."""
    check = Check("bev_pool_backward")
    check.tensors(grad=grad, cells=cells)
    grid = _grid(check, B, D, H, W)
    if list(grad.shape[:-1]) != grid:
        check.bad_shape("grad", grad, "(B, D, H, W, C)", **dict(zip("BDHW", grid, strict=True)))
    return grad.flatten(0, 3).index_select(0, _flat_index(check, cells, grid))


def _grid(check: Check, *sizes: int) -> list[int]:
    return [check.size(name, as_int(size)) for name, size in zip("BDHW", sizes, strict=True)]


def _flat_index(check: Check, cells: Tensor, grid: Sequence[int]) -> Tensor:
    """The range check waits for a GPU, as the callers' search for runs already has."""
    check.dtype("cells", cells, INDEX_TYPES)
    if cells.ndim != 2 or cells.shape[1] != 4:
        check.bad_shape("cells", cells, "(N, 4)")
    h, w, d, b = cells.long().unbind(1)
    for axis, column, size in zip("bdhw", (b, d, h, w), grid, strict=True):
        check.indices(f"cells' {axis}", column, size)
    return ((b * grid[1] + d) * grid[2] + h) * grid[3] + w


FUNCTIONS = bev_pool_forward, bev_pool_backward
