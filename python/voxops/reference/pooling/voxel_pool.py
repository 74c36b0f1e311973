import math
from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor

from ..._widening import widened
from .._common.cells import flat_cells


def voxel_pool(
    coords: Tensor, features: Tensor, grid_size: Sequence[int] | Tensor, *, keep_z: bool = False
) -> Tensor:
    """See `voxops.voxel_pool`."""
    cell, shape = flat_cells(coords, grid_size, keep_z)
    cells, channels = math.prod(shape), features.shape[-1]
    rows = widened(features).reshape(cell.shape[0], channels)
    sums = rows.new_zeros(cells + 1, channels).scatter_add_(0, cell[:, None].expand_as(rows), rows)
    return sums[:cells].view(*shape, channels).movedim(len(shape), 1).to(features.dtype)


def _voxel_pool_backward(
    grad_output: Tensor, coords: Tensor, grid_size: Sequence[int], keep_z: bool
) -> Tensor:
    """Each point's gradient, as (B * points, C)."""
    rows = F.pad(grad_output.movedim(1, -1).flatten(0, -2), (0, 0, 0, 1))
    return rows.index_select(0, flat_cells(coords, grid_size, keep_z)[0])
