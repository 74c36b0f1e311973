import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from .._widening import widened


def voxel_pool(
    coords: Tensor, features: Tensor, grid_size: Sequence[int] | Tensor, *, keep_z: bool = False
) -> Tensor:
    """See `voxops.voxel_pool`."""
    cell, shape = _cells(coords, grid_size, keep_z)
    cells, channels = math.prod(shape), features.shape[-1]
    rows = widened(features).reshape(cell.shape[0], channels)
    sums = rows.new_zeros(cells + 1, channels).scatter_add_(0, cell[:, None].expand_as(rows), rows)
    return sums[:cells].view(*shape, channels).movedim(len(shape), 1).to(features.dtype)


def _voxel_pool_backward(
    grad_output: Tensor, coords: Tensor, grid_size: Sequence[int], keep_z: bool
) -> Tensor:
    """Each point's gradient, as (B * points, C)."""
    rows = F.pad(grad_output.movedim(1, -1).flatten(0, -2), (0, 0, 0, 1))
    return rows.index_select(0, _cells(coords, grid_size, keep_z)[0])


def _cells(
    coords: Tensor, grid_size: Sequence[int] | Tensor, keep_z: bool
) -> tuple[Tensor, tuple[int, ...]]:
    """Each point's cell, and the shape that they count through. Those outside share one more."""
    width, height, depth = grid_size.tolist() if isinstance(grid_size, Tensor) else grid_size
    batches = coords.shape[0]
    shape = (batches, depth, height, width) if keep_z else (batches, height, width)
    x, y, z = coords.reshape(batches, math.prod(coords.shape[1:-1]), 3).long().unbind(-1)
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height) & (z >= 0) & (z < depth)
    batch = torch.arange(batches, device=coords.device)[:, None]
    layer = batch * depth + z if keep_z else batch
    return torch.where(inside, (layer * height + y) * width + x, math.prod(shape)).flatten(), shape
