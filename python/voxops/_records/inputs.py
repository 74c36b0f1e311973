"""Random inputs that several records share. Points and boxes lie in one cube, so that they meet."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from .. import reference
from .._sparse_plan import SparsePlan
from .sample import Arguments

_SIDE = 6.0

SPARSE_GRID = (5, 6, 7)


def random_points(*shape: int, columns: int = 3) -> Tensor:
    """(*shape, columns)."""
    return torch.rand(*shape, columns) * _SIDE


def random_boxes(*shape: int) -> Tensor:
    """(*shape, 7)."""
    sizes, yaws = 1 + 3 * torch.rand(*shape, 3), 2 * torch.randn(*shape, 1)
    return torch.cat([random_points(*shape), sizes, yaws], -1)


def random_coords(grid_size: Sequence[int], *shape: int) -> Tensor:
    """(*shape, 3) cells of a grid, with some just outside it on each side."""
    return torch.stack([torch.randint(-1, size + 1, shape) for size in grid_size], -1)


def random_indices(limit: int, *shape: int) -> Tensor:
    """Below `limit`. If that is 0, no index is valid, so the last axis is empty."""
    return torch.randint(max(limit, 1), shape)[..., : None if limit else 0]


def random_lengths(clouds: int, typical: int) -> Tensor:
    """Unequal sizes of stacked clouds, in a random order. Their sum is not random."""
    return (torch.randperm(clouds) + 1) * typical // 2


def with_an_empty_cloud(arguments: Arguments, name: str) -> Arguments:
    """If there are lengths of that name, new ones, in which the first cloud takes the second's."""
    if name not in arguments:
        return {}
    lengths = arguments[name].clone()
    lengths[:1] += lengths[1:2].sum()
    lengths[1:2] = 0
    return {name: lengths}


def with_ties(tensor: Tensor) -> Tensor:
    return (tensor * 2).round() / 2


def with_non_finite(tensor: Tensor, share: float = 0.02) -> Tensor:
    """With about this share of NaNs, infinities and huge values."""
    values = torch.tensor([math.nan, math.inf, -math.inf, 1e30])
    picks = values[torch.randint(len(values), tensor.shape)]
    return torch.where(torch.rand(tensor.shape) < share, picks, tensor)


def packed_maps(shapes: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor, int]:
    """The shapes and starts of maps that lie end to end, and their rows together."""
    table = torch.tensor(shapes)
    areas = table.prod(1)
    return table, areas.cumsum(0) - areas, int(areas.sum())


def random_sites(count: int, generator: torch.Generator | None = None) -> Tensor:
    """(count, 4) distinct sites in no order: a third of the cells of enough of `SPARSE_GRID`."""
    keys = torch.randperm(3 * count + 60, generator=generator)[:count]
    cell = torch.unravel_index(keys % math.prod(SPARSE_GRID), SPARSE_GRID)
    return torch.stack([keys // math.prod(SPARSE_GRID), *cell], 1)


def strided_plan(sites: int) -> SparsePlan:
    """Only the order of its inputs is random, so that its sizes are the same for every seed."""
    coords = random_sites(sites, torch.Generator().manual_seed(0))[torch.randperm(sites)]
    return reference.sparse_plan(coords, SPARSE_GRID, (3, 2, 3), (2, 1, 1), 1)
