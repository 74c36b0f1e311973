"""The peers in stock PyTorch that the benchmarks of several operators share."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

GridSize = tuple[int, int, int]

_SPARE_ROWS = 4096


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


def index_adder(coords: Tensor, size: GridSize) -> Callable[[Tensor], Tensor]:
    """Sums rows in their points' pillars, which are found once, as a plan's are.

    Points outside the grid go to many spare rows, as a GPU's atomics would queue for a single one.
    """
    cells, count = pillars_of(coords.cpu(), size), len(coords) * size[0] * size[1]
    spares = count + torch.arange(len(cells)) % _SPARE_ROWS
    cells = cells.where(cells < count, spares).to(coords.device)

    def add(rows: Tensor) -> Tensor:
        rows = rows.flatten(0, -2)
        sums = rows.new_zeros(count + _SPARE_ROWS, rows.shape[1])
        return as_grid(sums.index_add_(0, cells, rows)[:count], size)

    return add


def gather(features: Tensor, indices: Tensor) -> Tensor:
    flat = indices.flatten(1)[:, None].expand(-1, features.shape[1], -1)
    return torch.unflatten(features.gather(2, flat), 2, indices.shape[1:])


def as_images(rows: Tensor, shapes: Sequence[tuple[int, int]]) -> list[Tensor]:
    """(B, S, C) to each map's (B, C, H, W)."""
    maps = torch.split(rows, [height * width for height, width in shapes], 1)
    return [
        part.mT.reshape(len(rows), -1, *shape) for part, shape in zip(maps, shapes, strict=True)
    ]
