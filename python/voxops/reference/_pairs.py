"""What the references that compare everything with everything share."""

import torch
from torch import Tensor

from .._widening import widened

# This many pairs are compared at a time, which bounds memory and stays in cache.
_PAIRS_AT_ONCE = 1 << 20


def in_parts(items: Tensor, others: Tensor, cost: int = 1) -> tuple[Tensor, ...]:
    """Splits (..., M, F) along M, for comparing with (..., N, F)."""
    pairs_each = others.shape[:-1].numel() * cost
    return torch.split(items, max(_PAIRS_AT_ONCE // max(pairs_each, 1), 1), dim=-2)


def joined(parts: list[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    first, second = (torch.cat(column, 1) for column in zip(*parts, strict=True))
    return first, second


def planes(points: Tensor) -> Tensor:
    """(B, N, 3) to (3, B, N)."""
    return widened(points.detach()).movedim(-1, 0).contiguous()


def squared_distances(xyz: Tensor, queries: Tensor) -> Tensor:
    """(3, B, N) and (B, M, 3) to (B, M, N), rounded as the kernels round them."""
    dx, dy, dz = (p[:, None] - q[..., None] for p, q in zip(xyz, planes(queries), strict=True))
    squares: Tensor = dx * dx + dy * dy + dz * dz
    return squares


def first_hits(hit: Tensor, slots: int) -> tuple[Tensor, Tensor]:
    """Where the first `slots` are along the last axis, and how many. Spare slots mean nothing."""
    rank = hit.cumsum(-1, dtype=torch.int32)
    wanted = torch.arange(1, slots + 1, device=hit.device, dtype=torch.int32)
    places = torch.searchsorted(rank, wanted.repeat(*hit.shape[:-1], 1))
    return places, rank[..., -1:].sum(-1).clamp(max=slots)
