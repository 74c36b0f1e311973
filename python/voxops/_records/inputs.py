"""Random inputs that several records share. Points and boxes lie in one cube, so that they meet."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

_SIDE = 6.0


def random_points(*shape: int) -> Tensor:
    """(*shape, 3)."""
    return torch.rand(*shape, 3) * _SIDE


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


def with_ties(tensor: Tensor) -> Tensor:
    return (tensor * 2).round() / 2


def with_non_finite(tensor: Tensor, share: float = 0.02) -> Tensor:
    """With about this share of NaNs, infinities and huge values."""
    values = torch.tensor([math.nan, math.inf, -math.inf, 1e30])
    picks = values[torch.randint(len(values), tensor.shape)]
    return torch.where(torch.rand(tensor.shape) < share, picks, tensor)
