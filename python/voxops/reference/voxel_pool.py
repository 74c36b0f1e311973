import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ._types import widened


def voxel_pool(
    coords: Tensor, features: Tensor, grid_size: Sequence[int] | Tensor, *, keep_z: bool = False
) -> Tensor:
    """See `voxops.voxel_pool`."""
    width, height, depth = grid_size.tolist() if isinstance(grid_size, Tensor) else grid_size
    shape = (depth, height, width) if keep_z else (height, width)
    batches, points, channels = len(coords), math.prod(coords.shape[1:-1]), features.shape[-1]
    x, y, z = coords.reshape(batches, points, 3).long().unbind(-1)
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height) & (z >= 0) & (z < depth)
    batch = torch.arange(batches, device=coords.device)[:, None]
    layer = batch * depth + z if keep_z else batch
    cells = batches * math.prod(shape)
    cell = torch.where(inside, (layer * height + y) * width + x, cells)  # a spare one for the rest

    rows = widened(features).reshape(batches * points, channels)
    sums = rows.new_zeros(cells + 1, channels).scatter_add_(
        0, cell.view(-1, 1).expand_as(rows), rows
    )
    return sums[:cells].view(batches, *shape, channels).movedim(-1, 1).to(features.dtype)
