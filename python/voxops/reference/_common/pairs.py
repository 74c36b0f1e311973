"""Brute-force comparison of all pairs, in chunks that bound memory."""

import torch
from torch import Tensor

from ..._widening import widened

# This many pairs are compared at a time, which bounds memory and stays in cache.
_PAIRS_AT_ONCE = 1 << 20


def in_chunks(items: Tensor, others: Tensor, cost: int = 1) -> tuple[Tensor, ...]:
    """Splits (..., M, F) along M, to compare with (..., N, F). A pair needs `cost` temporaries."""
    pairs_each = others.shape[:-1].numel() * cost
    return torch.split(items, max(_PAIRS_AT_ONCE // max(pairs_each, 1), 1), dim=-2)


def concatenate(parts: list[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    """Joins the two results of each chunk along M."""
    first, second = (torch.cat(column, 1) for column in zip(*parts, strict=True))
    return first, second


def xyz_planes(points: Tensor) -> Tensor:
    """(B, N, 3) to (3, B, N)."""
    return widened(points.detach()).movedim(-1, 0).contiguous()


def squared_distances(xyz: Tensor, queries: Tensor) -> Tensor:
    """(3, B, N) and (B, M, 3) to (B, M, N), rounded as the kernels round them."""
    dx, dy, dz = (p[:, None] - q[..., None] for p, q in zip(xyz, xyz_planes(queries), strict=True))
    squares: Tensor = dx * dx + dy * dy + dz * dz
    return squares


def first_hits(hit: Tensor, slots: int) -> tuple[Tensor, Tensor]:
    """The first `slots` hits along the last axis, and their count. Unfilled slots are undefined."""
    rank = hit.cumsum(-1, dtype=torch.int32)
    wanted = torch.arange(1, slots + 1, device=hit.device, dtype=torch.int32)
    indices = torch.searchsorted(rank, wanted.repeat(*hit.shape[:-1], 1))
    return indices, rank[..., -1:].sum(-1).clamp(max=slots)
