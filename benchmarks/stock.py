"""The peers in stock PyTorch that the benchmarks of several operators share."""

import torch
from torch import Tensor

GridSize = tuple[int, int, int]


def pillars_of(coords: Tensor, size: GridSize) -> Tensor:
    """Each point's flat pillar index in the batch. Points outside the grid get one past the end."""
    batches, (width, height, _) = len(coords), size
    coords = coords.view(batches, -1, 3)
    inside = ((coords >= 0) & (coords < torch.tensor(size))).all(-1)
    rows = torch.arange(batches)[:, None] * height + coords[..., 1]
    return torch.where(inside, rows * width + coords[..., 0], batches * height * width).flatten()


def as_grid(sums: Tensor, size: GridSize) -> Tensor:
    return sums.view(-1, size[1], size[0], sums.shape[1]).movedim(-1, 1)


def scatter_add(cells: Tensor, rows: Tensor, batches: int, size: GridSize) -> Tensor:
    sums = rows.new_zeros(batches * size[0] * size[1] + 1, rows.shape[1])
    return as_grid(sums.scatter_add_(0, cells[:, None].expand_as(rows), rows)[:-1], size)


def gather(features: Tensor, indices: Tensor) -> Tensor:
    flat = indices.flatten(1)[:, None].expand(-1, features.shape[1], -1)
    return torch.unflatten(features.gather(2, flat), 2, indices.shape[1:])
