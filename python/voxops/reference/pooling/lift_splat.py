import math
from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from ..._inputs import promoted
from ..._splat_plan import SplatPlan
from ..._widening import widened

# Entries are taken a few at a time, so that the product of depth and context is never whole.
_ELEMENTS_AT_ONCE = 1 << 21


def lift_splat(depth: Tensor, context: Tensor, plan: SplatPlan) -> Tensor:
    """See `voxops.lift_splat`."""
    depth, context = promoted(depth, context)
    sums = _spmm(depth, context.movedim(2, -1), plan.cell_ends, plan.cell_entries)
    return sums.movedim(-1, 1).to(context.dtype)


def _spmm(weights: Tensor, dense: Tensor, ends: Tensor, entries: Tensor) -> Tensor:
    """Sums weights[point] * dense[column] over each CSR row, unrounded: (*ends.shape, C)."""
    flat_weights, flat_dense = _padded(weights[..., None]), _padded(dense)
    sums = flat_dense.new_zeros(ends.numel() + 1, dense.shape[-1])
    for row, point, column in _entries(ends, entries, dense):
        sums.index_add_(0, row, flat_weights[point] * flat_dense[column])
    return sums[:-1].view(*ends.shape, dense.shape[-1])


def _sddmm(by_row: Tensor, dense: Tensor, ends: Tensor, entries: Tensor) -> Tensor:
    """Each point's dot product of by_row[row] and dense[column], unrounded."""
    flat_by_row, flat_dense = _padded(by_row), _padded(dense)
    dots = flat_dense.new_zeros(entries.numel() // 2 + 1)
    for row, point, column in _entries(ends, entries, dense):
        dots[point] = (flat_by_row[row] * flat_dense[column]).sum(-1)
    return dots[:-1].view(entries.shape[:-1])


def _padded(tensor: Tensor) -> Tensor:
    """As a matrix, padded with a last row of zeros."""
    return F.pad(widened(tensor).flatten(0, -2), (0, 0, 0, 1))


def _entries(ends: Tensor, entries: Tensor, dense: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """Chunks of rows, points and columns, flat across the batch. Bad entries index padding."""
    point, column = entries.flatten(1, -2).long().unbind(-1)
    batches, points = point.shape
    positions = torch.arange(points, device=ends.device).repeat(batches, 1)
    row = torch.searchsorted(ends.flatten(1).long().contiguous(), positions, right=True)
    counts = math.prod(ends.shape[1:]), points, math.prod(dense.shape[1:-1])
    kinds = list(zip((row, point, column), counts, strict=True))
    valid = torch.stack([(index >= 0) & (index < count) for index, count in kinds]).all(0)
    batch = torch.arange(batches, device=ends.device)[:, None]
    flat = [torch.where(valid, batch * count + index, batches * count) for index, count in kinds]
    step = max(_ELEMENTS_AT_ONCE // max(dense.shape[-1], 1), 1)
    return zip(*(index.flatten().split(step) for index in flat), strict=True)
