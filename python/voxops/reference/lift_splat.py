import math
from collections.abc import Iterator, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from .._splat_plan import SplatPlan
from .._widening import widened
from .voxel_pool import _cells

# Entries are taken a few at a time, so that the product of depth and context is never whole.
_ELEMENTS_AT_ONCE = 1 << 21


def splat_plan(
    coords: Tensor, grid_size: Sequence[int] | Tensor, *, keep_z: bool = False
) -> SplatPlan:
    """See `voxops.splat_plan`."""
    batches, cameras, _, height, width, _ = coords.shape
    cell, shape = _cells(coords, grid_size, keep_z)
    cell = torch.where(cell < math.prod(shape), cell % max(math.prod(shape[1:]), 1), -1)
    pixel = torch.arange(cameras * height * width, device=coords.device)
    pixel = pixel.view(cameras, 1, height, width).expand(coords.shape[:-1]).flatten(1)
    cell = cell.view(pixel.shape)
    cell_ends, by_cell = _list_points(cell, pixel, math.prod(shape[1:]))
    pixel_ends, by_pixel = _list_points(pixel, cell, cameras * height * width)
    return SplatPlan(
        cell_ends.view(shape),
        by_cell.view(*coords.shape[:-1], 2),
        pixel_ends.view(batches, cameras, height, width),
        by_pixel.view(*coords.shape[:-1], 2),
    )


def lift_splat(depth: Tensor, context: Tensor, plan: SplatPlan) -> Tensor:
    """See `voxops.lift_splat`."""
    sums = _sum_lists(depth, context.movedim(2, -1), plan.cell_ends, plan.cell_entries)
    return sums.movedim(-1, 1).to(torch.promote_types(depth.dtype, context.dtype))


def _list_points(owners: Tensor, partners: Tensor, lists: int) -> tuple[Tensor, Tensor]:
    """Two of (B, N) to ends, (B, lists), and entries, (B, N, 2)."""
    keys, points = torch.where((owners >= 0) & (owners < lists), owners, lists).sort(stable=True)
    numbers = torch.arange(lists, device=keys.device, dtype=keys.dtype).repeat(len(keys), 1)
    entries = torch.stack([points, partners.long().clamp(-1, 2**31 - 1).gather(1, points)], -1)
    return torch.searchsorted(keys.contiguous(), numbers, right=True).int(), entries.int()


def _sum_lists(weights: Tensor, rows: Tensor, ends: Tensor, entries: Tensor) -> Tensor:
    """The sum of weights[point] * rows[partner] over each list, unrounded: (*ends.shape, C)."""
    flat_weights, flat_rows = _with_spare(weights[..., None]), _with_spare(rows)
    sums = flat_rows.new_zeros(ends.numel() + 1, rows.shape[-1])
    for owner, point, partner in _entries(ends, entries, rows):
        sums.index_add_(0, owner, flat_weights[point] * flat_rows[partner])
    return sums[:-1].view(*ends.shape, rows.shape[-1])


def _dot_lists(own: Tensor, rows: Tensor, ends: Tensor, entries: Tensor) -> Tensor:
    """Each point's dot product of own[list] and rows[partner], unrounded."""
    flat_own, flat_rows = _with_spare(own), _with_spare(rows)
    dots = flat_rows.new_zeros(entries.numel() // 2 + 1)
    for owner, point, partner in _entries(ends, entries, rows):
        dots[point] = (flat_own[owner] * flat_rows[partner]).sum(-1)
    return dots[:-1].view(entries.shape[:-1])


def _with_spare(rows: Tensor) -> Tensor:
    """As a matrix, with a last row of zeros."""
    return F.pad(widened(rows).flatten(0, -2), (0, 0, 0, 1))


def _entries(ends: Tensor, entries: Tensor, rows: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """Lists, points and partners, counted through the batch. A bad entry names the spare rows."""
    point, partner = entries.flatten(1, -2).long().unbind(-1)
    batches, points = point.shape
    places = torch.arange(points, device=ends.device).repeat(batches, 1)
    owner = torch.searchsorted(ends.flatten(1).long().contiguous(), places, right=True)
    counts = math.prod(ends.shape[1:]), points, math.prod(rows.shape[1:-1])
    kinds = list(zip((owner, point, partner), counts, strict=True))
    valid = torch.stack([(index >= 0) & (index < count) for index, count in kinds]).all(0)
    batch = torch.arange(batches, device=ends.device)[:, None]
    flat = [torch.where(valid, batch * count + index, batches * count) for index, count in kinds]
    step = max(_ELEMENTS_AT_ONCE // max(rows.shape[-1], 1), 1)
    return zip(*(index.flatten().split(step) for index in flat), strict=True)
