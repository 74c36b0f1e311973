"""Reductions of the rows that name each segment. A row whose segment is out of range is dropped."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..._widening import widened


def sum_rows(rows: Tensor, segments: Tensor, count: int) -> Tensor:
    """(N, C) and (N,) to (count, C), unrounded."""
    terms = widened(rows)
    slots = _slots(segments, count)[:, None].expand_as(terms)
    return terms.new_zeros(count + 1, terms.shape[1]).scatter_add(0, slots, terms)[:count]


def count_rows(segments: Tensor, count: int) -> Tensor:
    """(count, 1), and at least 1, to divide by."""
    slots = _slots(segments, count)
    counts = slots.new_zeros(count + 1).scatter_add(0, slots, torch.ones_like(slots))
    return counts[:count, None].clamp(min=1)


def find_winners(rows: Tensor, segments: Tensor, count: int, reduce: str) -> Tensor:
    """(count, C): the first row that holds a NaN, or else the "max" or "min"; -1 for none."""
    values, total = widened(rows.detach()), rows.shape[0]
    slots = _slots(segments, count)[:, None].expand_as(values)
    best = values.new_zeros(count + 1, values.shape[1])
    best = best.scatter_reduce(0, slots, values, f"a{reduce}", include_self=False)
    wins = (values == best.gather(0, slots)) | values.isnan()
    numbers = torch.where(wins, torch.arange(total, device=rows.device)[:, None], total)
    first = numbers.new_full(best.shape, total).scatter_reduce(0, slots, numbers, "amin")[:count]
    return torch.where(first < total, first, -1)


def take_winners(rows: Tensor, winners: Tensor) -> Tensor:
    """Column by column. A winner of -1 gives 0."""
    return F.pad(widened(rows), (0, 0, 1, 0)).gather(0, winners + 1).to(rows.dtype)


def give_to_winners(grads: Tensor, winners: Tensor, rows: int) -> Tensor:
    """The transpose of `take_winners`, unrounded."""
    terms = widened(grads)
    return terms.new_zeros(rows + 1, terms.shape[1]).scatter_add(0, winners + 1, terms)[1:]


def take_rows(rows: Tensor, indices: Tensor) -> Tensor:
    """An index out of range gives zeros."""
    return F.pad(rows, (0, 0, 0, 1)).index_select(0, _slots(indices, rows.shape[0]))


def _slots(segments: Tensor, count: int) -> Tensor:
    return torch.where((segments >= 0) & (segments < count), segments.long(), count)
