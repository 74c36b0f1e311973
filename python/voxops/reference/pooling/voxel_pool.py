from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor

from ..._widening import widened
from .._common.cells import flat_cells, sum_in_cells


def voxel_pool(
    coords: Tensor, features: Tensor, grid_size: Sequence[int] | Tensor, *, keep_z: bool = False
) -> Tensor:
    """See `voxops.voxel_pool`."""
    cell, shape = flat_cells(coords, grid_size, keep_z)
    return sum_in_cells(cell, widened(features).flatten(0, -2), shape).to(features.dtype)


def _voxel_pool_backward(
    grad_output: Tensor, coords: Tensor, grid_size: Sequence[int], keep_z: bool
) -> Tensor:
    """Each point's gradient, as (B * points, C)."""
    rows = F.pad(grad_output.movedim(1, -1).flatten(0, -2), (0, 0, 0, 1))
    return rows.index_select(0, flat_cells(coords, grid_size, keep_z)[0])
