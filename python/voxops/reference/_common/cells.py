"""From voxel coordinates to flat cell indices."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ..._inputs import plain


def flat_cells(
    coords: Tensor, grid_size: Sequence[int] | Tensor, keep_z: bool
) -> tuple[Tensor, tuple[int, ...]]:
    """Each point's flat index in (B, [Z,] Y, X), and that shape. One past the end is outside."""
    width, height, depth = plain(grid_size)
    batches = coords.shape[0]
    shape = (batches, depth, height, width) if keep_z else (batches, height, width)
    x, y, z = coords.reshape(batches, math.prod(coords.shape[1:-1]), 3).long().unbind(-1)
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height) & (z >= 0) & (z < depth)
    batch = torch.arange(batches, device=coords.device)[:, None]
    layer = batch * depth + z if keep_z else batch
    return torch.where(inside, (layer * height + y) * width + x, math.prod(shape)).flatten(), shape
