import torch
from torch import Tensor


def unique_voxels(coords: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """See `voxops.unique_voxels`."""
    order = (coords >= 0).all(1).nonzero()[:, 0]
    for column in reversed(coords.unbind(1)):
        order = order[column[order].argsort(stable=True)]
    rows = coords[order].long()
    starts = torch.ones_like(order, dtype=torch.bool)
    starts[1:] = (rows[1:] != rows[:-1]).any(1)
    numbers = starts.cumsum(0) - 1
    inverse = order.new_full(coords.shape[:1], -1).scatter(0, order, numbers)
    return rows[starts], inverse, numbers.bincount()
