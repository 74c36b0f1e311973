"""Brute-force comparison of all pairs, in chunks that bound memory."""

import functools

import torch
from torch import Tensor

from ..._widening import widened

# This many pairs are compared at a time, which bounds memory. A CPU's chunk stays in cache, and an
# accelerator's must take longer than launching its kernels does.
PAIRS_AT_ONCE = {"cpu": 1 << 20, "accelerator": 1 << 24}


def chunk_size(others: Tensor, cost: int = 1) -> int:
    """How many items to compare with (..., N, F) at a time. A pair needs `cost` temporaries."""
    pairs = PAIRS_AT_ONCE["cpu" if others.is_cpu else "accelerator"]
    return max(pairs // max(others.shape[:-1].numel() * cost, 1), 1)


def in_chunks(items: Tensor, others: Tensor, cost: int = 1) -> tuple[Tensor, ...]:
    """Splits (..., M, F) along M, to compare with (..., N, F)."""
    return torch.split(items, chunk_size(others, cost), dim=-2)


def concatenate(parts: list[tuple[Tensor, Tensor]], axis: int = 1) -> tuple[Tensor, Tensor]:
    """Joins the two results of each chunk along M."""
    first, second = (torch.cat(column, axis) for column in zip(*parts, strict=True))
    return first, second


def xyz_planes(points: Tensor) -> Tensor:
    """(B, N, D) to (D, B, N)."""
    return widened(points.detach()).permute(2, 0, 1).contiguous()


def squared_distances(xyz: Tensor, queries: Tensor) -> Tensor:
    """(D, B, N) and (B, M, D) to (B, M, N), summed in column order as the kernels sum them."""
    if xyz.shape[0] == 0:
        return xyz.new_zeros(*queries.shape[:2], xyz.shape[2])
    steps = (p[:, None] - q[..., None] for p, q in zip(xyz, xyz_planes(queries), strict=True))
    squares: Tensor = functools.reduce(torch.add, (step * step for step in steps))
    return squares


def first_hits(hit: Tensor, slots: int) -> tuple[Tensor, Tensor]:
    """The first `slots` hits along the last axis, and their count. Unfilled slots are undefined."""
    rank = hit.cumsum(-1, dtype=torch.int32)
    wanted = torch.arange(1, slots + 1, device=hit.device, dtype=torch.int32)
    indices = torch.searchsorted(rank, wanted.repeat(*hit.shape[:-1], 1))
    return indices, rank[..., -1:].sum(-1).clamp(max=slots)
